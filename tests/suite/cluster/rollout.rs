//! Replacing the manager pod.

use serde_json::json;

use super::release::{Release, TOKENS, token};

#[test]
#[ignore = "needs the test cluster"]
fn a_rollout_in_which_every_token_is_bad_stalls_and_the_old_pod_serves_on() {
    let release = Release::under("helm3", "stalls");
    release.add_runners(&["a"]);
    let old = release.deploy(json!({"rollout": "restart", "runners": [{"name": "a"}]}));

    release.set_secret(TOKENS, "bad", &token("bad"));
    let spec = json!({"rollout": "restart", "runners": [{"name": "a", "token": {"key": "bad"}}]});
    let upgrade = release.upgrade(spec, &["--wait", "--timeout=15s"]);
    assert_eq!(upgrade.code, 1, "{upgrade:?}");
    let new = release.managers().into_iter().find(|pod| *pod != old).unwrap();
    release.wait_for_states(&new, &["0 of 1 runners serve", "a: rejected"]);

    release.nudge();
    release.passes(release.queue("a", "true"));
    assert!(release.managers().contains(&old));
    assert_eq!(release.states(&old), "1 of 1 runners serve; 1 needed\na: ready\n");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_generated_role_outlives_its_runner_and_serves_again_when_it_returns() {
    for helm in ["helm3", "helm4"] {
        let release = Release::under(helm, &format!("roles-{helm}"));
        let jobs = release.create_namespace(&format!("roles-{helm}-jobs"));
        let away = json!({"runners": [{"name": "a", "config": {"kubernetes": {"namespace": jobs}}}]});
        let home = json!({"runners": [{"name": "a"}]});
        let account = format!("--as=system:serviceaccount:{}:runner-gitlab-runner", release.namespace);
        let may_run_jobs = || {
            release.kubectl(&["auth", "can-i", "create", "pods", "--namespace", &jobs, &account]).code == 0
        };

        for spec in [&away, &home, &away] {
            release.upgrade(spec.clone(), &[]).ok();
            assert!(may_run_jobs(), "{helm}: {spec}");
        }
        for mut spec in [away, home] {
            spec["rbac"] = json!({"keep": false});
            release.upgrade(spec, &[]).ok();
        }
        release.wait_until("the Role's end", || !may_run_jobs());
    }
}
