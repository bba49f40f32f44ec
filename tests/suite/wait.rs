//! What `wait` and `doctor` do before they reach a manager, and the digest by which they know its files.
//! `cluster/wait.rs` and `cluster/doctor.rs` have the rest.

use serde_json::{Value, json};

use crate::support::fleet::{Rendered, chart, chart_with_config, set, with_spec};
use crate::support::gitlab::{ACCESS_TOKEN, GitLab};
use crate::support::{BINARY, Output, Sandbox, kubeconfig, run};

fn digest_on(spec: &str, chart: &str) -> Value {
    Rendered::of(with_spec(&["render"], spec, chart)).config_map()["metadata"]["annotations"]["runnermux/files"].clone()
}

fn digest(spec: &str) -> String {
    digest_on(spec, &chart()).as_str().unwrap().to_owned()
}

#[test]
fn the_digest_of_the_files_follows_everything_that_reaches_the_manager() {
    let specs = [
        "runners: [{name: a}]",
        "runners: [{name: b}]",
        "runners: [{name: a}, {name: b}]",
        "runners: [{name: a, config: {limit: 1}}]",
        "runners: [{name: a, config: {kubernetes: {image: null}}}]",
        "runners: [{name: a, pod: {spec: {hostname: x}}}]",
        "runners: [{name: a, jobs: {sharedDirs: [/x]}}]",
        "runners: [{name: a, token: {key: other}}]",
        "runners: [{name: a, token: {secret: other}}]",
        "runners: [{name: a, registrationToken: {key: a}}]",
        "runners: [{name: a, registrationToken: {key: a}, gitlab: {tags: [x]}}]",
        "runners: [{name: a, secrets: {environment.X: {secret: s, key: k}}}]",
        "runners: [{name: a, ca: {secret: s, key: k}}]",
        "runners: [{name: a, ca: {value: one}}]",
        "runners: [{name: a, ca: {value: two}}]",
        "runners: [{name: a}]\nglobal: {concurrent: 3}",
        "runners: [{name: a}]\nrollout: live",
        "runners: [{name: a}]\nmanager: {image: 'other:v19.0.0'}",
        "runners: [{name: a}]\npatches: [{target: {kind: Deployment}, patch: {spec: {replicas: 2}}}]",
    ];
    let mut seen = std::collections::HashMap::new();
    for spec in specs {
        assert_eq!(seen.insert(digest(spec), spec), None, "has the digest of {spec}");
    }
}

#[test]
fn the_digest_rests_neither_on_the_chart_nor_on_spelling_nor_on_a_literal_secret() {
    let plain = "runners: [{name: a, config: {limit: 1, output_limit: 2}}, {name: b, config: {limit: 1}}]";
    let factored = "target: {namespace: ci}\ndefaults: {config: {limit: 1}}\nrunners: [{name: b}, {name: a, config: {output_limit: 2}}]";
    assert_eq!(digest(plain), digest(factored));
    let profiled = "profiles: {one: {config: {limit: 1}}}\nrunners: [{name: a, use: [one], config: {output_limit: 2}}, {name: b, use: [one]}]";
    assert_eq!(digest(plain), digest(profiled));
    assert_eq!(digest_on(plain, &chart_with_config("[[runners]]\n  shell = \"sh\"\n")), digest(plain));

    let with = |secret: &str| {
        let config = format!(
            "{{environment: [DB_PASSWORD={secret}], cache: {{Type: s3, s3: {{SecretKey: {secret}}}}}}}"
        );
        digest(&format!("runners: [{{name: a, token: {{value: glrt-{secret}}}, config: {config}}}]"))
    };
    assert_eq!(with("firstSecret0123456789"), with("otherSecret0123456789"));
}

