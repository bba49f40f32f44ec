//! GitLab and the Secret come to match the files, and then stay as they are.

use serde_json::json;

use super::world::{SECRET, WEB, WithSecret, World, assert_has};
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
    world.kubectl(&["delete", "secret", SECRET], "");
    assert_has(&world.sync(&[]).ok(), &["300 to renew"]);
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
