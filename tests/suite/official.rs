//! Real output of the official chart, 0.26 to 0.90.

use serde_json::{Value, json};

use crate::support::fleet::*;
use crate::support::{Sandbox, corpus, corpus_dir, objects};

fn files() -> Vec<String> {
    let names =
        corpus_dir().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<String> = names.filter(|name| name.ends_with(".yaml")).collect();
    assert!(names.len() > 50);
    names
}

#[test]
#[ignore = "needs the official chart's output"]
fn every_file_renders_with_no_file_and_with_a_set_or_is_refused_with_a_remedy() {
    for name in files() {
        let target = match &name {
            name if name.contains("two-releases") => "target: {name: team-a-gitlab-runner}",
            name if name.contains("two-namespaces") => "target: {namespace: team-a}",
            _ => "",
        };
        let spec = format!(
            "runners: [{{name: one}}, {{name: two, config: {{kubernetes: {{namespace: other}}}}}}]\n{target}\nallow: [chart-token-unused]"
        );
        let (alone, with_set) =
            (Sandbox::new().runnermux(&[], corpus(&name)), with_spec(&[], &spec, &corpus(&name)));
        if let Some(id) = ["config-override", "config-path"].iter().find(|id| name.contains(**id)) {
            [alone, with_set].map(|output| output.refused()).iter().for_each(|message| {
                assert!(message.contains(&format!("error[{id}]")) && message.contains("= help: move"))
            });
            continue;
        }
        assert!(!Rendered::of(alone).slugs().is_empty(), "{name}");
        let rendered = Rendered::of(with_set);
        assert_eq!(rendered.runner("two")["kubernetes"]["namespace"], "other", "{name}");
        let binding = rendered
            .all("RoleBinding")
            .into_iter()
            .find(|binding| binding["metadata"]["namespace"] == "other");
        assert_eq!(
            binding.is_some_and(|binding| binding["subjects"][0]["namespace"].is_string()),
            !name.contains("cluster-wide"),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs the official chart's output"]
fn three_sections_give_three_templates_and_rbac_in_the_second_namespace() {
    for name in ["chart-0.90.1-three-runners.yaml", "helm4-0.90.1-three-runners.yaml"] {
        let rendered = Rendered::of(Sandbox::new().runnermux(&[], corpus(name)));
        assert_eq!(rendered.slugs(), ["amd64", "arm64", "gpu"]);
        assert_eq!(
            rendered.all("Role").iter().map(|role| &role["metadata"]["namespace"]).collect::<Vec<_>>(),
            ["ci", "ci-arm64"]
        );
        assert_eq!(
            rendered.pod_patches("gpu"),
            [json!({"containers": [{"name": "build", "resources": {"limits": {"nvidia.com/gpu": 1}}}]})]
        );
        assert!(
            rendered
                .data("config.template.arm64.toml")
                .contains("namespace = \"ci-arm64\" # not the release namespace\n")
        );
    }
}

#[test]
#[ignore = "needs the official chart's output"]
fn the_umbrellas_other_documents_come_out_byte_for_byte() {
    let input = corpus("umbrella-9.10.0-default.yaml");
    let output = Sandbox::new().runnermux(&[], &input).ok();
    let (before, after): (Vec<&str>, Vec<&str>) =
        (input.split("\n---\n").collect(), output.split("\n---\n").collect());
    assert_eq!(before.len(), after.len());
    let changed: Vec<&str> = before
        .iter()
        .zip(&after)
        .filter(|(old, new)| old != new)
        .map(|(_, new)| new.lines().next().unwrap())
        .collect();
    assert_eq!(
        changed,
        ["configmap", "deployment"]
            .map(|name| format!("# Source: gitlab/charts/gitlab-runner/templates/{name}.yaml"))
    );
}

#[test]
#[ignore = "needs the official chart's output"]
fn a_stock_release_passes_strict() {
    for name in files().iter().filter(|name| name.contains("default")) {
        let output = Sandbox::new().runnermux(&["check", "--strict", "--manifests=-"], corpus(name));
        assert_eq!(output.code, 0, "{name}:\n{}", output.stderr);
    }
}

#[test]
#[ignore = "needs the official chart's output and the API server"]
fn the_api_server_accepts_what_we_make_of_each_version() {
    let sandbox = Sandbox::new();
    for namespace in ["ci", "other"] {
        sandbox
            .kubectl(
                &["apply", "--server-side", "-f", "-"],
                &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
                    .to_string(),
            )
            .ok();
    }
    let spec = "storage: {size: 1Gi}\nrunners: [{name: a, token: {value: x}, ca: {configMap: ca}, jobs: {persistentDirs: [/c]}, config: {kubernetes: {namespace: other}}}]";
    for name in files().iter().filter(|name| name.starts_with("chart") && name.contains("default")) {
        let rendered = with_spec(&[], spec, &corpus(name)).ok();
        let accepted =
            sandbox.kubectl(&["create", "--dry-run=server", "--validate=strict", "-f", "-"], &rendered).ok();
        assert_eq!(accepted.lines().count(), objects(&rendered).len(), "{name}");
    }
}

#[test]
#[ignore = "needs the official chart's output"]
fn importing_manifests_keeps_the_charts_secrets() {
    let runner = |name: &str| {
        objects(&Sandbox::new().runnermux(&["import", "--manifests=-"], corpus(name)).ok())[0]["spec"]["runners"][0].clone()
    };
    let extras: Value = runner("chart-0.90.1-extras.yaml");
    assert_eq!(extras["token"], json!({"secret": "runner-tokens", "key": "runner-token"}));
    assert_eq!(extras["secrets"]["cache.s3.SecretKey"], json!({"secret": "s3access", "key": "secretkey"}));
    assert_eq!(extras["ca"], json!({"secret": "gitlab-ca", "key": "gitlab.example.com.crt"}));
    assert_eq!(runner("chart-0.90.1-register-flags.yaml")["name"], "shared runner");
}
