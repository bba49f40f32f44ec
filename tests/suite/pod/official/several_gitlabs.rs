//! One manager with runners of two GitLabs.

use serde_json::{Value, json};

use super::{A, B, C, CONFIG_MAP, SECRET, calls, gitlab_with, pod_with, render};
use crate::pod::rig::{Pod, Shell};
use crate::support::corpus;
use crate::support::gitlab::{Fault, GitLab, Rule};

/// The silent GitLab has more runners than there are slots, and they come first by name.
fn beside_a_silent_one(healthy: &GitLab, registration: Value) -> (Pod, GitLab) {
    let silent = GitLab::start();
    silent.inject(Rule::new(Fault::Hang));
    let names: Vec<String> = (0..9).map(|number| format!("a{number}")).collect();
    let tokens: Vec<String> = (0..9).map(|number| format!("glrt-{number:09}silent")).collect();
    let mut runners: Vec<Value> =
        names.iter().map(|name| json!({"name": name, "config": {"url": silent.url()}})).collect();
    runners.extend(["x", "y", "z"].map(|name| json!({"name": name})));
    let mut keys = vec![("x", A), ("y", B), ("z", C)];
    keys.extend(names.iter().zip(&tokens).map(|(name, token)| (name.as_str(), token.as_str())));
    for token in &tokens {
        silent.add_runner(token);
    }
    (pod_with(healthy, json!({"registration": registration, "runners": runners}), &keys), silent)
}

fn ahead_of_the_last_registration(silent: &GitLab, healthy: &GitLab) -> usize {
    let last = healthy.requests().iter().rfind(|call| call.is("POST", "/runners/verify")).unwrap().at;
    silent.requests().iter().filter(|call| call.at < last).count()
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_silent_gitlab_delays_no_runner_of_another() {
    for (shell, parallel) in [(Shell::BusyBox, 4), (Shell::Dash, 2), (Shell::Bash, 3)] {
        let healthy = gitlab_with(&[A, B, C]);
        let registration = json!({"parallel": parallel, "timeout": 600, "startupWait": 2});
        let (mut pod, silent) = beside_a_silent_one(&healthy, registration);
        pod.shell = shell;
        pod.start().wait_for_polls(&healthy, &[A, B, C]);

        // No slot stays empty for the sake of a GitLab that has nobody waiting.
        pod.wait_until("every slot in use", |_| silent.requests().len() >= parallel);
        assert_eq!(silent.requests().len(), parallel);
        silent.heal();
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_one_slot_a_silent_gitlab_costs_the_others_one_timeout() {
    let healthy = gitlab_with(&[A, B, C]);
    let (mut pod, silent) =
        beside_a_silent_one(&healthy, json!({"parallel": 1, "timeout": 4, "startupWait": 2}));
    pod.start().wait_for_polls(&healthy, &[A, B, C]);

    assert_eq!(ahead_of_the_last_registration(&silent, &healthy), 1);

    silent.heal();
    pod.wait_until("all runners", |pod| pod.readiness().stdout.starts_with("12 of 12"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_retry_does_not_queue_behind_a_silent_gitlab() {
    for parallel in [1, 2] {
        let healthy = gitlab_with(&[A, B, C]);
        // Not a status that `register` itself would try again after.
        healthy.inject(Rule::new(Fault::Status(404)).token(C).times(1));
        let (mut pod, silent) =
            beside_a_silent_one(&healthy, json!({"parallel": parallel, "timeout": 6, "startupWait": 2}));
        pod.start().wait_until("the retry", |_| calls(&healthy, "POST", "/runners/verify") == 4);

        // The calls that hung before the failure, and those that took its place.
        let earlier = ahead_of_the_last_registration(&silent, &healthy);
        assert!(earlier <= 2 * parallel, "{earlier} of 9 went first with {parallel} slots");
        pod.wait_for_polls(&healthy, &[A, B, C]);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_new_token_for_a_hanging_call_goes_before_a_silent_gitlab() {
    let new = "glrt-nnnnnnnnnNew";
    let healthy = gitlab_with(&[B, C, new]);
    healthy.inject(Rule::new(Fault::Hang).token(A));
    let (mut pod, silent) =
        beside_a_silent_one(&healthy, json!({"parallel": 1, "timeout": 8, "startupWait": 2}));
    pod.start().wait_until("the hanging call", |_| !healthy.requests().is_empty());
    pod.set_secret(SECRET, "x", new).wait_for_polls(&healthy, &[new, B, C]);
    assert_eq!(ahead_of_the_last_registration(&silent, &healthy), 1);
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_old_register_gets_the_url_and_the_executor_without_the_template() {
    let (of_the_pod, own) = (gitlab_with(&[B]), gitlab_with(&[A]));
    let runners = json!([{"name": "a", "config": {"url": own.url(), "executor": "shell"}}, {"name": "b"}]);
    let rendered = render(&corpus("chart-0.30.0-default.yaml"), json!({"runners": runners}));
    let mut pod = Pod::new(&rendered, &of_the_pod);
    // Its gitlab-runner 14.0 needs both before it reads the template, which the stand-in does first.
    pod.set("ConfigMap", CONFIG_MAP, "config.template.a.toml", Some("[[runners]]\n"));
    pod.set_secret(SECRET, "a", A).set_secret(SECRET, "b", B).start();
    pod.wait_for_polls(&own, &[A]);
    pod.wait_for_polls(&of_the_pod, &[B]);
    assert_eq!([&pod.runner("a")["executor"], &pod.runner("b")["executor"]], ["shell", "kubernetes"]);
}
