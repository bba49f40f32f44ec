//! The kubelet replaces the ConfigMap under a pod that is about to be replaced itself.

use serde_json::json;

use super::rig::{Chart, Pod};
use super::{A, B, C, CONFIG_MAP, NEW, SECRET, gitlab_with, render, three};
use crate::support::gitlab::GitLab;

fn broken(gitlab: &GitLab) -> String {
    render(
        &Chart::Default.with(gitlab),
        json!({"rollout": "restart", "global": {"concurrent": 1}, "runners": [{"name": "tokenless"}]}),
    )
}

/// The loop looks at the ConfigMap before it follows a Secret, so once `c` has a new token it has seen both.
#[track_caller]
fn assert_only_c_follows_its_token(pod: &mut Pod, gitlab: &GitLab, config: &str, tokens: &[&str]) {
    pod.set_secret(SECRET, "c", NEW).wait_for_polls(gitlab, &[NEW]);
    assert_serves(pod, gitlab, &config.replace(C, NEW), tokens);
}

#[track_caller]
fn assert_serves(pod: &Pod, gitlab: &GitLab, config: &str, tokens: &[&str]) {
    pod.wait_for_polls(gitlab, tokens);
    pod.liveness().ok();
    pod.wait_until("readiness", |pod| pod.readiness().code == 0);
    assert_eq!(pod.config_text(), config);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_stock_pod_survives_our_config_map() {
    let gitlab = gitlab_with(&[A]);
    let mut pod = Pod::new(&Chart::Default.with(&gitlab));
    pod.set_secret(SECRET, "runner-token", A).set_secret(SECRET, "runner-registration-token", "");
    pod.start().wait_for_polls(&gitlab, &[A]);
    let config = pod.config_text();

    pod.apply(&broken(&gitlab));
    pod.exec(&["grep", "-q", "runnermux", "/configmaps/check-live"]).ok();
    // It has no loop, so only its probes meet the new scripts.
    assert_serves(&pod, &gitlab, &config, &[A]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn our_pod_survives_a_broken_config_map_even_through_a_restart() {
    let gitlab = gitlab_with(&[A, B, C, NEW]);
    let mut pod = three(&gitlab, json!({}));
    pod.start().wait_for_polls(&gitlab, &[A, B, C]);
    let config = pod.config_text();

    pod.apply(&broken(&gitlab));
    for script in ["check-live", "check-ready", "runnermux-supervisor", "runnermux-common"] {
        pod.set("ConfigMap", CONFIG_MAP, script, Some("exit 1"));
    }
    assert_only_c_follows_its_token(&mut pod, &gitlab, &config, &[A, B]);

    pod.crash().start().wait_for_polls(&gitlab, &[A, B, NEW]);
    pod.liveness().ok();
    pod.wait_until("readiness", |pod| pod.readiness().code == 0);
    assert_eq!(pod.runner_names(), ["a", "b", "c"]);
    assert_eq!(pod.config()["concurrent"], 10);
    assert_eq!(gitlab.runner(A).unwrap().managers.len(), 1);
}

#[test]
#[ignore = "needs bubblewrap"]
fn our_pod_survives_the_stock_config_map() {
    let gitlab = gitlab_with(&[A, B, C, NEW]);
    let mut pod = three(&gitlab, json!({}));
    pod.start().wait_for_polls(&gitlab, &[A, B]);
    // The stock liveness probe would fail on this.
    gitlab.revoke(B);
    let config = pod.config_text();

    pod.apply(&Chart::Default.with(&gitlab));
    assert_only_c_follows_its_token(&mut pod, &gitlab, &config, &[A]);
    assert_eq!(pod.stop(), 0);
}
