//! A list of patches on the `spec` of a job's pod.

use std::collections::HashSet;

use crate::base::node::{Node, Text};
use crate::catalog::kubernetes::{PatchKind, Type};

use super::strategic::Failure;

/// Up to so many patches are simply applied in turn.
const FEW: usize = 8;

type Patch<'a> = (PatchKind, &'a Node);

/// The pod with each patch applied in turn, as gitlab-runner applies them.
pub fn apply_in_turn<'a>(mut pod: Node, patches: impl Iterator<Item = Patch<'a>>) -> Result<Node, Failure> {
    let spec = pod.slot("spec");
    for (kind, body) in patches {
        let patched = super::apply(spec, &Type::POD_SPEC.proper_case(body), kind, Type::POD_SPEC)?;
        *spec = Type::POD_SPEC.proper_case(&patched);
    }
    Ok(pod)
}

/// The same settings, though the items of a list may be in another order.
///
/// Each patch goes through the whole pod, which the patches before it have made longer. So a long
/// run of patches of one kind is first made into one patch.
pub fn apply_in_any_order<'a>(
    mut pod: Node,
    patches: impl Iterator<Item = Patch<'a>>,
) -> Result<Node, Failure> {
    let patches: Vec<Patch<'_>> = patches.collect();
    if patches.len() <= FEW {
        return apply_in_turn(pod, patches.into_iter());
    }
    // A JSON patch counts the items of a list, so the strategic patches before it must keep their order.
    let last_json = patches.iter().rposition(|(kind, _)| *kind == PatchKind::Json);
    let mut bodies: Vec<(PatchKind, Node, bool)> = Vec::new();
    for (index, (kind, body)) in patches.into_iter().enumerate() {
        let body = Type::POD_SPEC.proper_case(body);
        let can_join = match kind {
            PatchKind::Json => body.is_list(),
            PatchKind::Strategic if last_json.is_some_and(|last| index < last) => false,
            PatchKind::Strategic | PatchKind::Merge => body.is_map() && only_adds(&body, Type::POD_SPEC, ""),
        };
        bodies.push((kind, body, can_join));
    }
    for run in
        bodies.chunk_by(|(kind, _, can_join), (next, _, next_can)| kind == next && *can_join && *next_can)
    {
        let kind = run[0].0;
        let run: Vec<&Node> = run.iter().map(|(_, body, _)| body).collect();
        let at_once =
            join(kind, &run).and_then(|joined| apply_in_turn(pod.clone(), [(kind, &joined)].into_iter()));
        pod = match at_once {
            Ok(patched) => patched,
            // One by one, the failure is that of the patch which has it.
            Err(_) => apply_in_turn(pod, run.into_iter().map(|body| (kind, body)))?,
        };
    }
    Ok(pod)
}

/// One patch that does what these do. Halves are joined, so that no part is gone through often.
fn join(kind: PatchKind, bodies: &[&Node]) -> Result<Node, Failure> {
    match bodies {
        [only] => Ok((*only).clone()),
        _ if kind == PatchKind::Json => {
            Ok(bodies.iter().flat_map(|body| body.items()).cloned().collect::<Vec<Node>>().into())
        }
        _ => {
            let (earlier, later) = bodies.split_at(bodies.len() / 2);
            super::apply(&join(kind, earlier)?, &join(kind, later)?, kind, Type::POD_SPEC)
        }
    }
}

/// Whether a patch has no null, no directive, no value of the wrong form, and no item twice. Only
/// such patches can be merged with one another as if one were the pod.
fn only_adds(node: &Node, of: Type, merge_key: &str) -> bool {
    if let Some(item_type) = of.item() {
        let mut ids = HashSet::new();
        let is_new = |item: &Node| {
            merge_key.is_empty() || item.get(merge_key).is_some_and(|id| ids.insert(id.to_json().to_string()))
        };
        return node.is_list()
            && node.items().iter().all(is_new)
            && node.items().iter().all(|item| only_adds(item, item_type, ""));
    }
    if of.fields().is_empty() && of.map_value().is_none() {
        return node.scalar_text().is_some();
    }
    let adds = |(name, value): (&Text, &Node)| match (of.field(name), of.map_value()) {
        (Some(field), _) => only_adds(value, field.of, field.merge_key),
        (None, Some(value_type)) => !name.starts_with('$') && only_adds(value, value_type, ""),
        (None, None) => false,
    };
    node.is_map() && node.entries().all(adds)
}
