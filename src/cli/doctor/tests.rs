//! What `render` writes is read back as what the files meant.

use serde_json::{Value, json};

use crate::base::context::Context;
use crate::cli::inputs::Inputs;
use crate::cluster::doctor::deployed::runners;
use crate::cluster::doctor::facts::{Deployed, JobPod, Jobs, Token};
use crate::cluster::json::{items, text};
use crate::cluster::manager::Manager;
use crate::pod::mounts::StoredKey;

const CHART: &str = include_str!("../../../examples/manifests.yaml");

/// Renders a RunnerSet's `spec` into the example chart, with further variables for the manager.
fn deploy(spec: Value, variables: Value) -> Vec<Deployed> {
    let directory = tempfile::tempdir().unwrap();
    let (set, chart) = (directory.path().join("set.json"), directory.path().join("chart.yaml"));
    std::fs::write(
        &set,
        json!({"apiVersion": "runnermux/v1", "kind": "RunnerSet", "spec": spec}).to_string(),
    )
    .unwrap();
    let anchor = "          lifecycle:\n";
    let lines: String =
        items(&variables).iter().map(|variable| format!("            - {variable}\n")).collect();
    std::fs::write(&chart, CHART.replace(anchor, &(lines + anchor))).unwrap();

    let mut context = Context::default();
    let mut loaded =
        Inputs { files: vec![set], manifests: Some(chart), ..Inputs::default() }.load(&mut context);
    let objects: Vec<Value> =
        serde_saphyr::from_multiple(&loaded.render(&mut context).unwrap().write()).unwrap();
    let deployment = objects.iter().find(|object| object["kind"] == "Deployment").unwrap().clone();
    runners(&Manager::new(deployment, objects, &[]))
}

fn job(runner: &Deployed) -> &JobPod {
    let Jobs::Pods(job) = &runner.jobs else { panic!("{} has no job pod", runner.name) };
    job
}

#[test]
fn a_job_pod_has_the_charts_values_the_pods_variables_and_the_patches() {
    let variables = json!([{"name": "KUBERNETES_SERVICE_ACCOUNT", "value": "of-the-pod"}]);
    // The one is filled in, and the other goes through `register`.
    for token in ["token", "registrationToken"] {
        let own = json!({"service_account": "own", "namespace": "other", "pod_labels": {"job": "$CI_JOB_ID", "team": "A team"}});
        let patch = json!({"name": "host", "patch": {"hostname": "patched"}});
        let spec = json!({"runners": [
            {"name": "Inherits It", token: {"key": "k"}},
            {"name": "own", "token": {"key": "own"}, "config": {"kubernetes": own}, "podPatches": [patch]},
        ]});
        let [inherits, own] = &deploy(spec, variables.clone())[..] else { panic!() };
        assert_eq!(
            (&*inherits.name, inherits.url.as_deref()),
            ("Inherits It", Some("https://gitlab.example.com/"))
        );
        let pod = job(inherits).pod.as_ref().unwrap();
        assert_eq!(
            (&*job(inherits).namespace, text(&pod["spec"]["serviceAccountName"])),
            ("ci", "of-the-pod")
        );
        assert_eq!(pod["spec"]["containers"][0]["image"], "alpine");

        let pod = job(own).pod.as_ref().unwrap();
        assert_eq!((&*job(own).namespace, text(&pod["spec"]["serviceAccountName"])), ("other", "own"));
        assert_eq!(
            (text(&pod["spec"]["hostname"]), &pod["metadata"]["labels"]),
            ("patched", &json!({"job": "job-variable"}))
        );
    }
}

#[test]
fn a_job_pod_follows_the_runners_builds_dir_and_flags() {
    let config = json!({"builds_dir": "/work", "feature_flags": {"FF_USE_LEGACY_KUBERNETES_EXECUTION_STRATEGY": true}});
    let deployed = deploy(json!({"runners": [{"name": "a", "config": config}]}), json!([]));
    let spec = &job(&deployed[0]).pod.as_ref().unwrap()["spec"];
    assert_eq!(spec["containers"][0]["volumeMounts"], json!([{"name": "repo", "mountPath": "/work"}]));
    assert_eq!(spec["initContainers"], Value::Null);
}

#[test]
fn every_key_that_a_runner_needs_is_found() {
    let secrets = json!({"cache.s3.SecretKey": {"secret": "s3", "key": "key"}, "environment.NPM": {"secret": "npm", "key": "token"}});
    let spec = json!({"runners": [{"name": "a", "secrets": secrets, "ca": {"configMap": "authority", "key": "ca.crt"}}]});
    let [runner] = &deploy(spec, json!([]))[..] else { panic!() };
    assert!(
        matches!(&runner.token, Token::Key(key) if *key == StoredKey::in_secret("runner-gitlab-runner-tokens", "a"))
    );
    let expected = [
        "the key `token` of the Secret `npm`",
        "the key `key` of the Secret `s3`",
        "the key `ca.crt` of the ConfigMap `authority`",
    ];
    assert_eq!(Vec::from_iter(runner.keys.iter().map(StoredKey::to_string)), expected);
    assert_eq!(job(runner).namespace, "ci");
}

#[test]
fn a_registration_has_the_tags_that_register_will_send() {
    let registration = json!({"key": "shared"});
    let spec = json!({"allow": ["inherited-gitlab-settings"], "runners": [
        {"name": "inherits", "registrationToken": registration},
        {"name": "own", "registrationToken": registration, "gitlab": {"tags": ["x", "y"], "protected": true}},
    ]});
    let runners = deploy(spec, json!([{"name": "RUNNER_TAG_LIST", "value": "chart"}]));
    let filters = Vec::from_iter(runners.iter().map(|runner| runner.registers_as.to_string()));
    assert_eq!(filters, ["jobs tagged `chart`", "protected jobs tagged `x`, `y`"]);
}

#[test]
fn what_only_the_pod_or_a_job_knows_is_not_guessed() {
    let hidden = json!([{"name": "KUBERNETES_SERVICE_ACCOUNT", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "k"}}}]);
    let runner = |name: &str, kubernetes: Value| json!({"name": name, "config": {"kubernetes": kubernetes}});
    let spec = json!({"allow": ["shell-executor"], "runners": [
        runner("a", json!({})),
        runner("b", json!({"service_account": "own", "host": "https://other.example.com"})),
        runner("c", json!({"service_account": "own", "namespace": "team-$TEAM"})),
        runner("d", json!({"service_account": "own"})),
        {"name": "e", "config": {"executor": "shell"}},
    ]});
    let describe = |runner: &Deployed| match &runner.jobs {
        Jobs::Pods(job) => job.namespace.clone(),
        Jobs::Unforeseeable(reason) => reason.clone(),
        Jobs::NoPods => "no pods".into(),
    };
    assert_eq!(
        Vec::from_iter(deploy(spec, hidden).iter().map(describe)),
        [
            "only the manager's pod knows `kubernetes.service_account`",
            "they run in the cluster of `kubernetes.host`",
            "a variable decides their namespace",
            "ci",
            "no pods",
        ]
    );
}
