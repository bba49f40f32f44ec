//! What counts as a secret, and how it is kept out of anything that we print.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use crate::node::{Node, Value};
use crate::source::Span;

pub const MASK: &str = "********";

const SECRET_ENDINGS: [&str; 11] = [
    "token",
    "secret",
    "password",
    "passwd",
    "secretkey",
    "accesskey",
    "accountkey",
    "privatekey",
    "apikey",
    "authconfig",
    "dsn",
];
const TOKEN_PREFIXES: [&str; 7] =
    ["glrt-", "glrtr-", "glpat-", "gldt-", "glptt-", "GR1348941", "PRIVATE KEY-----"];
/// Fields of a reference to a Secret: they name a secret and are none.
const REFERENCE_FIELDS: [&str; 5] = ["secret", "key", "name", "configMap", "token_secret"];

fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// Whether a key or variable of this name holds a credential.
pub fn is_secret_name(name: &str) -> bool {
    // Most keys end in two letters that no secret name ends in.
    let is_like_the_end = |ending: &&str| {
        name.as_bytes()
            .last_chunk::<2>()
            .is_some_and(|end| end.eq_ignore_ascii_case(&ending.as_bytes()[ending.len() - 2..]))
    };
    let may_be = SECRET_ENDINGS.iter().any(is_like_the_end);
    // A label's or an annotation's key names things, even if it ends in `secret`.
    may_be && !REFERENCE_FIELDS.contains(&name) && !name.contains('/') && {
        let name = letters(name);
        SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
    }
}

/// The same for a key that nothing knows, which may be such a name misspelt.
fn resembles_secret_name(name: &str) -> bool {
    let plain = letters(name);
    let is_near =
        |ending: &&str| ending.len() > 4 && strsim::osa_distance(&plain, ending) <= ending.len() / 4;
    is_secret_name(name) || (plain.len() < 16 && SECRET_ENDINGS.iter().any(is_near))
}

/// Whether the value of an unknown key is most likely a credential. A key that ends in `secret`
/// may only name one.
pub fn is_stray_credential(name: &str, value: &Node) -> bool {
    let names_one =
        letters(name).ends_with("secret") && value.as_str().is_some_and(crate::units::is_dns_name);
    let is_text = !value.is_map() && value.as_bool().is_none();
    is_text && (resembles_secret_name(name) && !names_one || !secrets_in(value).is_empty())
}

/// The `user:password`, or the token, before the `@` of the first URL in `text` that has one.
fn url_password(text: &str) -> Option<Range<usize>> {
    const SHORTEST_TOKEN: usize = 20;
    memchr::memchr(b'@', text.as_bytes())?;
    text.match_indices("://").find_map(|(at, _)| {
        let authority = text[at + 3..].split(['/', ' ', '"', '\'', '\n']).next()?;
        let (user, _) = authority.rsplit_once('@')?;
        let is_secret = user
            .split_once(':')
            .map_or(user.len() >= SHORTEST_TOKEN, |(_, password)| !password.starts_with('$'));
        is_secret.then_some(at + 3..at + 3 + user.len())
    })
}

/// Whether a value gives itself away as a credential, whatever its key.
pub fn looks_secret(value: &str) -> bool {
    is_token(value) || url_password(value).is_some()
}

/// Whether a value holds one of GitLab's tokens, or a private key.
pub fn is_token(value: &str) -> bool {
    let has_prefix = |prefix: &&str| {
        value
            .split(prefix)
            .skip(1)
            .any(|rest| rest.starts_with(|next: char| next.is_alphanumeric() || next == '\n'))
    };
    value.as_bytes().windows(2).any(|pair| matches!(pair, b"gl" | b"R1" | b"Y-"))
        && TOKEN_PREFIXES.iter().any(has_prefix)
}

