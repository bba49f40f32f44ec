//! `rollout: live` on the kubelet. A job here only reads its variables, which the stand-in can do too.

use serde_json::{Value, json};

use super::release::{Release, TOKENS, token};

/// A runner whose jobs see this mark as `$MARK`.
pub fn marked(name: &str, mark: &str) -> Value {
    json!({"name": name, "config": {"environment": [format!("MARK={mark}")]}})
}

pub fn live(runners: &[Value]) -> Value {
    // Some of these fleets have few workers on purpose.
    json!({"rollout": "live", "allow": ["long-polling"], "runners": runners})
}

impl Release {
    /// Each manager pod, with the process id and the start time of its manager.
    pub fn manager_processes(&self) -> Vec<String> {
        let script = "cut -d ' ' -f 1,2,22 /proc/$(pgrep -f 'gitlab-runne[r] run')/stat";
        self.managers().iter().map(|pod| format!("{pod} {}", self.exec(pod, script).ok())).collect()
    }

    #[track_caller]
    pub fn assert_new_jobs_see(&self, runner: &str, mark: &str) {
        self.passes(self.queue(runner, &format!("test \"$MARK\" = {mark}")));
    }
}

fn changes_and_a_rollback_reach_both_replicas(helm: &str) {
    let mut release = Release::under(helm, &format!("live-{helm}"));
    release.values["replicas"] = json!(2);
    release.add_runners(&["a", "b"]);
    release.change(live(&[marked("a", "first"), marked("b", "first")]));
    let processes = release.manager_processes();
    assert_eq!(processes.len(), 2);

    let first = release.values.clone();
    release.gitlab.add_runner(&token("c"));
    release.set_secret(TOKENS, "c", &token("c"));
    release.values["concurrent"] = json!(30);
    let config = release.values["runners"]["config"].as_str().unwrap();
    let config =
        config.replace("namespace =", "#").replace("[[runners]]", "[[runners]]\n  output_limit = 77");
    release.values["runners"]["config"] = json!(config);
    release.change(live(&[marked("a", "second"), marked("c", "second")]));
    release.assert_new_jobs_see("a", "second");
    release.assert_new_jobs_see("c", "second");
    for pod in release.managers() {
        assert_eq!(release.states(&pod), "2 of 2 runners serve; 1 needed\na: ready\nc: ready\n");
        release.exec(&pod, "grep -x 'concurrent = 30' ~/.gitlab-runner/config.toml").ok();
        release.exec(&pod, "grep 'output_limit = 77' ~/.gitlab-runner/config.toml").ok();
    }

    release.values = first;
    release.write_set(live(&[marked("a", "first"), marked("b", "first")]));
    release.helm(&["rollback", "runner"]).ok();
    release.wait_for_settings().ok();
    release.assert_new_jobs_see("b", "first");
    assert_eq!(release.manager_processes(), processes);
}

#[test]
#[ignore = "needs the test cluster"]
fn changes_and_a_rollback_reach_both_replicas_under_helm_3() {
    changes_and_a_rollback_reach_both_replicas("helm3");
}

#[test]
#[ignore = "needs the test cluster"]
fn changes_and_a_rollback_reach_both_replicas_under_helm_4() {
    changes_and_a_rollback_reach_both_replicas("helm4");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_change_that_fails_leaves_its_runner_as_it_was_even_through_a_crash() {
    let release = Release::new("live-faults");
    release.add_runners(&["unloadable", "keyless", "good"]);
    release.change(live(&["unloadable", "keyless", "good"].map(|name| marked(name, "first"))));
    let pod = release.managers().remove(0);

    let mut spec = live(&["unloadable", "keyless", "good"].map(|name| marked(name, "second")));
    spec["runners"][1]["token"] = json!({"key": "absent"});
    // `check` refuses such a value, so it has to come by a patch.
    let template = json!({"data": {"config.template.unloadable.toml": "[[runners]]\nlimit = 'many'\n"}});
    spec["patches"] = json!([{"target": {"kind": "ConfigMap"}, "type": "merge", "patch": template}]);
    release.upgrade(spec, &[]).ok();
    let waited = release.wait_for_settings();
    let said = waited.stdout + &waited.stderr;
    assert_eq!(waited.code, 1, "{said}");
    assert!(said.contains("unloadable") && said.contains("keyless"), "{said}");

    release.exec(&pod, "kill -KILL $(pgrep -f 'gitlab-runne[r] run')");
    release.wait_until("the restart", || release.restarts(&pod) == 1);
    let earlier = ["unloadable: serves with its earlier values", "keyless: serves with its earlier values"];
    release.wait_for_states(&pod, &["3 of 3", earlier[0], earlier[1], "good: ready"]);
    for (runner, mark) in [("unloadable", "first"), ("keyless", "first"), ("good", "second")] {
        release.assert_new_jobs_see(runner, mark);
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn a_new_image_a_newly_named_secret_or_a_listen_address_replaces_the_pod() {
    let mut release = Release::new("live-replaced");
    release.add_runners(&["a"]);
    release.set_secret("another", "a", &token("a"));
    let mut spec = live(&[marked("a", "first")]);
    let mut pods = vec![release.deploy(spec.clone())];

    release.values["image"]["tag"] = json!("stops-with-term");
    pods.push(release.deploy(spec.clone()));
    spec["runners"][0]["token"] = json!({"secret": "another"});
    pods.push(release.deploy(spec.clone()));
    release.values["metrics"] = json!({"enabled": true});
    pods.push(release.deploy(spec));

    pods.dedup();
    assert_eq!(pods.len(), 4);
}
