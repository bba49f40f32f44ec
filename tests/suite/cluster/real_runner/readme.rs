//! The README's Helm command, from its own text.

use crate::cluster::manual::{provide_helper_image, provide_images};
use crate::cluster::release::{Release, chart};
use crate::support::manual::Page;
use crate::support::run;

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn the_steps_end_with_a_passing_job_on_each_runner_that_fits_the_node() {
    let release = Release::new("readme");
    release.create_namespace("ci-jobs");
    release.create_namespace("ci-arm64");
    release.add_runners(&["amd64", "arm64", "large"]);
    provide_images(&release);

    let readme = Page::read("README.md");
    let block = readme.blocks.iter().find(|block| block.text.contains("helm upgrade")).unwrap();
    // Another test has the namespace `ci`, and there is no way to the chart's repository.
    let script = block
        .text
        .replace("--namespace ci", "--namespace readme")
        .replace("gitlab/gitlab-runner", &chart())
        .replace("https://gitlab.example.com/", &release.gitlab.url());
    run(release.command("bash").args(["-euc", &script]), "").ok();

    let fitting: &[&str] = if cfg!(target_arch = "aarch64") { &["arm64"] } else { &["amd64", "large"] };
    provide_helper_image(&release, fitting[0], if fitting[0] == "arm64" { "ci-arm64" } else { "ci-jobs" });
    for runner in fitting {
        assert!(release.passes(release.queue(runner, "echo $((6 * 7))")).contains("42"));
    }
}
