//! What `status` says of each kind of runner.

use serde_json::{Value, json};

use super::world::{DATA, WEB, World, assert_has, failed};
use crate::support::gitlab::{GitLab, Scope};

/// For each runner, its phase and each condition as `Type=Status/Reason`.
fn summary(world: &World) -> Vec<String> {
    let report: Value =
        serde_json::from_str(&world.run(&mut world.command("status", &["--format=json"])).ok()).unwrap();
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
    assert_has(
        &world.run(&mut world.command("status", &["--exit-code"])).ok(),
        &["RUNNER PHASE", "polling Ready"],
    );

    let now = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    world.edit_runner(world.runner("polling").id, |runner| runner.contacted_at = Some(now));
    world.edit_runner(world.runner("drifted").id, |runner| {
        (runner.locked, runner.contacted_at) = (true, Some(0))
    });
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
    let table = world.run(&mut world.command("status", &["--exit-code"]));
    assert_has(&table.stdout, &["GitLab differs in locked", "GitLab rejects the token", "403"]);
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
