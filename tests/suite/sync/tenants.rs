//! `sync` and `status` when one tenant's claim is faulty.

use serde_json::{Value, json};

use super::world::{DATA, WEB, WithSecret, World, assert_has, failed};
use crate::support::gitlab::{Fault, Rule};

fn write(world: &World, file: &str, text: &str) {
    let path = world.path(&format!("claims/{file}"));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

fn claim(name: &str, group: u64) -> String {
    let (version, spec) = ("gitlab-pipelines.svcs.puzl.cloud/v1", json!({"gitlab": {"groupId": group}}));
    json!({"apiVersion": version, "kind": "GitLabRunnerClaim", "metadata": {"name": name}, "spec": spec})
        .to_string()
}

/// Synced: `a` and `b` of the tenants `web` and `web-data`, whose names begin alike.
fn two_tenants() -> World {
    let world = World::new();
    world.platform(json!({"tenants": {"web": {"groups": [WEB]}, "web-data": {"groups": [DATA]}}}));
    for (tenant, group) in [("web", WEB), ("web-data", DATA)] {
        for name in ["a", "b"] {
            write(&world, &format!("{tenant}/{name}.yaml"), &claim(name, group));
        }
    }
    world.sync(&[]).ok();
    world
}

#[test]
#[ignore = "needs the API server"]
fn prune_deletes_nothing_of_a_tenant_with_a_faulty_claim_and_serves_the_others() {
    for faulty in [claim("a", DATA), "kind: [".to_owned(), String::new()] {
        let world = two_tenants();
        let before = world.runner("web-a").id;
        write(&world, "web/a.yaml", &faulty);
        write(&world, "web-data/new.yaml", &claim("new", DATA));
        for withdrawn in ["claims/web/b.yaml", "claims/web-data/b.yaml"] {
            std::fs::remove_file(world.path(withdrawn)).unwrap();
        }
        assert_has(&failed(world.sync(&["--prune"])), &["tenant `web`", "none of its runners is"]);
        world.assert_serves(&["web-a", "web-b", "web-data-a", "web-data-new"]);

        write(&world, "web/a.yaml", &claim("a", WEB));
        world.sync(&["--prune"]).ok();
        world.assert_serves(&["web-a", "web-data-a", "web-data-new"]);
        assert_eq!(world.runner("web-a").id, before);
    }
}

#[test]
#[ignore = "needs the API server"]
fn a_link_that_a_tenant_breaks_loses_no_runner() {
    let world = two_tenants();
    std::fs::remove_file(world.path("claims/web/b.yaml")).unwrap();
    std::os::unix::fs::symlink("nowhere", world.path("claims/web/more")).unwrap();
    write(&world, "web-data/new.yaml", &claim("new", DATA));
    failed(world.sync(&["--prune"]));
    world.assert_serves(&["web-a", "web-b", "web-data-a", "web-data-b", "web-data-new"]);
}

#[test]
#[ignore = "needs the API server"]
fn status_gives_no_two_rows_one_name() {
    let world = two_tenants();
    write(&world, "web/again.yaml", &claim("a", WEB));
    let table = world.status(&[]).ok();
    assert_eq!(table.lines().filter(|row| row.starts_with("web-a ")).count(), 1, "{table}");
    assert_has(&table, &["again.yaml"]);
}

#[test]
#[ignore = "needs the API server"]
fn status_names_each_tenant_and_the_claims_that_are_left_out() {
    let world = two_tenants();
    write(&world, "web/a.yaml", &claim("a", DATA));
    let report: Value = serde_json::from_str(&world.status(&["--format=json"]).ok()).unwrap();
    let runners = report["runners"].as_array().unwrap();
    let found: Value = runners
        .iter()
        .take(3)
        .map(|runner| json!([runner["name"], runner["tenant"], runner["phase"]]))
        .collect();
    assert_eq!(
        found,
        json!([["web-a", "web", "Pending"], ["web-b", "web", "Ready"], ["web-data-a", "web-data", "Ready"]])
    );
    assert_eq!(runners[0]["conditions"][0]["reason"], "LeftOut");
    failed(world.status(&["--exit-code"]));
}

#[test]
#[ignore = "needs the API server"]
fn nothing_of_a_tenant_with_a_faulty_claim_is_created_updated_or_renewed() {
    let world = two_tenants();
    write(&world, "web/a.yaml", "kind: [");
    write(&world, "web/new.yaml", &claim("new", WEB));
    let drifted = world.runner("web-b");
    world.edit_runner(drifted.id, |runner| runner.description = "edited".into());
    world.gitlab.revoke(&drifted.token);
    assert_has(&world.unchanged_by(|| failed(world.sync(&["--prune"]))), &["error: tenant `web`", "a.yaml"]);

    let tenants = json!({"web": {"groups": [WEB]}, "web-data": {"groups": [DATA]}});
    world.platform(json!({"tenants": tenants, "faultyClaims": "leaveOut"}));
    let output = world.unchanged_by(|| world.sync(&["--prune"]));
    assert_has(&output.stderr, &["warning: tenant `web`"]);
    output.ok();
}

#[test]
#[ignore = "needs the API server"]
fn a_tenants_bound_moves_its_runners_timeouts_but_keeps_a_shorter_one_from_gitlab() {
    let world = two_tenants();
    let sync_with_bound = |seconds: u64| {
        let web = json!({"groups": [WEB], "maxTimeout": seconds});
        world.platform(json!({"tenants": {"web": web, "web-data": {"groups": [DATA]}}}));
        world.sync(&[]).ok();
        ["web-a", "web-b"].map(|name| world.runner(name).maximum_timeout.unwrap())
    };
    assert_eq!(sync_with_bound(3600), [3600, 3600]);
    world.edit_runner(world.runner("web-a").id, |runner| runner.maximum_timeout = Some(900));
    assert_eq!(sync_with_bound(7200), [900, 7200]);
    assert_eq!(sync_with_bound(600), [600, 600]);
}

#[test]
#[ignore = "needs the API server"]
fn a_copy_of_a_claim_takes_no_protection_off() {
    let world = two_tenants();
    write(&world, "web/a.yaml", &claim("a", WEB).replace("\"groupId\"", "\"protected\":true,\"groupId\""));
    world.sync(&[]).ok();
    for copy in ["web/0.yaml", "web/z.yaml"] {
        write(&world, copy, &claim("a", WEB));
        assert_has(&world.unchanged_by(|| failed(world.sync(&["--prune"]))), &["tenant `web`"]);
        std::fs::remove_file(world.path(&format!("claims/{copy}"))).unwrap();
    }
    assert_eq!(world.runner("web-a").access_level, "ref_protected");
}

#[test]
#[ignore = "needs the API server"]
fn missing_claims_prune_nothing_and_an_empty_directory_means_no_claims() {
    let world = two_tenants();
    let mut forgetful = world.without_claims("sync");
    forgetful.args(["--prune", "--allow-empty"]);
    assert_has(&world.unchanged_by(|| failed(world.run(&mut forgetful))), &["missing-claims"]);

    std::fs::remove_dir_all(world.path("claims/web")).unwrap();
    let refusal = world.unchanged_by(|| failed(world.sync(&["--prune", "--allow-empty"])));
    assert_has(&refusal, &["missing-claims", "`web`"]);

    write(&world, "web/.gitkeep", "");
    world.sync(&["--prune"]).ok();
    world.assert_serves(&["web-data-a", "web-data-b"]);
}

#[test]
#[ignore = "needs the API server"]
fn no_escape_character_of_an_owner_a_files_name_or_a_reply_reaches_the_terminal() {
    let world = World::new();
    let tenants = json!({"web": {"groups": [WEB]}, "data": {"groups": [DATA]}});
    world.platform(json!({"managed": {"owner": "plat\u{1b}[2Jform\u{7}"}, "tenants": tenants}));
    write(&world, "web/a.yaml", &claim("a", WEB));
    write(&world, "data/bad\u{1b}[2J\r.yaml", "kind: [");
    let reply = json!({"message": "no\u{1b}]0;title\u{7}"}).to_string();
    world.gitlab.inject(Rule::new(Fault::Reply(400, reply)).route("GET", "/groups/11/runners"));
    for (output, shown) in [
        (world.sync(&[]), ["plat", "bad", "title"]),
        (world.status(&[]), ["left out", "bad", "title"]),
        (world.status(&["--format=json"]), ["LeftOut", "bad", "title"]),
    ] {
        let text = output.stdout + &output.stderr;
        assert_has(&text, &shown);
        assert!(text.chars().all(|letter| letter == '\n' || !letter.is_control()), "{text:?}");
    }
}
