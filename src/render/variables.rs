//! The manager's variables that `register` turns into settings.
//!
//! A complete template already holds what they say. That is right only while the pod has the
//! variables that we saw, and an overlay, a webhook or the chart's entrypoint can add others. So the
//! pod compares a digest of its own with ours, and registers every runner if they differ.

use sha2::{Digest, Sha256};

use crate::base::node::Node;
use crate::base::units;
use crate::catalog::keys;
use crate::model::Fleet;
use crate::pod::scripts::VARIABLE_NAMES;

const NAMESPACE: &str = "KUBERNETES_NAMESPACE";

/// Whether a variable's value is out of our sight, or has to stay out of the ConfigMap.
pub fn some_are_unseen(fleet: &Fleet) -> bool {
    let is_setting = |variable: &Node| {
        variable
            .str_at("name")
            .is_some_and(|name| name != "CI_SERVER_TOKEN" && keys::by_variable(name).is_some())
    };
    fleet.release().is_some_and(|release| release.has_unseen_variables())
        || !fleet.hidden_settings.is_empty()
        || fleet.literal_variables.iter().any(is_setting)
}

/// The chart sets this variable unless `runners.config` names a namespace. A live pod does without it,
/// so that such an edit leaves the pod as it is.
pub fn left_out(fleet: &Fleet) -> Option<(&'static str, &str)> {
    let release = fleet.release().filter(|release| fleet.is_live() && !release.has_unseen_variables())?;
    Some((NAMESPACE, release.variable(NAMESPACE)?.str_at("value").filter(|name| !units::is_opaque(name))?))
}

/// The digest of the values of those that are set, each on a line.
pub fn digest(fleet: &Fleet) -> Option<String> {
    let release = fleet.release().filter(|_| !some_are_unseen(fleet))?;
    let left_out = left_out(fleet).map(|(name, _)| name);
    let mut digest = Sha256::new();
    for name in VARIABLE_NAMES.split_whitespace().filter(|name| Some(*name) != left_out) {
        let Some(variable) = release.variable(name) else { continue };
        // The only source that is not unseen is the pod's own namespace.
        let value = match variable.get("valueFrom") {
            Some(_) => release.namespace.as_deref().map(Into::into),
            None => variable.get("value").and_then(Node::scalar_text),
        };
        digest.update(format!("{}\n", value.unwrap_or_default()));
    }
    Some(units::hex(&digest.finalize()))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_pod_knows_every_variable_that_sets_a_key() {
        let mut known = BTreeSet::new();
        keys::runner().each(&mut |key| {
            if !key.variable.is_empty() && !matches!(key.short_path(), "name" | "token") {
                known.insert(key.variable);
            }
        });
        assert_eq!(VARIABLE_NAMES.split_whitespace().collect::<BTreeSet<_>>(), known);
    }
}