#[test]
fn nothing_outside_the_generated_secret_rests_on_a_literal_credential() {
    for rollout in ["live", "restart"] {
        let objects = |secret: &str| {
            let runner = format!(
                "{{name: a, token: {{value: glrt-{secret}}}, config: {{environment: [DB_PASSWORD={secret}]}}}}"
            );
            let rendered = Rendered::of(with_spec(
                &["render"],
                &format!("rollout: {rollout}\nrunners: [{runner}]"),
                &chart(),
            ));
            assert_eq!(rendered.pod()["metadata"]["annotations"]["checksum/configmap"], Value::Null);
            [rendered.config_map().clone(), rendered.pod().clone()]
        };
        assert_eq!(objects("firstSecret0123456789"), objects("otherSecret0123456789"));
    }
}

#[test]
fn bad_input_is_refused_before_the_cluster_is_asked() {
    let files = Sandbox::new();
    files.write("set.yaml", set("runners: [{name: a, confg: {}}]"));
    for verb in ["wait", "doctor"] {
        // With this PATH there is no kubectl to ask.
        let command = |arguments: &[&str]| {
            run(files.command(BINARY).env("PATH", files.path("none")).arg(verb).args(arguments), "")
        };
        assert!(command(&["-f", "set.yaml"]).refused().contains("did you mean `config`?"));
        assert_eq!(command(&["--namespace=Not A Name"]).code, 2);
        assert!(command(&[]).refused().contains("cannot run kubectl"));

        let output = command(&["--format=json"]);
        let report: Value = serde_json::from_str(&output.stdout).unwrap();
        assert_eq!((output.code, &report["ok"]), (1, &json!(false)));
        assert!(report["error"].as_str().unwrap().contains("cannot run kubectl"));
    }
}

/// A command whose kubeconfig has the test API server's context `test`, and these two beside it:
/// `nobody`, with no rights, and `down`, whose server refuses connections.
fn with_contexts(arguments: &[&str]) -> Output {
    let (files, closed) = (Sandbox::new(), GitLab::start());
    closed.refuse_connections();
    let mut config = crate::support::objects(&std::fs::read_to_string(kubeconfig()).unwrap()).remove(0);
    let mut nobody = config["users"][0]["user"].clone();
    nobody["as"] = json!("nobody");
    for (list, entry) in [
        ("users", json!({"name": "nobody", "user": nobody})),
        ("clusters", json!({"name": "down", "cluster": {"server": closed.url()}})),
        ("contexts", json!({"name": "nobody", "context": {"cluster": "test", "user": "nobody"}})),
        ("contexts", json!({"name": "down", "context": {"cluster": "down", "user": "nobody"}})),
    ] {
        config[list].as_array_mut().unwrap().push(entry);
    }
    files.write("kubeconfig", config.to_string());
    let mut command = files.command(BINARY);
    run(
        command.env("KUBECONFIG", files.path("kubeconfig")).env("GITLAB_TOKEN", ACCESS_TOKEN).args(arguments),
        "",
    )
}

#[test]
#[ignore = "needs the API server"]
fn with_no_cluster_or_too_few_rights_both_say_so_and_name_the_rights() {
    for verb in ["wait", "doctor"] {
        for (context, said) in [
            ("down", "cannot reach the cluster"),
            ("unknown", "cannot reach the cluster"),
            ("nobody", "too few rights"),
        ] {
            let message = with_contexts(&[verb, "--namespace=ci", "--kube-context", context]).refused();
            assert!(message.contains(said) && message.contains("`get` on configmaps"), "{message}");
        }
    }
}

#[test]
#[ignore = "needs the API server"]
fn a_manager_that_is_not_deployed_is_waited_for_and_is_a_fault() {
    let message = with_contexts(&["wait", "--namespace=nowhere", "--deployment=m", "--timeout=1"]).refused();
    assert!(
        message.contains("`nowhere` has no Deployment `m`") && message.contains("after 1 s"),
        "{message}"
    );
    let output = with_contexts(&["doctor", "--namespace=nowhere"]);
    assert!(output.code == 1 && output.stdout.starts_with("fault[not-deployed]"), "{output:?}");
}