/// The name in a value that is nothing but `$NAME` or `${NAME}`.
pub fn variable_reference(value: &str) -> Option<&str> {
    let name = value.strip_prefix('$')?;
    let name = name.strip_prefix('{').and_then(|name| name.strip_suffix('}')).unwrap_or(name);
    is_variable_name(name).then_some(name)
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Whether a variable's name says that it holds a credential, and not where one is kept.
fn is_secret_variable_name(name: &str) -> bool {
    const SECRET: [&str; 7] = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "PWD", "CREDENTIALS"];
    const ABOUT: [&str; 11] =
        ["FILE", "PATH", "DIR", "NAME", "URL", "ID", "TYPE", "TTL", "HEADER", "USER", "ENABLED"];
    const OPEN_KEYS: [&str; 5] = ["CACHE", "PUBLIC", "PUB", "PROJECT", "SORT"];
    let upper = name.to_ascii_uppercase();
    let parts: Vec<&str> = upper.split('_').collect();
    match parts.as_slice() {
        ["FF", ..] | ["PWD"] => false,
        [.., last] if ABOUT.contains(last) => false,
        [.., kind, "KEY"] => !OPEN_KEYS.contains(kind),
        _ => is_secret_name(name) || parts.iter().any(|part| SECRET.contains(part)),
    }
}

/// Whether a value holds more than references to variables, a switch or a path.
fn is_literal(value: &str) -> bool {
    const SHORTEST_BESIDE_A_VARIABLE: usize = 8;
    let mut pieces = value.split('$');
    let before = pieces.next().unwrap_or("").len();
    let after = |piece: &str| match piece.strip_prefix(['{', '(']) {
        Some(rest) => rest.split_once(['}', ')']).map_or(piece.len(), |(_, rest)| rest.len()),
        None => piece
            .trim_start_matches(|letter: char| {
                letter.is_ascii_uppercase() || letter.is_ascii_digit() || letter == '_'
            })
            .len(),
    };
    let is_path = value.starts_with('/')
        && !value.contains(|letter: char| letter.is_ascii_uppercase() || letter == '+');
    let is_own =
        !value.contains('$') || before + pieces.map(after).sum::<usize>() >= SHORTEST_BESIDE_A_VARIABLE;
    is_own
        && !is_path
        && variable_reference(value).is_none()
        && !matches!(value, "" | "true" | "false" | "0" | "1")
}

/// The two halves of a `NAME=value` that holds a credential.
pub fn secret_variable(entry: &str) -> Option<(&str, &str)> {
    let (name, value) = entry.split_once('=').filter(|(name, _)| is_variable_name(name))?;
    let is_proxy_login =
        name.to_ascii_uppercase().ends_with("_PROXY") && url_password(&format!("://{value}")).is_some();
    (looks_secret(value) || is_proxy_login || (is_secret_variable_name(name) && is_literal(value)))
        .then_some((name, value))
}

/// The credentials that a script, or a mistyped variable, gives to a name as `NAME=value`.
fn assigned_secrets(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices('=').filter_map(|(at, _)| {
        let name = text[..at]
            .trim_end_matches(' ')
            .rsplit(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
            .next()?;
        let value =
            text[at + 1..].trim_start_matches([' ', '"', '\'']).split([' ', '"', '\'', ';', '\n']).next()?;
        (is_secret_variable_name(name) && !value.starts_with(['=', '`', '$', '{', '[']) && is_literal(value))
            .then_some(value)
    })
}

/// Whether a string under a key of `config.toml` is surely a credential. A map's key that only
/// sounds like one, such as an annotation's, is not enough.
pub fn is_credential_text(key: &str, text: &str) -> bool {
    looks_secret(text)
        || match (key, text.split_once('=')) {
            ("password", _) => !text.is_empty(),
            ("environment", Some((name, _))) if is_variable_name(name) => secret_variable(text).is_some(),
            ("environment", _) => secret_assignment(text).is_some(),
            _ => key.ends_with("_script") && assigned_secrets(text).next().is_some(),
        }
}

/// Each scalar of `node` that holds a credential.
pub fn secrets_in(node: &Node) -> Vec<&Node> {
    let mut found: Vec<&Node> = Vec::new();
    each_secret(node, "", false, &mut |secret| found.push(secret));
    found
}

/// Calls `visit` with each scalar of `node` that holds a credential.
fn each_secret<'a>(node: &'a Node, key: &str, inside: bool, visit: &mut impl FnMut(&'a Node)) {
    let secret = is_secret_name(key) || (inside && !REFERENCE_FIELDS.contains(&key));
    match &node.value {
        Value::Map(map) => {
            let inside = secret || key == "secrets";
            let is_variable = node
                .str_at("name")
                .zip(node.str_at("value"))
                .is_some_and(|(name, value)| is_secret_variable_name(name) && is_literal(value));
            for (key, child) in map.iter() {
                each_secret(child, key, inside || (is_variable && &**key == "value"), visit);
            }
        }
        Value::List(items) => items.iter().for_each(|item| each_secret(item, key, inside, visit)),
        Value::Str(text) if text.is_empty() || variable_reference(text).is_some() => {}
        Value::Str(text) if secret || secret_variable(text).is_some() || is_credential_text(key, text) => {
            visit(node)
        }
        Value::Int(_) if secret => visit(node),
        _ => {}
    }
}

/// Whether a string is lines of TOML or shell, of which only some may be secret.
fn is_document(text: &str) -> bool {
    text.trim_end().contains('\n') && (text.contains(" = ") || assigned_secrets(text).next().is_some())
}

fn is_word_char(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '-' | '_' | '+' | '/' | '.')
}

