//! `runnermux doctor`, on one release that has every kind of fault.

use serde_json::{Value, json};

use super::release::{DEPLOYMENT, Release, TOKENS, token};
use crate::support::checkout::assert_has;
use crate::support::gitlab::ACCESS_TOKEN;
use crate::support::{Output, kubeconfig, objects, run};

fn doctor(release: &Release, arguments: &[&str], variables: &[(&str, &str)]) -> Output {
    let mut command = release.command("runnermux");
    let output = run(command.arg("doctor").args(arguments).envs(variables.iter().copied()), "");
    let text = format!("{output:?}");
    assert!(!text.contains("Hidden") && !text.contains(ACCESS_TOKEN), "{text}");
    output
}

fn with_gitlab(release: &Release, arguments: &[&str]) -> Output {
    let variables = [("GITLAB_TOKEN", ACCESS_TOKEN), ("CI_SERVER_URL", &release.gitlab.url())];
    doctor(release, &[&["--file=set.json"], arguments].concat(), &variables)
}

/// Each finding as `runner severity id`, sorted.
fn findings(output: &Output) -> Vec<String> {
    let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let line = |it: &Value| format!("{} {} {}", it["runner"], it["severity"], it["id"]).replace('"', "");
    let mut lines: Vec<_> = report["managers"][0]["findings"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

/// Deploys a fleet in which `healthy` and `signing` are sound, and each other runner is named after its fault.
fn deploy_with_faults(release: &Release) {
    let [gone, unbound, strict, small, left] = ["gone", "unbound", "strict", "small", "left"]
        .map(|name| release.create_namespace(&format!("doctor-{name}")));
    release.kubectl(&["label", "namespace", &strict, "pod-security.kubernetes.io/enforce=baseline"]).ok();
    release.kubectl(&["create", "quota", "small", "--hard=requests.cpu=1", "--namespace", &small]).ok();
    let runners = |healthy_namespace: &str| {
        [
            ("healthy", json!({"namespace": healthy_namespace, "pod_labels": {"job": "$CI_JOB_ID"}})),
            ("signing", json!({})),
            ("revoked", json!({})),
            ("paused", json!({})),
            ("keyless", json!({})),
            ("homeless", json!({"namespace": gone})),
            ("nameless", json!({"service_account": "absent"})),
            ("roleless", json!({"namespace": unbound})),
            ("pullless", json!({"image_pull_secrets": ["absent"]})),
            ("unsafe", json!({"namespace": strict, "privileged": true})),
            ("greedy", json!({"namespace": small, "cpu_request": "1", "helper_cpu_request": "100m"})),
            ("picky", json!({"node_selector": {"pool": "gpu"}})),
        ]
    };
    let spec = |healthy_namespace: &str| {
        let runners = runners(healthy_namespace)
            .map(|(name, kubernetes)| json!({"name": name, "config": {"kubernetes": kubernetes}}));
        json!({"rollout": "live", "allow": ["long-polling"], "runners": runners})
    };
    let mut tokens = json!({});
    for (name, _) in runners("").into_iter().filter(|(name, _)| *name != "keyless") {
        let id = release.gitlab.add_runner(&token(name));
        tokens[name] = json!(token(name));
        let mut state = release.gitlab.state();
        let runner = state.runners.get_mut(&id).unwrap();
        (runner.tags, runner.run_untagged, runner.paused) = (vec![name.to_owned()], false, name == "paused");
        if name == "signing" {
            // The start of the year 2100.
            (runner.access_level, runner.expires_at) = ("ref_protected".into(), Some(4_102_444_800));
        }
    }
    release.gitlab.revoke(&token("revoked"));
    release.apply(
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": TOKENS}, "stringData": tokens}),
    );

    // The first deploy leaves a Role behind.
    release.upgrade(spec(&left), &[]).ok();
    release.upgrade(spec(&release.namespace), &[]).ok();
    release.kubectl(&["delete", "roles", "--all", "--namespace", &unbound]).ok();
    release.kubectl(&["delete", "namespace", &gone]).ok();
    assert_has(&release.wait_for_settings().stderr, &["`keyless`", "`revoked`"]);
}

#[test]
#[ignore = "needs the test cluster"]
fn it_names_each_cause_and_no_healthy_runner() {
    let release = Release::new("doctor");
    deploy_with_faults(&release);
    let everything = || {
        release
            .kubectl(&[
                "get",
                "pods,secrets,configmaps,roles",
                "--output=jsonpath={.items[*].metadata.resourceVersion}",
            ])
            .ok()
    };
    release.wait_for_rollout();
    let before = everything();

    let mut expected = vec![
        "greedy fault quota",
        "homeless fault no-namespace",
        "keyless fault missing-key",
        "nameless fault no-service-account",
        "null note unused-role",
        "paused fault paused",
        "picky note no-node",
        "pullless fault missing-object",
        "revoked fault token-rejected",
        "roleless fault no-rights",
        "unsafe fault pod-security",
    ];
    let output = with_gitlab(&release, &["--format=json"]);
    assert_eq!(
        (output.code, findings(&output)),
        (1, expected.iter().map(|line| line.to_string()).collect()),
        "{}",
        output.stdout
    );

    // With neither files nor GitLab, the cluster tells all but the pause.
    expected.retain(|line| !line.starts_with("paused"));
    assert_eq!(findings(&doctor(&release, &["--namespace=doctor", "--format=json"], &[])), expected);

    let text = with_gitlab(&release, &[]).stdout;
    let role = format!("runnermux.doctor.{DEPLOYMENT}");
    let delete = format!("kubectl -n doctor-left delete role/{role} rolebinding/{role}");
    assert_has(
        &text,
        &[
            "violates PodSecurity",
            "exceeded quota: small",
            "`pool=gpu`",
            "`absent`",
            "signing 2100-01-01T00:00:00Z",
            &delete,
        ],
    );
    assert!(!text.contains("healthy"), "{text}");

    assert_has(
        &with_gitlab(&release, &["healthy", "--tags=healthy"]).ok(),
        &["healthy yes", "found no fault"],
    );
    assert_has(
        &with_gitlab(&release, &["--tags=helthy"]).stdout,
        &["fault[no-runner-for-job]", "did you mean `healthy`?"],
    );
    let unprotected = with_gitlab(&release, &["signing", "--tags=signing"]);
    assert_eq!(unprotected.code, 1);
    assert_has(&unprotected.stdout, &["signing no it is protected"]);
    with_gitlab(&release, &["signing", "--tags=signing", "--protected"]).ok();
    assert_has(
        &with_gitlab(&release, &["helthy"]).refused(),
        &["no runner is called `helthy`; did you mean `healthy`?"],
    );
    assert_eq!(everything(), before);

    // A user who may only read the manager's own objects learns which rights are missing.
    release
        .kubectl(&["create", "role", "look", "--verb=get,list", "--resource=deployments,configmaps,pods"])
        .ok();
    release.kubectl(&["create", "rolebinding", "look", "--role=look", "--user=onlooker"]).ok();
    let mut config = objects(&std::fs::read_to_string(kubeconfig()).unwrap()).remove(0);
    config["users"][0]["user"]["as"] = json!("onlooker");
    release.host.0.write("onlooker", config.to_string());
    let onlooker = [("KUBECONFIG", "onlooker")];
    let text = doctor(&release, &["--file=set.json"], &onlooker).ok();
    let rights = [
        "`get` secrets",
        "`create` pods/exec",
        "`create` pods in",
        "`create` localsubjectaccessreviews",
        "`list` nodes",
        "`list` rolebindings",
    ];
    assert_has(&text, &[&rights[..], &["Some checks could not be made"]].concat());
    let message =
        run(release.command("runnermux").args(["wait", "--file=set.json"]).envs(onlooker), "").refused();
    assert_has(&message, &["too few rights", "`create` on pods/exec"]);
}
