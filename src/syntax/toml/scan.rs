//! Finds things in TOML text that a parser does not report: which bytes are inside a string,
//! where something that is not TOML stands, and which syntax is newer than 1.0.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Within {
    Code,
    Comment,
    /// Inside a string with these quotes.
    String(&'static str),
}

/// Walks `text`, and asks `visit` about each offset. It may answer with a length: so many bytes are
/// foreign, and are skipped whatever quotes they hold.
pub fn walk(text: &str, mut visit: impl FnMut(usize, Within) -> Option<usize>) {
    let bytes = text.as_bytes();
    let mut within = Within::Code;
    let mut at: usize = 0;
    while at < bytes.len() {
        if let Some(length) = visit(at, within) {
            at += length.max(1);
            continue;
        }
        let rest = &bytes[at..];
        let mut step: usize = 1;
        match within {
            Within::Code if rest[0] == b'#' => within = Within::Comment,
            Within::Code => {
                if let Some(quotes) =
                    ["\"\"\"", "'''", "\"", "'"].into_iter().find(|q| rest.starts_with(q.as_bytes()))
                {
                    (within, step) = (Within::String(quotes), quotes.len());
                }
            }
            Within::Comment | Within::String("\"" | "'") if rest[0] == b'\n' => within = Within::Code,
            Within::String("\"" | "\"\"\"") if rest[0] == b'\\' => step = 2,
            Within::String(quotes) if rest.starts_with(quotes.as_bytes()) => {
                // Up to two more quotes before the closing three belong to the string.
                let most = if quotes.len() == 3 { 5 } else { 1 };
                (within, step) =
                    (Within::Code, rest.iter().take(most).take_while(|&&byte| byte == rest[0]).count());
            }
            _ => {}
        }
        at += step;
    }
}

/// The places of syntax that TOML 1.1 added, each with what it is.
pub fn newer_syntax(text: &str) -> Vec<(Range<usize>, &'static str)> {
    let bytes = text.as_bytes();
    let mut found: Vec<(Range<usize>, &str)> = Vec::new();
    let mut open: Vec<(usize, bool)> = Vec::new();
    walk(text, |at, within| {
        match (within, bytes[at]) {
            (Within::String("\"" | "\"\"\""), b'\\') if matches!(bytes.get(at + 1), Some(b'e' | b'x')) => {
                found.push((at..at + 2, "this escape"));
            }
            (Within::Code, b'{' | b'[') => open.push((at, false)),
            (Within::Code, b']') => _ = open.pop(),
            (Within::Code, b'}') => match open.pop() {
                Some((start, true)) => found.push((start..start + 1, "an inline table of several lines")),
                _ if text[..at].trim_end().ends_with(',') => found.push((at..at + 1, "a comma before `}`")),
                _ => {}
            },
            (Within::Code | Within::Comment, b'\n') => {
                if let Some((_, has_lines)) = open.last_mut() {
                    *has_lines = true;
                }
            }
            _ => {}
        }
        None
    });
    found
}
