//! Patches of the three kinds that Kubernetes knows, on a job's pod or on the rendered objects.

pub mod pod;
pub mod strategic;
#[cfg(test)]
mod tests;

use json_patch::{AddOperation, PatchOperation, ReplaceOperation};

use crate::base::context::Context;
use crate::base::diagnostic::Id;
use crate::base::node::{Map, Node};
use crate::catalog::kubernetes::PatchKind;
use crate::catalog::kubernetes::Type;
use crate::syntax::yaml;
use strategic::Failure;

/// Parses a patch that was given as text.
pub fn parse(text: &Node, context: &mut Context) -> Option<Node> {
    let source = context.sources.add_embedded(text.span, text.as_str()?);
    let documents = yaml::read_embedded(source, context);
    let documents = context.report.keep(documents)?;
    documents.iter().for_each(|document| context.secrets.learn(document));
    match <[Node; 1]>::try_from(documents) {
        Ok([patch]) => Some(patch),
        Err(_) => {
            context.report.add(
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
pub fn apply(target: &Node, patch: &Node, kind: PatchKind, of: Type) -> Result<Node, Failure> {
    match kind {
        PatchKind::Strategic => strategic::merge(target, patch, of),
        PatchKind::Merge if patch.is_map() => Ok(merge(target, patch)),
        PatchKind::Merge => {
            Err((patch.place(), format!("a merge patch is a table, not {}", patch.type_name())))
        }
        PatchKind::Json => {
            let mut json = target.to_json();
            for (mut operation, written) in operations(patch)?.into_iter().zip(patch.items()) {
                if of == Type::POD_SPEC {
                    operation = as_gitlab_runner_takes(operation, &json);
                }
                let failed = |error: json_patch::PatchError| {
                    (written.span, format!("the operation on `{}` fails: {}", error.path, error.kind))
                };
                json_patch::patch(&mut json, std::slice::from_ref(&operation)).map_err(failed)?;
                // Each `copy` can double the object.
                if matches!(operation, PatchOperation::Copy(_))
                    && json.to_string().len() > crate::base::limits::FILE_BYTES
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

/// gitlab-runner's library lets `replace` set a field that is not there.
fn as_gitlab_runner_takes(operation: PatchOperation, target: &serde_json::Value) -> PatchOperation {
    let PatchOperation::Replace(ReplaceOperation { path, value }) = operation else { return operation };
    let parent = path.parent().and_then(|parent| target.pointer(parent.as_str()));
    if parent.is_some_and(serde_json::Value::is_object) {
        PatchOperation::Add(AddOperation { path, value })
    } else {
        PatchOperation::Replace(ReplaceOperation { path, value })
    }
}

/// The operations of an RFC 6902 patch.
pub fn operations(patch: &Node) -> Result<Vec<PatchOperation>, Failure> {
    if !patch.is_list() {
        return Err((
            patch.place(),
            format!("a JSON patch is a list of operations, not {}", patch.type_name()),
        ));
    }
    let malformed = |written: &Node| {
        let is_path =
            |path: &Node| path.as_str().is_some_and(|text| text.is_empty() || text.starts_with('/'));
        let bad_path = written.get("path").filter(|path| !is_path(path));
        let stray =
            written.entries().find(|(field, _)| !["op", "path", "value", "from"].contains(&&***field));
        (
            bad_path.or(stray.map(|(_, value)| value)).unwrap_or(written).span,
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
