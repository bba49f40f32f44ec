//! The ways that a pod ends.

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::json;

use super::rig::{Chart, Pod, Shell};
use super::{
    A, B, C, CONFIG_MAP, SECRET, assert_has, calls, gitlab_with, pod_with, registering, render, three,
};
use crate::support::gitlab::{Fault, Rule};

/// Stops a pod that would go on registering for longer than any test waits.
pub fn stop_during_registration(chart: Chart, shell: Shell, signal: Signal) {
    let gitlab = gitlab_with(&[A, B]);
    gitlab.inject(Rule::new(Fault::Hang));
    let spec = json!({"registration": {"timeout": 600, "startupWait": 600}, "runners": [{"name": "a"}, {"name": "b"}]});
    let mut pod = registering(Pod::new(&render(&chart.with(&gitlab), spec)));
    pod.shell = shell;
    pod.set_secret(SECRET, "a", A).set_secret(SECRET, "b", B);
    pod.start().wait_until("both calls", |_| gitlab.requests().len() == 2);
    pod.signal(signal);
    assert_eq!(pod.wait_for_exit(), 1, "{shell:?}");
    assert_eq!(
        pod.log(),
        "runnermux: the pod has variables that were not rendered, so every runner registers\n"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn any_stop_signal_ends_registration() {
    for (shell, signal) in
        [(Shell::Dash, Signal::QUIT), (Shell::BusyBox, Signal::TERM), (Shell::Bash, Signal::INT)]
    {
        stop_during_registration(Chart::Default, shell, signal);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_stop_during_pre_entrypoint_script_is_not_lost() {
    let gitlab = gitlab_with(&[A, B, C]);
    let mut pod = three(&gitlab, json!({}));
    pod.set("ConfigMap", CONFIG_MAP, "pre-entrypoint-script", Some("echo busy; sleep 600; true"));
    pod.start().wait_for_log("busy");
    assert_eq!(pod.stop(), 1);
}

fn lets_a_job_drain_and_deletes_no_supplied_runner(signal: Signal) {
    let (plain, migrated) = ("pppppppppPlain", "glrtr-mmmmmmmmmMigrated");
    let gitlab = gitlab_with(&[A, plain, migrated]);
    let runners = json!([{"name": "a", "config": {"executor": "shell"}}, {"name": "b"}, {"name": "c"}]);
    let mut pod = pod_with(&gitlab, json!({"runners": runners}), &[("a", A), ("b", plain), ("c", migrated)]);
    let job = gitlab.queue_script(A, "touch /tmp/began; until [ -f /tmp/go-on ]; do sleep 1; done");
    pod.start().wait_for_polls(&gitlab, &[plain, migrated]);
    pod.wait_until("the job", |pod| pod.path("/tmp/began").exists());

    pod.signal(signal);
    pod.wait_until("the loop's end", |pod| pod.process("runnermux-loop").is_none());
    pod.liveness().ok();
    // Without its record, GitLab would not let a cancelled job run its after_script.
    assert_eq!(gitlab.runner(A).unwrap().managers.len(), 1);
    assert_eq!((gitlab.job_status(job).as_str(), pod.exit_code()), ("running", None));

    pod.exec(&["touch", "/tmp/go-on"]);
    assert_eq!(pod.wait_for_exit(), 0);
    assert_eq!(gitlab.job_status(job), "success");
    assert_eq!((gitlab.runners().len(), calls(&gitlab, "DELETE", "/runners")), (3, 0));
    assert_eq!(gitlab.runner(A).unwrap().managers.len(), 0);
}

#[test]
#[ignore = "needs bubblewrap"]
fn quit_lets_a_job_drain() {
    lets_a_job_drain_and_deletes_no_supplied_runner(Signal::QUIT);
}

#[test]
#[ignore = "needs bubblewrap"]
fn term_lets_a_job_drain() {
    lets_a_job_drain_and_deletes_no_supplied_runner(Signal::TERM);
}

#[test]
#[ignore = "needs bubblewrap"]
fn stopping_the_old_pod_leaves_the_new_one_alone() {
    let gitlab = gitlab_with(&[A, B, C]);
    let [mut old, mut new] = [(); 2].map(|()| three(&gitlab, json!({})));
    for pod in [&mut old, &mut new] {
        // As the entrypoint of chart 0.68.0 does in every pod.
        std::fs::write(
            pod.volume_at("/home/gitlab-runner/.gitlab-runner").join(".runner_system_id"),
            "r_0123456789ab\n",
        )
        .unwrap();
        pod.start().wait_for_states(&["3 of 3"]);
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
fn the_container_ends_with_the_manager_and_a_crash_keeps_the_pods_records() {
    let gitlab = gitlab_with(&[A, B, C]);
    let mut pod = three(&gitlab, json!({}));
    for (signal, code, managers) in [("KILL", 137, 1), ("QUIT", 0, 0)] {
        pod.start().wait_for_polls(&gitlab, &[A]);
        let manager = pod.wait_for_manager();
        pod.exec(&["bash", "-c", &format!("kill -{signal} {manager}")]);
        assert_eq!((pod.wait_for_exit(), gitlab.runner(A).unwrap().managers.len()), (code, managers));
    }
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
