//! Whatever goes wrong in one run, the next ends with one working runner per claim.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::world::{DATA, SECRET, WEB, World, assert_has, failed, wait_until};
use crate::support::gitlab::{Fault, Rule, Scope};

/// One request at a time, so that the Nth is always the same one.
const ARGS: [&str; 2] = ["--prune", "--parallel=1"];

/// A fleet whose next sync takes every kind of step: create, update, renew and delete.
fn scenario() -> World {
    let world = World::new();
    let mut data = json!({"other": "untouched"});
    for (name, group) in [("kept", WEB), ("old", DATA)] {
        let mut state = world.gitlab.state();
        let runner = state.add_runner(Scope::Group(group));
        runner.description = name.into();
        runner.note = Some(format!("runnermux/v1 owner=platform env= runner={name}"));
        let record = json!({"version": 1, "gitlab": world.gitlab.url(), "owner": "platform", "environment": "", "id": runner.id});
        data[name] = json!(runner.token);
        data[format!("{name}.runnermux")] = json!(record.to_string());
    }
    world.gitlab.revoke(data["kept"].as_str().unwrap());
    world.create_secret(SECRET, data);
    world.group_claim("kept", WEB);
    world.platform(json!({"runners": [{"name": "new", "gitlab": {"group": "acme/web"}}]}));
    world
}

#[track_caller]
fn assert_settled(world: &World) {
    let secret = world.assert_serves(&["kept", "new"]);
    assert_eq!(Vec::from_iter(secret.keys()), ["kept", "kept.runnermux", "new", "new.runnermux", "other"]);
    assert_eq!(secret["other"], "untouched");
    let kept = world.gitlab.runner(&secret["kept"]).unwrap();
    assert_eq!((kept.id, kept.tags), (1, vec!["kept".to_owned()]));
}

/// Runs `case` for N = 1, 2, ... on fresh scenarios until it says that there was no Nth step, and
/// returns how many steps there were. A few run at once, since they mostly sleep.
fn for_each_step(case: impl Fn(&World, usize) -> bool + Sync) -> usize {
    let (next, steps) = (AtomicUsize::new(1), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                loop {
                    let (n, world) = (next.fetch_add(1, Ordering::SeqCst), scenario());
                    if !case(&world, n) {
                        return;
                    }
                    steps.fetch_add(1, Ordering::SeqCst);
                    world.gitlab.heal();
                    let output = world.sync(&ARGS);
                    assert_eq!(output.code, 0, "after step {n}: {output:#?}");
                    assert_settled(&world);
                }
            });
        }
    });
    steps.into_inner()
}

/// One fault never costs a run: the client retries, or finds what it created.
fn fail_each_request(fault: Fault) {
    let steps = for_each_step(|world, n| {
        world.gitlab.inject(Rule::new(fault.clone()).nth(n));
        let output = world.sync(&ARGS);
        assert_eq!(output.code, 0, "request {n}: {output:#?}");
        assert_eq!(world.names(), ["kept", "new"], "request {n}");
        world.gitlab.requests().len() >= n
    });
    assert!(steps >= 15, "only {steps} requests");
}

#[test]
#[ignore = "needs the API server"]
fn any_request_may_get_429() {
    fail_each_request(Fault::RateLimit(0));
}

#[test]
#[ignore = "needs the API server"]
fn any_request_may_get_500() {
    fail_each_request(Fault::Status(500));
}

#[test]
#[ignore = "needs the API server"]
fn any_reply_may_be_lost() {
    fail_each_request(Fault::LostReply);
}

#[test]
#[ignore = "needs the API server"]
fn sync_may_be_killed_after_any_request() {
    let steps = for_each_step(|world, n| {
        world.gitlab.inject(Rule::new(Fault::HangAfter).nth(n));
        let mut sync = world.spawn_sync(&ARGS);
        wait_until(|| world.gitlab.requests().len() >= n || sync.try_wait().unwrap().is_some());
        sync.kill().unwrap();
        !sync.wait().unwrap().success()
    });
    assert!(steps >= 15, "only {steps} requests");
}

