//! Patches of the three kinds that Kubernetes knows, on a job's pod or on the rendered objects.

pub mod manifests;
pub mod strategic;

use crate::diagnostic::{Id, Report};
use crate::node::{Map, Node};
use crate::schema::kubernetes::Type;
use crate::yaml::{self, Dialect};
use strategic::Failure;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Strategic,
    Merge,
    Json,
}

impl Kind {
    pub fn named(name: Option<&str>) -> Self {
        match name {
            Some("merge") => Self::Merge,
            Some("json") => Self::Json,
            _ => Self::Strategic,
        }
    }
}

/// Parses a patch that was given as text.
pub fn parse(text: &Node, report: &mut Report) -> Option<Node> {
    let source = report.sources.add_embedded(text.span, text.as_str()?);
    let documents = yaml::read(source, Dialect::Authored, report);
    let documents = report.keep(documents)?;
    documents.iter().for_each(|document| report.secrets.learn(document));
    match <[Node; 1]>::try_from(documents) {
        Ok([patch]) => Some(patch),
        Err(_) => {
            report.add(
                Id::Syntax,
                text.place(),
                "a patch must be exactly one YAML document",
                "write the patch here, or remove the entry",
            );
            None
        }
    }
}

/// `target`, which is of the type `of`, with the patch applied.
pub fn apply(target: &Node, patch: &Node, kind: Kind, of: Type) -> Result<Node, Failure> {
    match kind {
        Kind::Strategic => strategic::merge(target, patch, of),
        Kind::Merge if patch.is_map() => Ok(merge(target, patch)),
        Kind::Merge => Err((patch.place(), format!("a merge patch is a table, not {}", patch.type_name()))),
        Kind::Json => {
            let mut json = target.to_json();
            for (operation, written) in operations(patch)?.iter().zip(patch.items()) {
                let failed = |error: json_patch::PatchError| {
                    (written.span, format!("the operation on `{}` fails: {}", error.path, error.kind))
                };
                json_patch::patch(&mut json, std::slice::from_ref(operation)).map_err(failed)?;
                // Each `copy` can double the object.
                if matches!(operation, json_patch::PatchOperation::Copy(_))
                    && json.to_string().len() > crate::limits::FILE_BYTES
                {
                    return Err((
                        written.span,
                        "the patch makes the object larger than a file may be".to_owned(),
                    ));
                }
            }
            Ok(target.updated(&json))
        }
    }
}

/// The operations of an RFC 6902 patch.
pub fn operations(patch: &Node) -> Result<Vec<json_patch::PatchOperation>, Failure> {
    if !patch.is_list() {
        return Err((
            patch.place(),
            format!("a JSON patch is a list of operations, not {}", patch.type_name()),
        ));
    }
    let malformed = |written: &Node| {
        (
            written.span,
            "an operation needs a known `op`, a `path` that starts with `/`, and its `value` or `from`"
                .to_owned(),
        )
    };
    patch
        .items()
        .iter()
        .map(|written| serde_json::from_value(written.to_json()).map_err(|_| malformed(written)))
        .collect()
}

/// RFC 7386, on our own tree so that places and key order survive.
pub fn merge(target: &Node, patch: &Node) -> Node {
    if !patch.is_map() {
        return patch.clone();
    }
    let mut merged = if target.is_map() { target.clone() } else { patch.derive(Map::default()) };
    for (key, change) in patch.entries() {
        if change.is_null() {
            merged.take(key);
        } else {
            let slot = merged.child(key);
            *slot = merge(slot, change);
        }
    }
    merged
}
