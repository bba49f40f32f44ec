//! The timings of the manager's readiness probe.

use serde_json::{Value, json};

use crate::support::fleet::*;
use crate::support::objects;

const FIELDS: [&str; 4] = ["initialDelaySeconds", "timeoutSeconds", "periodSeconds", "failureThreshold"];

fn chart_with_probe(version: &str, timings: [i64; 4]) -> String {
    let mut objects = objects(&chart());
    let deployment = objects.iter_mut().find(|object| object["kind"] == "Deployment").unwrap();
    deployment["metadata"]["labels"]["chart"] = json!(format!("gitlab-runner-{version}"));
    let probe = &mut deployment["spec"]["template"]["spec"]["containers"][0]["readinessProbe"];
    for (field, value) in FIELDS.into_iter().zip(timings) {
        probe[field] = json!(value);
    }
    objects.iter().map(Value::to_string).collect()
}

fn rendered(version: &str, timings: [i64; 4]) -> [i64; 4] {
    let rendered = Rendered::of(with_spec(&[], "runners: [{name: a}]", &chart_with_probe(version, timings)));
    FIELDS.map(|field| rendered.pod()["spec"]["containers"][0]["readinessProbe"][field].as_i64().unwrap())
}

#[test]
fn the_defaults_of_each_chart_become_quick() {
    for (version, timings) in [
        ("0.26.0", [10, 1, 10, 3]),
        ("0.64.0", [10, 3, 10, 3]),
        ("0.72.0", [60, 4, 10, 3]),
        ("0.92.0", [60, 4, 60, 3]),
    ] {
        assert_eq!(rendered(version, timings), [1, 5, 2, 15], "{version}");
    }
}

#[test]
fn a_users_own_timings_stay() {
    for own in [[30, 4, 60, 3], [60, 4, 60, 5], [60, 4, 10, 3], [10, 3, 10, 3], [0, 1, 10, 3]] {
        assert_eq!(rendered("0.92.0", own), own);
    }
    assert_eq!(rendered("0.92.0", [60, 9, 60, 3]), [1, 9, 2, 15]);
}

#[test]
fn the_flux_export_replaces_only_the_timings_that_it_saw() {
    let chart = chart_with_probe("0.92.0", [60, 4, 60, 3]);
    let export = with_spec(&["export", "--format=flux"], "runners: [{name: a}]", &chart).ok();
    let release = objects(&export).remove(0);
    let patches = release["spec"]["postRenderers"][0]["kustomize"]["patches"].as_array().unwrap();
    let patch = patches.iter().find(|patch| patch["target"]["kind"] == "Deployment").unwrap();
    let operations = objects(patch["patch"].as_str().unwrap()).remove(0);
    let path = "/spec/template/spec/containers/0/readinessProbe/periodSeconds";
    let on_period: Vec<_> =
        operations.as_array().unwrap().iter().filter(|step| step["path"] == path).collect();
    assert_eq!(
        on_period,
        [
            &json!({"op": "test", "path": path, "value": 60}),
            &json!({"op": "replace", "path": path, "value": 2})
        ]
    );
}
