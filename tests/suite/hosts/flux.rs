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

/// Exports the split example for a rendered chart. Returns the patch's text, the HelmRelease and our objects.
fn split(host: &Host, chart: &str) -> (String, Value, Vec<Value>) {
    host.0.write("rendered.yaml", chart).write("sentry.yaml", set("notSecret: [sentry_dsn]"));
    let built = host
        .sh("cd examples/flux-split && runnermux export --format flux --out runnermux -f runnermux.yaml \
                         -f ../../sentry.yaml --manifests ../../rendered.yaml >/dev/null && kustomize build .");
    let (mut releases, others): (Vec<Value>, Vec<Value>) =
        objects(&built).into_iter().partition(|object| object["kind"] == "HelmRelease");
    (host.sh("cat examples/flux-split/runnermux/patch.yaml"), releases.remove(0), others)
}

/// The pod and its files are those of the post-renderer, but for where the files come from.
fn assert_same_pod(host: &Host, chart: &str) {
    let (patch, release, ours) = split(host, chart);
    assert!(patch.lines().count() < 80, "{patch}");
    assert!(!patch.contains("${"), "Flux's substitution would change {patch}");
    let wanted = Rendered::of(host.0.runnermux(&["-f", "examples/flux-split/runnermux.yaml"], chart));
    let applied = comparable(&post_render(host, &release, chart).ok());
    let of_kind =
        |all: &[Value], kind: &str| all.iter().find(|object| object["kind"] == kind).unwrap().clone();

    let [mut pod, mut wanted_pod] = [&applied, &comparable(&wanted.text)]
        .map(|all| of_kind(all, "Deployment")["spec"]["template"].clone());
    let checksum = pod["metadata"]["annotations"]["checksum/runnermux"].as_str().unwrap().to_owned();
    let mut files = serde_json::Map::new();
    let volume = pod["spec"]["volumes"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .find(|volume| volume["name"] == "configmaps")
        .unwrap();
    let sources = volume.as_object_mut().unwrap().remove("projected").unwrap()["sources"].clone();
    for source in sources.as_array().unwrap() {
        let is_it = |object: &&Value| {
            object["kind"] == "ConfigMap" && object["metadata"]["name"] == source["configMap"]["name"]
        };
        files.extend(applied.iter().chain(&ours).find(is_it).unwrap()["data"].as_object().unwrap().clone());
    }
    volume["configMap"] = sources[0]["configMap"].clone();
    for pod in [&mut pod, &mut wanted_pod] {
        let annotations = pod["metadata"]["annotations"].as_object_mut().unwrap();
        annotations.retain(|name, _| !["checksum/runnermux", "checksum/configmap"].contains(&name.as_str()));
    }
    assert_eq!(pod, wanted_pod);

    for (name, text) in wanted.config_map()["data"].as_object().unwrap() {
        let [theirs, ours] = [text, &files[name]].map(|text| text.as_str().unwrap());
        match name.as_str() {
            "config.toml" => {
                host.0
                    .write("pod/config.toml", ours)
                    .write("pod/runnermux.globals", files["runnermux.globals"].as_str().unwrap());
                host.0.write("pod/common", files["runnermux-common"].as_str().unwrap());
                assert_eq!(
                    parse_toml(&host.sh(". pod/common; print_globals pod/config.toml pod")),
                    parse_toml(theirs)
                );
            }
            "runnermux.settings" => {
                assert!(ours.starts_with(&format!("pod-template {checksum}\n")));
                assert!(ours.lines().skip(2).eq(theirs.lines().skip(2)));
            }
            _ => assert_eq!(ours, theirs, "{name}"),
        }
    }
    assert_eq!(of_kind(&ours, "Role")["rules"], wanted.all("Role").last().unwrap()["rules"]);
}

#[test]
#[ignore = "needs Helm and Kustomize"]
fn the_split_export_gives_the_same_pod_and_a_patch_that_lasts() {
    let host = Host::new("helm3");
    let chart = host.sh("helm template runner examples/chart -n ci");
    assert_same_pod(&host, &chart);
    assert_same_pod(&host, &host.sh("helm template runner examples/chart -n ci --set runners.config="));

    let (patch, release, ours) = split(&host, &chart);
    let dsn = "    sentry_dsn = \"https://0123456789abcdef0123456789abcdef@sentry.example.com/1\"\n    check_interval";
    let others = [
        chart.replace("    check_interval", dsn),
        chart.replace("0.90.0", "0.90.7").replace("v19.1.1", "v19.1.4"),
        host.sh("helm template runner examples/chart -n ci --set checkInterval=9,resources.limits.cpu=2"),
    ];
    for other in others {
        assert_ne!(other, chart);
        post_render(&host, &release, &other).ok();
        let (same_patch, same_release, mut objects) = split(&host, &other);
        // `sentryDsn` is a credential in the chart's own ConfigMap, and ours carries the warning.
        for object in &mut objects {
            if let Some(annotations) = object.pointer_mut("/metadata/annotations") {
                annotations.as_object_mut().unwrap().shift_remove("runnermux/warnings");
            }
        }
        assert_eq!((&same_patch, &same_release, &objects), (&patch, &release, &ours));
    }
    host.sh("echo '    - {name: more, config: {kubernetes: {namespace: more}}}' >> examples/flux-split/runnermux.yaml");
    let (again, _, changed) = split(&host, &chart);
    assert_eq!(again, patch);
    assert_ne!(changed, ours);
    post_render(&host, &release, &chart.replace("runner-gitlab-runner", "other-gitlab-runner")).refused();
}

#[test]
#[ignore = "needs Helm and Kustomize"]
fn a_stale_split_export_fails_to_apply() {
    let host = Host::new("helm3");
    let chart = |flags: &str| host.sh(&format!("helm template runner examples/chart -n ci {flags}"));
    let (empty, other) = ("--set runners.config=", "--set 'runners.config=[[runners]] # <&>'");
    for (exported, deployed, place) in [
        ("", other, "config.template.toml"),
        (other, empty, "config.template.toml"),
        (empty, other, "config.template.toml"),
        ("", "--set gitlabUrl=https://other.example.com/", "/env/0/value"),
    ] {
        let (_, release, _) = split(&host, &chart(exported));
        post_render(&host, &release, &chart(exported)).ok();
        let refusal = post_render(&host, &release, &chart(deployed)).refused();
        assert!(refusal.contains(place), "{refusal}");
    }
}

#[test]
fn check_tells_a_stale_split_export_and_writes_nothing() {
    let sandbox = crate::support::Sandbox::new();
    let export = |runners: &str, flags: &[&str]| {
        sandbox.write("set.yaml", set(&format!("rollout: live\nrunners: {runners}")));
        let arguments = ["export", "--format=flux", "--out=out", "-f=set.yaml", "--manifests=-"];
        sandbox.runnermux(&[&arguments, flags].concat(), chart())
    };
    assert!(export("[{name: a}]", &["--check"]).refused().contains("out/patch.yaml"));
    export("[{name: a}]", &[]).ok();
    let refusal = export("[{name: a}, {name: b}]", &["--check"]).refused();
    assert!(refusal.contains("out of date in `out/objects.yaml`\n"), "{refusal}");
    assert_eq!(export("[{name: a}]", &["--check"]).ok(), "");
}

#[test]
#[ignore = "needs Kustomize and the official chart's output"]
fn the_split_export_gives_the_same_pod_on_the_official_chart() {
    for name in ["chart-0.90.1-default.yaml", "chart-0.92.0-default.yaml", "chart-0.64.1-default.yaml"] {
        assert_same_pod(&Host::new("helm3"), &corpus(name));
    }
}

#[test]
fn the_split_export_needs_a_live_fleet_and_overwrites_only_its_own_files() {
    let sandbox = crate::support::Sandbox::new();
    let export = |spec: &str| {
        sandbox
            .write("set.yaml", set(spec))
            .runnermux(&["export", "--format=flux", "--out=out", "-f=set.yaml", "--manifests=-"], chart())
    };
    assert!(export("rollout: restart\nrunners: [{name: a}]").refused().contains("set `spec.rollout: live`"));
    assert!(
        export("rollout: live\nrunners: [{name: a, token: {value: x}}]")
            .refused()
            .contains("literal credential")
    );
    assert!(!sandbox.path("out").exists());
    let live = "rollout: live\nrunners: [{name: a}]";
    assert_eq!(export(live).ok(), export(live).ok());
    sandbox.write("out/kustomization.yaml", "resources: []\n");
    assert!(export(live).refused().contains("out/kustomization.yaml exists already"));
}
