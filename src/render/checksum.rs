//! Digests of what the pod reads. One is the annotation that rolls the Deployment: the chart's own is
//! computed before we run. None depends on the order of keys, or on a template's comments.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

use super::deployment;
use crate::base::node::{Node, Text};
use crate::model::Fleet;
use crate::model::annotations::CHECKSUM;
use crate::pod::settings;
use crate::syntax::toml::{
    self,
    scan::{self, Within},
};

/// The keys of config.toml that a running manager does not take up.
pub const READ_ONLY_AT_THE_START: [&str; 4] = [
    "listen_address",
    "session_server.listen_address",
    "session_server.advertise_address",
    "connection_max_age",
];

/// Gives the finished objects the checksum that replaces the pod, and the revision that `wait` looks for.
pub fn seal(fleet: &Fleet, deployment: &mut Node, config_map: &mut Node, secret: Option<&Node>) {
    let variables = literal_variables(secret);
    let everything = of(&[deployment.at("spec.template.spec"), config_map.get("data"), Some(&variables)]);
    let checksum = match fleet.is_live() {
        true => of_what_needs_a_new_pod(
            &[deployment.at("spec.template"), Some(&variables)],
            &fleet.global,
            config_map,
        ),
        false => everything.clone(),
    };
    stamp(config_map, &checksum, &everything);
    *deployment.slot("spec.template.metadata.annotations").child(CHECKSUM) = checksum.into();
}

/// The part of the generated Secret that only a new pod takes up. The rest is in no digest, since a weak
/// password could be guessed from one, and the pod follows it as it follows any Secret.
fn literal_variables(secret: Option<&Node>) -> Node {
    let mut variables = secret.and_then(|secret| secret.get("data")).cloned().unwrap_or_default();
    variables.map_mut().retain(|key, _| key.starts_with(deployment::LITERAL_VARIABLE_PREFIX));
    variables
}

/// For a live fleet: what makes up the pod, and what it reads only when it starts.
pub(super) fn of_what_needs_a_new_pod(pod: &[Option<&Node>], global: &Node, config_map: &Node) -> String {
    let mut scripts = config_map.get("data").cloned().unwrap_or_default();
    scripts.map_mut().retain(|key, _| &**key != "config.toml" && !settings::is_live_key(key));
    of(&[pod, &[Some(&scripts)], &READ_ONLY_AT_THE_START.map(|path| global.at(path))].concat())
}

/// Names in the ConfigMap the pod template that it is for, and this version of the settings.
pub(super) fn stamp(config_map: &mut Node, pod_template: &str, everything: &str) {
    let revision = of(&[Some(&pod_template.into()), Some(&everything.into())]);
    settings::stamp(config_map, pod_template, &revision[..16]);
}

pub(super) fn of(parts: &[Option<&Node>]) -> String {
    let mut digest = Sha256::new();
    for part in parts {
        add(&mut digest, "", part.unwrap_or(&Node::default()));
    }
    crate::base::units::hex(&digest.finalize())
}

fn add(digest: &mut Sha256, key: &str, node: &Node) {
    let mut entries: Vec<(&Text, &Node)> = node.entries().filter(|(_, value)| !value.is_null()).collect();
    entries.sort_unstable_by_key(|(key, _)| *key);
    let text: Cow<'_, str> = match node.as_str() {
        Some(text) if settings::is_template_key(key) => without_comments(text),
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

/// A comment is no reason to restart every runner. Our own comments stand for secrets, and count.
fn without_comments(toml: &str) -> Cow<'_, str> {
    if !toml.contains('#') {
        return toml.into();
    }
    let mut kept: Vec<u8> = Vec::with_capacity(toml.len());
    let (mut from, mut is_own_line): (usize, bool) = (0, false);
    scan::walk(toml, |at, within| {
        match (within, toml.as_bytes()[at]) {
            (Within::Code, b'#') if !toml[at..].starts_with(toml::OUR_COMMENT) => {
                kept.extend(toml[from..at].trim_end_matches(' ').bytes());
                is_own_line = kept.last().is_none_or(|last| *last == b'\n');
                from = toml.len();
            }
            (Within::Comment, b'\n') if from == toml.len() => from = at + usize::from(is_own_line),
            _ => {}
        }
        None
    });
    kept.extend(toml[from..].bytes());
    String::from_utf8_lossy(&kept).into_owned().into()
}
