//! Whether the scheduler could ever put a pod on one of the cluster's nodes. It is pure.

use serde_json::Value;

use super::json::{entries, items, text};
use crate::base::diagnostic::quoted_list;
use crate::base::units::quantity;

/// Why no node fits the pod with this `spec`, if none does. What runs on a node now does not count.
pub(super) fn why_none_fits(spec: &Value, nodes: &[Value]) -> Option<String> {
    if nodes.is_empty() {
        return Some("the cluster has no node".into());
    }
    let selector = || entries(&spec["nodeSelector"]);
    let mut nodes: Vec<&Value> = nodes.iter().collect();
    nodes.retain(|node| selector().all(|(name, value)| node["metadata"]["labels"][name] == *value));
    if nodes.is_empty() {
        let labels: Vec<_> = selector().map(|(name, value)| format!("{name}={}", text(value))).collect();
        return Some(format!("no node matches its selector {}", quoted_list(&labels)));
    }

    let required = &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let terms = items(&required["nodeSelectorTerms"]);
    nodes.retain(|node| terms.is_empty() || terms.iter().any(|term| meets(node, term)));
    let Some(first) = nodes.first() else { return Some("no node matches its node affinity".into()) };

    let example = untolerated_taint(spec, first);
    nodes.retain(|node| untolerated_taint(spec, node).is_none());
    if nodes.is_empty() {
        return Some(format!(
            "every node that it selects has a taint that it does not tolerate, such as `{}`",
            example?
        ));
    }

    for resource in requested_resources(spec) {
        let request = request(spec, resource);
        nodes.retain(|node| request <= amount(&node["status"]["allocatable"][resource]));
        if nodes.is_empty() {
            return Some(format!("no node that it selects has as much `{resource}` as it requests"));
        }
    }
    None
}

fn meets(node: &Value, term: &Value) -> bool {
    let label = |rule: &Value| node["metadata"]["labels"][text(&rule["key"])].as_str();
    // The only field that a term can name is the node's name.
    items(&term["matchExpressions"]).iter().all(|rule| obeys(label(rule), rule))
        && items(&term["matchFields"]).iter().all(|rule| obeys(node["metadata"]["name"].as_str(), rule))
}

fn obeys(value: Option<&str>, rule: &Value) -> bool {
    let is_listed = value.is_some_and(|value| items(&rule["values"]).iter().any(|listed| listed == value));
    let numbers = || Some((value?.parse::<i64>().ok()?, text(&rule["values"][0]).parse::<i64>().ok()?));
    match text(&rule["operator"]) {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(own, bound)| own > bound),
        "Lt" => numbers().is_some_and(|(own, bound)| own < bound),
        _ => true,
    }
}

fn untolerated_taint(spec: &Value, node: &Value) -> Option<String> {
    let mut taints =
        items(&node["spec"]["taints"]).iter().filter(|taint| taint["effect"] != "PreferNoSchedule");
    let taint = taints
        .find(|taint| !items(&spec["tolerations"]).iter().any(|toleration| tolerates(toleration, taint)))?;
    let pair = format!("{}={}", text(&taint["key"]), text(&taint["value"]));
    Some(format!("{}:{}", pair.trim_end_matches('='), text(&taint["effect"])))
}

fn tolerates(toleration: &Value, taint: &Value) -> bool {
    let covers = |field: &str| text(&toleration[field]).is_empty() || toleration[field] == taint[field];
    covers("key")
        && covers("effect")
        && (toleration["operator"] == "Exists" || text(&toleration["value"]) == text(&taint["value"]))
}

fn requested_resources(spec: &Value) -> impl Iterator<Item = &str> {
    let owners = items(&spec["containers"]).iter().chain([spec]);
    owners.flat_map(|owner| entries(&owner["resources"]["requests"])).map(|(name, _)| name.as_str())
}

fn request(spec: &Value, resource: &str) -> f64 {
    let of = |owner: &Value| amount(&owner["resources"]["requests"][resource]);
    of(spec).max(items(&spec["containers"]).iter().map(of).sum())
}

fn amount(value: &Value) -> f64 {
    value.as_f64().or_else(|| quantity(text(value))).unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn selector_affinity_taints_and_size_each_rule_nodes_out() {
        let node = |labels, taints| json!({"metadata": {"labels": labels}, "spec": {"taints": taints}, "status": {"allocatable": {"cpu": "4"}}});
        let nodes = [
            node(
                json!({"pool": "plain", "disks": "2"}),
                json!([{"key": "busy", "effect": "PreferNoSchedule"}]),
            ),
            node(json!({"pool": "gpu"}), json!([{"key": "gpu", "value": "yes", "effect": "NoSchedule"}])),
        ];
        let gpu = |toleration| json!({"nodeSelector": {"pool": "gpu"}, "tolerations": [toleration]});
        let affinity = |operator, value| {
            let terms =
                json!([{"matchExpressions": [{"key": "disks", "operator": operator, "values": [value]}]}]);
            json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}})
        };
        let twice =
            |requests: Value| json!({"containers": vec![json!({"resources": {"requests": requests}}); 2]});
        for (spec, reason) in [
            (json!({}), None),
            (json!({"nodeSelector": {"pool": "arm"}}), Some("selector `pool=arm`")),
            (gpu(json!({"key": "gpu", "value": "no"})), Some("`gpu=yes:NoSchedule`")),
            (gpu(json!({"key": "gpu", "operator": "Exists", "effect": "NoExecute"})), Some("taint")),
            (gpu(json!({"key": "gpu", "value": "yes"})), None),
            (gpu(json!({"operator": "Exists"})), None),
            (affinity("Gt", "1"), None),
            (affinity("In", "3"), Some("affinity")),
            (affinity("NotIn", "2"), Some("taint")),
            (twice(json!({"cpu": "2000m"})), None),
            (twice(json!({"cpu": "2500m"})), Some("`cpu`")),
            (twice(json!({"example.com/gpu": "1"})), Some("`example.com/gpu`")),
        ] {
            match (why_none_fits(&spec, &nodes), reason) {
                (Some(said), Some(part)) => assert!(said.contains(part), "{said}"),
                (said, _) => assert_eq!(said.as_deref(), reason, "{spec}"),
            }
        }
    }
}
