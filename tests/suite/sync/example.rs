//! The pipeline of `examples/claims`, run line by line.

use super::world::{WithSecret, World, assert_has, failed};
use crate::support::gitlab::ACCESS_TOKEN;
use crate::support::{Output, objects, repo};

/// A copy of the example, moved to the world's own namespaces.
fn checkout(world: &World) {
    let (root, namespace) = (repo("examples/claims"), &world.namespace);
    for entry in
        walkdir::WalkDir::new(&root).into_iter().flatten().filter(|entry| entry.file_type().is_file())
    {
        let text = std::fs::read_to_string(entry.path())
            .unwrap()
            .replace("name: ci-", &format!("name: {namespace}-"))
            .replace("namespace: ci ", &format!("namespace: {namespace} "))
            .replace("--namespace ci\n", &format!("--namespace {namespace}\n"));
        world.files.write(entry.path().strip_prefix(&root).unwrap().to_str().unwrap(), text);
    }
}

fn reach_for_the_other_group(world: &World) {
    let claim = std::fs::read_to_string(world.files.path("claims/data/etl.yaml")).unwrap();
    world.files.write("claims/data/etl.yaml", claim.replace("group: 12", "group: 11"));
}

fn script(world: &World, job: &str) -> String {
    let pipeline = objects(&std::fs::read_to_string(world.files.path(".gitlab-ci.yml")).unwrap());
    let lines = pipeline[0][job]["script"].as_array().unwrap().iter().map(|line| line.as_str().unwrap());
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn the_merge_request_job_passes_the_example_and_stops_a_bad_claim() {
    let world = World::offline();
    checkout(&world);
    let check = || world.run(world.files.command("sh").args(["-ec", &script(&world, "check")]));
    assert_has(&check().ok(), &["web-deploy", "data-etl"]);

    reach_for_the_other_group(&world);
    failed(check());
    assert_has(
        &std::fs::read_to_string(world.files.path("code-quality.json")).unwrap(),
        &["claims/data/etl.yaml", "tenant-forbidden"],
    );
}

fn deploy(world: &World) -> Output {
    let mut shell = world.files.in_cluster("sh");
    // No node runs pods in this tier, so `wait` would never return.
    let programs = r#"helm() { helm4 "$@"; }; runnermux() { [ "$1" = wait ] || command runnermux "$@"; }"#;
    shell.args(["-ec", &format!("{programs}\n{}", script(world, "deploy"))]);
    shell.env("CHART", repo("examples/chart")).env("CHART_VERSION", "*");
    world.run(shell.env("GITLAB_TOKEN", ACCESS_TOKEN).env("CI_SERVER_URL", world.gitlab.url()))
}

#[test]
#[ignore = "needs the API server and Helm 4"]
fn the_deploy_job_syncs_installs_and_prunes() {
    let world = World::new();
    checkout(&world);
    let deployed = || world.kubectl(&["get", "configmaps", "--output=json"], "");

    deploy(&world).ok();
    let before = deployed();
    assert_has(&before, &["config.template.web-build.toml", "config.template.data-etl.toml"]);

    // A claim that was merged in spite of the check stops the job, and everything keeps running.
    reach_for_the_other_group(&world);
    world.unclaim("web/build");
    assert_has(&failed(deploy(&world)), &["error: tenant `data`"]);
    world.assert_serves(&["data-etl", "web-build", "web-deploy"]);
    assert_eq!(deployed(), before);

    // The platform can choose to deploy the others. The faulty claim's runner stays in GitLab.
    let platform = std::fs::read_to_string(world.path("runnermux.yaml")).unwrap();
    world.write("runnermux.yaml", platform.replace("\nspec:\n", "\nspec:\n  faultyClaims: leaveOut\n"));
    deploy(&world).ok();
    world.assert_serves(&["data-etl", "web-deploy"]);
    assert!(!deployed().contains("config.template.web-build.toml"));
    assert!(!deployed().contains("config.template.data-etl.toml"));
}
