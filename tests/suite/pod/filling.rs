//! The section that the loop fills in means the same to gitlab-runner as the one that `register` writes.
//! With `GITLAB_RUNNER` set, the judge is the real one.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::rig::{Chart, Pod};
use super::{A, B, calls, gitlab_with, pod_with, render};
use crate::support::fleet::{examples, parse_toml, strs};
use crate::support::gitlab::GitLab;
use crate::support::{Sandbox, objects};

const AWKWARD: &str = "it's \"$HOME\" \\n\\ é\nsecond line";

/// Removes what gitlab-runner cannot tell from an absent key.
fn drop_zeros(value: &mut Value) {
    if let Some(items) = value.as_array_mut() {
        items.iter_mut().for_each(drop_zeros);
    }
    if let Some(table) = value.as_object_mut() {
        table.values_mut().for_each(drop_zeros);
        let zeros = [json!(0), json!(0.0), json!(""), json!({}), json!([]), json!(false)];
        table.retain(|_, value| !zeros.contains(value));
    }
}

/// Starts the pod with a value for every Secret key that it names. Returns each runner's section as
/// gitlab-runner saves it after loading it, and whether the pod called `register`.
fn meaning(manifests: &str, gitlab: &GitLab, must_register: bool) -> (BTreeMap<String, Value>, bool) {
    let mut pod = Pod::new(manifests);
    let data = objects(manifests).into_iter().find(|object| object["data"]["runnermux.settings"].is_string());
    let data = data.unwrap()["data"].as_object().unwrap().clone();
    let texts =
        data.iter().filter(|(key, _)| key.starts_with("config.template.") || *key == "runnermux.settings");
    let (mut runners, mut legacy) = (0, 0);
    for line in texts.flat_map(|(_, text)| text.as_str().unwrap().lines()) {
        let Some((_, path)) = line.split_once(" /runnermux/secrets/") else { continue };
        let (secret, key) = path.split_once('/').unwrap();
        if line.starts_with("token ") {
            runners += 1;
            let token = format!("glrt-{runners:09}Token");
            if gitlab.runner(&token).is_none() {
                gitlab.add_runner(&token);
            }
            pod.set_secret(secret, key, &token);
        } else if line.starts_with("registration-token ") {
            legacy += 1;
            gitlab.add_registration_token("GR1348941register");
            pod.set_secret(secret, key, "GR1348941register");
        } else if let Some(config_map) = secret.strip_prefix("configmap_") {
            pod.set("ConfigMap", config_map, key, Some(AWKWARD));
        } else if !secret.ends_with("-runnermux") {
            pod.set_secret(secret, key, AWKWARD);
        }
    }
    if must_register {
        // It changes no setting, since zero is this key's default.
        pod.set_env("RUNNER_OUTPUT_LIMIT", "0");
    }
    gitlab.take_requests();
    pod.start().wait_for_states(&[&format!("{0} of {0} ", runners + legacy)]);
    let registered = calls(gitlab, "POST", "/runners/verify") > 0;

    // `unregister` saves the other runners of its file.
    gitlab.add_runner("toBeDeleted");
    let extra = format!("[[runners]]\nname = 'extra'\nurl = '{}'\ntoken = 'toBeDeleted'\n", gitlab.url());
    let copy = pod.config_text().replace("Token\"", "Unknown\"") + &extra;
    std::fs::write(pod.path("/tmp/copy.toml"), copy).unwrap();
    pod.exec(&["/entrypoint", "unregister", "--all-runners", "--config", "/tmp/copy.toml"]);
    let saved = parse_toml(&std::fs::read_to_string(pod.path("/tmp/copy.toml")).unwrap());

    let mut sections = BTreeMap::new();
    for mut section in saved["runners"].as_array().unwrap().clone() {
        if section["token"].as_str().unwrap().starts_with("glrtr-") {
            continue;
        }
        let is_kubernetes = section["executor"] == "kubernetes";
        assert!(!is_kubernetes || section["kubernetes"].is_object(), "every job would fail: {section}");
        // Only GitLab's answer gives these, and neither polling nor a job uses them.
        let from_gitlab = ["id", "token_obtained_at", "token_expires_at"];
        section.as_object_mut().unwrap().retain(|key, _| !from_gitlab.contains(&key.as_str()));
        drop_zeros(&mut section);
        sections.insert(section["name"].as_str().unwrap().to_owned(), section);
    }
    assert_eq!(sections.len(), runners);
    (sections, registered)
}

