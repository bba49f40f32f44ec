//! Credentials that give themselves away, whatever they are called.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use super::names::{is_literal, is_ordinary};

const GITLAB_PREFIXES: [&str; 11] = [
    "glrt-",
    "glrtr-",
    "glpat-",
    "gldt-",
    "glptt-",
    "glcbt-",
    "gloas-",
    "glsoat-",
    "glagent-",
    "glimt-",
    "GR1348941",
];
/// GitHub, AWS, Slack, npm, PyPI, Docker Hub, Vault, Google, Stripe, SendGrid, SonarQube, Artifactory and others.
const OTHER_PREFIXES: &str = "ghp_ gho_ ghs_ ghu_ ghr_ github_pat_ AKIA ASIA xoxb- xoxp- xoxa- xapp- npm_ pypi- \
    dckr_pat_ hvs. hvb. AIza GOCSPX- ya29. sk_live_ rk_live_ sk-ant- sk-proj- SG. sqp_ squ_ sqa_ AKCp hf_ dop_v1_ \
    glsa_ AGE-SECRET-KEY-";
/// Whoever knows the rest of such an address can post to it.
const WEBHOOKS: [&str; 3] =
    ["hooks.slack.com/services/", "discord.com/api/webhooks/", ".webhook.office.com/webhookb2/"];
const SHORTEST_TOKEN: usize = 20;
const PRIVATE_KEY: &str = "PRIVATE KEY";

/// Whether a value holds one of GitLab's tokens, or a private key.
pub fn is_token(value: &str) -> bool {
    !sure(value).is_empty()
}

/// Whether a value holds one of those, or a URL with a password.
pub fn looks_secret(value: &str) -> bool {
    is_token(value) || url_passwords(value).next().is_some()
}

fn is_token_char(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_' | '.')
}

/// The runs of characters for which `belongs` holds, each with its place.
pub(super) fn runs(text: &str, belongs: fn(char) -> bool) -> impl Iterator<Item = (usize, &str)> {
    let mut at = 0;
    text.split_inclusive(move |letter| !belongs(letter)).filter_map(move |piece| {
        let start = at;
        at += piece.len();
        Some((start, piece.trim_end_matches(|letter| !belongs(letter)))).filter(|(_, run)| !run.is_empty())
    })
}

/// GitLab's tokens and private keys. Nobody can declare these harmless.
pub(super) fn sure(text: &str) -> Vec<Range<usize>> {
    let mut found = if text.contains(PRIVATE_KEY) { private_keys(text) } else { Vec::new() };
    if !text.contains("gl") && !text.contains("GR1") {
        return found;
    }
    for (at, word) in runs(text, is_token_char) {
        let word = word.trim_end_matches('.');
        let is_token = |(_, rest): &(&str, &str)| {
            rest.starts_with(char::is_alphanumeric)
                && !matches!(*rest, "token" | "tokens" | "prefix" | "prefixed" | "style")
        };
        let halves = GITLAB_PREFIXES.iter().find_map(|prefix| word.split_once(prefix).filter(is_token));
        found.extend(halves.map(|(before, _)| at + before.len()..at + word.len()));
    }
    found
}

/// What stands between the two lines that frame a key.
fn private_keys(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    for (at, _) in text.match_indices(PRIVATE_KEY) {
        let rest = text[at + PRIVATE_KEY.len()..].trim_start_matches(" BLOCK");
        let is_end = text[..at].trim_end_matches(|letter: char| letter.is_ascii_uppercase() || letter == ' ');
        let is_end = text[is_end.len()..].starts_with("END");
        let Some(body) = rest.strip_prefix("-----").map(str::trim_start) else { continue };
        let start = text.len() - body.len();
        if !is_end
            && body.starts_with(|first: char| first.is_alphanumeric() || matches!(first, '\\' | '#'))
            && found.last().is_none_or(|last| last.end <= at)
        {
            found.push(start..start + body.split("-----END").next().unwrap_or(body).trim_end().len());
        }
    }
    found
}

/// The tokens of other services, webhooks, and passwords in addresses.
pub(super) fn likely(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = url_passwords(text).collect();
    if text.len() < SHORTEST_TOKEN {
        return found;
    }
    for (at, word) in runs(text, is_token_char).filter(|(_, word)| word.len() >= SHORTEST_TOKEN) {
        let has_prefix = OTHER_PREFIXES
            .split(' ')
            .any(|prefix| word.strip_prefix(prefix).is_some_and(|rest| !is_ordinary(rest)));
        let is_jwt = word.starts_with("eyJ") && word.contains(".eyJ");
        if has_prefix || is_jwt {
            found.push(at..at + word.len());
        }
    }
    for (at, word) in runs(text, |letter| !letter.is_whitespace() && !"\"'=".contains(letter)) {
        let path = WEBHOOKS.iter().find_map(|webhook| word.split_once(webhook)).map(|(_, path)| path);
        if let Some(path) = path.filter(|path| is_literal(path) && !is_ordinary(path)) {
            found.push(at + word.len() - path.len()..at + word.len());
        } else if is_encoded_private_key(word) {
            found.push(at..at + word.len());
        } else if let Some((login, _)) = word.split_once("@tcp(") {
            // The address of a database, as Go's drivers take it.
            found.extend(password_in(login).map(|password| at + password.start..at + password.end));
        }
    }
    found
}

fn is_encoded_private_key(word: &str) -> bool {
    let head = word.get(..48).filter(|head| head.starts_with("LS0tLS1CRUdJTi"));
    let decoded = head.and_then(|head| BASE64_STANDARD_NO_PAD.decode(head).ok());
    decoded.is_some_and(|bytes| String::from_utf8_lossy(&bytes).contains(PRIVATE_KEY))
}

/// The secret part of a `user:password`, or of a token that stands for the user.
pub(super) fn password_in(login: &str) -> Option<Range<usize>> {
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    if user.len() >= SHORTEST_TOKEN && is_literal(user) && !is_ordinary(user) && !user.contains(['@', '%']) {
        return Some(0..login.len());
    }
    (is_literal(password) && !password.starts_with('$')).then_some(user.len() + 1..login.len())
}

fn url_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, _)| {
        let start = at + "://".len();
        let authority = text[start..].split(['/', ' ', '"', '\'', '\n']).next()?;
        let (login, _) = authority.rsplit_once('@').filter(|(_, host)| !host.starts_with("sha256:"))?;
        password_in(login).map(|password| start + password.start..start + password.end)
    })
}
