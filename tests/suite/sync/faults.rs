//! However a run ends, and whatever GitLab or kubectl answers, the next ends with one working runner per claim.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::world::{DATA, SECRET, WEB, WithSecret, World, assert_has, failed, wait_until};
use crate::support::gitlab::{Fault, Rule, Scope};

/// One request at a time, so that the Nth is always the same one.
const ARGS: [&str; 2] = ["--prune", "--parallel=1"];

/// A fleet whose next sync takes every kind of step: create, update, renew and delete.
fn scenario() -> World {
    let world = World::new();
    world.create_secret(SECRET, world.with_every_kind_of_step());
    world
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
                    world.assert_settled(world.secret());
                }
            });
        }
    });
    steps.into_inner()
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
    world.assert_settled(world.secret());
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

/// One fault never costs a run: the client retries, or finds what it created.
#[test]
#[ignore = "needs the API server"]
fn any_request_may_get_500() {
    let steps = for_each_step(|world, n| {
        world.gitlab.inject(Rule::new(Fault::Status(500)).nth(n));
        world.sync(&ARGS).ok();
        world.gitlab.requests().len() >= n
    });
    assert!(steps >= 15, "only {steps} requests");
}

#[test]
#[ignore = "needs the API server"]
fn every_request_may_get_429_or_lose_its_reply_once() {
    for fault in [Fault::RateLimit(0), Fault::LostReply] {
        let world = scenario();
        // A rule counts only the requests that the earlier ones let pass, so every other request fails.
        (1..100).for_each(|n| world.gitlab.inject(Rule::new(fault.clone()).nth(n)));
        world.sync(&ARGS).ok();
        assert!(world.gitlab.requests().len() >= 30);
        world.assert_settled(world.secret());
        world.gitlab.heal();
        world.unchanged_by(|| world.sync(&ARGS).ok());
    }
}

#[test]
#[ignore = "needs the API server"]
fn a_create_is_not_repeated_while_it_may_have_worked() {
    for (fault, fails, runners) in
        [(Fault::StatusAfter(500), false, 1), (Fault::Status(504), true, 0), (Fault::Hang, true, 0)]
    {
        let world = World::new();
        world.group_claim("web", WEB);
        world.gitlab.inject(Rule::new(fault).route("POST", "/user/runners").times(1));
        assert_eq!((world.sync(&["--request-timeout=3"]).code == 1, world.names().len()), (fails, runners));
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
