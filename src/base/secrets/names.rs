//! What a name says about its value, and whether a value can be what its name says.

const SECRET_ENDINGS: [&str; 12] = [
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "secretkey",
    "accesskey",
    "accountkey",
    "privatekey",
    "apikey",
    "authconfig",
    "dsn",
];
/// Fields that hold a name, such as a Secret's, and no secret.
pub(super) const REFERENCE_FIELDS: [&str; 6] =
    ["secret", "key", "name", "configMap", "token_secret", "notSecret"];

/// Last words that say which of several it is, and not what it is.
const VARIANTS: &str = "prod production dev staging stage test qa old new b64 base64 encoded value ro rw";
/// Last words of a name that is about a credential, such as where it is kept.
const ABOUT: &str = "file path dir name names url uri id type ttl header user username enabled stdin ref arn \
    endpoint host port sock socket helper provider method mode count length size limit format algorithm version";
/// Before `secret`, these mean one of Kubernetes' objects.
const KINDS_OF_OBJECT: &str = "pull tls existing k8s kube kubernetes cert certs external sealed";
/// Before `key`, these mean the key of a table, or one that is meant to be seen.
const OPEN_KEYS: &str = "cache public pub publishable site host project sort partition routing primary \
    foreign shard object topology label tag annotation toleration taint state lock idempotency issue";
/// Before `key` or `pass`, these leave no doubt.
const OWNERS: &str = "api access account app auth client deploy encryption license master private secret \
    signing ssh admin db database docker ftp keystore ldap mail mysql nexus pg postgres proxy rabbitmq \
    redis registry root smtp store user";
const SWITCHES: &str = "true false yes no on off 0 1 none null nil enabled disabled required optional auto";

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// Whether a key of this name holds a credential.
pub fn is_secret_name(name: &str) -> bool {
    // A label's or an annotation's key names things, even if it ends in `secret`.
    if REFERENCE_FIELDS.contains(&name) || name.contains('/') {
        return false;
    }
    let ends_in = |ending: &&str| {
        let mut backwards = name.bytes().rev().filter(u8::is_ascii_alphanumeric);
        ending
            .bytes()
            .rev()
            .all(|letter| backwards.next().is_some_and(|own| own.eq_ignore_ascii_case(&letter)))
    };
    let names_an_object = |kind: &str| KINDS_OF_OBJECT.split(' ').any(|listed| kind.ends_with(listed));
    SECRET_ENDINGS.iter().any(ends_in) && !letters(name).strip_suffix("secret").is_some_and(names_an_object)
}

/// Whether a name is one of those for a credential, misspelt.
fn is_misspelt(name: &str) -> bool {
    let plain = letters(name);
    let is_near =
        |ending: &&str| ending.len() > 4 && strsim::osa_distance(&plain, ending) <= ending.len() / 4;
    (4..16).contains(&plain.len()) && SECRET_ENDINGS.iter().any(is_near)
}

/// Whether a key that nothing knows may hold a credential.
pub(super) fn resembles_secret_name(name: &str) -> bool {
    is_secret_name(name) || is_misspelt(name)
}

/// `http.proxyPassword` as `http`, `proxy` and `password`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(name.len() + 4);
    let mut previous = ' ';
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
        previous = letter;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// How surely the name of a variable or an option says that its value is a credential.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hint {
    /// As `DB_PASSWORD` does.
    Sure,
    /// As `SIGN_KEY` does: it is one unless it is made of ordinary words.
    Likely,
    /// As `sonar.login` does: it is one if it is also long.
    Faint,
}

impl Hint {
    pub(super) fn of(name: &str) -> Option<Self> {
        let mut words = words(name);
        let is_variant = |word: &String| is_among(word, VARIANTS) || word.parse::<u8>().is_ok();
        while words.len() > 1 && words.last().is_some_and(is_variant) {
            words.pop();
        }
        let last = words.last()?.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let before = words.iter().rev().nth(1).map_or("", String::as_str);
        let has = |list: &str| words.iter().any(|word| is_among(word, list));
        match last {
            _ if words[0] == "ff" || matches!(name, "PWD" | "OLDPWD" | "key") => None,
            "url" | "uri" | "webhook" if has("webhook") => Some(Self::Faint),
            _ if is_among(last, ABOUT) => None,
            "key" if is_among(before, OPEN_KEYS) => None,
            "key" | "pass" | "pwd" | "pw" if is_among(before, OWNERS) => Some(Self::Sure),
            "secret" if name == "secret" || is_among(before, KINDS_OF_OBJECT) => Some(Self::Likely),
            "sshpass" | "requirepass" | "storepass" | "keypass" => Some(Self::Sure),
            "key" | "pw" | "pat" | "auth" | "authorization" | "creds" | "credential" => Some(Self::Likely),
            "login" | "sig" | "signature" | "salt" | "cookie" => Some(Self::Faint),
            // What a DSN or a Docker configuration holds is found by its own looks.
            "dsn" => None,
            "config" if before == "auth" => Some(Self::Likely),
            _ if SECRET_ENDINGS.iter().any(|ending| last.ends_with(ending)) => Some(Self::Sure),
            _ if has("token secret password passwd passphrase pass pwd credentials") => Some(Self::Likely),
            _ => None,
        }
    }

