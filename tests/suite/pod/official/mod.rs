//! The pod's promises, kept on the official chart's own entrypoint.

mod legacy;
mod outage;
mod rollout;
mod secrets;
mod several_gitlabs;
mod stock;
mod stopping;
mod tokens;

use serde_json::{Value, json};

use super::rig::Pod;
use crate::support::gitlab::GitLab;
use crate::support::{Sandbox, corpus};

const CHART: &str = "chart-0.90.1-default.yaml";
const CONFIG_MAP: &str = "runner-gitlab-runner";
const SECRET: &str = "runner-tokens";

const A: &str = "glrt-aaaaaaaaaHiddenA";
const B: &str = "glrt-bbbbbbbbbHiddenB";
const C: &str = "glrt-cccccccccHiddenC";

/// Renders a chart with a RunnerSet's `spec`. Old charts poll only every 30 s unless told.
fn render(chart: &str, mut spec: Value) -> String {
    spec["global"]["check_interval"] = json!(1);
    let set =
        json!({"apiVersion": "runnermux/v1", "kind": "RunnerSet", "metadata": {"name": "ci"}, "spec": spec});
    Sandbox::new().write("set.json", set.to_string()).runnermux(&["-f", "set.json"], chart).ok()
}

fn gitlab_with(tokens: &[&str]) -> GitLab {
    let gitlab = GitLab::start();
    for token in tokens {
        gitlab.add_runner(token);
    }
    gitlab
}

/// A pod of the newest chart, not yet started, with these keys in the chart's Secret.
fn pod_with(gitlab: &GitLab, spec: Value, keys: &[(&str, &str)]) -> Pod {
    let mut pod = Pod::new(&render(&corpus(CHART), spec), gitlab);
    for (key, value) in keys {
        pod.set_secret(SECRET, key, value);
    }
    pod
}

/// Runners `a`, `b` and `c`, with the tokens of those names.
fn three(gitlab: &GitLab, registration: Value) -> Pod {
    let spec =
        json!({"registration": registration, "runners": [{"name": "a"}, {"name": "b"}, {"name": "c"}]});
    pod_with(gitlab, spec, &[("a", A), ("b", B), ("c", C)])
}

fn calls(gitlab: &GitLab, method: &str, path: &str) -> usize {
    gitlab.requests().iter().filter(|request| request.is(method, path)).count()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
