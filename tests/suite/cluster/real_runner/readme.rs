//! The README's "Deploy it", from its own text.

use std::process::Command;

use serde_json::json;

use crate::cluster::release::{Release, chart, token};
use crate::support::{objects, repo, run};

/// Gives one of our images a name that the chart, gitlab-runner or the README asks for.
fn alias(ours: &str, name: &str) {
    let full = if name.split('/').next().unwrap().contains('.') {
        name.to_owned()
    } else {
        format!("docker.io/{name}")
    };
    run(Command::new("ctr").args(["--namespace=k8s.io", "images", "tag", "--force", ours, &full]), "").ok();
}

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn the_steps_end_with_a_passing_job_on_each_runner_that_fits_the_node() {
    let release = Release::new("ci");
    release.create_namespace("ci-arm64");
    for name in ["amd64", "arm64", "large"] {
        release.gitlab.add_runner(&token(name));
        release.host.0.write(&format!("tokens/{name}"), token(name) + "\n");
    }
    let plain = objects(&release.helm(&["template", "runner", &chart(), "--set=gitlabUrl=x"]).ok());
    let manager = plain.iter().find_map(|object| object.pointer("/spec/template/spec/containers/0/image"));
    alias("localhost/manager:1", manager.unwrap().as_str().unwrap());
    alias("localhost/job:1", "library/alpine:3.22");

    let readme = std::fs::read_to_string(repo("README.md")).unwrap();
    let block = readme.split("## Deploy it").nth(1).unwrap().split("```").nth(1).unwrap();
    // The tests' own build is on PATH already, and there is no way to the chart's repository.
    let lines = block
        .lines()
        .skip(1)
        .filter(|line| !line.starts_with("cargo install") && !line.starts_with("helm repo"));
    let script = lines.collect::<Vec<_>>().join("\n");
    let script = script
        .replace("gitlab/gitlab-runner", &chart())
        .replace("https://gitlab.example.com/", &release.gitlab.url());
    run(release.command("bash").args(["-euc", &script]), "").ok();

    let fitting: &[&str] = if cfg!(target_arch = "aarch64") { &["arm64"] } else { &["amd64", "large"] };
    // Only a job's pod says which helper image this gitlab-runner wants, and that job may fail for lack of it.
    let scout = release.queue(fitting[0], "true");
    let mut helper = json!(null);
    release.wait_until("the job's pod", || {
        let pods = release.get(&["pods", "--selector=pod"]);
        helper = pods["items"][0]["spec"]["initContainers"][0]["image"].clone();
        helper.is_string()
    });
    alias("localhost/helper:1", helper.as_str().unwrap());
    release.wait_for_end(scout);

    for runner in fitting {
        assert!(release.passes(release.queue(runner, "echo $((6 * 7))")).contains("42"));
    }
}
