//! What changes the pod template under `rollout: live`, and what changes the ConfigMap alone.

use serde_json::{Value, json};

use crate::support::fleet::*;

const BASE: &str = "rollout: live\nrunners: [{name: a}, {name: b, token: {secret: other}}]\n";

fn rendered(spec: &str, chart: &str) -> Rendered {
    Rendered::of(with_spec(&["render"], spec, chart))
}

fn revision(rendered: &Rendered) -> &str {
    rendered.data("runnermux.settings").lines().find_map(|line| line.strip_prefix("revision ")).unwrap()
}

/// The chart after a change of its ConfigMap, which also moves its own checksum.
fn edited(from: &str, to: &str) -> String {
    let chart = chart();
    assert!(chart.contains(from), "{from}");
    chart.replace(from, to).replace("checksum/configmap: \"", "checksum/configmap: \"0")
}

#[test]
fn a_change_that_the_manager_can_take_up_leaves_the_pod_template_as_it_is() {
    let base = rendered(BASE, &chart());
    let with_b =
        |more: &str| format!("rollout: live\nrunners: [{{name: b, token: {{secret: other}}}}, {more}]\n");
    // The chart sets this variable when `runners.config` names no namespace.
    let no_namespace = with_variables(&edited("namespace = \"ci\"", ""), &[("KUBERNETES_NAMESPACE", "ci")]);
    let changes = [
        (with_b("{name: a}, {name: c}"), chart()),
        (with_b("{name: c, token: {secret: other, key: new}}"), chart()),
        (with_b("{name: a, config: {kubernetes: {namespace: elsewhere}}}"), chart()),
        (with_b("{name: a, token: {value: glrt-literalLiteral}}"), chart()),
        (with_b("{name: a, secrets: {environment.X: {secret: other, key: x}}}"), chart()),
        (with_b("{name: a, registrationToken: {}}"), chart()),
        (with_b(""), chart()),
        (format!("{BASE}global: {{concurrent: 3, log_level: debug}}"), chart()),
        (format!("{BASE}registration: {{minReady: all, parallel: 2}}"), chart()),
        (BASE.to_owned(), edited("concurrent = 10", "concurrent = 11")),
        (BASE.to_owned(), edited("image = \"alpine\"", "image = \"debian\"")),
        (BASE.to_owned(), no_namespace),
    ];
    for (spec, chart) in changes {
        let changed = rendered(&spec, &chart);
        assert_eq!(changed.pod(), base.pod(), "{spec}");
        assert_ne!(revision(&changed), revision(&base), "{spec}");
        assert!(changed.runners().values().all(|runner| runner["kubernetes"]["namespace"].is_string()));
    }
}

#[test]
fn a_change_that_it_cannot_take_up_replaces_the_pod_and_names_the_new_one() {
    let base = rendered(BASE, &chart());
    let changes = [
        (format!("{BASE}manager: {{image: another}}"), chart()),
        (format!("{BASE}global: {{listen_address: ':9252'}}"), chart()),
        (format!("{BASE}global: {{session_server: {{listen_address: ':8093'}}}}"), chart()),
        (format!("{BASE}global: {{connection_max_age: 1m}}"), chart()),
        (format!("{BASE}defaults: {{ca: {{configMap: company}}}}"), chart()),
        (BASE.replace("other", "newly-named"), chart()),
        (BASE.to_owned(), edited("pre-entrypoint-script: \"\"", "pre-entrypoint-script: echo")),
        (
            BASE.to_owned(),
            edited("      annotations:\n", "      annotations:\n        checksum/secrets: new\n"),
        ),
        (BASE.to_owned(), with_variables(&chart(), &[("HTTPS_PROXY", "http://proxy")])),
    ];
    for (spec, chart) in changes {
        let changed = rendered(&spec, &chart);
        assert_ne!(changed.checksum(), base.checksum(), "{spec}");
        assert!(
            changed.data("runnermux.settings").starts_with(&format!("pod-template {}\n", changed.checksum()))
        );
    }

    let with_key = |key: &str| rendered(BASE, &with_variables(&chart(), &[("CACHE_S3_SECRET_KEY", key)]));
    assert_ne!(with_key("firstLiteral").checksum(), with_key("secondLiteral").checksum());
}

