//! One failure stays one failure, whoever the manager runs as.

use serde_json::{Value, json};

use super::release::{Release, TOKENS, node_address, token};
use crate::support::gitlab::GitLab;

fn each_failure_holds_back_only_its_runner(namespace: &str, pod_context: Value, container_context: Value) {
    let mut release = Release::new(namespace);
    release.values["podSecurityContext"] = pod_context;
    release.values["securityContext"] = container_context;
    release.add_runners(&["good"]);
    release.set_secret(TOKENS, "refused", &token("revoked"));
    release.set_secret(TOKENS, "far", &token("far"));
    let far = GitLab::start_at(node_address());
    far.add_runner(&token("far"));
    far.refuse_connections();

    let pod = release.deploy(json!({"runners": [
        {"name": "good"},
        {"name": "refused"},
        {"name": "missing", "token": {"secret": "late"}},
        {"name": "far", "config": {"url": far.url()}},
    ]}));
    let broken = ["refused: rejected", "missing: no token", "far: GitLab unreachable"];
    release.wait_for_states(&pod, &[&["1 of 4 runners serve", "good: ready"], &broken[..]].concat());
    release.passes(release.queue("good", "true"));

    for name in ["refused", "missing", "rotated"] {
        release.gitlab.add_runner(&token(name));
    }
    release.set_secret(TOKENS, "refused", &token("refused"));
    release.set_secret("late", "missing", &token("missing"));
    release.set_secret(TOKENS, "good", &token("rotated"));
    far.accept_connections();
    release.wait_for_states(&pod, &["4 of 4 runners serve"]);
    for job in ["refused", "missing", "rotated"].map(|runner| release.queue(runner, "true")) {
        release.passes(job);
    }

    assert_eq!((release.managers(), release.restarts(&pod)), (vec![pod.clone()], 0));
    assert!(!release.kubectl(&["logs", &pod]).ok().contains("Hidden"));
}

#[test]
#[ignore = "needs the test cluster"]
fn as_the_charts_user() {
    each_failure_holds_back_only_its_runner("user", json!({"runAsUser": 100}), json!({}));
}

#[test]
#[ignore = "needs the test cluster"]
fn as_root() {
    each_failure_holds_back_only_its_runner("root", json!({"runAsUser": 0}), json!({"runAsNonRoot": false}));
}

#[test]
#[ignore = "needs the test cluster"]
fn as_an_arbitrary_user_with_a_read_only_root() {
    let user = json!({"runAsUser": 1_000_680_000, "fsGroup": 1_000_680_000});
    each_failure_holds_back_only_its_runner("arbitrary", user, json!({"readOnlyRootFilesystem": true}));
}
