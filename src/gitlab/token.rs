//! A credential that cannot print itself, and the cleaning of text that others wrote.

use std::fmt;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

const HIDDEN: &str = "[hidden]";
const PREFIXES: [&str; 3] = ["glrt-", "glrtr-", "glpat-"];
const LONGEST_QUOTE: usize = 400;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Token(String);

impl Token {
    /// Trims the text as the pod does. `None` if nothing is left.
    pub(crate) fn new(text: &str) -> Option<Self> {
        let text = text.trim();
        (!text.is_empty()).then(|| Self(text.to_owned()))
    }

    pub(crate) fn fits_a_header(&self) -> bool {
        self.0.bytes().all(|byte| byte.is_ascii_graphic())
    }

    pub(super) fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

/// Makes another program's message fit to show: one short line, with neither the given tokens nor
/// anything that looks like a GitLab token.
pub(super) fn scrub(text: &str, tokens: &[&Token]) -> String {
    let mut text = text.to_owned();
    for token in tokens {
        // In a quoted request, a token is JSON-escaped.
        let escaped = serde_json::Value::from(token.expose()).to_string();
        for form in [token.expose(), escaped.trim_matches('"'), &BASE64_STANDARD_NO_PAD.encode(&token.0)] {
            text = text.replace(form, HIDDEN);
        }
    }
    let separator = |c: char| !(c.is_ascii_alphanumeric() || "-_.".contains(c));
    let mut clean = String::new();
    for piece in text.split_inclusive(separator) {
        let word = piece.trim_end_matches(separator);
        clean += if PREFIXES.iter().any(|prefix| word.contains(prefix)) { HIDDEN } else { word };
        clean += &piece[word.len()..];
    }
    let words = clean.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut line = words.collect::<Vec<_>>().join(" ");
    // Cut last: half a token would no longer be recognised.
    if let Some((end, _)) = line.char_indices().nth(LONGEST_QUOTE) {
        line.replace_range(end.., "...");
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_tokens_and_lookalikes_are_hidden() {
        let token = Token::new(" s3cr3t\n").unwrap();
        let text = "sent s3cr3t (czNjcjN0),\n\u{1b}\"acme-glrt-a_b.01.c\" and glpat-x";
        assert_eq!(scrub(text, &[&token]), "sent [hidden] ([hidden]), \"[hidden]\" and [hidden]");
        assert_eq!(format!("{token:?}"), "[hidden]");
    }

    #[test]
    fn a_token_at_the_cut_leaves_no_part_behind() {
        let token = Token::new("qqqqqqqqqqqq").unwrap();
        let line = scrub(&format!("{} qqqqqqqqqqqq and more", "é".repeat(LONGEST_QUOTE - 6)), &[&token]);
        assert!(line.ends_with("...") && !line.contains('q'), "{line}");
    }
}
