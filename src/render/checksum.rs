//! The pod annotation that rolls the Deployment. The chart's own is computed before we run.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

use crate::base::node::{Node, Text};
use crate::syntax::toml::scan::{self, Within};

/// A digest of what the pod reads, whatever the order of its keys.
pub fn of(deployment: &Node, config_map: &Node, secret: Option<&Node>) -> String {
    let mut digest = Sha256::new();
    for part in [
        deployment.at("spec.template.spec"),
        config_map.get("data"),
        secret.and_then(|secret| secret.get("data")),
    ] {
        add(&mut digest, "", part.unwrap_or(&Node::default()));
    }
    crate::base::units::hex(&digest.finalize())
}

fn add(digest: &mut Sha256, key: &str, node: &Node) {
    let mut entries: Vec<(&Text, &Node)> = node.entries().filter(|(_, value)| !value.is_null()).collect();
    entries.sort_unstable_by_key(|(key, _)| *key);
    let text: Cow<'_, str> = match node.as_str() {
        Some(text) if key.starts_with("config.template.") => without_comments(text),
        Some(text) => text.into(),
        None if node.is_map() || node.is_list() => "".into(),
        None => node.to_json().to_string().into(),
    };
    // Lengths keep one part from running into the next.
    for length in [key.len(), text.len(), entries.len(), node.items().len()] {
        digest.update((length as u32).to_le_bytes());
    }
    digest.update(key);
    digest.update(&*text);
    entries.into_iter().for_each(|(key, value)| add(digest, key, value));
    node.items().iter().for_each(|item| add(digest, "", item));
}

/// A comment is no reason to restart every runner.
fn without_comments(toml: &str) -> Cow<'_, str> {
    if !toml.contains('#') {
        return toml.into();
    }
    let mut kept: Vec<u8> = Vec::with_capacity(toml.len());
    let (mut from, mut is_own_line): (usize, bool) = (0, false);
    scan::walk(toml, |at, within| {
        match (within, toml.as_bytes()[at]) {
            (Within::Code, b'#') => {
                kept.extend(toml[from..at].trim_end_matches(' ').bytes());
                is_own_line = kept.last().is_none_or(|last| *last == b'\n');
                from = toml.len();
            }
            (Within::Comment, b'\n') => from = at + usize::from(is_own_line),
            _ => {}
        }
        None
    });
    kept.extend(toml[from..].bytes());
    String::from_utf8_lossy(&kept).into_owned().into()
}
