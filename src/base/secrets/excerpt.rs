//! A source line made safe to show.
//!
//! A line that does not parse may hold a secret that nothing has recognised, and one that holds a
//! credential may hold more. Of such a line we show only the words that we know. Of a line that only
//! speaks of secrets, we show all that is ordinary.

use std::ops::Range;

use super::names::is_ordinary;
use super::{Secrets, scan};
use crate::base::source::{Line, Span};

/// How many bytes of a long line are shown on either side of the place.
const WINDOW: usize = 80;
/// A longer line is not searched, and so not trusted.
const LONGEST_SEARCHED: usize = 1000;
const DOUBTFUL: [&str; 7] = ["token", "secret", "passw", "key", "value", "dsn", "auth"];

/// How far a line can be trusted.
#[derive(Clone, Copy)]
pub struct Caution {
    /// The line is doubtful, whatever it looks like.
    pub is_doubtful: bool,
    /// The line has a field that we do not know, so its value may be anything.
    pub has_unknown_field: bool,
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

/// The place of the value of `image`, or of a key that ends in it, if that is made of words and versions.
fn image_in(line: &str) -> Option<Range<usize>> {
    let (_, rest) = line.split_once("image")?;
    let value =
        rest.trim_start_matches(['"', ' ']).strip_prefix([':', '='])?.trim_start_matches(['"', '\'', ' ']);
    let start = line.len() - value.len();
    let name = value.split(['"', '\'', ' ', ',', '}']).next()?;
    is_ordinary(name).then_some(start..start + name.len())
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

        let speaks_of_secrets = || DOUBTFUL.iter().any(|word| line.text.to_lowercase().contains(word));
        let is_doubtful = caution.is_doubtful
            || line.text.len() > LONGEST_SEARCHED
            || !secrets.is_empty()
            || (!caution.is_place_parsed && (shown.len() < line.text.len() || speaks_of_secrets()))
            || !scan::credentials(line.text, self.not_secret()).is_empty()
            || self.mask(line.text) != line.text;
        let is_declared = self.not_secret().iter().any(|name| shown.contains(&**name));
        let hides_odd_words =
            !is_doubtful && !is_declared && (caution.has_unknown_field || speaks_of_secrets());
        let is_odd = |word: &str| word.len() > 5 && !word.starts_with(['$', '%']) && !is_ordinary(word);
        let image = image_in(line.text).unwrap_or_default();
        let is_safe = |word: &str, at: usize| {
            let start = line.start + at;
            let is_secret =
                secrets.iter().any(|secret| secret.start < start + word.len() && secret.end > start);
            let is_parsed = caution.is_place_parsed && mark.contains(&at) && self.mask(word) == word;
            let is_image = image.contains(&at) && self.mask(word) == word;
            !is_secret && (is_image || word == "-" || (caution.is_known_word)(word) || is_parsed)
        };

        let mut text = " ".repeat(line.indent);
        let mut at = from;
        let mut open_quote: Option<char> = None;
        for piece in shown.split_inclusive(is_punctuation) {
            let word = piece.trim_end_matches(is_punctuation);
            if open_quote.is_some()
                || ((is_doubtful || (hides_odd_words && is_odd(word))) && !is_safe(word, at))
            {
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
