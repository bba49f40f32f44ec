//! Masking by value: the credentials that this run has read, wherever they turn up again.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use super::mask::{is_word_char, mask_words};
use super::recognise::{assigned_secrets, is_document, is_token, secret_variable, secrets_in, url_password};
use super::{MASK, Redacted};
use crate::base::node::Node;
use crate::base::source::Span;

/// In a sentence that another program wrote, asterisks could pass for that program's own.
const HIDDEN: &str = "[hidden]";
const LONGEST_QUOTE: usize = 400;

/// The credentials met so far: where they were written, and the words that they are made of.
#[derive(Default)]
pub struct Secrets {
    spans: BTreeSet<Span>,
    words: HashSet<String>,
    /// Those with spaces or punctuation, whose words alone may be too short to tell.
    phrases: BTreeSet<String>,
    /// Finds all the phrases in one pass. `None` if they are too many for that.
    phrase_finder: OnceCell<Option<AhoCorasick>>,
}

impl Secrets {
    /// Shorter words are too likely to stand elsewhere by chance.
    const SHORTEST_WORD: usize = 6;
    const LONGEST_COMMON_WORD: usize = 10;

    /// Notes every credential in a document that was just read.
    pub fn learn(&mut self, document: &Node) {
        for secret in secrets_in(document) {
            self.add(secret);
        }
    }

    pub fn add(&mut self, secret: &Node) {
        self.spans.insert(secret.span);
        let text = secret.scalar_text().unwrap_or_default();
        if !is_document(&text)
            && let Some((_, value)) = secret_variable(&text)
        {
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
        if let Some(phrase) = value.lines().map(str::trim).filter(is_telling).find(is_phrase) {
            self.add_phrase(phrase);
        }
    }

    fn add_phrase(&mut self, phrase: &str) {
        if self.phrases.insert(phrase.to_owned()) {
            self.phrase_finder.take();
        }
    }

    /// The places of the credentials that overlap `span`.
    pub(super) fn within(&self, span: Span) -> impl Iterator<Item = Range<usize>> {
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

    /// `text` without the known credentials, and without any word that looks like one of GitLab's
    /// tokens. This is the last guard on whatever we print.
    pub fn mask(&self, text: &str) -> String {
        self.replace(text, MASK)
    }

    fn replace(&self, text: &str, mask: &str) -> String {
        let build =
            || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&self.phrases).ok();
        let Some(finder) = self.phrase_finder.get_or_init(build) else { return mask.to_owned() };
        let mut masked = String::with_capacity(text.len());
        finder.replace_all_with(text, &mut masked, |_, _, out| {
            out.push_str(mask);
            true
        });
        mask_words(&masked, mask, |word| self.words.contains(word) || is_token(word))
    }
}

/// Another program's message as one short line, masked. `sent` are the tokens that it was given.
pub fn quote(message: &str, sent: &[&Redacted]) -> String {
    let mut secrets = Secrets::default();
    for token in sent {
        let token = token.expose();
        secrets.add_phrase(token);
        // A quoted request has it JSON-escaped, and a quoted Secret in base64.
        secrets.add_phrase(serde_json::Value::from(token).to_string().trim_matches('"'));
        secrets.add_phrase(&BASE64_STANDARD_NO_PAD.encode(token));
    }
    let masked = secrets.replace(message, HIDDEN);
    let words = masked.split(|letter: char| letter.is_whitespace() || letter.is_control());
    let mut line = words.filter(|word| !word.is_empty()).collect::<Vec<&str>>().join(" ");
    // Cut last: half a token would no longer be recognised.
    if let Some((end, _)) = line.char_indices().nth(LONGEST_QUOTE) {
        line.replace_range(end.., "...");
    }
    line
}
