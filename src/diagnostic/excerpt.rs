//! A source line made safe to show.
//!
//! A line that does not parse, or whose key is misspelt, may hold a secret that nothing has
//! recognised. So on any doubtful line we show only the words that we know, and mask the rest.

use std::ops::Range;

use super::{Diagnostic, Id, Report};
use crate::schema;
use crate::secrecy;
use crate::source::Span;

/// How many bytes of a long line are shown on either side of the place.
const WINDOW: usize = 80;
const DOUBTFUL: [&str; 7] = ["token", "secret", "passw", "key", "value", "dsn", "auth"];

pub struct Excerpt {
    pub text: String,
    /// The characters of `text` to underline.
    pub marked: Range<usize>,
}

fn is_punctuation(letter: char) -> bool {
    letter.is_whitespace() || "\"'[]{},:=#.\\".contains(letter)
}

pub fn excerpt(report: &Report, diagnostic: &Diagnostic, span: Span) -> Option<Excerpt> {
    let line = report.sources.line(span)?;
    let within = |offset: usize| line.text.floor_char_boundary(offset.saturating_sub(line.start));
    let mark = within(span.range().start)..within(span.range().end);
    let from = line.text.floor_char_boundary(mark.start.saturating_sub(WINDOW));
    let shown = &line.text[from..line.text.floor_char_boundary(mark.start + WINDOW)];
    let offset = line.start + from;
    let secrets: Vec<Range<usize>> =
        report.secrets.within(Span::new(span.source, offset..offset + shown.len())).collect();

    let lower = shown.to_lowercase();
    let doubtful = diagnostic.discreet
        || shown.len() < line.text.len()
        || !secrets.is_empty()
        || DOUBTFUL.iter().any(|word| lower.contains(word))
        || secrecy::looks_secret(shown)
        || report.secrets.scrub(shown) != shown;
    // What a check points at was parsed and is no secret. What a parser points at may be anything.
    let trusted = if matches!(diagnostic.id, Id::Syntax | Id::Jsonnet | Id::RegisterFlag) {
        0..0
    } else {
        mark.clone()
    };

    let mut text = " ".repeat(line.indent);
    let mut at = from;
    // Nothing tells what a program's strings are for.
    let mut quote: Option<char> = None;
    for piece in shown.split_inclusive(is_punctuation) {
        let word = piece.trim_end_matches(is_punctuation);
        let is_secret = secrets
            .iter()
            .any(|secret| secret.start < line.start + at + word.len() && secret.end > line.start + at);
        let is_known = || word == "-" || schema::is_known_word(word);
        let is_trusted = || trusted.contains(&at) && report.secrets.scrub(word) == word;
        if quote.is_some() || (doubtful && (is_secret || !(is_known() || is_trusted()))) {
            text.extend(word.chars().map(|_| '*'));
        } else {
            text.push_str(word);
        }
        text.push_str(&piece[word.len()..]);
        at += piece.len();
        if let Some(sign) =
            piece.chars().next_back().filter(|sign| diagnostic.id == Id::Jsonnet && "\"'".contains(*sign))
        {
            quote = if quote == Some(sign) { None } else { quote.or(Some(sign)) };
        }
    }

    let column = |at: usize| line.indent + shown[..(at - from).min(shown.len())].chars().count();
    let text = text.replace('\t', "→").replace(char::is_control, "\u{fffd}");
    Some(Excerpt { text, marked: column(mark.start)..column(mark.end.max(mark.start)) })
}
