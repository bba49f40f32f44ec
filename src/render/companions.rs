//! The objects that we add: a Secret for literals, and RBAC and storage in job namespaces.

use std::collections::BTreeMap;

use base64::Engine;
use serde_json::json;

use super::deployment::literal_variable_key;
use crate::base::diagnostic::{Id, Report};
use crate::base::node::{Map, Node, table};
use crate::catalog::flags;
use crate::catalog::release::FIRST_WITHOUT_CONFIG_MAPS;
use crate::input::manifest;
use crate::model::annotations::{MANAGER_LABEL, MANAGER_NAMESPACE_LABEL};
use crate::model::{Fleet, Runner};

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

const LONGEST_LABEL_VALUE: usize = 63;

/// Tells Helm, Argo CD and Flux to leave an object in the cluster when it leaves the output.
pub(super) fn keep_in_cluster(object: &mut Node) {
    let annotations = table! {
        "helm.sh/resource-policy" => "keep",
        "argocd.argoproj.io/sync-options" => "Prune=false,Delete=false",
        // Without this, Argo CD shows the app as out of sync for as long as the object stays.
        "argocd.argoproj.io/compare-options" => "IgnoreExtraneous",
        "kustomize.toolkit.fluxcd.io/prune" => "disabled",
    };
    object.set("metadata.annotations", annotations);
}

fn deployment(fleet: &Fleet) -> Option<&Node> {
    Some(&fleet.release()?.objects.as_ref()?.deployment.1)
}

/// An object with the Deployment's labels. Its annotations stay behind: Helm and Kustomize keep
/// their own books in them.
pub(super) fn object(
    fleet: &Fleet,
    api_version: &str,
    kind: &str,
    name: &str,
    namespace: Option<&str>,
) -> Node {
    let mut object =
        table! { "apiVersion" => api_version, "kind" => kind, "metadata" => table! { "name" => name } };
    namespace.into_iter().for_each(|namespace| object.set("metadata.namespace", namespace));
    if let Some(labels) = deployment(fleet).and_then(|deployment| deployment.at("metadata.labels")) {
        object.set("metadata.labels", labels.clone());
    }
    object
}

/// The Secret that takes the literal values, if there are any.
pub fn secret(fleet: &Fleet) -> Option<Node> {
    let stored = fleet
        .runners
        .iter()
        .flat_map(Runner::stored)
        .filter_map(|stored| Some((stored.key.to_string(), stored.literal.as_ref()?.expose())));
    let variables = fleet.literal_variables.iter();
    let literals: BTreeMap<String, &str> = stored
        .chain(
            variables
                .filter_map(|variable| Some((literal_variable_key(variable), variable.str_at("value")?))),
        )
        .collect();
    let encode = |(key, text): (String, &str)| {
        (key.into(), base64::engine::general_purpose::STANDARD.encode(text).into())
    };
    let data: Map = literals.into_iter().map(encode).collect();
    if data.is_empty() {
        return None;
    }
    let mut secret = object(
        fleet,
        "v1",
        "Secret",
        &fleet.generated_secret(),
        deployment(fleet).and_then(manifest::namespace),
    );
    secret.set("type", "Opaque");
    secret.set("data", data);
    Some(secret)
}

pub fn in_job_namespaces(fleet: &Fleet, report: &mut Report) -> Vec<Node> {
    let mut namespaces: BTreeMap<&str, Vec<&Runner>> = BTreeMap::new();
    for (namespace, runner) in
        fleet.runners.iter().filter_map(|runner| Some((runner.local_namespace()?, runner)))
    {
        namespaces.entry(namespace).or_default().push(runner);
    }
    let rbac = fleet.release().map(|release| &release.rbac).filter(|rbac| rbac.is_created());
    let mut objects: Vec<Node> = Vec::new();
    for tenant in &fleet.tenants {
        objects.extend(super::tenants::objects(tenant, fleet, report));
    }
    for (namespace, runners) in namespaces {
        match (rbac.filter(|rbac| !rbac.covers(namespace)), fleet.namespace.as_deref()) {
            (Some(rbac), Some(home)) => {
                objects.extend(access(fleet, &rbac.account, home, namespace, &runners))
            }
            (Some(_), None) => report.add(
                Id::Target,
                runners[0].name.span,
                "the stream does not say in which namespace the manager runs",
                "set `spec.target.namespace`",
            ),
            (None, _) => {}
        }
        if runners.iter().any(|runner| !runner.jobs.persistent_dirs().is_empty()) {
            objects.extend(storage(fleet, namespace));
        }
    }
    objects
}

