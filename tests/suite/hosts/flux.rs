//! The Flux export, applied as Flux applies it: the chart with the values, then Kustomize.

use serde_json::{Value, json};

use super::Host;
use crate::support::fleet::*;
use crate::support::{Output, corpus, objects, run};

fn post_render(host: &Host, release: &Value, chart: &str) -> Output {
    let patches = &release["spec"]["postRenderers"][0]["kustomize"]["patches"];
    host.0.write("flux/chart.yaml", chart).write(
        "flux/kustomization.yaml",
        json!({"resources": ["chart.yaml"], "patches": patches}).to_string(),
    );
    run(host.command("kustomize").args(["build", "flux"]), "")
}

/// The objects in one order, and without nulls, which mean nothing to Kubernetes.
fn comparable(stream: &str) -> Vec<Value> {
    fn drop_nulls(value: &mut Value) {
        value.as_object_mut().into_iter().for_each(|map| map.retain(|_, value| !value.is_null()));
        value.as_object_mut().into_iter().flat_map(|map| map.values_mut()).for_each(drop_nulls);
        value.as_array_mut().into_iter().flatten().for_each(drop_nulls);
    }
    let mut all = objects(stream);
    all.iter_mut().for_each(drop_nulls);
    all.sort_by_key(|object| {
        format!("{}{}{}", object["kind"], object["metadata"]["namespace"], object["metadata"]["name"])
    });
    all
}

#[test]
#[ignore = "needs Helm, Kustomize and yq"]
fn the_example_gives_what_render_gives_and_fails_on_any_other_chart() {
    let host = Host::new("helm3");
    let release = objects(&host.sh("examples/flux/export.sh")).remove(0);
    host.0.write("values.json", release["spec"]["values"].to_string());
    let template =
        |flags: &str| host.sh(&format!("helm template runner examples/chart -n ci -f values.json {flags}"));
    let rendered = host.sh("runnermux -f examples/three-runners < examples/manifests.yaml");
    assert_eq!(comparable(&post_render(&host, &release, &template("")).ok()), comparable(&rendered));

    let others = [
        template("").replace("0.90.0", "0.91.0"),
        template("").replace("runner-gitlab-runner", "other-gitlab-runner"),
        template("--set concurrent=11"),
        template("--set envVars[0].name=KUBERNETES_IMAGE,envVars[0].value=x"),
    ];
    others.iter().for_each(|chart| _ = post_render(&host, &release, chart).refused());
}

#[test]
#[ignore = "needs Kustomize and the official chart's output"]
fn the_patches_give_what_render_gives_on_the_official_chart() {
    let host = Host::new("helm3");
    let spec = "runners: [{name: a, config: {pre_build_script: '{{ x }} ${Y}'}}, {name: b}]\npatches: [{target: {kind: ServiceAccount}, patch: {automountServiceAccountToken: true}}]";
    for name in [
        "chart-0.90.1-default.yaml",
        "chart-0.90.1-extras.yaml",
        "chart-0.64.1-default.yaml",
        "chart-0.39.0-default.yaml",
    ] {
        let chart = corpus(name);
        let release = objects(&with_spec(&["export", "--format=flux"], spec, &chart).ok()).remove(0);
        assert_eq!(
            comparable(&post_render(&host, &release, &chart).ok()),
            comparable(&with_spec(&[], spec, &chart).ok()),
            "{name}"
        );
        post_render(&host, &release, &corpus("chart-0.86.0-default.yaml")).refused();
    }
}