#[track_caller]
fn assert_means_the_same(manifests: &str, gitlab: &GitLab) {
    let (filled, called) = meaning(manifests, gitlab, false);
    assert!(!called);
    let (registered, called) = meaning(manifests, gitlab, true);
    assert!(called);
    for (name, section) in registered {
        assert_eq!(filled[&name], section, "{name}");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn for_every_example() {
    for (name, arguments) in examples() {
        let gitlab = GitLab::start();
        let rendered = Sandbox::new().runnermux(&strs(&arguments), Chart::Default.with(&gitlab)).ok();
        // An example may name a GitLab of its own.
        let rendered = rendered.replace("https://gitlab.example.com", &gitlab.url());
        assert!(!rendered.contains("url = \"https"), "{name}");
        assert_means_the_same(&rendered, &gitlab);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn for_generated_runners() {
    let secret = json!({"secret": "extra", "key": "value"});
    let features = [
        ("config", "limit", json!(3)),
        ("config", "request_concurrency", json!(2)),
        ("config", "pre_build_script", json!("[ -f x ] || echo \"$A\"\n[section]\nname = 'x'\n")),
        ("config", "environment", json!(["A=1", "B=$A"])),
        ("config", "feature_flags", json!({"FF_TIMESTAMPS": true})),
        (
            "config",
            "cache",
            json!({"Type": "s3", "Shared": true, "s3": {"BucketName": "b", "Insecure": false}}),
        ),
        ("config", "unhealthy_interval", json!("0s")),
        ("kubernetes", "image", json!("own")),
        ("kubernetes", "privileged", json!(false)),
        ("kubernetes", "namespace", json!("elsewhere")),
        ("kubernetes", "node_selector", json!({"pool": "ci"})),
        ("kubernetes", "pull_policy", json!(["always", "if-not-present"])),
        ("kubernetes", "cleanup_resources_timeout", json!("0s")),
        ("kubernetes", "cleanup_grace_period_seconds", json!(0)),
        ("kubernetes", "volumes", json!({"empty_dir": [{"name": "e", "mount_path": "/e"}]})),
        ("secrets", "environment.DEPLOY", secret.clone()),
        ("secrets", "cache.s3.SecretKey", secret.clone()),
        ("secrets", "clone_url", secret),
        ("jobs", "timeout", json!(900)),
        ("jobs", "sharedDirs", json!(["/shared"])),
        ("pod", "metadata", json!({"labels": {"team": "ml"}})),
    ];
    let mut random = fastrand::Rng::with_seed(4);
    let mut runners = vec![json!({"name": "shell", "config": {"executor": "shell"}})];
    for number in 0..30 {
        let mut runner = json!({"name": format!("r{number}")});
        for (place, key, value) in features.iter().filter(|_| random.u8(..3) == 0) {
            let table =
                if *place == "kubernetes" { &mut runner["config"][place] } else { &mut runner[place] };
            table[key] = value.clone();
        }
        runners.push(runner);
    }

    let gitlab = GitLab::start();
    let chart = Chart::Default.with(&gitlab);
    let url = chart.lines().find(|line| line.ends_with("- name: CI_SERVER_URL")).unwrap();
    let variables = [
        "{name: KUBERNETES_IMAGE, value: pod-wide}",
        "{name: KUBERNETES_PRIVILEGED, value: 'true'}",
        "{name: KUBERNETES_NODE_SELECTOR, value: 'zone:a'}",
        "{name: RUNNER_ENV, value: POD=wide}",
    ];
    let variables = variables.map(|variable| url.replace("name: CI_SERVER_URL", variable)).join("\n");
    let chart = chart.replace(url, &format!("{variables}\n{url}"));
    let spec = json!({"global": {"concurrent": 50}, "runners": runners});
    assert_means_the_same(&render(&chart, spec), &gitlab);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_runner_that_may_suspend_jobs_gets_its_id() {
    let gitlab = gitlab_with(&[A, B]);
    let suspends = json!({"name": "b", "config": {"feature_flags": {"FF_SUSPENDABLE_ENVIRONMENTS": true}}});
    let mut pod = pod_with(&gitlab, json!({"runners": [{"name": "a"}, suspends]}), &[("a", A), ("b", B)]);
    pod.start().wait_for_states(&["2 of 2"]);
    assert_eq!([&pod.runner("a")["id"], &pod.runner("b")["id"]], [&Value::Null, &json!(2)]);
}
