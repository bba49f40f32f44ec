//! `sync` changes only the runners that its Secret shows to be its own.

use serde_json::json;

use super::world::{DATA, SECRET, WEB, WithSecret, World, assert_has, failed};
use crate::support::gitlab::{Fault, Rule, Scope};

/// Two fleets of one owner in one GitLab. The first has synced `web` and `data`.
fn two_fleets() -> (World, World) {
    let (first, second) = (World::new(), World::new());
    first.group_claim("web", WEB);
    first.group_claim("data", DATA);
    first.sync(&[]).ok();
    (first, second)
}

fn sync_beside(first: &World, second: &World, args: &[&str]) -> crate::support::Output {
    second.sync_with(args, &[("CI_SERVER_URL", &first.gitlab.url())])
}

#[test]
#[ignore = "needs the API server"]
fn fleets_of_one_owner_prune_only_their_own_runners() {
    let (first, second) = two_fleets();
    // A name may be used twice, in different groups.
    second.group_claim("web", DATA);
    let before = first.gitlab.runners();
    let plan = sync_beside(&first, &second, &["--prune"]).ok();
    assert_has(&plan, &["leave data #", "leave web #", "--adopt", "Deleted: 0."]);
    first.unchanged_by(|| first.sync(&["--prune"]).ok());

    second.unclaim("web");
    assert_has(&sync_beside(&first, &second, &["--prune", "--allow-empty"]).ok(), &["Deleted: 1."]);
    first.assert_serves(&["data", "web"]);
    assert!(
        first.gitlab.runners().iter().zip(before).all(|(now, then)| now.token == then.token && !now.paused)
    );
}

#[test]
#[ignore = "needs the API server"]
fn a_namesake_in_the_same_group_is_refused_until_it_is_adopted_and_is_not_taken_back() {
    let (first, second) = two_fleets();
    second.group_claim("web", WEB);
    let id = first.runner("web").id;
    assert_has(
        &first.unchanged_by(|| failed(sync_beside(&first, &second, &["--prune"]))),
        &["`web`", "--adopt"],
    );
    let status = second.status(&["--gitlab-url", &first.gitlab.url()]).ok();
    assert_has(&status, &["web Unknown", "--adopt"]);

    assert_has(&sync_beside(&first, &second, &["--adopt"]).ok(), &["adopt web", "renew web"]);
    assert_eq!(first.gitlab.runner(&second.secret()["web"]).unwrap().id, id);
    assert_has(&first.unchanged_by(|| failed(first.sync(&["--prune"]))), &["`web`", "--adopt"]);

    first.unclaim("web");
    assert_has(&first.sync(&["--prune"]).ok(), &["leave web", "forget web", "Deleted: 0."]);
    first.unchanged_by(|| sync_beside(&first, &second, &["--prune"]).ok());
}

/// To `sync`, another cluster with the same namespace and Secret's name looks the same.
#[test]
#[ignore = "needs the API server"]
fn a_lost_secret_needs_adopt() {
    let (world, _) = two_fleets();
    world.lose_secret();
    world.unclaim("data");
    assert_has(&world.unchanged_by(|| failed(world.sync(&["--prune"]))), &["`web`", "--adopt"]);
    world.unchanged_by(|| world.sync(&["--adopt", "--prune", "--dry-run"]).ok());
    world.sync(&["--adopt", "--prune"]).ok();
    world.assert_serves(&["web"]);
    assert!(world.runner("web").id <= 2);
    world.unchanged_by(|| world.sync(&["--prune"]).ok());
}

#[test]
#[ignore = "needs the API server"]
fn a_runner_whose_token_was_never_stored_is_found_by_its_own_fleet_alone() {
    let (first, second) = (World::new(), World::new());
    for world in [&first, &second] {
        world.group_claim("web", WEB);
    }
    // The second fleet reserves the name, and makes nothing. The first makes a runner, and gets no token.
    first.gitlab.inject(Rule::new(Fault::Status(403)).route("POST", "/user/runners").times(1));
    failed(sync_beside(&first, &second, &[]));
    first.gitlab.inject(Rule::new(Fault::LostReply).route("POST", "/user/runners"));
    first.gitlab.inject(Rule::new(Fault::Status(403)).route("POST", "/runners/1/reset_authentication_token"));
    assert_has(&failed(first.sync(&[])), &["created, but without a token"]);
    first.gitlab.heal();

    assert_has(&first.unchanged_by(|| failed(sync_beside(&first, &second, &[]))), &["--adopt"]);
    first.sync(&[]).ok();
    first.assert_serves(&["web"]);
}

