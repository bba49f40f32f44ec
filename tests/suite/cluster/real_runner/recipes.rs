//! The real gitlab-runner makes a pod of each recipe of `init`, and the API server takes it.

use serde_json::{Value, json};

use crate::cluster::jobs::UNTIL_TOLD;
use crate::cluster::release::{Release, node_address, token};
use crate::init::recipes;
use crate::support::objects;

/// The profile as `init` prints it.
fn profile(release: &Release, recipe: &str) -> Value {
    let file = release.host.0.runnermux(&["init", "--with", recipe], "").ok();
    objects(&file)[0]["spec"]["profiles"][recipe].clone()
}

/// A place in a recipe's pod, and a text that must stand there.
fn expected(recipe: &str) -> (&'static str, &'static str) {
    match recipe {
        "dind" => ("/spec/containers/0/securityContext/privileged", "true"),
        "buildkit" => ("/spec/containers/0/securityContext/appArmorProfile/type", "Unconfined"),
        "gpu" => ("/spec/containers/0/resources/limits", r#""nvidia.com/gpu":"1""#),
        "windows" => ("/spec/containers/1/image", "servercore21H2"),
        "spot" => ("/spec/tolerations", r#""key":"spot""#),
        "no-evict" => ("/metadata/annotations", r#"safe-to-evict":"false""#),
        "warm-capacity" => ("/spec/containers/0/resources/requests", r#""memory":"2Gi""#),
        "restricted" => ("/spec/securityContext/seccompProfile/type", "RuntimeDefault"),
        "cache-azure-identity" => ("/metadata/labels", r#""azure.workload.identity/use":"true""#),
        "private-registry" => ("/spec/imagePullSecrets", "registry-login"),
        "company-ca" => ("/spec/containers/1/env", "/etc/gitlab-runner/certs"),
        "proxy" => ("/spec/containers/0/env", "http://proxy.example.com:3128"),
        // A cache leaves no mark on the pod. That there is one shows that the runner has loaded.
        _ if recipe.starts_with("cache-") => ("/spec/containers/0/name", "build"),
        _ => panic!("say what shows `{recipe}` in a pod"),
    }
}

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn each_recipe_makes_a_pod_that_the_api_server_accepts() {
    let release = Release::new("recipes");
    let recipes = recipes();
    // gitlab-runner tells tokens apart by their first characters, which the caches' names share.
    let names: Vec<String> = (0..recipes.len()).map(|index| format!("r{index}")).collect();
    release.add_runners(&names.iter().map(String::as_str).collect::<Vec<_>>());

    // What the recipes tell the user to create.
    for (secret, key) in [
        ("cache-s3", "access-key"),
        ("cache-s3", "secret-key"),
        ("cache-gcs", "access-id"),
        ("cache-gcs", "private-key"),
        ("cache-azure", "account-key"),
        ("registry-login", "unused"),
    ] {
        release.set_secret(secret, key, "bm90IGEga2V5");
    }
    release.kubectl(&["create", "serviceaccount", "cache-azure"]).ok();
    let (_, ca) = release.gitlab.listen_with_tls(node_address());
    release.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "company-ca"}, "data": {"ca.crt": ca}}));

    let profiles: Value = recipes.iter().map(|recipe| (recipe.clone(), profile(&release, recipe))).collect();
    let runners: Value =
        names.iter().zip(&recipes).map(|(name, recipe)| json!({"name": name, "use": [recipe]})).collect();
    // No node has this label, so no pod starts: none is privileged here, and none calls a registry or a cloud.
    let parked = json!({"helper_image": null, "node_selector": {"parked": "yes"}});
    release.deploy(json!({
        "global": {"concurrent": 64},
        "defaults": {"config": {"kubernetes": parked}},
        "profiles": profiles,
        "runners": runners,
    }));

    let queue = |name: &String| {
        release
            .gitlab
            .queue(&token(name), json!({"script": "true", "variables": {"TEST_JOB": format!("mark-{name}")}}))
    };
    let jobs: Vec<u64> = names.iter().map(queue).collect();
    release.wait_until("a pod for each recipe", || {
        for job in jobs.iter().map(|job| release.gitlab.job(*job)) {
            assert!(!job.has_ended(), "{}", job.log());
        }
        release.get(&["pods", "--selector=pod"])["items"].as_array().unwrap().len() == jobs.len()
    });
    for (recipe, job) in recipes.iter().zip(jobs) {
        let (pod, (pointer, text)) = (release.pod_of(job), expected(recipe));
        let found = pod.pointer(pointer).map(Value::to_string).unwrap_or_default();
        assert!(found.contains(text), "{recipe}: {pointer} is {found}");
    }
}

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn the_restricted_recipe_runs_a_job_where_that_level_is_enforced() {
    let release = Release::new("restricted");
    let jobs = release.create_namespace("restricted-jobs");
    release.kubectl(&["label", "namespace", &jobs, "pod-security.kubernetes.io/enforce=restricted"]).ok();
    release.add_runners(&["meets", "plain"]);
    release.deploy(json!({
        "defaults": {"config": {"kubernetes": {"namespace": jobs}}},
        "profiles": {"restricted": profile(&release, "restricted")},
        "runners": [{"name": "meets", "use": ["restricted"]}, {"name": "plain"}],
    }));

    let refused = release.wait_for_end(release.queue("plain", "true"));
    assert!(refused.log().contains("violates PodSecurity"), "{}", refused.log());

    let service = json!({"name": "localhost/job:1", "alias": "db", "command": ["sleep", "600"]});
    let script = format!("test $(id -u) = 1000\ntouch ~/file file\n{UNTIL_TOLD}");
    release.finish(release.start("meets", json!({"script": script, "services": [service]})));
}
