//! Makes `lib/kubernetes-types.tsv` from the API server's own description of its types.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Sandbox, golden, repo};

/// A job's pod, what the chart renders, and what users commonly put beside it.
const KINDS: [&str; 19] = [
    "core.v1.Pod",
    "core.v1.ConfigMap",
    "core.v1.Secret",
    "core.v1.Service",
    "core.v1.ServiceAccount",
    "core.v1.PersistentVolumeClaim",
    "apps.v1.Deployment",
    "apps.v1.StatefulSet",
    "apps.v1.DaemonSet",
    "batch.v1.Job",
    "batch.v1.CronJob",
    "rbac.v1.Role",
    "rbac.v1.RoleBinding",
    "rbac.v1.ClusterRole",
    "rbac.v1.ClusterRoleBinding",
    "autoscaling.v2.HorizontalPodAutoscaler",
    "policy.v1.PodDisruptionBudget",
    "networking.v1.Ingress",
    "networking.v1.NetworkPolicy",
];

fn short(name: &str) -> &str {
    name.rsplit('.').next().unwrap()
}

fn spell(schema: &Value, all: &Value, pending: &mut Vec<String>) -> String {
    if let Some(reference) = schema["$ref"].as_str() {
        let name = reference.rsplit('/').next().unwrap();
        return match short(name) {
            known @ ("Quantity" | "IntOrString") => known.to_owned(),
            _ if all[name]["properties"].is_null() => spell(&all[name], all, pending),
            _ => {
                pending.push(name.to_owned());
                short(name).to_owned()
            }
        };
    }
    match schema["type"].as_str().unwrap() {
        "array" => format!("[]{}", spell(&schema["items"], all, pending)),
        "object" if schema["additionalProperties"].is_null() => "any".to_owned(),
        "object" => format!("{{}}{}", spell(&schema["additionalProperties"], all, pending)),
        scalar => scalar.to_owned(),
    }
}

#[test]
#[ignore = "needs the API server"]
fn the_table_of_kubernetes_types_is_the_api_servers() {
    let document: Value =
        serde_json::from_str(&Sandbox::new().kubectl(&["get", "--raw", "/openapi/v2"], "").ok()).unwrap();
    let all = &document["definitions"];
    let mut pending: Vec<String> = KINDS.iter().map(|kind| format!("io.k8s.api.{kind}")).collect();
    let mut types = BTreeMap::new();
    while let Some(name) = pending.pop() {
        if let Some((other, _)) = types.get(short(&name)) {
            assert_eq!(*other, name, "two types have one short name");
            continue;
        }
        let mut rows = String::new();
        for (field, schema) in all[&name]["properties"].as_object().unwrap() {
            let of = if field == "status" { "any".to_owned() } else { spell(schema, all, &mut pending) };
            let strategies = schema["x-kubernetes-patch-strategy"].as_str().unwrap_or("");
            let strategy = strategies.split(',').find(|word| *word != "retainKeys").unwrap_or("");
            let key = schema["x-kubernetes-patch-merge-key"].as_str().unwrap_or("");
            let is_required =
                all[&name]["required"].as_array().is_some_and(|names| names.contains(&field.as_str().into()));
            let row = [short(&name), field, &of, strategy, key, if is_required { "required" } else { "" }]
                .join("\t");
            rows += &format!("{}\n", row.trim_end());
        }
        types.insert(short(&name).to_owned(), (name, rows));
    }
    let rows: String = types.into_values().map(|(_, rows)| rows).collect();
    golden(
        &repo("lib/kubernetes-types.tsv"),
        &format!("type\tfield\tof\tstrategy\tmerge key\trequired\n{rows}"),
    );
}
