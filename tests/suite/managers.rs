//! Several managers from one directory, and what `check` can tell without the rendered chart.

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::fleet::*;

/// Two managers, each with a file of its own, beside `shared`.
fn fleet(shared: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("fleet/shared.yaml", set(shared));
    sandbox.write(
        "fleet/one.yaml",
        set("target: {name: runner-gitlab-runner}\nrunners: [{name: a, use: [small]}]"),
    );
    sandbox.write("fleet/two.yaml", set("target: {name: two}\nrunners: [{name: b, use: [large]}]"));
    sandbox
}

const SIZES: &str = "profiles:\n  small: {config: {limit: 10}}\n  large: {config: {limit: 20}}";

fn report(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    serde_json::from_str(
        &sandbox.runnermux(&[&["check", "--format=json"], arguments].concat(), chart()).stdout,
    )
    .unwrap()
}

#[test]
fn a_file_without_runners_is_shared_by_every_manager() {
    for target in ["", "\ntarget: {namespace: ci}"] {
        let report = report(&fleet(&format!("{SIZES}{target}")), &["-f", "fleet"]);
        assert_eq!(report["diagnostics"], json!([]), "{target}");
        let runners = report["runners"].as_array().unwrap().iter();
        let found: Value =
            runners.map(|runner| json!([runner["manager"], runner["name"], runner["limit"]])).collect();
        assert_eq!(found, json!([["runner-gitlab-runner", "a", 10], ["two", "b", 20]]));
    }
}

#[test]
fn one_release_renders_from_the_shared_file_and_its_own() {
    let rendered = Rendered::of(
        fleet(SIZES).runnermux(&["--strict", "-f", "fleet/shared.yaml", "-f", "fleet/one.yaml"], chart()),
    );
    assert_eq!((rendered.slugs(), &rendered.runner("a")["limit"]), (vec!["a".to_owned()], &json!(10)));
}

#[test]
fn a_mistake_in_the_shared_file_is_reported_once() {
    for (line, expected) in [
        ("\n  idle: {}", "unused-profile:7"),
        ("\ndefaults: {config: {kubernetes: {cpu_limit: lots}}}", "bad-quantity:7"),
        ("\nrunners: [{name: whose}]", "target:2"),
    ] {
        let output =
            fleet(&format!("{SIZES}{line}")).runnermux(&["check", "--format=json", "-f", "fleet"], "");
        let mut found = findings(&output);
        // A file that goes to no manager gives none its profiles.
        found.retain(|found| !found.starts_with("unknown-profile"));
        assert_eq!(found, [expected]);
    }
}

#[test]
fn a_claim_goes_to_the_manager_that_lists_its_tenant() {
    let sandbox = fleet(SIZES);
    for (manager, tenant) in [("runner-gitlab-runner", "web"), ("two", "data")] {
        sandbox.write(
            &format!("fleet/{tenant}.yaml"),
            set(&format!("target: {{name: {manager}}}\ntenants: {{{tenant}: {{groups: [1]}}}}")),
        );
        let claim = "{apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1, kind: GitLabRunnerClaim, metadata: {name: x}, spec: {gitlab: {groupId: 1}}}";
        sandbox.write(&format!("claims/{tenant}/x.yaml"), claim);
    }
    let report = report(&sandbox, &["-f", "fleet", "--claims", "claims"]);
    let tenants = report["tenants"].as_array().unwrap().iter();
    let found: Value =
        tenants.map(|tenant| json!([tenant["name"], tenant["manager"], tenant["runners"]])).collect();
    assert_eq!(found, json!([["data", "two", 1], ["web", "runner-gitlab-runner", 1]]));
}

#[test]
fn without_manifests_check_warns_of_the_size_and_says_what_it_could_not_check() {
    let sandbox = Sandbox::new();
    let with_runners = |count: usize| {
        let script = "x".repeat(10_000);
        let axis: Vec<usize> = (0..count).collect();
        let runners = format!(
            "runners: [{{name: 'r%(i)s', matrix: {{i: {axis:?}}}, config: {{pre_build_script: {script}}}}}]"
        );
        sandbox
            .write("set.yaml", set(&format!("global: {{concurrent: 200}}\n{runners}")))
            .runnermux(&["check", "-f", "set.yaml"], "")
    };
    let too_large = with_runners(110).stderr;
    assert!(too_large.contains("warning[fleet-too-large]"), "{too_large}");
    assert!(too_large.contains("and Kubernetes allows 1 MiB"), "{too_large}");
    assert!(with_runners(20).stderr.contains("warning[configmap-large]"));
    let small = with_runners(5);
    assert!(!small.stderr.contains("warning"), "{}", small.stderr);
    assert!(small.ok().contains("Not checked without --manifests: the chart's variables"));

    assert_eq!(
        report(&sandbox, &["-f", "set.yaml"])["unchecked"],
        json!(["chart", "version", "rbac", "patches", "size"])
    );
    assert_eq!(report(&sandbox, &["-f", "set.yaml", "--manifests=-"])["unchecked"], json!([]));
}
