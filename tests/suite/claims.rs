//! Claims, `jobs`, and the operator's resources.

use serde_json::json;

use crate::support::fleet::*;
use crate::support::{Output, Sandbox, run};

fn claim(name: &str, spec: &str) -> String {
    format!(
        "apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1\nkind: GitLabRunnerClaim\nmetadata: {{name: {name}, namespace: team}}\nspec:\n{}",
        indent(spec, 2)
    )
}

fn with_claims(command: &[&str], platform: &str, claims: &[String]) -> Output {
    let sandbox = Sandbox::new();
    sandbox
        .write("platform.yaml", set(platform))
        .write("claims/README.md", "# Claims")
        .write("claims/owners.yaml", "team: web\n");
    claims
        .iter()
        .enumerate()
        .for_each(|(index, text)| _ = sandbox.write(&format!("claims/{index}.yaml"), text));
    sandbox.runnermux(
        &[command, &["-f", "platform.yaml", "--claims", "claims", "--manifests=-"]].concat(),
        chart(),
    )
}

#[test]
fn a_claim_gets_its_own_defaults_and_cannot_undo_enforced() {
    let platform = "defaults: {config: {pre_build_script: date, kubernetes: {cpu_limit: '1', memory_limit: 1Gi, cpu_request: 100m}}}
enforced: {config: {kubernetes: {memory_limit: 1Gi}}}
runners: [{name: own}]";
    let rendered = Rendered::of(with_claims(
        &[],
        platform,
        &[claim("web", "gitlab: {groupId: 7}\nrunner: {id: 1}") + "status: {phase: Ready}\n"],
    ));
    let (web, own) = (rendered.runner("web"), rendered.runner("own"));
    assert_eq!(
        [
            &web["kubernetes"]["cpu_limit"],
            &web["kubernetes"]["memory_limit"],
            &web["kubernetes"]["cpu_request"]
        ],
        [&json!("1"), &json!("1Gi"), &json!("100m")]
    );
    let shared = web["kubernetes"]["volumes"]["empty_dir"].as_array().unwrap();
    assert_eq!(
        shared.iter().map(|volume| volume["mount_path"].as_str().unwrap()).collect::<Vec<_>>(),
        ["/certs", "/var/run"]
    );
    assert!(web["pre_build_script"].as_str().unwrap().ends_with("sleep 30 ;; esac\ndate"));
    assert_eq!(rendered.settings("web")[1], "token /runnermux/secrets/runnermux-managed-tokens/web");
    assert_eq!(
        [&own["kubernetes"]["cpu_limit"], &own["pre_build_script"], &own["kubernetes"]["volumes"]],
        [&json!("1"), &json!("date"), &json!(null)]
    );
}

#[test]
fn a_bad_claim_is_refused_at_its_place_and_in_its_own_words() {
    let cases = [
        (
            claim("a", "gitlab:\n  groupId: 1\n  projectId: 2"),
            "invalid-field:7",
            "`gitlab.groupId` and `gitlab.projectId`",
        ),
        (claim("a", "gitlab:\n  runnerType: group_type"), "invalid-field:6", "needs `gitlab.groupId`"),
        (
            claim("a", "gitlab:\n  runnerType: group_type\n  projectId: 2"),
            "invalid-field:6",
            "needs `gitlab.groupId`",
        ),
        (claim("a", "gitlab: {tags: [x]}"), "invalid-field:5", "neither brings a token"),
        (claim("Team_A", "gitlab: {groupId: 1}"), "invalid-field:3", "a claim's name"),
        (claim("own", "gitlab: {groupId: 1}"), "duplicate-runner:3", "defined twice"),
        (
            claim("a", "gitlab: {groupId: 1}\nconfig: {kubernetes: {privileged: true}}"),
            "unknown-field:6",
            "`config` is not a field",
        ),
        (
            claim("a", "gitlab: {groupId: 1, runUntaggedJobs: false}"),
            "bad-gitlab-settings:5",
            "`gitlab.runUntaggedJobs`",
        ),
        (
            claim("a", "gitlab: {groupId: 1}\npipelines: {enableInteractiveWebTerminal: true}"),
            "web-terminal:6",
            "`pipelines.enableInteractiveWebTerminal`",
        ),
        (
            claim("a", "gitlab: {groupId: 1}\npipelines: {sharedPersistentMountPoints: [/cache]}"),
            "invalid-field:6",
            "`pipelines.sharedPersistentMountPoints`",
        ),
        (set("enforced: null"), "unknown-document:2", "under `--claims`"),
    ];
    for (text, finding, words) in cases {
        let output = with_claims(&["check", "--format=json"], "runners: [{name: own}]", &[text]);
        assert_eq!((findings(&output), output.code), (vec![finding.to_owned()], 1), "{}", output.stdout);
        assert!(
            output.stdout.contains(words) && output.stdout.contains("claims/0.yaml"),
            "{words}: {}",
            output.stdout
        );
    }
}

