//! A tenant's namespace under Helm, and what `doctor` says of tenants. `real_runner::tenants` runs their jobs.

use serde_json::{Value, json};

use super::release::{Release, TOKENS};
use crate::support::run;

impl Release {
    /// Writes the claim for a runner, which is named `<tenant>-<claim>`.
    pub fn claim(&self, runner: &str, spec: &Value) {
        let (tenant, name) = runner.split_once('-').unwrap();
        let version = "gitlab-pipelines.svcs.puzl.cloud/v1";
        let claim = json!({"apiVersion": version, "kind": "GitLabRunnerClaim", "metadata": {"name": name}, "spec": spec});
        self.host.0.write(&format!("claims/{tenant}/{name}.json"), claim.to_string());
    }

    /// Deploys with the claims. Their tokens are where `add_runners` puts them, as if `sync` had.
    pub fn deploy_with_claims(&self, mut spec: Value) {
        spec["managed"] = json!({"secret": TOKENS});
        // The chart's own section of these tests has a limit.
        spec["defaults"] = json!({"config": {"limit": null}});
        self.upgrade(spec, &["--post-renderer-args=--claims=claims"]).ok();
        self.wait_for_rollout();
    }
}

pub fn tenant(namespace: &str, jobs: u32, quota: Value) -> Value {
    let namespace = json!({"name": namespace, "create": true, "podSecurity": "baseline", "quota": quota, "isolate": true});
    json!({"groups": [1], "maxJobs": jobs, "maxTimeout": 3600, "namespace": namespace})
}

/// Each finding of `doctor` as `runner id`, sorted.
fn findings(release: &Release, arguments: &[&str]) -> Vec<String> {
    let output = run(
        release
            .command("runnermux")
            .args(["doctor", "--file=set.json", "--claims=claims", "--format=json"])
            .args(arguments),
        "",
    );
    let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let line = |found: &Value| format!("{} {}", found["runner"], found["id"]).replace('"', "");
    let mut lines: Vec<String> =
        report["managers"][0]["findings"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
#[ignore = "needs the test cluster"]
fn doctor_finds_a_claim_that_is_left_out_and_bounds_that_are_gone() {
    let release = Release::under("helm3", "bounds");
    release.add_runners(&["web-a"]);
    release.claim("web-a", &json!({"gitlab": {"groupId": 1}}));
    release.claim("web-b", &json!({"gitlab": {"groupId": 2}}));
    let web = tenant("bounds-web", 2, json!({"requests.cpu": 4}));
    release.deploy_with_claims(
        json!({"faultyClaims": "leaveOut", "global": {"concurrent": 2}, "tenants": {"web": web}}),
    );
    assert_eq!(findings(&release, &[]), ["web-b claim-left-out"]);
    assert_eq!(findings(&release, &["web-b"]), ["web-b claim-left-out"]);

    release
        .kubectl(&["delete", "resourcequota,networkpolicy", "runnermux-tenant", "--namespace=bounds-web"])
        .ok();
    release.kubectl(&["label", "namespace", "bounds-web", "pod-security.kubernetes.io/enforce-"]).ok();
    assert_eq!(findings(&release, &["web-a"]), ["null tenant-unbounded"; 3]);

    release.helm(&["uninstall", "runner"]).ok();
    assert_eq!(release.get(&["namespace", "bounds-web"])["status"]["phase"], "Active");
}