#[test]
#[ignore = "needs the API server"]
fn managers_that_share_an_owner_and_a_secret_are_told_apart_by_their_names() {
    let world = World::new();
    let fleet = |manager: &str, runner: &str| {
        let runners = [json!({"name": runner, "gitlab": {"group": WEB}})];
        world
            .platform(json!({"target": {"namespace": world.namespace, "name": manager}, "runners": runners}));
    };
    let prune = |args: &[&str]| world.run(world.without_claims("sync").arg("--prune").args(args));
    for name in ["one", "two"] {
        fleet(name, name);
        prune(&[]).ok();
    }
    let secret = world.assert_serves(&["one", "two"]);

    fleet("renamed", "two");
    assert_has(&world.unchanged_by(|| failed(prune(&[]))), &["\"two\"", "--adopt"]);
    world.run(world.without_claims("sync").arg("--adopt")).ok();
    world.unchanged_by(|| prune(&[]).ok());
    assert_eq!(world.assert_serves(&["one", "two"])["two"], secret["two"]);
}

/// Earlier releases let two fleets take one runner in turn, so both Secrets hold its id.
#[test]
#[ignore = "needs the API server"]
fn a_dead_token_of_an_earlier_release_is_not_renewed_while_a_manager_runs_the_runner() {
    let world = World::new();
    world.create_secret(SECRET, world.with_every_kind_of_step());
    world.gitlab.revoke(&world.secret()["old"]);
    let before = world.gitlab.runners();
    for runner in &before {
        world.gitlab.state().contact(&runner.token, "s_another");
    }
    let output = world.sync(&["--prune"]);
    assert_has(&output.stdout, &["leave old"]);
    assert_has(&failed(output), &["`kept`", "--adopt"]);
    assert!(before.iter().all(|runner| world.gitlab.runner(&runner.token).is_some_and(|now| !now.paused)));

    // Nobody has run them for hours.
    world.gitlab.state().manager_contacts.values_mut().for_each(|at| *at = 0);
    world.sync(&["--prune"]).ok();
    world.assert_settled(world.secret());
}

#[test]
#[ignore = "needs the API server"]
fn a_record_or_a_mark_that_is_not_ours_blocks_the_runner() {
    let (world, _) = two_fleets();
    let record = world.secret()["web.runnermux"].clone();
    for (from, to, message) in [
        (r#""version":1"#, r#""version":2"#, "later runnermux"),
        (r#""environment":"""#, r#""environment":"prod""#, "environment \"prod\""),
    ] {
        world.edit_secret(json!({"web.runnermux": record.replace(from, to)}));
        assert_has(&world.unchanged_by(|| failed(world.sync(&["--prune", "--adopt"]))), &[message]);
    }
    world.edit_secret(json!({"web.runnermux": record.replace('}', r#","added":true}"#)}));
    world.unchanged_by(|| world.sync(&[]).ok());

    let mark = "runnermux/v1 owner=you env= runner=web";
    world.edit_runner(world.runner("web").id, |runner| runner.note = Some(mark.into()));
    assert_has(&world.unchanged_by(|| failed(world.sync(&["--adopt"]))), &["another mark"]);
}

#[test]
#[ignore = "needs the API server"]
fn a_working_token_proves_a_runner_and_an_id_alone_does_not() {
    let (world, _) = two_fleets();
    let (web, data) = (world.runner("web"), world.runner("data"));
    world.edit_secret(json!({"web.runnermux": null}));
    world.edit_runner(data.id, |runner| runner.note = None);
    world.gitlab.revoke(&data.token);
    assert_has(&world.sync(&["--prune"]).ok(), &["record web", "create data", "Deleted: 0."]);
    assert_eq!(world.runner("web").token, web.token);

    // Of two runners with one proof, as after two runs at once, the one whose token is stored stays.
    let note = world.runner("web").note;
    let twin = world.gitlab.state().add_runner(Scope::Group(WEB)).clone();
    world.edit_runner(twin.id, |runner| runner.note = note);
    world.edit_secret(json!({"web": twin.token}));
    assert_has(&world.sync(&["--prune"]).ok(), &[&format!("delete web #{}: replaced", web.id)]);
    assert_eq!(world.runner("web").token, twin.token);
}

#[test]
#[ignore = "needs the API server"]
fn nothing_is_created_while_an_unread_runner_could_be_it() {
    let world = World::new();
    world.gitlab.state().add_runner(Scope::Group(WEB));
    world.group_claim("web", WEB);
    world.gitlab.inject(Rule::new(Fault::Status(400)).route("GET", "/runners/1").times(1));
    assert_has(&world.unchanged_by(|| failed(world.sync(&[]))), &["cannot tell", "runner #1"]);
    // That is an inherited runner.
    world.gitlab.inject(Rule::new(Fault::Status(403)).route("GET", "/runners/1"));
    assert_has(&world.sync(&[]).ok(), &["create web"]);
}
