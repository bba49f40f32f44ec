//! What `sync` needs before it starts, and how it says so.

use std::process::Stdio;

use serde_json::json;

use super::world::{SECRET, WEB, WithSecret, World, assert_has, assert_no_token, failed};
use crate::support::gitlab::ACCESS_TOKEN;
use crate::support::{BINARY, Output};

/// A run with no cluster to talk to.
fn sync(world: &World, args: &[&str], variables: &[(&str, &str)]) -> Output {
    let mut command = world.files.command(BINARY);
    command.args(["sync", "-f", "runnermux.yaml", "--claims", "claims"]).args(args);
    world.run(command.envs(variables.iter().copied()))
}

#[test]
fn each_missing_piece_is_named_before_any_request() {
    let world = World::offline();
    world.group_claim("web", WEB);
    let url = world.gitlab.url();
    let both = [("CI_SERVER_URL", url.as_str()), ("GITLAB_TOKEN", ACCESS_TOKEN)];

    let no_url = sync(&world, &[], &both[1..]);
    assert_eq!(no_url.code, 2);
    assert_has(&no_url.stderr, &["--gitlab-url"]);
    assert_has(&sync(&world, &[], &both[..1]).refused(), &["GITLAB_TOKEN", "--token-file"]);
    assert_has(
        &sync(&world, &["--token-file", ACCESS_TOKEN], &both).refused(),
        &["cannot read", "--token-file"],
    );
    world.files.write("token", format!("{ACCESS_TOKEN}\nsecond line\n"));
    assert_has(&sync(&world, &["--token-file=token"], &both).refused(), &["more than a token"]);
    let with_password = url.replace("//", &format!("//me:{ACCESS_TOKEN}@"));
    assert_has(&sync(&world, &["--gitlab-url", &with_password], &both).refused(), &["credentials"]);
    assert_has(
        &sync(&world, &[], &[both[0], both[1], ("PATH", "claims")]).refused(),
        &["cannot run kubectl"],
    );

    world.platform(json!({"managed": {}}));
    assert_has(&sync(&world, &[], &both).refused(), &["spec.managed.owner"]);
    world.platform(json!({"target": {}}));
    assert_has(&sync(&world, &[], &both).refused(), &["spec.target.namespace"]);
    assert!(world.gitlab.requests().is_empty());
}

#[test]
fn help_has_an_example_and_no_value_from_the_environment() {
    let world = World::offline();
    for verb in ["sync", "status"] {
        let mut command = world.files.command(BINARY);
        command.args([verb, "--help"]).env("CI_SERVER_URL", format!("https://me:{ACCESS_TOKEN}@example.com"));
        assert_has(&world.run(&mut command).ok(), &[&format!("runnermux {verb} -f")]);
    }
}

#[test]
#[ignore = "needs the API server"]
fn the_access_token_may_come_from_a_file() {
    let world = World::new();
    world.group_claim("web", WEB);
    world.files.write("token", format!("{ACCESS_TOKEN}\n"));
    world.run(world.command("sync", &["--token-file=token"]).env("GITLAB_TOKEN", "wrong-one")).ok();
    world.assert_serves(&["web"]);
    let mut status = world.command("status", &["--token-file=token", "--exit-code"]);
    assert_has(&world.run(status.env_remove("GITLAB_TOKEN")).ok(), &["web Ready"]);
}

#[test]
#[ignore = "needs the API server"]
fn a_plan_that_cannot_be_printed_is_not_carried_out() {
    let world = World::new();
    world.group_claim("web", WEB);
    for verb in ["sync", "status"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = world
            .unchanged_by(|| world.command(verb, &[]).stdin(Stdio::null()).stdout(writer).output().unwrap());
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_no_token(&stderr);
        let code = output.status.code().unwrap();
        assert_has(&failed(Output { code, stdout: String::new(), stderr }), &["cannot write"]);
    }
}

#[test]
#[ignore = "needs the API server"]
fn three_scopes_are_enough_for_sync_and_one_for_status_and_a_missing_one_is_named() {
    let token = |scopes: &str| format!("{ACCESS_TOKEN}.{scopes}");
    for (scopes, missing) in [
        ("create_runner.manage_runner", "read_api"),
        ("read_api.manage_runner", "create_runner"),
        ("read_api.create_runner", "manage_runner"),
    ] {
        let world = World::new();
        world.create_secret(SECRET, world.with_every_kind_of_step());
        let sync = |scopes: &str| world.sync_with(&["--prune"], &[("GITLAB_TOKEN", &token(scopes))]);
        assert_has(&failed(sync(scopes)), &[&format!("needs the scope `{missing}`")]);
        sync(&format!("{scopes}.{missing}")).ok();
        world.assert_settled(world.secret());
        world.run(world.command("status", &["--exit-code"]).env("GITLAB_TOKEN", token("read_api"))).ok();
    }
}
