//! The pipeline of `examples/claims`, run line by line.

use super::world::{World, assert_has, failed};
use crate::support::gitlab::{ACCESS_TOKEN, Scope};
use crate::support::{Output, objects, repo};

/// A copy of the example, moved to the world's own namespaces.
fn checkout(world: &World) {
    let (root, namespace) = (repo("examples/claims"), &world.namespace);
    for entry in
        walkdir::WalkDir::new(&root).into_iter().flatten().filter(|entry| entry.file_type().is_file())
    {
        let text = std::fs::read_to_string(entry.path())
            .unwrap()
            .replace("ci-jobs", &format!("{namespace}-jobs"))
            .replace("namespace: ci ", &format!("namespace: {namespace} "))
            .replace("--namespace ci\n", &format!("--namespace {namespace}\n"));
        world.files.write(entry.path().strip_prefix(&root).unwrap().to_str().unwrap(), text);
    }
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
    assert_has(&check().ok(), &["shop-deploy"]);

    world.claim("both", serde_json::json!({"groupId": 1, "projectId": 2}));
    failed(check());
    assert_has(
        &std::fs::read_to_string(world.files.path("code-quality.json")).unwrap(),
        &["claims/both.yaml"],
    );
}

fn deploy(world: &World) -> Output {
    let mut shell = world.files.in_cluster("sh");
    shell.args(["-ec", &format!("helm() {{ helm4 \"$@\"; }}\n{}", script(world, "deploy"))]);
    shell.env("CHART", repo("examples/chart")).env("CHART_VERSION", "*");
    world.run(shell.env("GITLAB_TOKEN", ACCESS_TOKEN).env("CI_SERVER_URL", world.gitlab.url()))
}

#[test]
#[ignore = "needs the API server and Helm 4"]
fn the_deploy_job_syncs_installs_and_prunes() {
    let world = World::new();
    world.kubectl(&["create", "namespace", &format!("{}-jobs", world.namespace)], "");
    checkout(&world);
    let deployed = || world.kubectl(&["get", "configmaps", "--output=json"], "");

    // One team's failure shows in the job's status, and holds back nobody else.
    world.gitlab.state().forbidden.insert(Scope::Group(12));
    assert_has(&failed(deploy(&world)), &["`data`", "403"]);
    world.assert_serves(&["shop-deploy", "web"]);
    assert_has(&deployed(), &["config.template.web.toml", "config.template.shop-deploy.toml"]);

    world.gitlab.state().forbidden.clear();
    world.unclaim("web");
    deploy(&world).ok();
    world.assert_serves(&["data", "shop-deploy"]);
    assert!(!deployed().contains("config.template.web.toml"));
}
