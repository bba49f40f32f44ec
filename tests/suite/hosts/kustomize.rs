//! Kustomize, as a KRM function and as a legacy plugin.

use serde_json::{Value, json};

use super::{Host, assert_is_the_example, copy_tree};
use crate::support::fleet::*;
use crate::support::{objects, repo, run};

pub const BUILD: &str =
    "kustomize build --enable-helm --enable-alpha-plugins --enable-exec examples/kustomize";

/// The example, in either form, with our chart where Kustomize would have put the official one.
pub fn example(is_legacy: bool, change: impl Fn(&mut Value)) -> Host {
    let host = Host::new("helm4");
    copy_tree(
        &repo("examples/chart"),
        &host.0,
        "examples/kustomize/charts/gitlab-runner-0.90.1/gitlab-runner",
    );
    let mut set =
        objects(&std::fs::read_to_string(repo("examples/kustomize/runnermux.yaml")).unwrap()).remove(0);
    if is_legacy {
        set["metadata"] = json!({"name": "ci"});
        host.sh("runnermux setup kustomize");
    }
    change(&mut set);
    host.0.write("examples/kustomize/runnermux.yaml", set.to_string());
    host
}

#[test]
#[ignore = "needs Kustomize and Helm"]
fn both_forms_give_the_examples_runners_and_show_an_error() {
    for is_legacy in [false, true] {
        assert_is_the_example(example(is_legacy, |_| {}).sh(BUILD));
        let with_flags = example(is_legacy, |set| {
            set["spec"]["environments"] = json!({"prod": {"runners": [{"name": "extra"}]}});
            match is_legacy {
                true => set["argsOneLiner"] = json!("--env prod"),
                false => {
                    set["metadata"]["annotations"]["config.kubernetes.io/function"] =
                        json!("exec: {path: runnermux, args: [--env, prod]}")
                }
            }
        });
        assert!(with_flags.sh(BUILD).contains("config.template.extra.toml"));
        let broken = example(is_legacy, |set| set["spec"]["runers"] = json!([]));
        let output = run(broken.command("sh").args(["-c", BUILD]), "");
        assert!(
            output.code != 0 && output.stdout.is_empty() && output.stderr.contains("did you mean `runners`?"),
            "{output:?}"
        );
    }
}

#[test]
#[ignore = "needs Kustomize and Helm"]
fn without_enable_exec_the_function_is_skipped_and_the_marker_shows_it() {
    let host = example(false, |_| {});
    assert!(host.sh(BUILD).contains("checksum/runnermux"));
    assert!(!host.sh(&BUILD.replace(" --enable-exec", "")).contains("checksum/runnermux"));
}

#[test]
#[ignore = "needs Kustomize, Helm and the API server"]
fn under_a_prefix_a_suffix_and_a_namespace_every_reference_resolves() {
    for (is_legacy, from_helm) in [(false, true), (true, true), (false, false), (true, false)] {
        let host = example(is_legacy, |set| {
            set["spec"]["target"] = json!({"name": "runner-gitlab-runner"});
            set["spec"]["runners"][2]["token"] = json!({"value": "literal"});
            set["spec"]["runners"][0]["templateFile"] = json!("extra.toml");
        });
        let file = host.0.path("examples/kustomize/kustomization.yaml");
        let renamed = "namespace: moved\nnamePrefix: pre-\nnameSuffix: -suf\nsecretGenerator: [{name: runner-tokens, literals: [amd64=x, arm64=y]}]\n";
        let text = match from_helm {
            true => std::fs::read_to_string(&file).unwrap().replace("namespace: ci\n", renamed),
            false => format!("{renamed}resources: [chart.yaml]\ntransformers: [runnermux.yaml]\n"),
        };
        host.0.write("examples/kustomize/chart.yaml", chart());
        host.0
            .write("examples/kustomize/kustomization.yaml", text)
            .write("examples/kustomize/extra.toml", "output_limit = 7");
        let stream = host.sh(BUILD);
        let built = Rendered { objects: objects(&stream), text: stream, stderr: String::new() };
        assert_eq!(built.runner("amd64")["output_limit"], 7);

        let assert_exists = |kind: &str, name: &Value, namespace: &Value| {
            let is_it = |object: &&Value| {
                object["metadata"]["name"] == *name && object["metadata"]["namespace"] == *namespace
            };
            assert!(built.all(kind).iter().any(is_it), "no {kind} {name} in {namespace}:\n{}", built.text);
        };
        let home = &built.all("Deployment")[0]["metadata"]["namespace"];
        let volumes = built.pod()["spec"]["volumes"].as_array().unwrap();
        assert_exists("ConfigMap", &volumes[1]["configMap"]["name"], home);
        let sources: Vec<&Value> =
            volumes.iter().filter_map(|volume| volume["projected"]["sources"].as_array()).flatten().collect();
        // A live pod mounts the default Secret for tokens before any runner needs it.
        let is_needed = |source: &&&Value| source["secret"]["name"] != "runner-gitlab-runner-tokens";
        sources
            .iter()
            .filter(is_needed)
            .for_each(|source| assert_exists("Secret", &source["secret"]["name"], home));
        for binding in built.all("RoleBinding") {
            assert_exists("Role", &binding["roleRef"]["name"], &binding["metadata"]["namespace"]);
            assert_exists(
                "ServiceAccount",
                &binding["subjects"][0]["name"],
                &binding["subjects"][0]["namespace"],
            );
        }
        assert_eq!(sources.iter().filter(is_needed).count(), 2);
        for runner in built.runners().values() {
            assert!(
                built
                    .all("RoleBinding")
                    .iter()
                    .any(|binding| binding["metadata"]["namespace"] == runner["kubernetes"]["namespace"])
            );
        }

        for namespace in ["moved", "ci", "ci-jobs", "ci-arm64"] {
            host.0
                .kubectl(
                    &["apply", "--server-side", "-f", "-"],
                    &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
                        .to_string(),
                )
                .ok();
        }
        host.0.kubectl(&["apply", "--server-side", "--dry-run=server", "-f", "-"], &built.text).ok();
    }
}