#[test]
#[ignore = "needs the API server"]
fn sync_may_be_killed_before_or_after_any_call_of_kubectl() {
    let steps = for_each_step(|world, n| {
        // The wrapper's parent is the sync that this test started.
        let step = format!(
            r#"step() {{ echo >>steps; [ "$(wc -l <steps)" -lt {n} ] || {{ kill -9 $PPID; exit; }}; }}"#
        );
        world.wrap_kubectl(&format!("{step}\nstep; real \"$@\" || exit; step"));
        let killed = world.sync(&ARGS).code == -1;
        world.unwrap_kubectl();
        killed
    });
    assert!(steps >= 8, "only {steps} steps");
}

#[test]
#[ignore = "needs the API server"]
fn a_create_is_not_repeated_while_it_may_have_worked() {
    for (fault, code, runners) in
        [(Fault::StatusAfter(500), 0, 1), (Fault::Status(504), 1, 0), (Fault::Hang, 1, 0)]
    {
        let world = World::new();
        world.group_claim("web", WEB);
        world.gitlab.inject(Rule::new(fault).route("POST", "/user/runners").times(1));
        assert_eq!((world.sync(&["--request-timeout=3"]).code, world.names().len()), (code, runners));
        assert_eq!(
            world.gitlab.requests().iter().filter(|request| request.is("POST", "/user/runners")).count(),
            1
        );
        world.sync(&[]).ok();
        world.assert_serves(&["web"]);
    }
}

#[test]
#[ignore = "needs the API server"]
fn one_teams_403_or_missing_group_stops_no_other() {
    let world = World::new();
    world.group_claim("data", DATA);
    world.group_claim("typo", 404);
    world.group_claim("web", WEB);
    world.gitlab.state().forbidden.insert(Scope::Group(DATA));
    assert_has(&failed(world.sync(&[])), &["`data`", "group 12", "403", "`typo`", "cannot find group 404"]);
    world.assert_serves(&["web"]);

    // Losing the right later costs that team neither its runner nor its token.
    world.unclaim("typo");
    world.gitlab.state().forbidden.clear();
    world.sync(&[]).ok();
    world.gitlab.state().forbidden.insert(Scope::Group(DATA));
    world.group_claim("more", WEB);
    assert_has(&failed(world.sync(&["--prune"])), &["`data`", "403"]);
    world.assert_serves(&["data", "more", "web"]);
}

#[test]
#[ignore = "needs the API server"]
fn a_write_by_somebody_else_or_a_lost_reply_from_the_cluster_loses_nothing() {
    let world = scenario();
    world.wrap_kubectl(&format!(
        r#"case $* in *" patch "*) echo >>patches ;; *) real "$@"; exit ;; esac
        case $(($(wc -l <patches))) in
          1) real "$1" annotate secret {SECRET} meanwhile=yes </dev/null >/dev/null; real "$@" ;;
          3) real "$@" >/dev/null; exit 1 ;;
          *) real "$@" ;;
        esac"#
    ));
    world.sync(&ARGS).ok();
    assert_settled(&world);
    assert_eq!(world.secret_object()["metadata"]["annotations"], json!({"meanwhile": "yes"}));
}

#[test]
#[ignore = "needs the API server"]
fn no_token_is_made_that_could_not_be_stored() {
    let world = World::offline();
    world.group_claim("web", WEB);
    assert_has(&world.unchanged_by(|| failed(world.sync(&[]))), &["the namespace does not exist"]);

    world.kubectl(&["create", "namespace", &world.namespace], "");
    world.sync(&[]).ok();
    world.gitlab.revoke(&world.secret()["web"]);
    world.kubectl(&["create", "role", "read", "--verb=get", "--resource=secrets"], "");
    world.kubectl(&["create", "rolebinding", "read", "--role=read", "--user=reader"], "");
    world.wrap_kubectl(r#"real --as=reader "$@""#);
    assert_has(&world.unchanged_by(|| failed(world.sync(&[]))), &["cannot write Secret", "forbidden"]);
}
