//! Files that were written for the release at commit 47e33b8, and what that release made of them.
//!
//! The inputs in `tests/compatibility` are model-written. Each file in its `results` was recorded from that
//! release's binary, by running these tests with `RUNNERMUX_RECORD_WITH` set to its path. Add
//! files, and never change one. A later release may add to a result: a field, a warning, an object.
//! Where `CHANGELOG.md` names a break, the test takes its upgrade step, and the result must be the same.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::gitlab::{ACCESS_TOKEN, GitLab, Scope};
use crate::support::{BINARY, Output, Sandbox, objects, repo, run};

fn path(name: &str) -> PathBuf {
    repo("tests/compatibility").join(name)
}

fn recording_binary() -> Option<String> {
    std::env::var("RUNNERMUX_RECORD_WITH").ok()
}

fn command(sandbox: &Sandbox, arguments: &str) -> Command {
    let mut command = sandbox.command(recording_binary().as_deref().unwrap_or(BINARY));
    command.current_dir(path("")).args(arguments.split(' '));
    command
}

fn runnermux(arguments: &str) -> Output {
    run(&mut command(&Sandbox::new(), arguments), "")
}

/// The first part of `recorded` that `actual` lacks.
fn missing(recorded: &Value, actual: &Value) -> Option<String> {
    match (recorded, actual) {
        (Value::Object(fields), Value::Object(others)) => {
            fields.iter().find_map(|(name, value)| match others.get(name) {
                Some(other) => Some(format!("{name}: {}", missing(value, other)?)),
                None => Some(format!("no field `{name}`")),
            })
        }
        (Value::Array(items), Value::Array(others)) => {
            let lost = items.iter().find(|item| others.iter().all(|other| missing(item, other).is_some()))?;
            Some(format!("no item like {lost} in {actual}"))
        }
        _ if recorded == actual => None,
        _ => Some(format!("{recorded} has become {actual}")),
    }
}

#[track_caller]
fn assert_as_recorded(name: &str, actual: Value) {
    let file = path(&format!("results/{name}"));
    if recording_binary().is_some() {
        return std::fs::write(file, format!("{actual:#}\n")).unwrap();
    }
    let recorded = serde_json::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
    if let Some(loss) = missing(&recorded, &actual) {
        panic!("{name}: {loss}");
    }
}

#[track_caller]
fn assert_text_as_recorded(name: &str, actual: &str) {
    let file = path(&format!("results/{name}"));
    if recording_binary().is_some() {
        return std::fs::write(file, actual).unwrap();
    }
    let recorded = std::fs::read_to_string(file).unwrap();
    assert!(
        recorded == actual,
        "{name}:\n{}",
        similar::TextDiff::from_lines(recorded.as_str(), actual).unified_diff()
    );
}

/// A JSON output with `text` in place of each sentence. Its wording may change, but not its field.
fn without_wording(mut json: Value) -> Value {
    match &mut json {
        Value::Array(items) => items.iter_mut().for_each(|item| *item = without_wording(item.take())),
        Value::Object(fields) => {
            for (name, value) in fields {
                let is_wording = matches!(name.as_str(), "message" | "help" | "description" | "fingerprint")
                    && value.is_string();
                *value = if is_wording { "text".into() } else { without_wording(value.take()) };
            }
        }
        _ => {}
    }
    json
}

fn json_of(output: &Output) -> Value {
    json!({"exit": output.code, "output": without_wording(serde_json::from_str(&output.stdout).unwrap())})
}

/// Each `key = value` of `explain` under its runner. The rows about the chart's own values are left out.
fn settings(explained: &str) -> String {
    let is_setting = |line: &&str| !line.starts_with(' ') || line.contains(" = ") || line.contains(": ");
    let lines = explained.lines().map(|line| line.split("  # ").next().unwrap().trim_end());
    lines.filter(is_setting).map(|line| format!("{line}\n")).collect()
}

/// The objects of a render, without what is private: our scripts and settings, and the pod that runs them.
fn public_parts(rendered: &str) -> Value {
    let part = |object: &Value| {
        let mut part = json!({"kind": object["kind"], "name": object["metadata"]["name"], "namespace": object["metadata"]["namespace"]});
        let pod = &object["spec"]["template"]["spec"];
        part["content"] = match object["kind"].as_str().unwrap() {
            "ConfigMap" => json!(Vec::from_iter(
                object["data"].as_object().unwrap().keys().filter(|key| key.ends_with(".toml"))
            )),
            "Deployment" => json!([
                pod["priorityClassName"],
                pod["terminationGracePeriodSeconds"],
                pod["containers"][0]["resources"]
            ]),
            "Secret" => object["data"].clone(),
            "RoleBinding" => json!([object["roleRef"], object["subjects"]]),
            _ => object["spec"].clone(),
        };
        part
    };
    objects(rendered).iter().map(part).collect()
}

