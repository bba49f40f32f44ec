//! Masking by shape: what stands where a credential would, whether or not it was seen before.

use std::borrow::Cow;

use super::MASK;
use super::recognise::{
    Position, is_document, looks_secret, secret_assignment, secret_variable, url_password,
};
use crate::base::node::{Map, Node, Value};

pub(super) fn is_word_char(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '-' | '_' | '+' | '/' | '.')
}

/// Replaces each word of `text` for which `hide` holds.
pub(super) fn mask_words(text: &str, mask: &str, mut hide: impl FnMut(&str) -> bool) -> String {
    let mut masked = String::with_capacity(text.len());
    for piece in text.split_inclusive(|letter| !is_word_char(letter)) {
        let word = piece.trim_end_matches(|letter| !is_word_char(letter));
        masked.push_str(if hide(word) { mask } else { word });
        masked.push_str(&piece[word.len()..]);
    }
    masked
}

/// Masks credentials in free text, such as TOML or a comment, by the look of each line.
pub fn mask_document(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut closer: Option<&str> = None;
    for line in text.split_inclusive('\n') {
        let body = line.trim_end_matches('\n');
        if let Some(end) = closer {
            masked.push_str(MASK);
            if body.contains(end) {
                closer = None;
            }
        } else if let Some(at) = secret_assignment(body) {
            masked.extend([&body[..at], " ", MASK]);
            closer = ["\"\"\"", "'''"].into_iter().find(|quotes| body[at..].matches(quotes).count() == 1);
        } else if body.contains("-----BEGIN") && body.contains("PRIVATE KEY") {
            masked.push_str(MASK);
            closer = Some("-----END").filter(|end| !body.contains(end));
        } else {
            let mut body = Cow::Borrowed(body);
            while let Some(password) = url_password(&body) {
                body.to_mut().replace_range(password, MASK);
            }
            masked.push_str(&mask_words(&body, MASK, looks_secret));
        }
        masked.push_str(&line[body.len()..]);
    }
    masked
}

/// A copy of `node`, which stands under `key`, with every credential masked. In a Secret, that is
/// all of its data.
pub fn mask_tree(node: &Node, key: &str) -> Node {
    let mut masked = mask_at(node, Position::under(key));
    if node.str_at("kind") == Some("Secret") {
        for field in ["data", "stringData"] {
            for (key, _) in node.entries_at(field) {
                *masked.child(field).child(key) = MASK.into();
            }
        }
    }
    masked
}

fn mask_at(node: &Node, position: Position<'_>) -> Node {
    let value: Node = match &node.value {
        _ if position.holds_credential(node) => match node.as_str() {
            Some(text) if secret_variable(text).is_some() => {
                format!("{}={MASK}", text.split('=').next().unwrap_or_default()).into()
            }
            Some(text) if is_document(text) => mask_document(text).into(),
            _ => MASK.into(),
        },
        Value::Str(text) if text.contains('\n') => mask_document(text).into(),
        Value::List(items) => items.iter().map(|item| mask_at(item, position)).collect::<Vec<Node>>().into(),
        Value::Map(map) => {
            let entries =
                map.iter().map(|(key, child)| (key.clone(), mask_at(child, position.of_entry(node, key))));
            entries.collect::<Map>().into()
        }
        _ => return node.clone(),
    };
    node.derive(value)
}
