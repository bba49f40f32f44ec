//! Registration tokens: the pod creates runners in GitLab, and must leave none behind.

use std::time::Duration;

use serde_json::{Value, json};

use super::{A, CONFIG_MAP, SECRET, assert_has, calls, gitlab_with, pod_with, registering};
use crate::pod::rig::Pod;
use crate::support::gitlab::{Fault, GitLab, Rule};

const REGISTER: &str = "GR1348941HiddenR";

fn legacy_pod(gitlab: &GitLab, spec: Value) -> Pod {
    gitlab.add_registration_token(REGISTER);
    pod_with(gitlab, spec, &[("runner-registration-token", REGISTER), ("a", A)])
}

fn one() -> Value {
    let secrets = json!({"environment.X": {"secret": SECRET, "key": "a"}});
    json!({"runners": [{"name": "old", "registrationToken": {}, "secrets": secrets}]})
}

/// Waits until the runner `old` polls, and returns its token.
#[track_caller]
fn polling(pod: &Pod, gitlab: &GitLab) -> String {
    pod.wait_until("readiness", |pod| pod.readiness().code == 0);
    let token = pod.runner("old")["token"].as_str().unwrap().to_owned();
    pod.wait_for_polls(gitlab, &[&token]);
    token
}

#[test]
#[ignore = "needs bubblewrap"]
fn each_runner_has_its_own_settings_and_only_this_pods_are_deleted() {
    let gitlab = gitlab_with(&[A]);
    let settings = json!({"tags": ["x", "y"], "protected": true, "locked": false, "description": "For all"});
    let spec = json!({"runners": [
        {"name": "a"},
        {"name": "old", "registrationToken": {}, "gitlab": settings},
        {"name": "older", "registrationToken": {}, "gitlab": {"tags": ["z"], "maximumTimeout": 900}},
    ]});
    let [mut old, mut new] = [(); 2].map(|()| legacy_pod(&gitlab, spec.clone()));
    let token = polling(old.set_env("RUNNER_TAG_LIST", "pod-wide").start(), &gitlab);

    let first = gitlab.runner(&token).unwrap();
    assert_eq!((first.description.as_str(), first.access_level.as_str()), ("For all", "ref_protected"));
    assert_eq!((first.tags.join(","), first.locked), ("x,y".to_owned(), false));
    let second = gitlab.runner(old.runner("older")["token"].as_str().unwrap()).unwrap();
    assert_eq!((second.description.as_str(), second.access_level.as_str()), ("older", "not_protected"));
    assert_eq!((second.tags.join(","), second.maximum_timeout), ("z".to_owned(), Some(900)));
    old.assert_hides(&["Hidden", &token]);

    let new_token = polling(new.start(), &gitlab);
    assert_eq!(gitlab.runners().len(), 5);
    assert_eq!(old.stop(), 0);
    assert_eq!(gitlab.runners().len(), 3);
    assert!(gitlab.runner(&token).is_none());
    new.wait_for_polls(&gitlab, &[A, &new_token]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_changed_secret_or_a_restart_keeps_the_same_runner() {
    let gitlab = GitLab::start();
    let mut pod = legacy_pod(&gitlab, one());
    let token = polling(pod.start(), &gitlab);

    pod.set_secret(SECRET, "a", "changed");
    pod.wait_until("the new value", |pod| pod.runner("old")["environment"] == json!(["X=changed"]));
    assert_eq!(polling(&pod, &gitlab), token);
    assert_eq!(polling(pod.crash().start(), &gitlab), token);
    assert_eq!((pod.runner_names().len(), calls(&gitlab, "POST", "/runners")), (1, 1));

    // A restart by the kubelet stops the container first.
    pod.stop();
    assert_eq!(gitlab.runners(), []);
    assert_ne!(polling(pod.start(), &gitlab), token);
    assert_eq!(gitlab.runners().len(), 1);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_new_token_replaces_the_runner_that_the_pod_created() {
    let gitlab = gitlab_with(&[A]);
    let mut pod = legacy_pod(&gitlab, one());
    let first = polling(pod.start(), &gitlab);

    gitlab.add_registration_token("GR1348941another");
    pod.set_secret(SECRET, "runner-registration-token", "GR1348941another");
    pod.wait_until("another runner", |pod| pod.runner("old")["token"] != first);
    pod.wait_until("the first one's end", |_| gitlab.runner(&first).is_none());
    assert_eq!(gitlab.runners().len(), 2);

    pod.set_secret(SECRET, "runner-registration-token", A).wait_for_polls(&gitlab, &[A]);
    pod.wait_until("the second one's end", |_| gitlab.runners().len() == 1);
    assert_eq!(pod.runner_names().len(), 1);
    pod.stop();
    assert!(gitlab.runner(A).is_some());
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_answer_after_the_timeout_makes_no_duplicate_and_holds_no_slot() {
    let gitlab = gitlab_with(&[A]);
    gitlab.inject(Rule::new(Fault::Delay(Duration::from_secs(18))).route("POST", "/runners"));
    let runners = json!([{"name": "old", "registrationToken": {}}, {"name": "z", "token": {"key": "z"}}]);
    let spec = json!({"registration": {"timeout": 8, "parallel": 1}, "runners": runners});
    let mut pod = registering(legacy_pod(&gitlab, spec));
    pod.start().wait_until("the slow call", |_| calls(&gitlab, "POST", "/runners") == 1);
    pod.set_secret(SECRET, "z", A).wait_for_states(&["old: ready", "z: ready"]);

    assert_eq!(calls(&gitlab, "POST", "/runners"), 1);
    let requests = gitlab.requests();
    let waited = requests[1].at - requests[0].at;
    assert!(requests[1].token() == Some(A) && (2..18).contains(&waited.as_secs()), "{waited:?}");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_call_that_fails_after_creating_the_runner_takes_it_back() {
    let gitlab = GitLab::start();
    let mut pod = legacy_pod(&gitlab, one());
    pod.set("ConfigMap", CONFIG_MAP, "config.template.old.toml", Some("[[runners]]\n"));
    pod.set_env("RUNNER_EXECUTOR", "unheard-of").set_env("REGISTER_LEAVE_RUNNER", "true").start();
    pod.wait_until("two tries", |_| calls(&gitlab, "DELETE", "/runners") == 2);
    assert_eq!(gitlab.runners(), []);
    assert_has(&pod.log(), "runner \"old\": bad template: unknown executor");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_stop_during_registration_deletes_what_was_created() {
    let gitlab = gitlab_with(&[A]);
    gitlab.inject(Rule::new(Fault::Hang).token(A));
    gitlab.inject(Rule::new(Fault::Delay(Duration::from_secs(1))).route("POST", "/runners"));
    let runners = json!([{"name": "a"}, {"name": "old", "registrationToken": {}}]);
    let mut pod = registering(legacy_pod(&gitlab, json!({"runners": runners})));
    pod.start().wait_until("the new runner", |_| gitlab.runners().len() == 2);
    assert_eq!(pod.stop(), 1);
    assert_eq!(gitlab.runners().len(), 1);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_runner_whose_token_the_manager_rotated_is_still_deleted() {
    let gitlab = GitLab::start();
    gitlab.state().token_lifetime = Some(Duration::from_secs(16));
    let mut pod = legacy_pod(&gitlab, one());
    let first = polling(pod.start(), &gitlab);
    gitlab.state().token_lifetime = Some(Duration::from_secs(3600));
    pod.wait_until("rotation", |_| gitlab.runner(&first).is_none());
    let rotated = gitlab.runners().remove(0).token;
    pod.wait_for_polls(&gitlab, &[&rotated]);

    pod.stop();
    assert_eq!(gitlab.runners(), []);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_runner_that_could_not_be_deleted_is_named() {
    let gitlab = GitLab::start();
    let mut pod = legacy_pod(&gitlab, one());
    polling(pod.start(), &gitlab);
    gitlab.refuse_connections();
    assert_eq!(pod.stop(), 0);
    assert_has(&pod.log(), "GitLab may still list runners that this pod registered, such as \"old\"");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_runner_that_someone_deleted_is_made_again() {
    let gitlab = GitLab::start();
    let mut pod = legacy_pod(&gitlab, one());
    let first = polling(pod.start(), &gitlab);
    gitlab.state().runners.clear();

    pod.wait_for_log("runner \"old\": was deleted");
    pod.wait_until("another runner", |pod| pod.runner("old")["token"] != first);
    polling(&pod, &gitlab);
    assert_eq!(gitlab.runners().len(), 1);
}
