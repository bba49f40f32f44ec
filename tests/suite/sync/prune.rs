//! What is deleted, and above all what is not.

use serde_json::json;

use super::world::{DATA, SECRET, WEB, WithSecret, World, assert_has, failed, wait_until};
use crate::support::gitlab::{Fault, Rule, Scope};

/// Synced: `web`, and `old`, the only claim of its group.
fn two_runners() -> World {
    let world = World::new();
    world.group_claim("web", WEB);
    world.group_claim("old", DATA);
    world.sync(&[]).ok();
    world
}

#[test]
#[ignore = "needs the API server"]
fn a_removed_claim_is_deleted_only_with_prune() {
    let world = two_runners();
    world.unclaim("old");
    assert_has(&world.unchanged_by(|| world.sync(&[]).ok()), &["keep old", "--prune"]);
    assert_has(
        &world.unchanged_by(|| world.sync(&["--prune", "--dry-run"]).ok()),
        &["delete old", "1 to delete"],
    );

    world.sync(&["--prune"]).ok();
    assert_eq!(Vec::from_iter(world.assert_serves(&["web"]).into_keys()), ["web", "web.runnermux"]);
    world.unchanged_by(|| world.sync(&["--prune"]).ok());
}

#[test]
#[ignore = "needs the API server"]
fn other_owners_other_environments_and_hand_made_runners_are_never_touched() {
    let world = World::new();
    let fleet = |owner: &str, secret: &str| {
        world.platform(json!({"managed": {"owner": owner, "secret": secret}}));
    };
    world.gitlab.state().add_runner(Scope::Group(WEB)).description = "web".into();
    world.gitlab.state().add_runner(Scope::Group(WEB)).note =
        Some("runnermux/v2 owner=platform env= runner=web".into());
    world.group_claim("web", WEB);
    fleet("platform-2", "rival");
    world.sync(&[]).ok();
    world.platform(json!({"managed": {"owner": "platform", "secret": "prod"}, "environments": {"prod": {}}}));
    world.sync(&["--env", "prod"]).ok();
    // This fleet shares our Secret.
    world.unclaim("web");
    world.group_claim("lodger", WEB);
    fleet("lodger", SECRET);
    world.sync(&[]).ok();
    let (others, keys) = (world.gitlab.runners(), world.secret());
    assert_eq!(others.len(), 5);

    world.unclaim("lodger");
    world.group_claim("web", WEB);
    fleet("platform", SECRET);
    world.sync(&["--prune"]).ok();
    assert_eq!(world.runner("web").id, 6);
    world.unclaim("web");
    world.sync(&["--prune", "--allow-empty"]).ok();
    assert_eq!((world.gitlab.runners(), world.secret()), (others, keys));
}

#[test]
#[ignore = "needs the API server"]
fn an_empty_missing_or_broken_directory_prunes_nothing() {
    let world = two_runners();
    // The platform's own runner must not make the fleet look alive.
    world.platform(json!({"runners": [{"name": "own", "gitlab": {"group": WEB}}]}));
    let refusal = || world.unchanged_by(|| failed(world.sync(&["--prune"])));

    world.write("claims/old.yaml", "kind: [GitLabRunnerClaim\n");
    assert_has(&refusal(), &["old.yaml"]);
    world.unclaim("old");
    std::os::unix::fs::symlink("nowhere", world.path("claims/old.yaml")).unwrap();
    assert_has(&refusal(), &["old.yaml"]);
    world.unclaim("old");
    world.unclaim("web");
    assert_has(&refusal(), &["claims", "--allow-empty"]);
    world.write("claims/README.md", "Put claims here.");
    assert_has(&refusal(), &["claims", "--allow-empty"]);
    std::fs::remove_dir_all(world.path("claims")).unwrap();
    assert_has(&refusal(), &["claims"]);
}

#[test]
#[ignore = "needs the API server"]
fn a_runner_is_paused_and_its_job_ends_before_it_is_deleted() {
    let world = two_runners();
    let old = world.runner("old");
    let job = world.gitlab.queue_job(&old.token);
    world.gitlab.set_job_status(job, "running");
    world.unclaim("old");
    assert_has(&failed(world.sync(&["--prune", "--drain-timeout", "0"])), &["`old`", "still runs a job"]);
    assert!(world.runner("old").paused);

    world.gitlab.take_requests();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until(|| world.gitlab.requests().iter().any(|request| request.path.ends_with("/jobs")));
            assert_eq!(world.names(), ["old", "web"]);
            world.gitlab.finish_job(job);
        });
        world.sync(&["--prune"]).ok();
    });
    world.assert_serves(&["web"]);
}