#[test]
fn runners_that_name_one_directory_share_its_data() {
    let rendered = render(
        "storage: {size: 50Gi, storageClass: nfs}
runners:
- {name: a, jobs: {persistentDirs: [/cache/go, /cache-go], timeout: 300}}
- {name: b, jobs: {persistentDirs: [/cache/go/]}, config: {kubernetes: {namespace: other}}}",
    );
    let mounts = |slug: &str| rendered.runner(slug)["kubernetes"]["volumes"]["pvc"].clone();
    assert_eq!(mounts("a")[0], mounts("b")[0]);
    assert_ne!(mounts("a")[0]["sub_path"], mounts("a")[1]["sub_path"]);
    // The name and the sub-path lead to users' data, so they must never change.
    assert_eq!(
        mounts("a")[0],
        json!({"name": "runner-gitlab-runner-ci-storage", "mount_path": "/cache/go", "sub_path": "cache-go-6aa8e2fe"})
    );
    let claims = rendered.all("PersistentVolumeClaim");
    assert_eq!(
        claims.iter().map(|claim| &claim["metadata"]["namespace"]).collect::<Vec<_>>(),
        ["ci", "other"]
    );
    assert_eq!(
        claims[0]["spec"],
        json!({"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "50Gi"}}, "storageClassName": "nfs"})
    );
    assert_eq!(claims[0]["metadata"]["annotations"]["helm.sh/resource-policy"], "keep");
    assert_eq!(rendered.pod_patches("a"), [json!({"activeDeadlineSeconds": 300})]);
}

#[test]
fn only_a_job_with_services_waits() {
    let script = render("runners: [{name: a, jobs: {serviceDelay: 9}}]").runner("a")["pre_build_script"]
        .as_str()
        .unwrap()
        .replace("/etc/hosts", "hosts");
    let plain = "# Kubernetes-managed hosts file.\n127.0.0.1\tlocalhost\n";
    for (aliases, expected) in [
        ("", ""),
        ("\n# Entries added by HostAliases.\n10.1.1.1\tgit\n", ""),
        ("\n# Entries added by HostAliases.\n127.0.0.1\tredis\n", "9\n"),
    ] {
        let sandbox = Sandbox::new();
        let mut shell = sandbox.write("hosts", format!("{plain}{aliases}")).command("sh");
        assert_eq!(run(shell.arg("-e"), format!("sleep() {{ echo \"$1\"; }}\n{script}")).ok(), expected);
    }
}

fn resource(version: &str, spec: &str) -> Output {
    let text = format!(
        "apiVersion: gitlab.k8s.alekc.dev/{version}\nkind: Runner\nmetadata: {{name: a, namespace: team}}\nspec:\n{}",
        indent(spec, 2)
    );
    Sandbox::new().write("runner.yaml", text).runnermux(&["-f", "runner.yaml"], chart())
}

#[test]
fn the_operators_own_defaults_never_beat_the_chart() {
    let token = "authentication: {token: {secret_key_ref: {name: s}}}";
    let plain = Rendered::of(resource("v1beta2", token));
    assert_eq!(
        plain.runner("a"),
        json!({"name": "a", "kubernetes": {"image": "alpine", "namespace": "team"}})
    );
    assert_eq!(
        (plain.data("config.toml"), plain.settings("a")[1]),
        ("concurrent = 10\ncheck_interval = 3\n", "token /runnermux/secrets/s/token")
    );
    let full = Rendered::of(resource(
        "v1beta2",
        &format!("{token}\nlimit: 10\nlog_format: json\nrunner_termination_grace_period_seconds: 4000"),
    ));
    assert_eq!(
        (&full.runner("a")["limit"], &full.pod()["spec"]["terminationGracePeriodSeconds"]),
        (&json!(10), &json!(4000))
    );
    assert!(full.data("config.toml").contains("log_format = \"json\""));
}

#[test]
fn the_operators_rules_hold_and_what_is_lost_is_reported() {
    let token = "authentication: {token: {value: x}}";
    let refused = [
        "authentication: {token: {value: x, secret_key_ref: {name: s}}}".to_owned(),
        "authentication: {access_token: {value: x}}".to_owned(),
        "authentication: {access_token: {value: x}, create_options: {runner_type: project_type}}".to_owned(),
        "registration_config: {token: x}".to_owned(),
        format!("{token}\ncheck_interval: 2"),
        format!("{token}\nexecutor_config: {{namespace_per_job: true}}"),
        format!("{token}\ncaCertificate: {{value: x, secretKeyRef: {{name: s}}}}"),
    ];
    refused.iter().for_each(|spec| {
        assert!(resource("v1beta2", spec).refused().contains("error[invalid-field]"), "{spec}")
    });
    let managed = Rendered::of(resource(
        "v1beta2",
        "authentication: {access_token: {value: x}, create_options: {runner_type: instance_type}}",
    ));
    assert!(
        managed.stderr.contains("`access_token` is not used")
            && managed.settings("a")[1].contains("managed-tokens")
    );
    let old = Rendered::of(resource(
        "v1beta1",
        "registration_config: {token_secret: s, active: false, info: {name: x}}",
    ));
    assert!(
        old.stderr.contains("`info` is not used")
            && old.settings("a").contains(&"server REGISTER_PAUSED true")
    );
}
