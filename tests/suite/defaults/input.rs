//! A deploy is refused when part of its input is missing.

use super::*;
use crate::support::{objects, repo};

const DEPLOYING: [&str; 3] = ["render", "export", "diff"];

#[test]
fn a_file_of_the_platform_that_is_passed_over_stops_a_deploy() {
    let guard = set("enforced: {config: {kubernetes: {privileged: false}}}");
    for (name, text) in [("guard.yam", guard.as_str()), (".guard.yaml", &guard), ("guard.yaml", "")] {
        let sandbox = Sandbox::new();
        sandbox
            .write("fleet/a.yaml", set("runners: [{name: a}]\nignore: [passed-over]"))
            .write(&format!("fleet/{name}"), text);
        for command in DEPLOYING {
            assert_eq!(
                errors(sandbox.runnermux(&[command, "-f=fleet", "--manifests=-"], chart())),
                ["passed-over"],
                "{name}"
            );
        }
    }
}

#[test]
fn environments_need_one_to_be_chosen_for_a_deploy() {
    let spec =
        "runners: [{name: a}]\nenvironments: {base: {}, bare: null, prod: {enforced: {config: {limit: 1}}}}";
    for command in DEPLOYING {
        assert_eq!(errors(with_spec(&[command], spec, &chart())), ["missing-environment"]);
        assert_eq!(errors(with_spec(&[command, "--env="], spec, &chart())), ["missing-environment"]);
    }
    for name in ["--env=base", "--env=bare"] {
        assert_eq!(
            Rendered::of(with_spec(&[name], spec, &chart())).templates(),
            render("runners: [{name: a}]").templates()
        );
    }
    with_spec(&["check", "--strict"], spec, &chart()).ok();
}

#[test]
fn tenants_need_their_claims_and_each_its_directory() {
    let sandbox = Sandbox::new();
    sandbox
        .write("set.yaml", set("runners: [{name: own}]\ntenants: {web: {}, data: {}}"))
        .write("claims/web/.gitkeep", "");
    let run =
        |words: &[&str]| sandbox.runnermux(&[words, &["-f=set.yaml", "--manifests=-"]].concat(), chart());
    for command in DEPLOYING {
        assert_eq!(errors(run(&[command])), ["missing-claims"]);
        assert_eq!(errors(run(&[command, "--claims=claims"])), ["missing-claims"]);
    }
    assert_eq!([run(&["check"]).code, run(&["check", "--claims=claims"]).code], [1, 1]);
    sandbox.write("claims/data/.gitkeep", "");
    assert_eq!(Rendered::of(run(&["--claims=claims"])).slugs(), ["own"]);

    let configured = "runners: [{name: own}, {name: web, claim: true}]";
    assert_eq!(errors(with_spec(&[], configured, &chart())), ["missing-claims"]);
}

/// The manifests of a chart that has these values.
fn with_extra_objects(values: &str) -> String {
    let values = objects(values).remove(0);
    let extra = values["extraObjects"].as_array().unwrap().iter().map(|object| format!("---\n{object}\n"));
    chart() + &extra.collect::<String>()
}

#[test]
fn the_empty_runner_set_of_our_values_is_refused_without_runners_and_taken_out_with_them() {
    let sandbox = Sandbox::new();
    sandbox.runnermux(&["import", "-f", repo("examples/releases").to_str().unwrap(), "--out=fleet"], "").ok();
    let read = |path: std::path::PathBuf| std::fs::read_to_string(path).unwrap();
    let examples = ["values.yaml", "claims/values.yaml", "argocd/values.yaml"]
        .map(|name| read(repo("examples").join(name)));
    let made = [sandbox.runnermux(&["init", "--values"], "").ok(), read(sandbox.path("fleet/values.yaml"))];
    for values in made.iter().chain(&examples) {
        let stream = with_extra_objects(values);
        assert_eq!(errors(sandbox.runnermux(&[], &stream)), ["no-runners"], "{values}");
        assert_eq!(errors(with_spec(&[], "defaults: {config: {limit: 1}}", &stream)), ["no-runners"]);
        assert_eq!(with_spec(&[], "runners: [{name: a}]", &stream).ok(), render("runners: [{name: a}]").text);
        sandbox.write("values.yaml", values).runnermux(&["check", "-f=values.yaml"], "").ok();
    }
}

#[test]
fn the_values_for_leaving_drop_the_empty_runner_set() {
    let stream = with_extra_objects(&Sandbox::new().runnermux(&["init", "--values"], "").ok());
    let exported = with_spec(&["export"], "runners: [{name: a}]", &stream).ok();
    assert_eq!(objects(&exported)[0]["extraObjects"], serde_json::json!([]));
    assert!(
        objects(&with_spec(&["export"], "runners: [{name: a}]", &chart()).ok())[0]["extraObjects"].is_null()
    );
}
