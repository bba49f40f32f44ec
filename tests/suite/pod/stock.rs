//! With no RunnerSet: the chart's own `runners.config` says which runners.

use serde_json::{Value, json};

use super::rig::{Chart, HOSTNAME, Pod};
use super::{A, B, C, SECRET, gitlab_with};
use crate::support::Sandbox;
use crate::support::gitlab::GitLab;

pub const REGISTER: &str = "GR1348941register";

fn rendered(chart: &str) -> String {
    Sandbox::new().runnermux(&[], chart).ok()
}

#[test]
#[ignore = "needs bubblewrap"]
fn three_sections_become_three_runners() {
    let gitlab = gitlab_with(&[A, B, C]);
    let mut pod = Pod::new(&rendered(&Chart::ThreeSections.with(&gitlab)));
    pod.set_secret(SECRET, "amd64", A).set_secret(SECRET, "arm64", B).set_secret(SECRET, "gpu", C);
    pod.start().wait_for_polls(&gitlab, &[A, B, C]);

    let seen = pod.runner_names().into_iter().map(|name| pod.runner(&name));
    let seen: Vec<_> =
        seen.map(|it| json!([it["name"], it["token"], it["kubernetes"]["namespace"]])).collect();
    assert_eq!(json!(seen), json!([["amd64", A, "ci"], ["arm64", B, "ci-arm64"], ["gpu", C, "ci"]]));
}

/// config.toml, the runners in GitLab, and how many of them are left after a stop.
fn outcome(
    manifests: impl Fn(&GitLab) -> String,
    [token, registration_token]: [&str; 2],
    env: &[(&str, &str)],
) -> (Value, String, usize) {
    let gitlab = GitLab::start();
    gitlab.add_runner(A);
    gitlab.add_registration_token(REGISTER);
    let mut pod = Pod::new(&manifests(&gitlab));
    for secret in [SECRET, "gitlab-gitlab-runner-secret"] {
        pod.set_secret(secret, "runner-token", token);
        pod.set_secret(secret, "runner-registration-token", registration_token);
    }
    pod.set_secret("gitlab-minio-secret", "accesskey", "access");
    pod.set_secret("gitlab-minio-secret", "secretkey", "secret");
    for (name, value) in env {
        pod.set_env(name, value);
    }
    pod.start().wait_until("a poll", |_| !gitlab.state().polls.is_empty());

    let mut config = pod.config();
    for runner in config["runners"].as_array_mut().unwrap() {
        assert_eq!(runner["url"].as_str().unwrap().trim_end_matches('/'), gitlab.url());
        let differs = ["url", "token_obtained_at", "token_expires_at"];
        runner.as_object_mut().unwrap().retain(|key, _| !differs.contains(&key.as_str()));
    }
    // The rig gives each listener a port of its own.
    config["listen_address"] = json!(config["listen_address"].is_string());
    // `register` writes its defaults into the file that it is given.
    let kept = ["concurrent", "check_interval", "log_level", "listen_address", "runners"];
    config.as_object_mut().unwrap().retain(|key, _| kept.contains(&key.as_str()));
    let mut runners = gitlab.runners();
    for runner in &mut runners {
        (runner.managers, runner.contacted_at) = Default::default();
    }
    assert_eq!(pod.stop(), 0);
    (config, format!("{runners:#?}"), gitlab.runners().len())
}

/// Returns the runner's section.
#[track_caller]
pub fn assert_same_without_us(
    chart: impl Fn(&GitLab) -> String,
    tokens: [&str; 2],
    env: &[(&str, &str)],
) -> Value {
    let stock = outcome(&chart, tokens, env);
    assert_eq!(outcome(|gitlab| rendered(&chart(gitlab)), tokens, env), stock);
    stock.0["runners"][0].clone()
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_unnamed_section_registers_as_without_us() {
    let runner = assert_same_without_us(
        |gitlab| Chart::Default.with(gitlab),
        [A, REGISTER],
        &[("KUBERNETES_IMAGE", "pod-wide")],
    );
    assert_eq!(
        [&runner["name"], &runner["token"], &runner["kubernetes"]["image"]],
        [HOSTNAME, A, "pod-wide"]
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_named_section_registers_as_without_us() {
    let named = "    [[runners]]\n      name = \"only\"\n      limit = 3\n";
    let chart = |gitlab: &GitLab| Chart::Default.with(gitlab).replace("    [[runners]]\n", named);
    assert_eq!(assert_same_without_us(chart, [A, ""], &[])["limit"], 3);
    assert_eq!(
        assert_same_without_us(chart, ["", A], &[("RUNNER_NAME", "from the pod")])["name"],
        "from the pod"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_charts_register_flags_reach_gitlab_as_without_us() {
    let runner = assert_same_without_us(|gitlab| Chart::RegisterFlags.with(gitlab), ["", REGISTER], &[]);
    assert_eq!(runner["name"], "shared runner");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_token_in_the_environment_registers_as_without_us() {
    let chart = |gitlab: &GitLab| Chart::NoSecret.with(gitlab);
    assert_eq!(assert_same_without_us(chart, ["", ""], &[("CI_SERVER_TOKEN", A)])["token"], A);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_stock_release_sees_its_token_change() {
    let gitlab = gitlab_with(&[A, B]);
    let mut pod = Pod::new(&rendered(&Chart::Default.with(&gitlab)));
    pod.start().wait_for_log("no token: /secrets/runner-token is missing or empty");
    pod.set_secret(SECRET, "runner-token", A).wait_for_polls(&gitlab, &[A]);
    pod.set_secret(SECRET, "runner-token", B).wait_for_polls(&gitlab, &[B]);
    assert_eq!(pod.runner_names(), [HOSTNAME]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_section_may_take_its_token_from_a_variable() {
    let gitlab = gitlab_with(&[C]);
    let chart = Chart::ThreeSections.with(&gitlab);
    let chart =
        chart.replace("      name = \"gpu\"\n", "      name = \"gpu\"\n      token = \"$GPU_TOKEN\"\n");
    let message = Sandbox::new().runnermux(&[], &chart).refused();
    assert!(message.contains("the pod has no variable `GPU_TOKEN`"), "{message}");

    let variable = "{name: GPU_TOKEN, valueFrom: {secretKeyRef: {name: gpu, key: token}}}";
    let url = chart.lines().find(|line| line.ends_with("- name: CI_SERVER_URL")).unwrap();
    let chart = chart.replace(url, &format!("{}\n{url}", url.replace("name: CI_SERVER_URL", variable)));
    let mut pod = Pod::new(&rendered(&chart));
    pod.set_secret("gpu", "token", &format!("{C}\n")).start().wait_for_polls(&gitlab, &[C]);
    assert_eq!(pod.runner_names(), ["gpu"]);
}
