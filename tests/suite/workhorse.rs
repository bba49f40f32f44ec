//! The mock GitLab holds requests for a job by Workhorse's rules, on which the tests of the pod rest.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::gitlab::{ACCESS_TOKEN, GitLab, HOLD_BY_DEFAULT};

const TOKEN: &str = "glrt-aaaaaaaaaHiddenA";

fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into()
}

/// Asks for a job. Returns the status and the queue's value, which only Rails sends.
fn ask(gitlab: &GitLab, mut body: Value) -> (u16, Option<String>) {
    body["token"] = json!(TOKEN);
    let request = agent().post(format!("{}/api/v4/jobs/request", gitlab.url()));
    let response = request.content_type("application/json").send(body.to_string()).unwrap();
    let value =
        response.headers().get("X-GitLab-Last-Update").map(|value| value.to_str().unwrap().to_owned());
    (response.status().as_u16(), value)
}

/// A GitLab with one runner, and the body of a request by which that runner has seen its queue.
fn idle_runner(hold: Duration) -> (GitLab, Value) {
    let gitlab = GitLab::start();
    gitlab.add_runner(TOKEN);
    gitlab.hold_requests(hold);
    let (status, value) = ask(&gitlab, json!({}));
    assert_eq!(status, 204);
    (gitlab, json!({"last_update": value.unwrap()}))
}

#[test]
fn a_held_request_ends_with_a_new_job_and_does_not_bring_it() {
    let (gitlab, seen) = idle_runner(Duration::from_secs(3600));
    thread::scope(|scope| {
        let held = scope.spawn(|| ask(&gitlab, seen.clone()));
        while gitlab.requests().len() < 2 {
            thread::yield_now();
        }
        gitlab.queue_script(TOKEN, "true");
        assert_eq!(held.join().unwrap(), (204, None));
    });
    assert_eq!(gitlab.polls(TOKEN).len(), 1);
    assert_eq!(ask(&gitlab, seen), (201, None));
}

#[test]
fn a_reset_token_is_refused_only_when_it_reaches_rails() {
    let (gitlab, seen) = idle_runner(HOLD_BY_DEFAULT);
    gitlab.revoke(TOKEN);
    assert_eq!(ask(&gitlab, seen.clone()), (204, None));
    assert_eq!(ask(&gitlab, json!({})), (403, None));
    gitlab.hold_requests(Duration::ZERO);
    assert_eq!(ask(&gitlab, seen), (403, None));
}

#[test]
fn a_deleted_runner_loses_its_key() {
    let (gitlab, seen) = idle_runner(HOLD_BY_DEFAULT);
    gitlab.state().runners.clear();
    assert_eq!(ask(&gitlab, seen), (403, None));
}

#[test]
fn saving_a_runner_gives_its_queue_a_new_value() {
    let (gitlab, seen) = idle_runner(HOLD_BY_DEFAULT);
    let request =
        agent().put(format!("{}/api/v4/runners/1", gitlab.url())).header("PRIVATE-TOKEN", ACCESS_TOKEN);
    request.content_type("application/json").send(r#"{"paused": true}"#).unwrap();
    let (status, value) = ask(&gitlab, seen.clone());
    assert_eq!(status, 204);
    assert_ne!(seen["last_update"], value.unwrap());
}

#[test]
fn a_session_that_is_text_is_held_but_never_gets_a_job() {
    let (gitlab, mut watch) = idle_runner(HOLD_BY_DEFAULT);
    watch["session"] = json!("watch");
    assert_eq!(ask(&gitlab, watch.clone()), (204, None));
    let job = gitlab.queue_script(TOKEN, "true");
    assert_eq!(ask(&gitlab, watch), (400, None));
    assert_eq!(gitlab.job_status(job), "pending");
}
