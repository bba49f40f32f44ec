//! What earlier releases left in GitLab and in the Secret is taken up whole.
//!
//! Each file in `tests/compatibility/synced` was recorded from the release of its name, by running these
//! tests with `RUNNERMUX_RECORD_WITH` set to a binary of that name. Add files, and never change one.

use std::path::Path;

use serde_json::{Value, json};

use super::world::{DATA, SECRET, SHOP, WEB, WithSecret, World, assert_has, failed};
use crate::support::gitlab::{ACCESS_TOKEN, Scope};
use crate::support::repo;

const SERVED: [&str; 4] = ["gone", "moved", "ops", "shop"];

fn declare(world: &World, environments: Value) {
    let gitlab = json!({"instance": true, "protected": true, "maximumTimeout": 900, "note": "Ask us"});
    let mut spec =
        json!({"managed": {"owner": "platform team"}, "runners": [{"name": "ops", "gitlab": gitlab}]});
    if !environments.is_null() {
        spec["environments"] = environments;
    }
    world.platform(spec);
    world.group_claim("gone", WEB);
    world.group_claim("moved", DATA);
    world.claim("shop", json!({"projectId": SHOP}));
}

fn record(binary: &Path) {
    let world = World::new();
    declare(&world, Value::Null);
    for group in [WEB, DATA] {
        world.group_claim("moved", group);
        let mut command = world.files.in_cluster(binary.to_str().unwrap());
        command.args(["sync", "-f", "runnermux.yaml", "--claims", "claims", "--parallel=1"]);
        world.run(command.env("GITLAB_TOKEN", ACCESS_TOKEN).env("CI_SERVER_URL", world.gitlab.url())).ok();
    }
    let requests = world.gitlab.requests().into_iter().filter(|request| request.is("POST", "/user/runners"));
    let runners: Value = requests
        .zip(world.gitlab.runners())
        .map(|(request, runner)| json!({"token": runner.token, "settings": request.body}))
        .collect();
    let text = format!("{:#}\n", json!({"runners": runners, "secret": world.secret()}));
    let file = repo("tests/compatibility/synced").join(binary.file_name().unwrap()).with_extension("json");
    std::fs::write(file, text.replace(&world.gitlab.url(), "GITLAB_URL")).unwrap();
}

/// For each release, a fleet as it left it.
fn fleets() -> [World; 2] {
    ["47e33b8", "6b120ef"].map(|release| {
        let world = World::new();
        let text =
            std::fs::read_to_string(repo(&format!("tests/compatibility/synced/{release}.json"))).unwrap();
        let recorded: Value = serde_json::from_str(&text.replace("GITLAB_URL", &world.gitlab.url())).unwrap();
        for given in recorded["runners"].as_array().unwrap() {
            let settings = &given["settings"];
            let group = settings["group_id"].as_u64().map(Scope::Group);
            let scope =
                group.or(settings["project_id"].as_u64().map(Scope::Project)).unwrap_or(Scope::Instance);
            let (token, mut state) = (given["token"].as_str().unwrap(), world.gitlab.state());
            state.create(scope, settings).unwrap().token = token.to_owned();
            state.contact(token, "s_manager");
        }
        // That one was replaced a while ago.
        world.gitlab.state().manager_contacts.insert((2, "s_manager".into()), 0);
        world.create_secret(SECRET, recorded["secret"].clone());
        declare(&world, Value::Null);
        world
    })
}

fn tokens(world: &World) -> Vec<String> {
    world.gitlab.runners().into_iter().map(|runner| runner.token).collect()
}

#[test]
#[ignore = "needs the API server"]
fn no_runner_or_token_is_made_again_and_their_runners_can_be_pruned_and_renewed() {
    if let Some(binary) = std::env::var_os("RUNNERMUX_RECORD_WITH") {
        return record(Path::new(&binary));
    }
    for world in fleets() {
        world.status(&["--exit-code"]).ok();
        let before = tokens(&world);
        assert_has(&world.sync(&[]).ok(), &["keep moved #2: replaced", "record ops", "3 unchanged"]);
        assert_eq!(tokens(&world), before);
        assert_has(&world.runner("ops").note.unwrap(), &["runner=ops set=maximumTimeout:900,protected"]);
        world.unchanged_by(|| world.sync(&[]).ok());

        world.unclaim("gone");
        let soon = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 3600;
        world.edit_runner(world.runner("shop").id, |runner| runner.expires_at = Some(soon));
        assert_has(&world.sync(&["--prune"]).ok(), &["1 to renew", "Deleted: 2."]);
        world.assert_serves(&SERVED[1..]);
        assert_has(&world.runner("shop").note.unwrap(), &["proof="]);
    }
}

/// Those releases recorded every namesake that they met, another fleet's too.
#[test]
#[ignore = "needs the API server"]
fn a_former_runner_is_not_deleted_while_a_manager_runs_it() {
    let [_, world] = fleets();
    let former = tokens(&world).remove(1);
    world.gitlab.state().contact(&former, "s_manager");
    assert_has(&world.sync(&["--prune"]).ok(), &["leave moved #2", "Deleted: 0."]);
    world.gitlab.state().manager_contacts.values_mut().for_each(|at| *at = 0);
    assert_has(&world.sync(&["--prune"]).ok(), &["Deleted: 1."]);
}

#[test]
#[ignore = "needs the API server"]
fn an_empty_environment_takes_up_a_fleet_that_had_none_and_no_other_environment_does() {
    for world in fleets() {
        let before = tokens(&world);
        declare(&world, json!({"base": {}, "prod": {"global": {"concurrent": 9}}}));
        let refusal = world.unchanged_by(|| failed(world.sync(&["--env=prod", "--prune"])));
        assert_has(&refusal, &["an empty environment"]);

        world.sync(&["--env=base"]).ok();
        assert_eq!(tokens(&world), before);
        assert_has(&world.sync(&["--env=base", "--prune"]).ok(), &["4 unchanged", "Deleted: 1."]);
        world.assert_serves(&SERVED);
        assert_eq!(world.runner("ops").access_level, "ref_protected");

        // From now on they are that environment's, whatever it holds.
        declare(&world, json!({"base": {"global": {"concurrent": 9}}}));
        world.unchanged_by(|| world.sync(&["--env=base", "--prune"]).ok());
    }
}