#[test]
fn runner_sets_and_claims_mean_what_they_meant() {
    for (name, inputs) in [
        ("fleet", "-f fleet -f upgrade/base.yaml --env base"),
        ("fleet-prod", "-f fleet --env prod"),
        ("managed", "-f managed/runnermux.yaml -f upgrade/limits.yaml --claims managed/claims --env prod"),
        ("generated", "-f generated.jsonnet --tla-str size=2Gi"),
    ] {
        let with_chart = |command: &str| runnermux(&format!("{command} {inputs} --manifests chart.yaml"));
        assert_text_as_recorded(&format!("{name}.settings.txt"), &settings(&with_chart("explain").ok()));
        let result = json!({"check": json_of(&with_chart("check --format json")), "render": public_parts(&with_chart("render").ok())});
        assert_as_recorded(&format!("{name}.json"), result);
    }
}

#[test]
fn mistakes_have_the_ids_places_and_fields_that_they_had() {
    let mut formats = ["json", "gitlab"]
        .map(|format| json_of(&runnermux(&format!("check --format {format} -f faulty.yaml"))));
    // That release only warned of a misspelt key.
    let [json, gitlab] = &mut formats;
    assert_eq!(
        std::mem::replace(&mut json["output"]["diagnostics"][1]["severity"], "warning".into()),
        "error"
    );
    assert_eq!(std::mem::replace(&mut gitlab["output"][1]["severity"], "minor".into()), "critical");
    assert_as_recorded("faulty.json", json!({"json": formats[0], "gitlab": formats[1]}));
}

fn gitlab_with_marked_runners() -> GitLab {
    let gitlab = GitLab::start();
    gitlab.add_group(11, "acme/web");
    gitlab.add_group(12, "acme/data");
    gitlab.add_project(21, "acme/web/shop");
    for given in
        objects(&std::fs::read_to_string(path("managed/gitlab.yaml")).unwrap())[0].as_array().unwrap()
    {
        let text = |field: &str| given[field].as_str().unwrap().to_owned();
        let mut state = gitlab.state();
        let runner = state.add_runner(Scope::Group(given["group"].as_u64().unwrap()));
        (runner.token, runner.description, runner.note) =
            (text("token"), text("description"), Some(text("note")));
        runner.tags = serde_json::from_value(given["tags"].clone()).unwrap();
        (runner.run_untagged, runner.locked) = (false, false);
    }
    gitlab
}

/// Puts a `kubectl` into `bin` that can only show the managed Secret.
fn serve_the_secret(sandbox: &Sandbox, gitlab: &GitLab) {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let keys =
        std::fs::read_to_string(path("managed/secret.yaml")).unwrap().replace("GITLAB_URL", &gitlab.url());
    let mut data = objects(&keys).remove(0);
    for value in data.as_object_mut().unwrap().values_mut() {
        *value = BASE64_STANDARD.encode(value.as_str().unwrap()).into();
    }
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "runnermux-managed-tokens", "resourceVersion": "1"}, "data": data});
    sandbox.write(
        "bin/kubectl",
        format!("#!/bin/sh\ncase \" $* \" in *' get '*) echo '{secret}' ;; *) exit 1 ;; esac\n"),
    );
    std::fs::set_permissions(sandbox.path("bin/kubectl"), std::fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn the_managed_secret_and_the_marks_are_read_as_they_were() {
    let (sandbox, gitlab) = (Sandbox::new(), gitlab_with_marked_runners());
    serve_the_secret(&sandbox, &gitlab);
    let against_gitlab = |verb: &str| {
        let mut command = command(
            &sandbox,
            &format!("{verb} -f managed/runnermux.yaml --claims managed/claims --env prod"),
        );
        run(
            command
                .env("PATH", sandbox.path("bin"))
                .env("GITLAB_TOKEN", ACCESS_TOKEN)
                .env("CI_SERVER_URL", gitlab.url()),
            "",
        )
    };

    let plan = against_gitlab("sync --prune --dry-run").ok();
    let steps = plan
        .lines()
        .filter(|line| line.starts_with(' '))
        .map(|line| line.split_whitespace().take(3).collect::<Vec<_>>().join(" ") + "\n");
    assert_text_as_recorded("managed.plan.txt", &steps.collect::<String>());

    let mut status = json_of(&against_gitlab("status --format json"));
    for runner in status["output"]["runners"].as_array_mut().unwrap() {
        // That release took its own call for a manager's, which was wrong.
        for online in runner["conditions"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .filter(|condition| condition["type"] == "Online")
        {
            *online = json!({"type": "Online"});
        }
    }
    assert_as_recorded("managed.status.json", status);
}

#[test]
fn a_lost_field_item_or_value_is_noticed_and_a_new_one_is_not() {
    let recorded = json!({"runners": [{"name": "a", "limit": null}]});
    assert_eq!(
        missing(&recorded, &json!({"new": 1, "runners": [{}, {"name": "a", "limit": null, "new": 1}]})),
        None
    );
    for actual in [
        json!({}),
        json!({"runners": []}),
        json!({"runners": [{"name": "a"}]}),
        json!({"runners": [{"name": "b", "limit": null}]}),
    ] {
        assert!(missing(&recorded, &actual).is_some(), "{actual}");
    }
}