    /// The same for a key of TOML, which may be misspelt.
    pub(super) fn of_key(name: &str) -> Option<Self> {
        let is_meant = || !name.ends_with('s') && is_misspelt(name);
        Self::of(name).or_else(|| is_meant().then_some(Self::Sure))
    }

    /// Whether `value`, under a name with this hint, is a credential.
    pub(super) fn holds_for(self, name: &str, value: &str) -> bool {
        const SHORTEST_IF_FAINT: usize = 20;
        // A number of tokens is no token, and a password may be any number.
        let is_count = value.parse::<u16>().is_ok() && !letters(name).contains("pass");
        is_literal(value)
            && match self {
                Self::Sure => !is_count,
                Self::Likely => !is_ordinary(value) && !value.starts_with("{\""),
                Self::Faint => !is_ordinary(value) && value.len() >= SHORTEST_IF_FAINT,
            }
    }
}

/// Whether a text is made of words and small numbers, as `eu-west-1` and `loopUnroll` are.
pub(super) fn is_ordinary(text: &str) -> bool {
    const LONGEST_WORD: usize = 15;
    let is_word = |piece: &str| {
        let unit = piece.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let is_number = (1..=6).contains(&(piece.len() - unit.len())) && unit.len() <= 2;
        let is_capitals = piece.len() <= LONGEST_WORD && piece.chars().all(char::is_uppercase);
        let is_hump = |(index, hump): (usize, &str)| {
            hump.len() <= LONGEST_WORD
                && (index == 0 || !hump.is_empty())
                && hump.chars().all(char::is_lowercase)
        };
        (piece.len() <= 3 && piece.chars().all(char::is_alphanumeric))
            || is_number
            || is_capitals
            || piece.split(char::is_uppercase).enumerate().all(is_hump)
    };
    text.split([' ', '-', '_', '.', '/', ':', ',', '\\', '~']).all(is_word)
}

pub(super) fn is_switch(value: &str) -> bool {
    value.is_empty() || SWITCHES.split(' ').any(|switch| value.eq_ignore_ascii_case(switch))
}

/// Whether a value says where a credential is kept, or is the public half of one.
fn is_public(value: &str) -> bool {
    const STARTS: [&str; 6] =
        ["arn:", "ssh-rsa ", "ssh-ed25519 ", "ecdsa-sha2-", "-----BEGIN CERTIFICATE", "-----BEGIN PUBLIC"];
    let is_place = ["/", "./", "../", "~/", "vault:"].iter().any(|start| value.starts_with(start))
        || value.contains("://")
        || value.get(1..3) == Some(":\\");
    // Base64 may begin with a slash too.
    let is_path = value.starts_with('/')
        && !value.contains(|letter: char| letter.is_ascii_uppercase() || letter == '+');
    is_path || (is_place && is_ordinary(value)) || STARTS.iter().any(|start| value.starts_with(start))
}

/// Whether a value holds more than references to variables, a switch, a placeholder or a place.
pub(super) fn is_literal(value: &str) -> bool {
    const SHORTEST_BESIDE_A_VARIABLE: usize = 8;
    let mut pieces = value.split('$');
    let before = pieces.next().unwrap_or("").len();
    let after = |piece: &str| match piece.strip_prefix(['{', '(']) {
        Some(rest) => rest.split_once(['}', ')']).map_or(0, |(_, rest)| rest.len()),
        None => (piece.strip_prefix("env:").unwrap_or(piece))
            .trim_start_matches(|letter: char| {
                letter.is_ascii_uppercase() || letter.is_ascii_digit() || letter == '_'
            })
            .len(),
    };
    let is_own =
        !value.contains('$') || before + pieces.map(after).sum::<usize>() >= SHORTEST_BESIDE_A_VARIABLE;
    let is_between = |(open, close): (char, char)| {
        value.strip_prefix(open).and_then(|rest| rest.strip_suffix(close)).is_some_and(is_ordinary)
    };
    let is_placeholder =
        [('<', '>'), ('%', '%')].into_iter().any(is_between) || value.chars().all(|sign| "*.".contains(sign));
    is_own && !is_placeholder && !is_public(value) && variable_reference(value).is_none() && !is_switch(value)
}

/// Whether a value is nothing but a Go template that reads a field, as `{{ .token | trim }}` is. In Helm's
/// values such a template is itself wrapped in one.
pub(super) fn is_template(value: &str) -> bool {
    let is_sign = |letter: char| "{}`\"|()$".contains(letter);
    value.starts_with("{{")
        && value.ends_with("}}")
        && value.contains('.')
        && value.split(is_sign).all(|piece| {
            piece.split_whitespace().all(|word| {
                word.starts_with('.')
                    || matches!(word, "-" | "trim" | "quote" | "toString" | "b64enc" | "b64dec")
            })
        })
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
