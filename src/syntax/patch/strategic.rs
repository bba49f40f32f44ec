//! Kubernetes' strategic merge patch, as `kubectl patch` applies it, list order included.

use std::collections::HashMap;

use crate::base::node::{Map, Node, Value};
use crate::base::source::Span;
use crate::catalog::kubernetes::{Field, Type};

const DIRECTIVE: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const DELETE_FROM: &str = "$deleteFromPrimitiveList/";
const SET_ORDER: &str = "$setElementOrder/";

/// Why a patch cannot be applied, and where in it.
pub type Failure = (Span, String);

pub fn merge(original: &Node, patch: &Node, of: Type) -> Result<Node, Failure> {
    merge_table(original, patch, of, Unmatched::Drop)
}

/// Makes one patch of two. A removal that meets nothing in the first stays, for what both will patch.
pub fn compose(first: &Node, second: &Node, of: Type) -> Result<Node, Failure> {
    merge_table(first, second, of, Unmatched::Keep)
}

/// What becomes of a removal that has nothing to remove.
#[derive(Clone, Copy, PartialEq)]
enum Unmatched {
    Drop,
    Keep,
}

fn merge_table(original: &Node, patch: &Node, of: Type, unmatched: Unmatched) -> Result<Node, Failure> {
    if !patch.is_map() {
        return Err((patch.place(), format!("a strategic patch is a table, not {}", patch.type_name())));
    }
    match directive(patch)? {
        Some("replace") => return Ok(without(patch, DIRECTIVE)),
        Some(_) => return Ok(patch.derive(Node::map())),
        None => {}
    }
    let mut merged = original.clone();
    if let Some(kept) = patch.get(RETAIN_KEYS) {
        merged.map_mut().retain(|key, _| kept.items().iter().any(|name| name.as_str() == Some(key)));
    }
    for (key, change) in patch.entries() {
        if let Some(list) = key.strip_prefix(DELETE_FROM) {
            if merged.get(list).is_some() {
                merged.child(list).list_mut().retain(|item| !change.items().contains(item));
            }
        } else if let Some(list) = key.strip_prefix(SET_ORDER) {
            if let (Some(old), Some(field), None) = (merged.get(list), of.field(list), patch.entry(list)) {
                *merged.child(list) = merge_list(old, &Vec::new().into(), Some(change), field, unmatched)?;
            }
        } else if &**key != RETAIN_KEYS {
            let order = patch.get(&format!("{SET_ORDER}{key}"));
            match merge_value(merged.get(key), change, order, of.field(key), of, unmatched)? {
                Some(value) => *merged.child(key) = value,
                None => _ = merged.take(key),
            }
        }
    }
    Ok(merged)
}

fn directive(patch: &Node) -> Result<Option<&str>, Failure> {
    match patch.entry(DIRECTIVE) {
        None => Ok(None),
        Some(word) if matches!(word.as_str(), Some("replace" | "delete")) => Ok(word.as_str()),
        Some(other) => Err((other.place(), "`$patch` must be `replace` or `delete`".to_owned())),
    }
}

fn without(node: &Node, key: &str) -> Node {
    let mut rest = node.clone();
    rest.take(key);
    rest
}

fn merge_value(
    old: Option<&Node>,
    change: &Node,
    order: Option<&Node>,
    field: Option<&Field>,
    parent: Type,
    unmatched: Unmatched,
) -> Result<Option<Node>, Failure> {
    Ok(match (old, field) {
        (None, _) if unmatched == Unmatched::Keep && !change.is_list() => Some(change.clone()),
        (None, Some(field @ Field { strategy: "merge", .. })) if unmatched == Unmatched::Keep => {
            Some(merge_list(&Node::default(), change, order, field, unmatched)?)
        }
        _ if change.is_null() => None,
        (Some(old), _) if old.is_map() && change.is_map() => Some(match field {
            Some(Field { strategy: "replace", .. }) => change.clone(),
            _ => merge_table(
                old,
                change,
                field.map(|field| field.of).or(parent.map_value()).unwrap_or(Type::ANY),
                unmatched,
            )?,
        }),
        (Some(old), Some(field @ Field { strategy: "merge", .. })) if old.is_list() && change.is_list() => {
            Some(merge_list(old, change, order, field, unmatched)?)
        }
        _ => over_nothing(change),
    })
}