/// Replaces each word of `text` for which `hide` holds.
fn mask_words(text: &str, mut hide: impl FnMut(&str) -> bool) -> String {
    let mut masked = String::with_capacity(text.len());
    for piece in text.split_inclusive(|letter| !is_word_char(letter)) {
        let word = piece.trim_end_matches(|letter| !is_word_char(letter));
        masked.push_str(if hide(word) { MASK } else { word });
        masked.push_str(&piece[word.len()..]);
    }
    masked
}

/// Masks credentials in free text, such as TOML or a comment, by the look of each line.
pub fn mask_text(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut closer: Option<&str> = None;
    for line in text.split_inclusive('\n') {
        let body = line.trim_end_matches('\n');
        if let Some(end) = closer {
            masked.push_str(MASK);
            closer = closer.filter(|_| !body.contains(end));
        } else if let Some(at) = secret_assignment(body) {
            masked.extend([&body[..at], " ", MASK]);
            closer = ["\"\"\"", "'''"].into_iter().find(|quotes| body[at..].matches(quotes).count() == 1);
        } else if body.contains("-----BEGIN") && body.contains("PRIVATE KEY") {
            masked.push_str(MASK);
            closer = Some("-----END").filter(|end| !body.contains(end));
        } else {
            let mut body = Cow::Borrowed(body);
            while let Some(password) = url_password(&body) {
                body.to_mut().replace_range(password, MASK);
            }
            masked.push_str(&mask_words(&body, looks_secret));
        }
        masked.push_str(&line[body.len()..]);
    }
    masked
}

/// Where the value starts in a line that gives a literal to a credential's name.
fn secret_assignment(line: &str) -> Option<usize> {
    line.match_indices(['=', ':']).map(|(at, _)| at).find_map(|at| {
        let before = line[..at].trim_end_matches([' ', '\t', '"', '\'']);
        let name = before.rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').next()?;
        let value = line[at + 1..].trim();
        let bare = value.trim_start_matches(['"', '\'']);
        let is_literal = !matches!(value, "" | "\"\"" | "''" | "true" | "false") && !bare.starts_with('$');
        (is_literal
            && (resembles_secret_name(name)
                || is_secret_variable_name(name) && name.contains(char::is_uppercase) && name.contains('_')))
        .then_some(at + 1)
    })
}

