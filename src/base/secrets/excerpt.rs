//! A source line made safe to show.
//!
//! A line that does not parse, or whose key is misspelt, may hold a secret that nothing has
//! recognised. So on any doubtful line we show only the words that we know, and mask the rest.

use std::ops::Range;

use super::{Secrets, looks_secret};
use crate::base::source::{Line, Span};

/// How many bytes of a long line are shown on either side of the place.
const WINDOW: usize = 80;
const DOUBTFUL: [&str; 7] = ["token", "secret", "passw", "key", "value", "dsn", "auth"];

/// How far a line can be trusted.
#[derive(Clone, Copy)]
pub struct Caution {
    /// The line is doubtful, whatever it looks like.
    pub is_doubtful: bool,
    /// What a check points at was parsed and is no secret. What a parser points at may be anything.
    pub is_place_parsed: bool,
    /// Nothing tells what a program's strings are for, so all of them are masked.
    pub is_program: bool,
    /// Whether a word is the name of a key or a field.
    pub is_known_word: fn(&str) -> bool,
}

pub struct Excerpt {
    pub text: String,
    /// The bytes of `text` to underline.
    pub marked: Range<usize>,
}

fn is_punctuation(letter: char) -> bool {
    letter.is_whitespace() || "\"'[]{},:=#.\\".contains(letter)
}

impl Secrets {
    /// The part of `line` around `span`, with a `*` for each letter of a word that may be secret.
    pub fn excerpt(&self, line: &Line<'_>, span: Span, caution: Caution) -> Excerpt {
        let within = |offset: usize| line.text.floor_char_boundary(offset.saturating_sub(line.start));
        let mark = within(span.range().start)..within(span.range().end);
        let from = line.text.floor_char_boundary(mark.start.saturating_sub(WINDOW));
        let shown = &line.text[from..line.text.floor_char_boundary(mark.start + WINDOW)];
        let offset = line.start + from;
        let secrets: Vec<Range<usize>> =
            self.within(Span::new(span.source, offset..offset + shown.len())).collect();

        let lower = shown.to_lowercase();
        let is_doubtful = caution.is_doubtful
            || shown.len() < line.text.len()
            || !secrets.is_empty()
            || DOUBTFUL.iter().any(|word| lower.contains(word))
            || looks_secret(shown)
            || self.mask(shown) != shown;
        let is_safe = |word: &str, at: usize| {
            let start = line.start + at;
            let is_secret =
                secrets.iter().any(|secret| secret.start < start + word.len() && secret.end > start);
            let is_parsed = caution.is_place_parsed && mark.contains(&at) && self.mask(word) == word;
            !is_secret && (word == "-" || (caution.is_known_word)(word) || is_parsed)
        };

        let mut text = " ".repeat(line.indent);
        let mut at = from;
        let mut open_quote: Option<char> = None;
        for piece in shown.split_inclusive(is_punctuation) {
            let word = piece.trim_end_matches(is_punctuation);
            if open_quote.is_some() || (is_doubtful && !is_safe(word, at)) {
                text.push_str(&"*".repeat(word.chars().count()));
            } else {
                text.push_str(word);
            }
            text.push_str(&piece[word.len()..]);
            at += piece.len();
            if caution.is_program
                && let Some(sign @ ('"' | '\'')) = piece.chars().next_back()
            {
                open_quote = if open_quote == Some(sign) { None } else { open_quote.or(Some(sign)) };
            }
        }

        // Each letter has become one letter, though perhaps of another length in bytes.
        let text = text.replace('\t', "→").replace(char::is_control, "\u{fffd}");
        let place_in_text = |at: usize| {
            let column = line.indent + shown[..(at - from).min(shown.len())].chars().count();
            text.char_indices().nth(column).map_or(text.len(), |(at, _)| at)
        };
        let marked = place_in_text(mark.start)..place_in_text(mark.end.max(mark.start));
        Excerpt { text, marked }
    }
}
