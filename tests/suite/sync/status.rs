//! What `status` says of each kind of runner.

use std::time::Duration;

use serde_json::{Value, json};

use super::world::{DATA, WEB, WithSecret, World, assert_has, failed};
use crate::support::gitlab::{Fault, GitLab, Rule, Scope};

/// For each runner, its phase and each condition as `Type=Status/Reason`.
fn summary(world: &World) -> Vec<String> {
    let report: Value = serde_json::from_str(&world.status(&["--format=json"]).ok()).unwrap();
    let line = |runner: &Value| {
        let conditions = runner["conditions"].as_array().unwrap().iter();
        let conditions: String =
            conditions.map(|it| format!(" {}={}/{}", it["type"], it["status"], it["reason"])).collect();
        format!("{} {}{conditions}", runner["name"], runner["phase"]).replace('"', "")
    };
    report["runners"].as_array().unwrap().iter().map(line).collect()
}

#[test]
#[ignore = "needs the API server"]
fn managed_runners_are_pending_until_gitlab_and_the_secret_match() {
    let world = World::new();
    ["drifted", "polling", "revoked"].iter().for_each(|name| world.group_claim(name, WEB));
    world.sync(&[]).ok();
    assert_has(&world.status(&["--exit-code"]).ok(), &["RUNNER PHASE", "polling Ready"]);

    world.gitlab.state().contact(&world.secret()["polling"], "s_manager");
    world.gitlab.state().contact(&world.secret()["drifted"], "s_manager");
    let drifted = world.runner("drifted").id;
    world.gitlab.state().manager_contacts.insert((drifted, "s_manager".into()), 0);
    world.edit_runner(drifted, |runner| runner.description = "edited".into());
    world.gitlab.revoke(&world.secret()["revoked"]);
    world.group_claim("unborn", WEB);
    world.group_claim("walled", DATA);
    world.gitlab.state().forbidden.insert(Scope::Group(DATA));
    assert_eq!(
        world.unchanged_by(|| summary(&world)),
        [
            "drifted Pending Registered=True/Created TokenValid=True/Accepted Synced=False/SettingsDiffer Online=False/Offline",
            "polling Ready Registered=True/Created TokenValid=True/Accepted Synced=True/UpToDate Online=True/Contacted",
            "revoked Pending Registered=True/Created TokenValid=False/Rejected Synced=True/UpToDate Online=False/NeverContacted",
            "unborn Pending Registered=False/NotCreated",
            "walled Unknown Registered=Unknown/CannotSync",
        ]
    );
    let table = world.status(&["--exit-code"]);
    assert_has(&table.stdout, &["GitLab differs in description", "GitLab rejects the token", "403"]);
    failed(table);
}

#[test]
#[ignore = "needs the API server"]
fn a_supplied_token_is_checked_only_with_the_gitlab_that_it_is_for() {
    let (world, other) = (World::new(), GitLab::start());
    let token = |name: &str| format!("glrt-{name}-mockRunnerToken");
    world.gitlab.add_runner(&token("good"));
    let names = ["bad", "elsewhere", "good", "unsure"];
    world.create_secret("own", names.iter().map(|name| (*name, token(name))).collect());
    let runner = |name: &str, url: Option<String>| json!({"name": name, "token": {"secret": "own"}, "config": {"url": url}});
    let here = || Some(world.gitlab.url());
    let runners = [
        runner("absent", here()),
        runner("bad", here()),
        runner("elsewhere", Some(other.url())),
        runner("good", here()),
        runner("unsure", None),
    ];
    world.platform(json!({"runners": runners, "managed": {}}));
    assert_eq!(
        summary(&world),
        [
            "absent Pending TokenValid=False/Missing",
            "bad Pending TokenValid=False/Rejected",
            "elsewhere Unknown TokenValid=Unknown/NotChecked",
            "good Ready TokenValid=True/Accepted Online=False/NeverContacted",
            "unsure Unknown TokenValid=Unknown/NotChecked",
        ]
    );
    assert_eq!(world.gitlab.requests().iter().filter(|request| request.path == "/runners/verify").count(), 2);
    assert!(other.requests().is_empty());
}

#[test]
#[ignore = "needs the API server"]
fn online_rests_on_the_managers_and_never_on_our_own_checks() {
    let world = World::new();
    world.group_claim("web", WEB);
    world.sync(&[]).ok();
    let online = || {
        summary(&world)[0]
            .replace("Registered=True/Created TokenValid=True/Accepted Synced=True/UpToDate ", "")
    };
    assert!(world.runner("web").contacted_at.is_some());
    assert_eq!(online(), "web Ready Online=False/NeverContacted");

    world.gitlab.state().contact(&world.secret()["web"], "s_manager");
    assert_eq!(online(), "web Ready Online=True/Contacted");

    world.gitlab.inject(Rule::new(Fault::Status(404)).route("GET", "/runners/1/managers"));
    assert_eq!(online(), "web Ready Online=Unknown/NoAnswer");
}

#[test]
#[ignore = "needs the API server"]
fn a_tokens_expiry_is_shown_however_far_off_it_is() {
    let world = World::new();
    world.gitlab.state().token_lifetime = Some(Duration::from_secs(90 * 86_400));
    world.gitlab.add_runner("glrt-own-mockRunnerToken");
    world.create_secret("own", json!({"own": "glrt-own-mockRunnerToken"}));
    let own = json!({"name": "own", "token": {"secret": "own"}, "config": {"url": world.gitlab.url()}});
    world.platform(json!({"runners": [own]}));
    world.group_claim("web", WEB);
    world.sync(&[]).ok();

    let table = world.status(&[]).ok();
    let report: Value = serde_json::from_str(&world.status(&["--format=json"]).ok()).unwrap();
    assert_eq!(world.gitlab.runners().len(), 2);
    for (index, runner) in world.gitlab.runners().iter().enumerate() {
        let expiry = runner.expiry().unwrap().replace(".000", "");
        assert_has(table.lines().nth(index + 1).unwrap(), &[&format!("the token expires at {expiry}")]);
        assert_eq!(report["runners"][index]["tokenExpiresAt"], expiry);
    }
}
