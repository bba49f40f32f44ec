//! The part of a runner's table that its template holds.

use crate::base::node::Node;
use crate::base::secrets;
use crate::catalog::keys::{self, Key, Kind};

/// `config` without the keys that only the pod's variables give. `is_written` says whether a layer
/// gave the key of a variable.
///
/// A misspelt credential goes too: gitlab-runner would ignore it, and the ConfigMap would show it.
pub fn keys_for_template(config: &Node, is_written: &dyn Fn(&str) -> bool) -> Node {
    filter(config, keys::runner(), is_written).unwrap_or_else(|| config.clone())
}

/// `None` if all of `table` stays, so that runners can go on sharing it.
fn filter(table: &Node, parent: &Key, is_written: &dyn Fn(&str) -> bool) -> Option<Node> {
    let mut changed: Option<Node> = None;
    for (name, value) in table.entries() {
        let rest = match parent.child(name) {
            Some(key) if !key.variable.is_empty() && !is_written(key.variable) => None,
            Some(key) if key.kind != Kind::Table => continue,
            None if secrets::is_stray_credential(name, value) => None,
            known => match filter(value, known.unwrap_or(keys::unknown()), is_written) {
                None => continue,
                Some(rest) if rest.is_empty() => None,
                Some(rest) => Some(rest),
            },
        };
        let changed = changed.get_or_insert_with(|| table.clone());
        match rest {
            Some(rest) => *changed.child(name) = rest,
            None => _ = changed.take(name),
        }
    }
    changed
}
