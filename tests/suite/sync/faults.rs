//! However a run ends, and whatever kubectl meets, the next ends with one working runner per claim.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::world::{SECRET, WEB, WithSecret, World, assert_has, failed, wait_until};
use crate::support::gitlab::{Fault, Rule};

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
