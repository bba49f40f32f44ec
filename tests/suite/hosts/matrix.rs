//! Profiles, a matrix and a script in a file give the same runners under every host.

use serde_json::json;

use super::{Host, argocd, copy_tree, kustomize};
use crate::support::fleet::*;
use crate::support::{objects, repo};

#[test]
#[ignore = "needs Helm and Kustomize"]
fn every_host_renders_the_matrix_example() {
    let templates =
        |text: String| Rendered { objects: objects(&text), text, stderr: String::new() }.templates();
    let set = objects(&std::fs::read_to_string(repo("examples/matrix/runnermux.yaml")).unwrap()).remove(0);
    let expected = templates(Host::new("helm3").sh("runnermux -f examples/matrix < examples/manifests.yaml"));
    assert_eq!(expected.len(), 36);

    for helm in ["helm3", "helm4"] {
        let host = Host::new(helm);
        host.0.write("inline.json", json!({"extraObjects": [set]}).to_string());
        for source in ["--post-renderer-args=--file=.", "--values ../../inline.json"] {
            let line = format!(
                "cd examples/matrix && helm template runner ../chart -n ci --post-renderer runnermux {source}"
            );
            assert_eq!(templates(host.sh(&line)), expected, "{helm} {source}");
        }
    }
    for is_legacy in [false, true] {
        let host = kustomize::example(is_legacy, |own| own["spec"] = set["spec"].clone());
        copy_tree(&repo("examples/matrix/scripts"), &host.0, "examples/kustomize/scripts");
        assert_eq!(templates(host.sh(kustomize::BUILD)), expected, "legacy: {is_legacy}");
    }
    let parameters = json!([{"name": "chart", "string": "../chart"}]);
    assert_eq!(templates(argocd::generate(&Host::new("helm3"), "matrix", parameters).ok()), expected);
}

#[test]
#[ignore = "needs Helm and Kustomize"]
fn every_host_gives_a_budget_its_broker() {
    let spec =
        json!({"budget": {"jobs": 7, "image": "example.test/runnermux:1"}, "runners": [{"name": "a"}]});
    let set = json!({"apiVersion": "runnermux/v1", "kind": "RunnerSet", "spec": spec}).to_string();
    let mut outputs = Vec::new();
    for helm in ["helm3", "helm4"] {
        let host = Host::new(helm);
        host.0.write("examples/budget/runnermux.yaml", &set);
        let flags = "--post-renderer runnermux --post-renderer-args=--file=examples/budget";
        outputs.push(host.sh(&format!("helm template runner examples/chart -n ci {flags}")));
        outputs
            .push(argocd::generate(&host, "budget", json!([{"name": "chart", "string": "../chart"}])).ok());
    }
    outputs.push(kustomize::example(false, |own| own["spec"] = spec.clone()).sh(kustomize::BUILD));
    for text in outputs {
        let rendered = Rendered { objects: objects(&text), text, stderr: String::new() };
        assert_eq!(rendered.pod()["spec"]["initContainers"][0]["image"], "example.test/runnermux:1");
        assert!(rendered.data("runnermux.settings").contains("\nbudget 7\n"));
    }
}