#[test]
fn under_restart_every_change_replaces_the_pod() {
    let restart = |runner: &str| render(&format!("rollout: restart\nrunners: [{{name: a, {runner}}}]"));
    let [first, second] = ["config: {limit: 1}", "config: {limit: 2}"].map(restart);
    assert_ne!(first.checksum(), second.checksum());
    assert!(first.pod()["metadata"]["annotations"]["checksum/configmap"].is_string());

    let [first, second] =
        ["secrets: {environment.x: {key: k}}", "secrets: {environment.y: {key: k}}"].map(restart);
    assert_ne!(first.checksum(), second.checksum());
}

#[test]
fn each_secret_is_mounted_whole_and_optional() {
    let live = rendered(BASE, &chart());
    let pod = &live.pod()["spec"];
    let mut mounted: Vec<Value> = Vec::new();
    for mount in pod["containers"][0]["volumeMounts"].as_array().unwrap() {
        let volume = pod["volumes"].as_array().unwrap().iter().find(|volume| volume["name"] == mount["name"]);
        if let Some(name) = mount["mountPath"].as_str().unwrap().strip_prefix("/runnermux/secrets/") {
            assert_eq!(
                volume.unwrap()["projected"]["sources"],
                json!([{"secret": {"name": name, "optional": true}}])
            );
            mounted.push(name.into());
        }
    }
    assert_eq!(mounted, ["other", "runner-gitlab-runner-runnermux", "runner-gitlab-runner-tokens"]);
}

#[test]
fn a_script_that_touches_config_toml_has_to_run_again_so_each_change_replaces_the_pod() {
    let chart =
        edited("pre-entrypoint-script: \"\"", "pre-entrypoint-script: fix ~/.gitlab-runner/config.toml");
    let [first, second] =
        [1, 2].map(|limit| rendered(&format!("{BASE}defaults: {{config: {{limit: {limit}}}}}"), &chart));
    assert_ne!(first.checksum(), second.checksum());
    assert!(first.stderr.contains("warning[not-live]"), "{}", first.stderr);
}

#[test]
fn only_a_runner_whose_settings_are_not_all_in_sight_registers() {
    let registers = |runner: &str, chart: &str| {
        rendered(&format!("allow: [shell-executor]\nrunners: [{{name: a, {runner}}}]"), chart)
            .settings("a")
            .contains(&"register")
    };
    let plain = chart();
    for runner in
        ["", "gitlab: {group: 1}", "config: {executor: shell}", "secrets: {cache.s3.SecretKey: {key: k}}"]
    {
        assert!(!registers(runner, &plain), "{runner}");
    }
    let docker = "config: {executor: docker, docker: {image: alpine}}";
    for runner in ["registrationToken: {}", docker, "secrets: {limit: {key: k}}"] {
        assert!(registers(runner, &plain), "{runner}");
    }
    let anchor = "          lifecycle:\n";
    let hidden = "            - {name: KUBERNETES_IMAGE, valueFrom: {configMapKeyRef: {name: c, key: k}}}\n";
    for before in [hidden, "          envFrom: [{secretRef: {name: all}}]\n"] {
        assert!(registers("", &plain.replace(anchor, &format!("{before}{anchor}"))), "{before}");
    }
    assert!(registers("", &plain.replace(":alpine-v", ":ubi-fips-v")));
}

#[test]
fn a_complete_template_holds_what_the_pods_variables_say() {
    let chart = with_variables(&chart(), &[("KUBERNETES_CPU_LIMIT", "2")]);
    let fleet = rendered("runners: [{name: a, config: {kubernetes: null}}, {name: b}]", &chart);
    let [a, b] = ["a", "b"].map(|slug| parse_toml(fleet.data(&format!("config.template.{slug}.toml"))));
    let url = "https://gitlab.example.com/";
    assert_eq!(
        a["runners"],
        json!([{"name": "a", "url": url, "executor": "kubernetes", "kubernetes": {"namespace": "ci"}}])
    );
    assert_eq!(b["runners"][0]["kubernetes"]["cpu_limit"], "2");
}
