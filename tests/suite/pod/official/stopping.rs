//! The ways that a pod ends.

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::json;

use super::{A, B, C, CHART, CONFIG_MAP, SECRET, assert_has, calls, gitlab_with, pod_with, render, three};
use crate::pod::rig::{Pod, Shell};
use crate::support::corpus;
use crate::support::gitlab::{Fault, GitLab, Rule};

/// A pod that would go on registering for longer than any test waits.
fn stuck(chart: &str, gitlab: &GitLab, shell: Shell) -> Pod {
    gitlab.inject(Rule::new(Fault::Hang));
    let spec = json!({"registration": {"timeout": 600, "startupWait": 600}, "runners": [{"name": "a"}, {"name": "b"}]});
    let mut pod = Pod::new(&render(&corpus(chart), spec), gitlab);
    pod.shell = shell;
    pod.set_secret(SECRET, "a", A).set_secret(SECRET, "b", B);
    pod
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_stop_during_registration_leaves_no_process() {
    for shell in [Shell::Dash, Shell::BusyBox, Shell::Bash] {
        let gitlab = gitlab_with(&[A, B]);
        let mut pod = stuck(CHART, &gitlab, shell);
        // The kernel ends every process with the first, so that one stays, and collects nobody.
        pod.container()["command"] =
            json!(["bash", "-c", "bash /configmaps/entrypoint; echo ended $?; exec sleep 600"]);
        pod.start().wait_until("both calls", |_| gitlab.requests().len() == 2);
        pod.stop_hook().unwrap().ok();
        pod.wait_for_log("ended 1");
        assert_eq!(pod.processes().len(), 1, "{shell:?}: {:#?}", pod.processes());
        assert_eq!(pod.log(), "ended 1\n");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_stop_during_registration_ends_the_container_with_or_without_init() {
    for chart in [CHART, "chart-0.30.0-default.yaml"] {
        let gitlab = gitlab_with(&[A, B]);
        let mut pod = stuck(chart, &gitlab, Shell::BusyBox);
        pod.start().wait_until("both calls", |_| gitlab.requests().len() == 2);
        assert_eq!(pod.stop(), 1);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_stop_signal_alone_ends_registration() {
    for shell in [Shell::Dash, Shell::BusyBox, Shell::Bash] {
        let gitlab = gitlab_with(&[A, B]);
        let mut pod = stuck(CHART, &gitlab, shell);
        pod.start().wait_until("both calls", |_| gitlab.requests().len() == 2);
        pod.signal(Signal::QUIT);
        assert_eq!(pod.wait_for_exit(), 1, "{shell:?}");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_stop_during_pre_entrypoint_script_is_not_lost() {
    let gitlab = gitlab_with(&[A, B, C]);
    let mut pod = three(&gitlab, json!({}));
    pod.set("ConfigMap", CONFIG_MAP, "pre-entrypoint-script", Some("echo busy; sleep 3; true"));
    pod.start().wait_for_log("busy");
    pod.stop();
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_stop_lets_a_job_drain_and_deletes_no_supplied_runner() {
    let (plain, migrated) = ("pppppppppPlain", "glrtr-mmmmmmmmmMigrated");
    let gitlab = gitlab_with(&[A, plain, migrated]);
    let runners = json!([{"name": "a", "config": {"executor": "shell"}}, {"name": "b"}, {"name": "c"}]);
    let mut pod = pod_with(&gitlab, json!({"runners": runners}), &[("a", A), ("b", plain), ("c", migrated)]);
    // A real job runs in a pod of its own, out of reach of the init process's signals.
    let job =
        gitlab.queue_script(A, "trap '' QUIT; touch /tmp/began; until [ -f /tmp/go-on ]; do sleep 1; done");
    pod.start().wait_for_polls(&gitlab, &[plain, migrated]);
    pod.wait_until("the job", |pod| pod.path("/tmp/began").exists());

    pod.stop_hook().unwrap().ok();
    assert!(pod.process("runnermux").is_none(), "{:#?}", pod.processes());
    pod.signal(Signal::QUIT);
    pod.liveness().ok();
    assert_eq!((gitlab.job_status(job).as_str(), pod.exit_code()), ("running", None));

    pod.exec(&["touch", "/tmp/go-on"]);
    assert_eq!(pod.wait_for_exit(), 0);
    assert_eq!(gitlab.job_status(job), "success");
    assert_eq!((gitlab.runners().len(), calls(&gitlab, "DELETE", "/runners")), (3, 0));
}

#[test]
#[ignore = "needs bubblewrap"]
fn stopping_the_old_pod_leaves_the_new_one_alone() {
    let gitlab = gitlab_with(&[A, B, C]);
    let [mut old, mut new] = [(); 2].map(|()| three(&gitlab, json!({})));
    for pod in [&mut old, &mut new] {
        // As the entrypoint of chart 0.68.0 does in every pod.
        std::fs::write(pod.volume("etc-gitlab-runner").join(".runner_system_id"), "r_0123456789ab\n")
            .unwrap();
        pod.start().wait_for_manager();
    }
    let id =
        |pod: &Pod| std::fs::read_to_string(pod.config_path().with_file_name(".runner_system_id")).unwrap();
    let (old_id, new_id) = (id(&old), id(&new));
    assert_ne!(old_id, new_id);
    assert_eq!(gitlab.runner(A).unwrap().managers, BTreeSet::from([old_id.clone(), new_id.clone()]));

    assert_eq!(old.stop(), 0);
    let deleted = gitlab.requests().into_iter().filter(|call| call.method == "DELETE");
    let deleted: Vec<_> = deleted.map(|call| (call.path, call.body["system_id"].clone())).collect();
    assert_eq!(deleted, vec![("/runners/managers".to_owned(), json!(old_id)); 3]);
    new.wait_for_polls(&gitlab, &[A, B, C]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_loop_ends_by_itself_after_the_manager() {
    let gitlab = gitlab_with(&[A, B, C]);
    let mut pod = three(&gitlab, json!({}));
    pod.container()["command"] = json!(["bash", "-c", "bash /configmaps/entrypoint; sleep 600; true"]);
    pod.start().wait_for_polls(&gitlab, &[A]);
    let manager = pod.wait_for_manager();
    pod.exec(&["bash", "-c", &format!("kill -QUIT {manager}")]).ok();
    pod.wait_until("the loop's end", |pod| pod.process("runnermux").is_none());
}

#[test]
#[ignore = "needs bubblewrap"]
fn liveness_fails_when_the_loop_has_died_but_not_on_a_reload() {
    let gitlab = gitlab_with(&[A, B, C]);
    let mut pod = three(&gitlab, json!({}));
    pod.start().wait_for_polls(&gitlab, &[A]);
    pod.signal(Signal::HUP);
    pod.wait_until("a reload", |pod| pod.log().matches("Configuration loaded").count() > 1);
    pod.liveness().ok();

    let the_loop = pod.process("runnermux-loop").unwrap().pid;
    pod.exec(&["bash", "-c", &format!("kill -KILL {the_loop}")]).ok();
    pod.wait_until("a failing probe", |pod| pod.liveness().code == 1);
    assert_has(&pod.liveness().stdout, "the registration loop has died");
}
