//! From `sync` through the Secret to a manager that is already running.

use serde_json::json;

use super::world::{WEB, WithSecret, World};
use crate::pod::rig::{Chart, Pod};

#[test]
#[ignore = "needs the API server and bubblewrap"]
fn a_runner_synced_beside_a_running_pod_polls_with_no_restart() {
    let world = World::new();
    world.group_claim("early", WEB);
    world.sync(&[]).ok();
    world.group_claim("late", WEB);
    world.platform(json!({"target": {}, "global": {"concurrent": 4, "check_interval": 1}}));
    let files = ["-f", "runnermux.yaml", "--claims", "claims"];
    let manifests = world.files.runnermux(&files, Chart::Default.with(&world.gitlab)).ok();
    world.platform(json!({}));
    // The kubelet's part: what the API server holds reaches the pod's volume.
    let deliver = |pod: &mut Pod| {
        pod.apply(&world.secret_object().to_string());
        world.secret()
    };
    let mut pod = Pod::new(&manifests);
    let early = deliver(&mut pod)["early"].clone();
    let manager = pod.start().wait_for_manager();
    pod.wait_for_polls(&world.gitlab, &[&early]);
    assert_eq!(pod.runner_names(), ["early"]);

    world.sync(&[]).ok();
    let late = deliver(&mut pod)["late"].clone();
    pod.wait_for_polls(&world.gitlab, &[&early, &late]);

    world.lose_secret();
    world.sync(&["--adopt"]).ok();
    let renewed = deliver(&mut pod);
    assert_ne!(renewed["late"], late);
    pod.wait_for_polls(&world.gitlab, &[&renewed["early"], &renewed["late"]]);
    assert_eq!((pod.manager_pid(), pod.runner_names()), (Some(manager), vec!["early".into(), "late".into()]));
}