#[test]
#[ignore = "needs the API server"]
fn a_runner_that_is_resumed_during_the_wait_stays() {
    let world = two_runners();
    let old = world.runner("old");
    let job = world.gitlab.queue_job(&old.token);
    world.gitlab.set_job_status(job, "running");
    world.unclaim("old");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until(|| world.gitlab.requests().iter().any(|request| request.path.ends_with("/jobs")));
            world.edit_runner(old.id, |runner| runner.paused = false);
            world.gitlab.finish_job(job);
        });
        assert_has(&failed(world.sync(&["--prune"])), &["resumed"]);
    });
    world.assert_serves(&["old", "web"]);
}

#[test]
#[ignore = "needs the API server"]
fn a_runner_that_moves_is_replaced_and_the_old_one_goes_last() {
    let world = two_runners();
    let first = world.runner("web");
    world.group_claim("web", DATA);
    world.gitlab.inject(Rule::new(Fault::Status(403)).route("POST", "/user/runners"));
    failed(world.sync(&["--prune"]));
    assert_eq!((world.runner("web").token, world.runner("web").paused), (first.token, false));

    world.gitlab.heal();
    world.sync(&[]).ok();
    assert_eq!(world.runner("web").scope, Scope::Group(DATA));
    assert_has(&world.unchanged_by(|| world.sync(&[]).ok()), &[&format!("keep web #{}: replaced", first.id)]);
    world.sync(&["--prune"]).ok();
    assert!(!world.assert_serves(&["old", "web"])["web.runnermux"].contains("former"));
}

#[test]
#[ignore = "needs the API server"]
fn the_last_runner_of_a_group_is_found_without_the_secret_or_an_admin() {
    let world = two_runners();
    world.gitlab.state().forbidden.insert(Scope::Instance);
    world.lose_secret();
    world.unclaim("old");
    world.sync(&["--prune", "--adopt"]).ok();
    world.assert_serves(&["web"]);
}

#[test]
#[ignore = "needs the API server"]
fn a_run_without_the_claims_deletes_none_of_them() {
    let world = two_runners();
    world.platform(json!({"runners": [{"name": "own", "gitlab": {"group": WEB}}]}));
    let prune = |args: &[&str]| world.run(world.without_claims("sync").arg("--prune").args(args));
    assert_has(&world.unchanged_by(|| failed(prune(&[]))), &["--claims", "--allow-empty"]);
    prune(&["--allow-empty"]).ok();
    world.assert_serves(&["own"]);
}

#[test]
#[ignore = "needs the API server"]
fn a_runner_that_left_management_but_is_still_declared_stays() {
    let world = two_runners();
    world.unclaim("old");
    world.platform(json!({"runners": [{"name": "old", "token": {"secret": "by-hand", "key": "token"}}]}));
    world.unchanged_by(|| world.sync(&["--prune"]).ok());
    world.platform(json!({"runners": [{"name": "renamed", "token": {"secret": SECRET, "key": "old"}}]}));
    world.unchanged_by(|| world.sync(&["--prune"]).ok());
    assert_eq!(world.names(), ["old", "web"]);
}

#[test]
#[ignore = "needs the API server"]
fn a_passed_over_file_stops_the_run() {
    for (file, is_emptied) in [("claims/old.yam", false), ("claims/old.yaml", true)] {
        let world = two_runners();
        world.platform(json!({"ignore": ["passed-over"]}));
        std::fs::rename(world.path("claims/old.yaml"), world.path(file)).unwrap();
        if is_emptied {
            world.write(file, "");
        }
        world.group_claim("new", WEB);
        let refusal = world.unchanged_by(|| failed(world.sync(&["--prune", "--allow-empty"])));
        assert_has(&refusal, &["passed-over", file]);

        std::fs::remove_file(world.path(file)).unwrap();
        world.sync(&["--prune"]).ok();
        world.assert_serves(&["new", "web"]);
    }
}

#[test]
#[ignore = "needs the API server"]
fn a_forgotten_environment_prunes_nothing() {
    let world = two_runners();
    let only_there = json!({"name": "own", "gitlab": {"group": WEB}});
    world.platform(json!({"environments": {"base": {}, "prod": {"runners": [only_there]}}}));
    world.unclaim("old");
    assert_has(&world.unchanged_by(|| failed(world.sync(&["--prune"]))), &["--env"]);
}