/// A part of the patch that meets nothing in the original: nulls and directives have nothing to act on.
fn over_nothing(change: &Node) -> Option<Node> {
    Some(match &change.value {
        Value::Map(map) if map.contains_key(DIRECTIVE) => return None,
        Value::Map(map) => {
            let is_directive =
                |key: &str| key == RETAIN_KEYS || key.starts_with(DELETE_FROM) || key.starts_with(SET_ORDER);
            let kept = map.iter().filter(|(key, value)| !value.is_null() && !is_directive(key));
            change.derive(
                kept.filter_map(|(key, value)| Some((key.clone(), over_nothing(value)?))).collect::<Map>(),
            )
        }
        Value::List(items) => change.derive(items.iter().filter_map(over_nothing).collect::<Vec<Node>>()),
        _ => change.clone(),
    })
}

fn merge_list(
    old: &Node,
    change: &Node,
    order: Option<&Node>,
    field: &Field,
    unmatched: Unmatched,
) -> Result<Node, Failure> {
    let identify = |item: &Node| {
        let key = if field.merge_key.is_empty() { Some(item) } else { item.get(field.merge_key) };
        key.map(|key| key.to_json().to_string())
    };
    let required = |item: &Node| {
        identify(item).ok_or_else(|| {
            (item.span.or(change.place()), format!("an item of `{}` needs `{}`", field.name, field.merge_key))
        })
    };

    let (mut deleted, mut changes, mut replaces): (Vec<String>, Vec<&Node>, bool) =
        (Vec::new(), Vec::new(), false);
    for item in change.items() {
        match directive(item)? {
            Some("replace") => replaces = true,
            Some(_)
                if unmatched == Unmatched::Keep
                    && !old.items().iter().any(|other| identify(other) == identify(item)) =>
            {
                changes.push(item)
            }
            Some(_) => deleted.push(required(item)?),
            None => changes.push(item),
        }
    }
    if replaces {
        return Ok(change.derive(changes.into_iter().filter_map(over_nothing).collect::<Vec<Node>>()));
    }

    let mut merged: Vec<(String, Node)> =
        old.items().iter().map(|item| (identify(item).unwrap_or_default(), item.clone())).collect();
    merged.retain(|(id, _)| !deleted.contains(id));
    let original = positions(merged.iter().map(|(id, _)| id.clone()));
    let mut present = original.clone();
    for item in &changes {
        let id = required(item)?;
        match present.get(&id) {
            Some(&index) if item.is_map() => {
                merged[index].1 = merge_table(
                    &without(&merged[index].1, DIRECTIVE),
                    item,
                    field.of.item().unwrap_or(Type::ANY),
                    unmatched,
                )?
            }
            Some(_) => {}
            None => {
                present.insert(id.clone(), merged.len());
                merged.extend(
                    if unmatched == Unmatched::Keep { Some((*item).clone()) } else { over_nothing(item) }
                        .map(|item| (id, item)),
                );
            }
        }
    }
    let wanted = order.map_or(changes, |order| order.items().iter().collect());
    Ok(change.derive(interleave(merged, &original, &positions(wanted.into_iter().filter_map(identify)))))
}

/// Where each id first stands.
fn positions(ids: impl Iterator<Item = String>) -> HashMap<String, usize> {
    let mut positions: HashMap<String, usize> = HashMap::new();
    for (index, id) in ids.enumerate() {
        positions.entry(id).or_insert(index);
    }
    positions
}

/// Puts the patch's items in the patch's order. One of the others goes before such an item only if
/// it stood before it in the original, which is why new items come first.
fn interleave(
    items: Vec<(String, Node)>,
    original: &HashMap<String, usize>,
    wanted: &HashMap<String, usize>,
) -> Vec<Node> {
    let (mut patched, mut others): (Vec<_>, Vec<_>) =
        items.into_iter().partition(|(id, _)| wanted.contains_key(id));
    patched.sort_by_key(|(id, _)| wanted.get(id).copied());
    others.sort_by_key(|(id, _)| original.get(id).copied().unwrap_or(usize::MAX));
    let mut others = others.into_iter().peekable();
    let mut ordered: Vec<Node> = Vec::new();
    for (id, item) in patched {
        let stood_before = |other: &(String, Node)| {
            original.get(&other.0).zip(original.get(&id)).is_some_and(|(other, this)| other < this)
        };
        ordered.extend(std::iter::from_fn(|| others.next_if(stood_before)).map(|(_, other)| other));
        ordered.push(item);
    }
    ordered.extend(others.map(|(_, other)| other));
    ordered
}