fn access(fleet: &Fleet, account: &str, home: &str, namespace: &str, runners: &[&Runner]) -> [Node; 2] {
    // A namespace's name has no dot, so no two managers get one name.
    let manager = fleet.name.as_deref().unwrap_or("");
    let name = format!("runnermux.{home}.{manager}");
    let label = manager[..manager.floor_char_boundary(LONGEST_LABEL_VALUE)].trim_end_matches(['-', '.']);
    let [mut role, mut binding] = ["Role", "RoleBinding"].map(|kind| {
        let mut object = object(fleet, &format!("{RBAC_GROUP}/v1"), kind, &name, Some(namespace));
        let labels = object.slot("metadata.labels");
        *labels.child(MANAGER_LABEL) = label.into();
        *labels.child(MANAGER_NAMESPACE_LABEL) = home.into();
        // The old pod still runs jobs here after the last runner has moved away.
        if fleet.spec.rbac.keep != Some(false) {
            keep_in_cluster(&mut object);
        }
        object
    });
    role.set("rules", rules(fleet, runners));
    binding.set("roleRef", json!({"apiGroup": RBAC_GROUP, "kind": "Role", "name": name}));
    binding.set("subjects", json!([{"kind": "ServiceAccount", "name": account, "namespace": home}]));
    [role, binding]
}

/// What the Kubernetes executor calls for these runners, and no more. A job's own variable can
/// switch any feature flag that `feature_flags` does not pin, so such a flag counts both ways.
fn rules(fleet: &Fleet, runners: &[&Runner]) -> Vec<Node> {
    let any = |needs: &dyn Fn(&Runner) -> bool| runners.iter().any(|runner| needs(runner));
    let attaches = any(&|runner| runner.pinned_flag(flags::LEGACY_EXECUTION) != Some(true));
    let watches_events = any(&|runner| runner.pinned_flag(flags::PRINT_POD_EVENTS) != Some(false));
    // These rights reach far, so a job's variable alone does not earn them.
    let suspends = any(&|runner| runner.flag(flags::SUSPENDABLE_ENVIRONMENTS));
    let has_scripts_in_config_maps =
        fleet.runner_version.is_some_and(|version| version < FIRST_WITHOUT_CONFIG_MAPS);
    let warns = any(&|runner| {
        runner.config.at("kubernetes.print_pod_warning_events").and_then(Node::as_bool) != Some(false)
    });
    let rules: [(bool, &str, &str, &[&str]); 14] = [
        (true, "", "pods", &["create", "delete", "get", "list", "watch"]),
        (true, "", "pods/exec", &["create", "delete", "get", "patch"]),
        (attaches, "", "pods/attach", &["create", "delete", "get", "patch"]),
        (true, "", "pods/log", &["get", "list"]),
        (true, "", "secrets", &["create", "delete", "get", "update"]),
        (true, "", "serviceaccounts", &["get"]),
        (true, "", "services", &["create", "get"]),
        (warns, "", "events", &["list"]),
        (watches_events, "", "events", &["watch"]),
        (has_scripts_in_config_maps || suspends, "", "configmaps", &["create", "delete", "get", "update"]),
        (suspends, "", "persistentvolumeclaims", &["create", "delete"]),
        // In a Role, this covers only the Role's own namespace.
        (suspends, "", "namespaces", &["get"]),
        (
            any(&|runner| runner.config.is_true("kubernetes.pod_disruption_budget")),
            "policy",
            "poddisruptionbudgets",
            &["create", "get"],
        ),
        (
            any(&|runner| runner.config.at("kubernetes.autoscaler").is_some()),
            "apps",
            "deployments",
            &["create", "delete", "get", "list", "update"],
        ),
    ];
    let needed = rules.into_iter().filter(|(is_needed, ..)| *is_needed);
    needed
        .map(|(_, group, resource, verbs)| {
            json!({"apiGroups": [group], "resources": [resource], "verbs": verbs}).into()
        })
        .collect()
}

fn storage(fleet: &Fleet, namespace: &str) -> Option<Node> {
    let storage = &fleet.spec.storage;
    let (None, Some(size)) = (&storage.claim_name, storage.size.as_deref()) else { return None };
    let mut claim = object(fleet, "v1", "PersistentVolumeClaim", &fleet.storage_claim(), Some(namespace));
    keep_in_cluster(&mut claim);
    claim
        .set("spec", json!({"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": size}}}));
    if let Some(class) = &storage.storage_class {
        claim.set("spec.storageClassName", class.clone());
    }
    Some(claim)
}
