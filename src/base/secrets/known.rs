//! Masking by value: the credentials that this run has read, wherever they turn up again.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use super::mask::{is_word_char, mask_words};
use super::recognise::{Position, each_scalar};
use super::{MASK, Redacted, is_token, scan};
use crate::base::node::{Node, Text};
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
    not_secret: Vec<Text>,
    /// The documents that held a credential, and the single values, to go through them again.
    documents: Vec<Node>,
    values: Vec<Node>,
}

impl Secrets {
    /// Shorter words are too likely to stand elsewhere by chance.
    const SHORTEST_WORD: usize = 6;
    const LONGEST_COMMON_WORD: usize = 10;

    /// Notes every credential in a document that was just read.
    pub fn learn(&mut self, document: &Node) {
        let mut holds_one = false;
        each_scalar(document, Position::default(), &mut |scalar, position| {
            for place in position.doubtful_in(scalar, &self.not_secret) {
                holds_one = true;
                self.spans.insert(scalar.span);
                let text = scalar.scalar_text().unwrap_or_default();
                // As in `mysql -pVALUE`, it is no word of its own.
                if text[..place.start].ends_with(is_word_char) && place.len() > Self::LONGEST_COMMON_WORD {
                    self.add_phrase(&text[place.clone()]);
                }
                self.add_value(&text[place]);
            }
        });
        if holds_one {
            self.documents.push(document.clone());
        }
    }

    /// Notes a value that is a credential, or has one in it.
    pub fn add(&mut self, secret: &Node) {
        self.values.push(secret.clone());
        self.spans.insert(secret.span);
        let text = secret.scalar_text().unwrap_or_default();
        let places = scan::credentials(&text, &[]);
        if places.is_empty() {
            self.add_value(&text);
        }
        places.into_iter().for_each(|place| self.add_value(&text[place]));
    }

    /// Forgets what was taken for a credential under one of these names. They are known only once
    /// all files have been read.
    pub fn set_not_secret(&mut self, names: &[Text]) {
        if names != self.not_secret {
            let old = std::mem::replace(self, Self { not_secret: names.to_vec(), ..Self::default() });
            old.documents.iter().for_each(|document| self.learn(document));
            old.values.iter().for_each(|value| self.add(value));
        }
    }

    pub fn not_secret(&self) -> &[Text] {
        &self.not_secret
    }

    fn add_value(&mut self, value: &str) {
        // A template's placeholder is learnt once it is filled.
        if value.contains("%(") {
            return;
        }
        // Of an address or a private key, the other parts are no secret wherever else they stand.
        let places = scan::credentials(value, &[]);
        let value = match places.as_slice() {
            [only] if value.contains("://") || value.contains("-----BEGIN") => &value[only.clone()],
            _ => value,
        };
        // Masking a word such as `postgres` wherever it stands would garble the text, and give it away.
        let is_telling = |word: &&str| {
            word.len() >= Self::SHORTEST_WORD
                && (word.len() > Self::LONGEST_COMMON_WORD
                    || !word.bytes().all(|byte| byte.is_ascii_lowercase()))
        };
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

    pub fn are_in(&self, text: &str) -> bool {
        self.mask(text) != text
    }

    /// Masks each string by itself, since an escape such as `\n` would join a credential to the word before it.
    pub fn mask_json(&self, json: &mut serde_json::Value) {
        match json {
            serde_json::Value::String(text) => *text = self.mask(text),
            serde_json::Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            serde_json::Value::Object(fields) => fields.values_mut().for_each(|field| self.mask_json(field)),
            _ => {}
        }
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
