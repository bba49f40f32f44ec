//! GitLab is down, or slow for one runner.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{A, B, C, CHART, SECRET, assert_has, calls, gitlab_with, pod_with, render, three};
use crate::support::gitlab::{Fault, GitLab, Rule};
use crate::support::{corpus, objects};

fn starts_and_recovers(begin: fn(&GitLab), end: fn(&GitLab), detail: &str) {
    // Without the prefix, `register` exits 0 in an outage.
    let plain = "pppppppppHiddenP";
    let gitlab = gitlab_with(&[A, B, plain]);
    begin(&gitlab);
    // Calls that hang cannot have ended before the manager starts.
    let mut pod = three(&gitlab, json!({"startupWait": 2, "timeout": 8}));
    pod.set_secret(SECRET, "c", plain).start();
    pod.wait_until("the manager", |pod| pod.liveness().ok().is_empty() && pod.manager_pid().is_some());
    assert!(!pod.log().contains("no answer in time"), "{}", pod.log());
    let manager = pod.manager_pid();

    pod.wait_until("three causes", |pod| {
        pod.liveness().ok();
        pod.readiness().stdout.matches(&format!(": GitLab unreachable: {detail}\n")).count() == 3
    });
    assert_eq!(pod.readiness().code, 1);

    end(&gitlab);
    pod.wait_until("all runners", |pod| {
        pod.liveness().ok();
        pod.readiness().stdout.starts_with("3 of 3")
    });
    pod.wait_for_polls(&gitlab, &[A, B, plain]);
    assert_eq!(pod.manager_pid(), manager);
    pod.assert_hides(&["Hidden"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_pod_starts_while_gitlab_answers_503() {
    // These replies quote the token, and so does `register`.
    let begin = |gitlab: &GitLab| gitlab.inject(Rule::new(Fault::Echo(503)));
    starts_and_recovers(begin, GitLab::heal, "503 Service Unavailable");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_pod_starts_while_gitlab_refuses_connections() {
    starts_and_recovers(GitLab::refuse_connections, GitLab::accept_connections, "connection refused");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_pod_starts_while_gitlab_hangs() {
    starts_and_recovers(|gitlab| gitlab.inject(Rule::new(Fault::Hang)), GitLab::heal, "no answer in time");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_later_outage_fails_no_probe() {
    let gitlab = gitlab_with(&[A, B, C]);
    let mut pod = three(&gitlab, json!({"minReady": "all"}));
    pod.start().wait_for_polls(&gitlab, &[A, B, C]);

    for fault in [Fault::Status(503), Fault::Status(403), Fault::Hang] {
        gitlab.heal();
        gitlab.inject(Rule::new(fault));
        let before = calls(&gitlab, "POST", "/jobs/request");
        pod.wait_until("failing polls", |pod| {
            pod.liveness().ok();
            pod.readiness().ok();
            calls(&gitlab, "POST", "/jobs/request") >= before + 3
        });
    }
    gitlab.heal();
    gitlab.refuse_connections();
    pod.liveness().ok();
    pod.readiness().ok();
    assert_eq!(calls(&gitlab, "POST", "/runners/verify"), 3);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_hanging_runner_delays_no_other_while_a_slot_is_free() {
    let gitlab = gitlab_with(&[A, B, C]);
    gitlab.inject(Rule::new(Fault::Hang).token(A));
    let mut pod = three(&gitlab, json!({"parallel": 2, "timeout": 600, "startupWait": 2}));
    pod.start().wait_for_polls(&gitlab, &[B, C]);
    assert_has(&pod.readiness().ok(), "a: registering\n");
    assert!(pod.process("gitlab-runner register").is_some());
    pod.assert_hides(&["Hidden"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_hanging_runner_gives_up_the_only_slot_at_the_timeout() {
    let gitlab = gitlab_with(&[A, B, C]);
    gitlab.inject(Rule::new(Fault::Hang).token(A));
    let mut pod = three(&gitlab, json!({"parallel": 1, "timeout": 3, "startupWait": 600}));
    pod.start().wait_for_polls(&gitlab, &[B, C]);

    let first = |token| gitlab.requests().iter().find(|call| call.token() == Some(token)).unwrap().at;
    let delay = first(B) - first(A);
    assert!((2..6).contains(&delay.as_secs()), "{delay:?}");
    assert_has(&pod.log(), "runner \"a\": GitLab unreachable: no answer in time; next try in");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_new_token_does_not_wait_for_the_old_one_to_time_out() {
    let gitlab = gitlab_with(&[A, B]);
    gitlab.inject(Rule::new(Fault::Hang).token(A));
    let spec = json!({"registration": {"timeout": 600, "startupWait": 1}, "runners": [{"name": "a"}]});
    let mut pod = pod_with(&gitlab, spec, &[("a", A)]);
    pod.start().wait_for_manager();
    pod.set_secret(SECRET, "a", B).wait_for_polls(&gitlab, &[B]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn retries_that_hang_leave_a_slot_for_a_new_token() {
    let gitlab = gitlab_with(&[A, B, C]);
    for token in [A, B] {
        gitlab.inject(Rule::new(Fault::Status(404)).token(token).times(1));
        gitlab.inject(Rule::new(Fault::Hang).token(token));
    }
    let mut pod = three(&gitlab, json!({"parallel": 2, "timeout": 600}));
    pod.set("Secret", SECRET, "c", None).start();
    pod.wait_until("a retry", |_| calls(&gitlab, "POST", "/runners/verify") == 3);
    // The other retry is due within 4 s of its failure.
    std::thread::sleep(Duration::from_secs(4));

    pod.set_secret(SECRET, "c", C).wait_for_polls(&gitlab, &[C]);
    assert_eq!(calls(&gitlab, "POST", "/runners/verify"), 4);
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_more_calls_run_at_once_than_parallel() {
    let gitlab = gitlab_with(&[A, B, C]);
    gitlab.inject(Rule::new(Fault::Delay(Duration::from_secs(2))).route("POST", "/runners/verify"));
    let mut pod = three(&gitlab, json!({"parallel": 2}));
    pod.start().wait_for_polls(&gitlab, &[A, B, C]);

    let times: Vec<Instant> = gitlab.requests().iter().take(3).map(|call| call.at).collect();
    assert_eq!([times[1], times[2]].map(|at| at - times[0] >= Duration::from_secs(2)), [false, true]);
}

#[test]
#[ignore = "needs the official chart"]
fn a_small_memory_limit_lowers_only_the_default_parallel() {
    let parallel = |memory: &str, registration| {
        let manager = json!({"resources": {"limits": {"memory": memory}}});
        let spec = json!({"manager": manager, "registration": registration, "runners": [{"name": "a"}]});
        let rendered = objects(&render(&corpus(CHART), spec));
        let settings = rendered.iter().find_map(|object| object["data"]["runnermux.settings"].as_str());
        settings.unwrap().lines().find_map(|line| line.strip_prefix("parallel ")).unwrap().to_owned()
    };
    let defaults = ["64Mi", "255Mi", "256Mi", "384Mi", "4Gi"].map(|memory| parallel(memory, json!({})));
    assert_eq!(defaults, ["1", "1", "2", "4", "4"]);
    assert_eq!(parallel("64Mi", json!({"parallel": 8})), "8");
}
