//! The manual's commands run, its configuration is valid, and its links lead somewhere.

use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::hosts::{Host, assert_is_the_example, copy_tree};
use crate::support::fleet::*;
use crate::support::{Sandbox, kubeconfig, repo, run};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = walkdir::WalkDir::new(repo("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    let paths = docs
        .chain([repo("README.md")])
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        // tests/suite/checks.rs makes this page from real runs.
        .filter(|path| !path.ends_with("checks.md"));
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// The fenced blocks of a language, but for those under a comment `not run`.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let parts: Vec<&str> = page.split("```").collect();
    let wanted = parts
        .chunks_exact(2)
        .filter(|pair| !pair[0].lines().last().is_some_and(|line| line.starts_with("<!-- not run: ")));
    wanted.filter_map(|pair| Some(pair[1].strip_prefix(language)?.strip_prefix('\n')?.to_owned())).collect()
}

#[test]
fn each_configuration_in_the_manual_passes_strict() {
    let mut checked = 0;
    for (path, page) in pages() {
        for block in blocks(&page, "yaml")
            .iter()
            .filter(|block| block.starts_with("spec:") || block.starts_with("apiVersion:"))
        {
            let head =
                if block.starts_with("spec:") { "apiVersion: runnermux/v1\nkind: RunnerSet\n" } else { "" };
            let output = Sandbox::new()
                .write("set.yaml", format!("{head}{block}"))
                .runnermux(&["--strict", "-f", "set.yaml"], chart());
            assert_eq!(output.code, 0, "{}:\n{}", path.display(), output.stderr);
            checked += 1;
        }
    }
    assert!(checked >= 8, "{checked}");
    let readme = std::fs::read_to_string(repo("README.md")).unwrap();
    assert_eq!(
        blocks(&readme, "yaml")[0],
        std::fs::read_to_string(repo("examples/three-runners/runnermux.yaml")).unwrap()
    );
}

#[test]
#[ignore = "needs promtool"]
fn the_alerts_in_the_manual_fire_for_the_right_runners() {
    let manual = std::fs::read_to_string(repo("docs/operating.md")).unwrap();
    let rules = blocks(&manual, "yaml").into_iter().find(|block| block.starts_with("- alert:")).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("rules.yaml", format!("groups:\n- name: manual\n  rules:\n{}", indent(&rules, 2)));
    sandbox.write("cases.yaml", std::fs::read(repo("tests/alerts.yaml")).unwrap());
    let output = run(sandbox.command("promtool").args(["test", "rules", "cases.yaml"]), "");
    assert_eq!(output.code, 0, "{}{}", output.stdout, output.stderr);
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    for (path, page) in pages() {
        for link in page
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.parent().unwrap().join(file) };
            assert!(target.exists(), "{}: {link}", path.display());
            let is_it = |line: &str| {
                line.starts_with('#')
                    && line
                        .trim_start_matches(['#', ' '])
                        .replace('`', "")
                        .replace(' ', "-")
                        .eq_ignore_ascii_case(anchor)
            };
            assert!(
                anchor.is_empty() || std::fs::read_to_string(target).unwrap().lines().any(is_it),
                "{}: {link}",
                path.display()
            );
        }
    }
}

#[test]
#[ignore = "needs the hosts and the API server"]
fn each_command_in_the_manual_runs() {
    let mut ran = 0;
    for (path, page) in pages() {
        let host = Host::new("helm4");
        copy_tree(
            &repo("examples/chart"),
            &host.0,
            "examples/kustomize/charts/gitlab-runner-0.90.1/gitlab-runner",
        );
        host.0.write("tokens/amd64", "x");
        for block in blocks(&page, "sh") {
            if block.starts_with("cargo run") {
                assert_is_the_example(
                    run(Command::new("sh").args(["-c", &block]).current_dir(repo("")), "").ok(),
                );
                continue;
            }
            prepare_cluster(&host.0);
            // There is no network: our chart stands for the official one, and the install tests cover Cargo.
            let lines = block
                .lines()
                .filter(|line| !line.starts_with("helm repo add") && !line.starts_with("cargo install"));
            let script = lines
                .collect::<Vec<_>>()
                .join("\n")
                .replace("runner gitlab/gitlab-runner", "runner examples/chart --dry-run=server");
            let output = run(
                host.command("bash")
                    .env("KUBECONFIG", kubeconfig())
                    .args(["-euo", "pipefail", "-c", &script]),
                "",
            );
            assert_eq!(output.code, 0, "{}:\n{script}\n{}", path.display(), output.stderr);
            ran += 1;
        }
    }
    assert!(ran >= 15, "{ran}");
}

/// What the manual takes to be there: three namespaces, and Argo CD's repo server.
fn prepare_cluster(sandbox: &Sandbox) {
    let namespaces = ["ci", "ci-arm64", "argocd"]
        .map(|name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    let volumes = ["var-files", "plugins"].map(|name| json!({"name": name, "emptyDir": {}}));
    let pod = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "server", "image": "argocd"}], "volumes": volumes}});
    let server = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "argocd-repo-server", "namespace": "argocd"},
        "spec": {"selector": {"matchLabels": {"a": "b"}}, "template": pod},
    });
    let all: String = namespaces.iter().chain([&server]).map(|object| object.to_string()).collect();
    sandbox.kubectl(&["apply", "--server-side", "-f", "-"], &all).ok();
}
