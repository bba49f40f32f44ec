//! What counts as a secret.

use std::ops::Range;

use crate::base::node::{Node, Value};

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
    // A label's or an annotation's key names things, even if it ends in `secret`.
    if REFERENCE_FIELDS.contains(&name) || name.contains('/') {
        return false;
    }
    let name = letters(name);
    SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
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
        letters(name).ends_with("secret") && value.as_str().is_some_and(crate::base::units::is_dns_name);
    let is_text = !value.is_map() && value.as_bool().is_none();
    is_text && (resembles_secret_name(name) && !names_one || !secrets_in(value).is_empty())
}

/// The `user:password`, or the token, before the `@` of the first URL in `text` that has one.
pub(super) fn url_password(text: &str) -> Option<Range<usize>> {
    const SHORTEST_TOKEN: usize = 20;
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
    TOKEN_PREFIXES.iter().any(has_prefix)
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
pub(super) fn assigned_secrets(text: &str) -> impl Iterator<Item = &str> {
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
    fn search<'a>(node: &'a Node, position: Position<'a>, found: &mut Vec<&'a Node>) {
        if position.holds_credential(node) {
            found.push(node);
        }
        for item in node.items() {
            search(item, position, found);
        }
        for (key, child) in node.entries() {
            search(child, position.of_entry(node, key), found);
        }
    }
    let mut found: Vec<&Node> = Vec::new();
    search(node, Position::default(), &mut found);
    found
}

/// Where a value stands in a tree, as far as that says whether it is a secret.
#[derive(Clone, Copy, Default)]
pub(super) struct Position<'a> {
    key: &'a str,
    /// Whether a key further up says that its whole table is secret, as in `token: {value: ...}`.
    is_in_secret_table: bool,
}

impl<'a> Position<'a> {
    pub(super) fn under(key: &'a str) -> Self {
        Self { key, is_in_secret_table: false }
    }

    fn is_secret(self) -> bool {
        is_secret_name(self.key) || (self.is_in_secret_table && !REFERENCE_FIELDS.contains(&self.key))
    }

    /// The position of the entry `key` of `table`, which stands here.
    pub(super) fn of_entry(self, table: &Node, key: &'a str) -> Self {
        let is_secret_variable = key == "value"
            && (table.str_at("name").zip(table.str_at("value")))
                .is_some_and(|(name, value)| is_secret_variable_name(name) && is_literal(value));
        // A table of `[runners.secrets]` configures a store of secrets. An entry of our `secrets` names a setting.
        let is_store = !key.contains('.')
            && table.get(key).is_some_and(|entry| entry.is_map() && entry.get("value").is_none());
        let is_in_secrets = self.key == "secrets" && !is_store;
        Self { key, is_in_secret_table: self.is_secret() || is_in_secrets || is_secret_variable }
    }

    /// Whether `node`, standing here, is a scalar that holds a credential.
    pub(super) fn holds_credential(self, node: &Node) -> bool {
        match &node.value {
            Value::Str(text) if text.is_empty() || variable_reference(text).is_some() => false,
            Value::Str(text) => {
                self.is_secret() || secret_variable(text).is_some() || is_credential_text(self.key, text)
            }
            Value::Int(_) => self.is_secret(),
            _ => false,
        }
    }
}

/// Whether a string is lines of TOML or shell, of which only some may be secret.
pub(super) fn is_document(text: &str) -> bool {
    text.trim_end().contains('\n') && (text.contains(" = ") || assigned_secrets(text).next().is_some())
}

/// Where the value starts in a line that gives a literal to a credential's name.
pub(super) fn secret_assignment(line: &str) -> Option<usize> {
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
