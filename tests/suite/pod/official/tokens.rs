//! Good, bad and changing tokens, in every kind of pod.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::json;

use super::{A, B, C, CHART, assert_has, gitlab_with, pod_with, render, three};
use crate::pod::rig::{Pod, Shell};
use crate::support::corpus;
use crate::support::gitlab::GitLab;

const NEW: &str = "glrt-nnnnnnnnnHiddenN";

#[derive(Clone, Copy)]
enum User {
    AsCharted,
    Root,
    /// As OpenShift runs it, and with a read-only root.
    Arbitrary,
}

struct Variant(&'static str, Shell, User);

impl Variant {
    fn pod(&self, gitlab: &GitLab, tokens: &[(&str, &str)]) -> Pod {
        let runner = |name: &str, limit: u32| {
            let config = json!({"limit": limit, "kubernetes": {"namespace": format!("jobs-{name}")}});
            json!({"name": name, "token": {"secret": "tokens"}, "config": config})
        };
        let spec = json!({"runners": [runner("a", 1), runner("b", 2), runner("c", 3)]});
        let uid = if matches!(self.2, User::Arbitrary) { "runAsUser: 1000680000" } else { "runAsUser: 100" };
        let mut pod =
            Pod::new(&render(&corpus(self.0).replace("runAsUser: 100\n", &format!("{uid}\n")), spec), gitlab);
        pod.shell = self.1;
        pod.set_env("KUBERNETES_NAMESPACE", "pod-wide").set_env("RUNNER_TAG_LIST", "pod,wide");
        // The umbrella chart's cache credentials.
        pod.set_secret("gitlab-minio-secret", "accesskey", "minio");
        match self.2 {
            User::AsCharted => {}
            User::Root => pod.spec["securityContext"]["runAsUser"] = json!(0),
            User::Arbitrary => {
                assert_eq!(pod.spec["securityContext"]["runAsUser"], 1_000_680_000);
                pod.container()["securityContext"]["readOnlyRootFilesystem"] = json!(true);
            }
        }
        for (key, token) in tokens {
            pod.set_secret("tokens", key, token);
        }
        pod.start();
        pod
    }

    fn three_runners_poll_with_their_own_tokens_and_settings(&self) {
        let gitlab = gitlab_with(&[A, B, C]);
        let mut pod = self.pod(&gitlab, &[("a", A), ("b", B), ("c", C)]);
        pod.wait_for_polls(&gitlab, &[A, B, C]);

        assert_eq!(pod.runner_names(), ["a", "b", "c"]);
        for (name, token, limit) in [("a", A, 1), ("b", B, 2), ("c", C, 3)] {
            let runner = pod.runner(name);
            assert_eq!((&runner["token"], &runner["limit"]), (&json!(token), &json!(limit)));
            assert_eq!(runner["kubernetes"]["namespace"], format!("jobs-{name}"));
        }
        assert_eq!(pod.config()["concurrent"], 10);
        assert!(pod.config().get("listen_address").is_none_or(|address| address == "127.0.0.1:0"));
        let system_ids: BTreeSet<_> =
            gitlab.runners().into_iter().flat_map(|runner| runner.managers).collect();
        assert_eq!(system_ids.len(), 1, "{system_ids:?}");
        assert_eq!(pod.readiness().ok(), "3 of 3 runners serve; 1 needed\na: ready\nb: ready\nc: ready\n");
        pod.assert_hides(&["Hidden"]);
        assert_eq!(pod.stop(), 0);
    }

    fn broken_tokens_hold_back_only_their_runners(&self) {
        let gitlab = gitlab_with(&[C]);
        let pod = self.pod(&gitlab, &[("a", A), ("c", &format!("{C}\n"))]);
        pod.wait_for_polls(&gitlab, &[C]);

        assert_eq!(pod.runner_names(), ["c"]);
        pod.liveness().ok();
        assert_eq!(
            pod.readiness().ok(),
            "1 of 3 runners serve; 1 needed\n\
             a: rejected: GitLab refuses the token in /runnermux/secrets/tokens/a\n\
             b: no token: /runnermux/secrets/tokens/b is missing or empty\n\
             c: ready\n"
        );
        assert_has(&pod.log(), "runner \"a\": rejected: GitLab refuses the token in");
        assert_has(&pod.log(), "is missing or empty; next try when it appears");
        pod.assert_hides(&["Hidden"]);
    }

    fn new_tokens_are_used_without_a_restart(&self) {
        let gitlab = gitlab_with(&[A, B, C, NEW]);
        let mut pod = self.pod(&gitlab, &[("a", A), ("c", C)]);
        pod.wait_for_polls(&gitlab, &[A, C]);
        let manager = pod.manager_pid();

        let changed = Instant::now();
        pod.set_secret("tokens", "b", B).set_secret("tokens", "a", NEW);
        pod.wait_for_polls(&gitlab, &[B, NEW, C]);
        assert!(changed.elapsed() < Duration::from_secs(15), "{:?}", changed.elapsed());
        assert_eq!(pod.manager_pid(), manager);
        assert_eq!(pod.runner_names(), ["a", "b", "c"]);
        assert!(!pod.config_text().contains(A));
        // Up to chart 0.32 there is no init process to collect orphans.
        let orphan = |process: &crate::pod::rig::Process| process.zombie && process.parent == 1;
        assert!(!pod.processes().iter().any(orphan), "{:#?}", pod.processes());
        pod.assert_hides(&["Hidden"]);
    }
}

macro_rules! variants {
    ($($module:ident: $chart:expr, $shell:ident, $user:ident;)*) => {$(
        mod $module {
            use super::*;
            const VARIANT: Variant = Variant($chart, Shell::$shell, User::$user);
            variants!(@test three_runners_poll_with_their_own_tokens_and_settings);
            variants!(@test broken_tokens_hold_back_only_their_runners);
            variants!(@test new_tokens_are_used_without_a_restart);
        }
    )*};
    (@test $claim:ident) => {
        #[test]
        #[ignore = "needs bubblewrap"]
        fn $claim() {
            VARIANT.$claim();
        }
    };
}

variants! {
    busybox: CHART, BusyBox, AsCharted;
    dash: CHART, Dash, AsCharted;
    bash: CHART, Bash, AsCharted;
    chart_0_30: "chart-0.30.0-default.yaml", BusyBox, AsCharted;
    chart_0_64: "chart-0.64.1-default.yaml", Dash, AsCharted;
    umbrella: "umbrella-9.10.0-default.yaml", BusyBox, AsCharted;
    root: "chart-0.90.1-root.yaml", Dash, Root;
    root_on_chart_0_26: "chart-0.26.0-default.yaml", Dash, Root;
    arbitrary_uid: CHART, Bash, Arbitrary;
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_runner_outlives_a_bad_replacement_or_the_loss_of_its_key() {
    let gitlab = gitlab_with(&[A, B, C]);
    let mut pod = three(&gitlab, json!({}));
    pod.start().wait_for_polls(&gitlab, &[A, B, C]);

    pod.set_secret(super::SECRET, "a", NEW).set("Secret", super::SECRET, "b", None);
    pod.wait_until("both causes", |pod| {
        let lines = pod.readiness().ok();
        lines.contains("a: serves with its earlier values; rejected")
            && lines.contains("b: serves with its earlier values; no token")
    });
    pod.wait_for_polls(&gitlab, &[A, B, C]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn readiness_waits_for_min_ready() {
    let gitlab = gitlab_with(&[A, B]);
    let mut pod = three(&gitlab, json!({"minReady": "all"}));
    pod.start().wait_for_polls(&gitlab, &[A, B]);
    let probe = pod.readiness();
    assert_eq!((probe.code, probe.stdout.lines().next()), (1, Some("2 of 3 runners serve; 3 needed")));

    gitlab.add_runner(C);
    pod.wait_until("readiness", |pod| pod.readiness().code == 0);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_runner_that_stays_broken_is_retried_but_logged_once() {
    let gitlab = gitlab_with(&[B, C]);
    let mut pod = three(&gitlab, json!({}));
    let tries =
        || gitlab.requests().iter().filter(|call| call.token() == Some(A)).map(|call| call.at).collect();
    pod.start().wait_until("three tries", |_| Vec::len(&tries()) >= 3);

    let tries: Vec<Instant> = tries();
    assert!(tries[1] - tries[0] >= Duration::from_secs(2) && tries[2] - tries[1] >= Duration::from_secs(4));
    assert_eq!(pod.log().matches("runner \"a\"").count(), 1, "{}", pod.log());
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_uid_without_a_home_is_told_the_remedy() {
    let gitlab = gitlab_with(&[A]);
    let mut pod = pod_with(&gitlab, json!({"runners": [{"name": "a"}]}), &[("a", A)]);
    pod.spec["securityContext"]["runAsUser"] = json!(1_000_680_000);
    assert_eq!(pod.start().wait_for_exit(), 1);
    assert_has(&pod.log(), "set HOME=/home/gitlab-runner");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_runner_joins_though_the_clock_was_set_back() {
    let gitlab = gitlab_with(&[A, B, C]);
    let mut pod = three(&gitlab, json!({}));
    pod.set("Secret", super::SECRET, "b", None).start().wait_for_polls(&gitlab, &[A]);
    let tomorrow = std::time::SystemTime::now() + Duration::from_secs(86400);
    std::fs::File::open(pod.config_path()).unwrap().set_modified(tomorrow).unwrap();
    pod.wait_until("a reload", |pod| pod.log().matches("Configuration loaded").count() > 1);
    pod.set_secret(super::SECRET, "b", B).wait_for_polls(&gitlab, &[B]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_runner_that_the_manager_saved_over_joins_again() {
    let gitlab = gitlab_with(&[A, B, C]);
    let mut pod = three(&gitlab, json!({}));
    pod.set("Secret", super::SECRET, "b", None).start().wait_for_polls(&gitlab, &[A]);
    let in_its_memory = pod.config_text();
    pod.set_secret(super::SECRET, "b", B).wait_for_log("runner \"b\": ready");

    // As a manager before 18.1 does when it rotates another runner's token.
    std::fs::write(pod.config_path(), in_its_memory).unwrap();
    pod.wait_until("b's return", |pod| pod.runner_names() == ["a", "b", "c"]);
    pod.wait_for_polls(&gitlab, &[A, B, C]);
    assert_eq!(super::calls(&gitlab, "POST", "/runners/verify"), 4);
}
