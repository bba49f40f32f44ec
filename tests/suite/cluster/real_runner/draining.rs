//! No job fails, and no pod is left, while the manager is replaced.

use serde_json::json;

use crate::cluster::jobs::UNTIL_TOLD;
use crate::cluster::release::{Release, TOKENS, token};

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn a_runner_moves_to_another_namespace_and_another_is_removed() {
    let release = Release::alone("helm4", "moving");
    let [from, to, gone] =
        ["from", "to", "gone"].map(|name| release.create_namespace(&format!("moving-{name}")));
    release.add_runners(&["moves", "leaves"]);
    let runner = |name: &str, namespace: &str| json!({"name": name, "config": {"kubernetes": {"namespace": namespace}}});
    release
        .deploy(json!({"rollout": "restart", "runners": [runner("moves", &from), runner("leaves", &gone)]}));
    let long = ["moves", "leaves"].map(|runner| release.start_long_job(runner, "true"));

    let short = release.with_jobs_arriving(&["moves", "leaves"], || {
        release.deploy(
            json!({"rollout": "restart", "runners": [runner("moves", &to), runner("leaves", &gone)]}),
        );
        release.deploy(json!({"rollout": "restart", "runners": [runner("moves", &to)]}));
    });
    let moved = release.start_long_job("moves", "true");
    assert_eq!(release.pod_of(moved)["metadata"]["namespace"], to);
    for job in [long[0], long[1], moved] {
        release.finish(job);
    }
    release.wait_until("the old managers' end", || release.manager_pods().len() == 1);
    let removed = release.gitlab.runner(&token("leaves")).unwrap().id;
    for job in short.into_iter().map(|job| release.gitlab.job(job)) {
        if job.runner != removed || job.status != "pending" {
            release.passes(job.id);
        }
    }
    release.wait_until_no_job_pod_is_left(&[&from, &to, &gone]);
}

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn a_stock_release_gains_the_post_renderer() {
    let mut release = Release::alone("helm4", "stock");
    release.values["readinessProbe"] = json!({"initialDelaySeconds": 1, "periodSeconds": 1});
    release.gitlab.add_runner(&token("only"));
    release.set_secret(TOKENS, "runner-token", &token("only"));
    release.set_secret(TOKENS, "runner-registration-token", "");
    release.upgrade_with(&[]).ok();
    let long = release.start_long_job("only", "true");
    let stock = release.managers();

    let short = release.with_jobs_arriving(&["only"], || {
        release.upgrade_with(&["--post-renderer=runnermux"]).ok();
        release.nudge();
        assert!(!stock.contains(&release.wait_for_rollout()));
    });
    release.finish(long);
    for job in short.into_iter().chain([release.queue("only", "true")]) {
        release.passes(job);
    }
    release.wait_until("the stock manager's end", || release.manager_pods().len() == 1);
    release.wait_until_no_job_pod_is_left(&["stock"]);
}

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn a_drain_survives_an_image_that_stops_with_term_and_keeps_after_script() {
    let mut release = Release::new("draining");
    release.values["image"]["tag"] = json!("stops-with-term");
    release.add_runners(&["a"]);
    let pod = release.deploy(json!({"runners": [{"name": "a"}]}));
    let passing = release.start_long_job("a", "true");
    let cancelled =
        release.start("a", json!({"script": UNTIL_TOLD, "after_script": "echo tidied $((6 * 7))"}));
    let manager = release.gitlab.job(passing).manager.unwrap();

    release.kubectl(&["delete", "pod", &pod, "--wait=false"]).ok();
    release.wait_until("the drain", || release.kubectl(&["logs", &pod]).stdout.contains("StopSignal"));
    release.gitlab.cancel_job(cancelled);
    let log = release.wait_for_end(cancelled).log();
    assert!(log.contains("tidied 42"), "{log}");
    release.finish(passing);

    release.wait_until("the old manager's end", || release.kubectl(&["get", "pod", &pod]).code == 1);
    assert!(!release.gitlab.runner(&token("a")).unwrap().managers.contains(&manager));
}