/// A copy of `node`, which stands under `key`, with every credential masked.
pub fn mask_tree(node: &Node, key: &str) -> Node {
    fn copy(node: &Node, hidden: &HashSet<*const Node>) -> Node {
        let value: Node = match &node.value {
            _ if hidden.contains(&std::ptr::from_ref(node)) => match node.as_str() {
                Some(text) if secret_variable(text).is_some() => {
                    format!("{}={MASK}", text.split('=').next().unwrap_or_default()).into()
                }
                Some(text) if is_document(text) => mask_text(text).into(),
                _ => MASK.into(),
            },
            Value::Str(text) if text.contains('\n') => mask_text(text).into(),
            Value::List(items) => items.iter().map(|item| copy(item, hidden)).collect::<Vec<Node>>().into(),
            Value::Map(map) => map
                .iter()
                .map(|(key, child)| (key.clone(), copy(child, hidden)))
                .collect::<crate::node::Map>()
                .into(),
            _ => return node.clone(),
        };
        node.derive(value)
    }
    let mut hidden: HashSet<*const Node> = HashSet::new();
    each_secret(node, key, false, &mut |secret| _ = hidden.insert(secret));
    copy(node, &hidden)
}

/// The credentials met so far: where they were written, and the words that they are made of.
#[derive(Default)]
pub struct Secrets {
    spans: BTreeSet<Span>,
    words: HashSet<String>,
    /// Those with spaces or punctuation, whose words alone may be too short to tell.
    phrases: BTreeSet<String>,
}

impl Secrets {
    /// Shorter words are too likely to stand elsewhere by chance.
    const SHORTEST_WORD: usize = 6;
    const LONGEST_COMMON_WORD: usize = 10;

    /// Notes every credential in a document that was just read.
    pub fn learn(&mut self, document: &Node) {
        secrets_in(document).into_iter().for_each(|secret| self.add(secret));
    }

    pub fn add(&mut self, secret: &Node) {
        self.spans.insert(secret.span);
        let text = secret.scalar_text().unwrap_or_default();
        if let Some((_, value)) = secret_variable(&text).filter(|_| !is_document(&text)) {
            self.add_value(value);
        } else if is_document(&text) || assigned_secrets(&text).next().is_some() {
            assigned_secrets(&text).for_each(|value| self.add_value(value));
        } else {
            self.add_value(&text);
        }
    }

    fn add_value(&mut self, value: &str) {
        // A template's placeholder is learnt once it is filled.
        if value.contains("%(") {
            return;
        }
        let value = url_password(value).map_or(value, |login| value[login].rsplit(':').next().unwrap_or(""));
        // Masking a word such as `postgres` wherever it stands would garble the text, and give it away.
        let is_telling = |word: &&str| {
            word.len() >= Self::SHORTEST_WORD
                && (word.len() > Self::LONGEST_COMMON_WORD
                    || !word.bytes().all(|byte| byte.is_ascii_lowercase()))
        };
        if is_token(value) && value.contains(' ') && !value.contains("PRIVATE KEY") {
            return;
        }
        self.words.extend(value.split(|letter| !is_word_char(letter)).filter(is_telling).map(str::to_owned));
        let is_phrase = |line: &&str| {
            line.split(|letter| !is_word_char(letter)).any(|word| !word.is_empty() && !is_telling(&word))
        };
        self.phrases.extend(
            value.lines().map(str::trim).filter(is_telling).filter(is_phrase).take(1).map(str::to_owned),
        );
    }

    /// The places of the credentials that overlap `span`.
    pub fn within(&self, span: Span) -> impl Iterator<Item = Range<usize>> {
        let range = span.range();
        let from = Span::new(span.source, range.start..range.start);
        let before = self.spans.range(..from).next_back();
        let inside = self.spans.range(from..Span::new(span.source, range.end..usize::MAX));
        before
            .into_iter()
            .chain(inside)
            .filter(move |secret| secret.source == span.source)
            .map(|secret| secret.range())
            .filter(move |secret| secret.start < range.end && secret.end > range.start)
    }

    /// The last guard on any text that we print.
    pub fn scrub(&self, text: &str) -> String {
        let phrases = self.phrases.iter().rev().filter(|phrase| text.contains(*phrase));
        let text = phrases.fold(Cow::Borrowed(text), |text, phrase| text.replace(phrase, MASK).into());
        mask_words(&text, |word| self.words.contains(word) || is_token(word))
    }
}
