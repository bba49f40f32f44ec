//! Tells what a document is meant to be.

use crate::base::diagnostic::nearest;
use crate::base::node::Node;
use crate::catalog::{foreign, runner_set as own};

/// What a YAML or JSON document is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    RunnerSet,
    Claim,
    Runner,
    MultiRunner,
    /// Meant as one of the above, but with a wrong or missing `kind`.
    Misnamed,
    /// Any other Kubernetes object.
    Object,
    Other,
}

pub(super) const KINDS: [(&str, Class); 5] = [
    (own::KIND, Class::RunnerSet),
    (crate::catalog::runner_claim::KIND, Class::Claim),
    (foreign::CLAIM_KIND, Class::Claim),
    ("Runner", Class::Runner),
    ("MultiRunner", Class::MultiRunner),
];

pub(super) fn in_any_case<'a>(document: &'a Node, field: &str) -> Option<&'a Node> {
    document.entries().find(|(name, _)| name.eq_ignore_ascii_case(field)).map(|(_, value)| value)
}

/// The documents in a list, or in an object such as a `kind: List`.
pub fn list_items(document: &Node) -> Option<&[Node]> {
    let list = if document.str_at("kind").is_some_and(|kind| kind.ends_with("List")) {
        document.get("items")?
    } else {
        document
    };
    if list.is_list() { Some(list.items()) } else { None }
}

pub fn classify(document: &Node) -> Class {
    let text = |field: &str| in_any_case(document, field).and_then(Node::as_str).unwrap_or("");
    let (kind, group) = (text("kind"), text("apiVersion").split('/').next().unwrap_or(""));
    let is_known_group = group.contains("runnermux")
        || group == foreign::OPERATOR_GROUP
        || foreign::CLAIM_API_VERSION.split('/').next() == Some(group);
    let has_our_fields = document.at("spec.gitlab").or(document.at("spec.runners")).is_some()
        || document.get("runners").is_some_and(Node::is_list);
    match KINDS.iter().find(|(name, _)| name.eq_ignore_ascii_case(kind)) {
        // GitHub's controller has a `Runner` and a `RunnerSet` too.
        Some((_, Class::Runner | Class::RunnerSet))
            if !is_known_group && group.contains('.') && !has_our_fields =>
        {
            Class::Object
        }
        Some((_, class)) => *class,
        None if is_known_group || (has_our_fields && !group.contains('.')) => Class::Misnamed,
        None if kind.is_empty() => Class::Other,
        None => Class::Object,
    }
}

/// The kind of ours that a word is most likely a slip for.
pub fn nearest_kind(kind: &str) -> Option<&'static str> {
    nearest(kind, KINDS.map(|(name, _)| name))
}
