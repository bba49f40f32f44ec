//! GitLab and the Secret come to match the files, and then stay as they are.

use std::time::{Duration, SystemTime};

use serde_json::json;

use super::world::{DATA, SECRET, SHOP, WEB, WithSecret, World, assert_has, failed};
use crate::support::gitlab::{GitLab, Scope};
use crate::support::{corpus, objects};

#[test]
#[ignore = "needs the API server and the official chart's output"]
fn three_hundred_claims_check_sync_and_render_on_the_official_chart() {
    let world = World::new();
    let names: Vec<_> = (0..300).map(|n| format!("team-{n:03}")).collect();
    for (n, name) in (0..).zip(&names) {
        // One group has more than a page of runners.
        let group = if n < 150 { WEB } else { 100 + n % 30 };
        world.gitlab.add_group(group, &format!("group-{group}"));
        world.group_claim(name, group);
    }
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let files = ["-f", "runnermux.yaml", "--claims", "claims"];

    assert_has(&world.files.runnermux(&[&["check"], &files[..]].concat(), "").ok(), &["team-299"]);
    assert_has(&world.sync(&[]).ok(), &["300 to create"]);
    world.assert_serves(&names);

    world.wrap_kubectl(r#"echo "$*" >>calls; real "$@""#);
    assert_has(&world.unchanged_by(|| world.sync(&["--prune"]).ok()), &["300 unchanged"]);
    let calls = std::fs::read_to_string(world.files.path("calls")).unwrap();
    assert!(calls.lines().count() == 1 && calls.contains(" get "), "{calls}");

    // With no ids to go by, only the marks on every page of the lists prevent duplicates.
    world.lose_secret();
    assert_has(&world.sync(&["--adopt"]).ok(), &["300 to renew"]);
    world.assert_serves(&names);

    world.platform(json!({"target": {}}));
    let rendered = objects(&world.files.runnermux(&files, corpus("chart-0.90.1-default.yaml")).ok());
    let of_kind = |kind: &str| rendered.iter().find(|object| object["kind"] == kind).unwrap();
    for name in names {
        assert!(of_kind("ConfigMap")["data"][format!("config.template.{name}.toml")].is_string(), "{name}");
    }
    assert!(of_kind("Deployment").to_string().contains(SECRET));
    assert!(rendered.iter().all(|object| object["metadata"]["name"] != SECRET));
}

#[test]
#[ignore = "needs the API server"]
fn a_lost_secret_makes_no_duplicate_in_a_group_with_more_than_a_page_of_runners() {
    let world = World::new();
    let names: Vec<_> = (0..120).map(|n| format!("team-{n:03}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    for name in &names {
        world.group_claim(name, WEB);
    }
    assert_has(&world.sync(&[]).ok(), &["120 to create"]);
    world.lose_secret();
    assert_has(&world.sync(&["--adopt"]).ok(), &["120 to renew"]);
    world.assert_serves(&names);
}

#[test]
#[ignore = "needs the API server"]
fn every_scope_and_setting_reaches_gitlab_and_a_deleted_line_is_undone() {
    let world = World::new();
    let others = [
        json!({"name": "shared", "gitlab": {"instance": true}}),
        json!({"name": "shop", "gitlab": {"project": "acme/web/shop"}, "jobs": {"timeout": 900}}),
    ];
    let declare = |gitlab| {
        world.platform(json!({"runners": [{"name": "Big One", "gitlab": gitlab}, others[0], others[1]]}));
    };
    declare(json!({
        "group": "acme/web", "tags": ["b", "a"], "runUntagged": true, "protected": true, "locked": true,
        "paused": true, "maximumTimeout": 3600, "description": "Large", "note": "Ask the web team",
    }));
    world.claim("by-id", json!({"projectId": SHOP, "tags": ["x"]}));

    let plan = world.unchanged_by(|| world.sync(&["--dry-run"]).ok());
    assert_has(&plan, &["create Big One in group acme/web", "create shared in the instance", "4 to create"]);
    world.sync(&[]).ok();
    world.unchanged_by(|| world.sync(&[]).ok());

    let big = world.runner("big-one");
    assert_eq!(
        (big.scope, big.tags.join(","), big.maximum_timeout),
        (Scope::Group(WEB), "a,b".into(), Some(3600))
    );
    assert_eq!((big.description.as_str(), big.access_level.as_str()), ("Large", "ref_protected"));
    assert!(big.run_untagged && big.locked && big.paused);
    assert_has(
        &big.note.unwrap(),
        &["Ask the web team\n\nrunnermux/v1 owner=platform env= runner=big-one proof="],
    );
    assert_eq!(world.runner("shared").scope, Scope::Instance);
    let (shop, by_id) = (world.runner("shop"), world.runner("by-id"));
    assert_eq!((shop.scope, shop.maximum_timeout), (Scope::Project(SHOP), Some(900)));
    assert_eq!((by_id.scope, by_id.run_untagged), (Scope::Project(SHOP), false));

    declare(json!({"group": WEB}));
    world.sync(&[]).ok();
    let plain = world.runner("big-one");
    assert_eq!((plain.id, plain.tags.len(), plain.maximum_timeout), (big.id, 0, None));
    assert_eq!((plain.description.as_str(), plain.access_level.as_str()), ("Big One", "not_protected"));
    assert!(plain.run_untagged && !plain.locked && !plain.paused);
}

#[test]
#[ignore = "needs the API server"]
fn changing_tags_keeps_the_id_and_the_token() {
    let world = World::new();
    world.group_claim("web", WEB);
    world.sync(&[]).ok();
    let (before, secret) = (world.runner("web"), world.secret_version());

    world.claim("web", json!({"groupId": WEB, "tags": ["arm64"]}));
    assert_has(&world.sync(&[]).ok(), &["update web #1: tags"]);
    let after = world.runner("web");
    assert_eq!((after.id, after.token, after.tags), (before.id, before.token, vec!["arm64".to_owned()]));
    assert_eq!(world.secret_version(), secret);
}

#[test]
#[ignore = "needs the API server"]
fn a_lost_rejected_or_expiring_token_is_renewed_and_no_other() {
    let world = World::new();
    let names = ["expiring", "fine", "lost", "rejected"];
    names.iter().for_each(|name| world.group_claim(name, WEB));
    world.sync(&[]).ok();
    let before = world.secret();
    world.gitlab.revoke(&before["rejected"]);
    world.edit_secret(json!({"lost": null}));
    let soon = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 3600;
    world.edit_runner(world.runner("expiring").id, |runner| runner.expires_at = Some(soon));
    // New tokens last less than the default margin, and still must not be renewed at once.
    world.gitlab.state().token_lifetime = Some(Duration::from_secs(2 * 86_400));

    let plan = world.sync(&[]).ok();
    assert_has(
        &plan,
        &["the token expires at", "the Secret has no token", "GitLab rejects the token", "3 to renew"],
    );
    let after = world.assert_serves(&names);
    assert_eq!(names.map(|name| before[name] == after[name]), [false, true, false, false]);
    assert!(world.gitlab.runners().iter().all(|runner| runner.id <= 4));
    world.unchanged_by(|| world.sync(&[]).ok());
}

#[test]
#[ignore = "needs the API server"]
fn edits_in_the_dashboard_are_repaired() {
    let world = World::new();
    world.group_claim("deleted", WEB);
    world.group_claim("edited", DATA);
    world.sync(&[]).ok();
    let (deleted, edited) = (world.runner("deleted"), world.runner("edited"));
    world.gitlab.state().runners.remove(&deleted.id);
    world.edit_runner(edited.id, |runner| (runner.note, runner.tags) = (Some("hello".into()), Vec::new()));

    world.sync(&[]).ok();
    world.assert_serves(&["deleted", "edited"]);
    let repaired = world.runner("edited");
    assert_eq!((repaired.token, repaired.note, repaired.tags), (edited.token, edited.note, edited.tags));
}

#[test]
#[ignore = "needs the API server"]
fn a_runner_for_another_gitlab_is_refused_and_that_gitlab_never_called() {
    let (world, other) = (World::new(), GitLab::start());
    world.group_claim("home", WEB);
    world.platform(
        json!({"runners": [{"name": "away", "config": {"url": other.url()}, "gitlab": {"group": WEB}}]}),
    );
    assert_has(&failed(world.sync(&[])), &["`away`", "--gitlab-alias"]);
    world.assert_serves(&["home"]);

    world.sync(&["--gitlab-alias", &other.url()]).ok();
    let secret = world.assert_serves(&["away", "home"]);
    assert!(other.requests().is_empty());

    // Nor does the wrong GitLab get the stored tokens, or their keys.
    other.add_group(WEB, "acme/web");
    assert_has(&failed(world.sync(&["--gitlab-url", &other.url()])), &["holds a token of"]);
    assert!(other.requests().is_empty());
    assert_eq!(world.secret(), secret);
}

#[test]
#[ignore = "needs the API server"]
fn a_claim_cannot_take_a_key_that_is_somebody_elses() {
    let world = World::new();
    world.create_secret(SECRET, json!({"password": "hunter22"}));
    world.group_claim("password", WEB);
    world.group_claim("web", WEB);
    assert_has(&failed(world.sync(&[])), &["key `password`", "sync did not store"]);
    assert_eq!(world.assert_serves(&["web"])["password"], "hunter22");
    assert!(world.gitlab.requests().iter().all(|request| request.token() != Some("hunter22")));

    world.unclaim("password");
    world.platform(json!({"managed": {"owner": "rival"}}));
    let message = world.unchanged_by(|| failed(world.sync(&["--prune"])));
    assert_has(&message, &["belongs to owner \"platform\""]);
}

#[test]
#[ignore = "needs the API server"]
fn a_token_is_renewed_in_its_last_week_or_its_second_half() {
    const DAY: u64 = 86_400;
    for (lifetime, early, due) in [(90 * DAY, 8 * DAY, 6 * DAY), (3600, 2400, 1700)] {
        let world = World::new();
        world.gitlab.state().token_lifetime = Some(Duration::from_secs(lifetime));
        world.group_claim("web", WEB);
        world.sync(&[]).ok();
        for (left, plan) in [(early, "1 unchanged"), (due, "1 to renew")] {
            let expiry = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + left;
            world.edit_runner(1, |runner| runner.expires_at = Some(expiry));
            assert_has(&world.sync(&["--dry-run"]).ok(), &[plan]);
        }
    }
}
