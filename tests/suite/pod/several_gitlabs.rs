//! One manager with runners of two GitLabs.

use serde_json::{Value, json};

use super::rig::{Pod, Shell};
use super::{A, B, C, SECRET, calls, gitlab_with, pod_with, registering};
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
    (registering(pod_with(healthy, json!({"registration": registration, "runners": runners}), &keys)), silent)
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_silent_gitlab_delays_no_runner_of_another() {
    for (shell, parallel) in [(Shell::BusyBox, 4), (Shell::Dash, 1), (Shell::Bash, 3)] {
        let healthy = gitlab_with(&[A, B, C]);
        let registration = json!({"parallel": parallel, "timeout": 600, "startupWait": 2});
        let (mut pod, silent) = beside_a_silent_one(&healthy, registration);
        pod.shell = shell;
        pod.start().wait_for_polls(&healthy, &[A, B, C]);

        pod.wait_until("every slot in use", |_| silent.requests().len() >= parallel);
        assert_eq!(silent.requests().len(), parallel);
        silent.heal();
        pod.wait_for_states(&["12 of 12"]);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_retry_and_a_new_token_do_not_queue_behind_a_silent_gitlab() {
    let healthy = gitlab_with(&[B, C, super::NEW]);
    // Not a status that `register` itself would try again after.
    healthy.inject(Rule::new(Fault::Status(404)).token(C).times(1));
    let (mut pod, silent) =
        beside_a_silent_one(&healthy, json!({"parallel": 1, "timeout": 600, "startupWait": 2}));
    pod.start().wait_for_polls(&healthy, &[B, C]);
    assert!(calls(&healthy, "POST", "/runners/verify") >= 4);
    pod.set_secret(SECRET, "x", super::NEW).wait_for_polls(&healthy, &[super::NEW]);
    assert_eq!(silent.requests().len(), 1);
}
