//! The README's example.

use super::rig::Pod;
use crate::support::gitlab::GitLab;
use crate::support::{Sandbox, repo};

#[test]
#[ignore = "needs bubblewrap"]
fn the_three_runners_poll() {
    let set = repo("examples/three-runners");
    let gitlab = GitLab::start();
    let chart = crate::support::fleet::chart().replace("https://gitlab.example.com", &gitlab.url());
    let rendered = Sandbox::new().runnermux(&["-f", set.to_str().unwrap()], chart).ok();

    let mut pod = Pod::new(&rendered);
    let tokens = ["glrt-aaaaaaaaa", "glrt-bbbbbbbbb", "glrt-ccccccccc"];
    for (name, token) in ["amd64", "arm64", "large"].into_iter().zip(tokens) {
        gitlab.add_runner(token);
        pod.set_secret("runner-tokens", name, token);
    }
    pod.start().wait_for_polls(&gitlab, &tokens);
    assert_eq!(pod.runner("arm64")["kubernetes"]["namespace"], "ci-arm64");
    pod.liveness().ok();
    pod.wait_until("readiness", |pod| pod.readiness().code == 0);
    assert_eq!(pod.stop(), 0);
}
