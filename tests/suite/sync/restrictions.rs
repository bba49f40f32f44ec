//! A pause, a protection, a lock or a timeout that was set in GitLab stays.

use serde_json::{Value, json};

use super::world::{DATA, WEB, WithSecret, World, assert_has, failed, wait_until};
use crate::support::gitlab::{Fault, Rule, Runner};

const ALL: (bool, bool, bool, Option<u64>) = (true, true, true, Some(900));

fn restrictions(world: &World) -> (bool, bool, bool, Option<u64>) {
    let runner = world.runner("web");
    (runner.paused, runner.access_level == "ref_protected", runner.locked, runner.maximum_timeout)
}

fn restrict(runner: &mut Runner) {
    (runner.paused, runner.locked, runner.maximum_timeout) = (true, true, Some(900));
    runner.access_level = "ref_protected".into();
}

fn declare(world: &World, gitlab: Value) {
    world.platform(json!({"runners": [{"name": "web", "gitlab": gitlab}]}));
}

#[test]
#[ignore = "needs the API server"]
fn they_are_kept_and_reported_through_updates_renewals_and_a_change_of_scope() {
    let world = World::new();
    world.group_claim("web", WEB);
    world.sync(&[]).ok();
    world.edit_runner(1, restrict);
    let kept = "locked, maximumTimeout:900, paused, protected, as set in GitLab";
    assert_has(&world.unchanged_by(|| world.sync(&[]).ok()), &[&format!("keep web #1: {kept}")]);
    assert_has(&world.status(&["--exit-code"]).ok(), &[kept]);

    world.claim("web", json!({"groupId": WEB, "tags": ["other"]}));
    world.gitlab.revoke(&world.secret()["web"]);
    assert_has(&world.sync(&[]).ok(), &["update web #1: tags\n", "renew web"]);
    assert_eq!(restrictions(&world), ALL);

    world.group_claim("web", DATA);
    assert_has(&world.sync(&["--prune"]).ok(), &["create web", kept, "Deleted: 1."]);
    world.unchanged_by(|| world.sync(&[]).ok());
    assert_eq!(restrictions(&world), ALL);
}

#[test]
#[ignore = "needs the API server"]
fn the_files_can_declare_the_opposite() {
    let world = World::new();
    declare(&world, json!({"group": WEB, "maximumTimeout": 3600}));
    world.sync(&[]).ok();
    // The timeout is no longer the one that `sync` set, so deleting its line does not lift it.
    world.edit_runner(1, restrict);
    declare(&world, json!({"group": WEB}));
    world.sync(&[]).ok();
    assert_eq!(restrictions(&world), ALL);

    declare(
        &world,
        json!({"group": WEB, "paused": false, "protected": false, "locked": false, "maximumTimeout": 0}),
    );
    world.sync(&[]).ok();
    assert_eq!(restrictions(&world), (false, false, false, None));
    world.unchanged_by(|| world.sync(&[]).ok());
}

#[test]
#[ignore = "needs the API server"]
fn a_pause_during_the_run_is_not_undone_by_an_update() {
    let world = World::new();
    world.group_claim("web", WEB);
    world.sync(&[]).ok();
    world.claim("web", json!({"groupId": WEB, "tags": ["other"]}));
    world.gitlab.inject(Rule::new(Fault::Hang).route("PUT", "/runners/1"));
    let mut sync = world.spawn_sync(&[]);
    wait_until(|| world.gitlab.requests().iter().any(|request| request.method == "PUT"));
    world.edit_runner(1, restrict);
    world.gitlab.heal();
    assert!(sync.wait().unwrap().success());
    assert_eq!((restrictions(&world), world.runner("web").tags), (ALL, vec!["other".to_owned()]));
}

#[test]
#[ignore = "needs the API server"]
fn a_runner_that_is_declared_again_loses_the_pause_of_prune_and_no_other() {
    for was_paused in [false, true] {
        let world = World::new();
        world.group_claim("web", WEB);
        world.sync(&[]).ok();
        world.gitlab.set_job_status(world.gitlab.queue_job(&world.secret()["web"]), "running");
        world.edit_runner(1, |runner| runner.paused = was_paused);
        world.unclaim("web");
        failed(world.sync(&["--prune", "--allow-empty", "--drain-timeout=0"]));
        assert!(world.runner("web").paused);

        world.group_claim("web", WEB);
        world.sync(&[]).ok();
        assert_eq!(world.runner("web").paused, was_paused);
    }
}
