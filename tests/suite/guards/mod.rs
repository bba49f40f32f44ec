//! What keeps a team's claim within the platform's rules, and configuration from being lost in silence.

mod entries;
mod files;
mod generated;
mod generated_tenants;
mod layers;
mod tenant_links;
mod tenants;
mod twins;

use crate::support::fleet::{Rendered, chart, findings, set};
use crate::support::{Output, Sandbox};

/// A claim whose `spec` is on line 4.
fn claim(name: &str, spec: &str) -> String {
    format!(
        "apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1\nkind: GitLabRunnerClaim\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n"
    )
}

const IN_A_GROUP: &str = "gitlab: {groupId: 7}";

/// A repository with `platform.yaml`, and the claim `web` in `claims/web.yaml`.
struct Repository(Sandbox);

impl Repository {
    fn new(platform: &str, web: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox
            .write("platform.yaml", set(platform) + "---\n" + &set("ignore: [idle-slots]"))
            .write("claims/web.yaml", claim("web", web));
        Self(sandbox)
    }

    /// Every case is also run with its claims as RunnerClaims.
    fn run(&self, arguments: &[&str]) -> Output {
        let arguments = [arguments, &["-f", "platform.yaml", "--claims", "claims", "--manifests=-"]].concat();
        twins::run_both_forms(&self.0, || self.0.runnermux(&arguments, chart()))
    }

    #[track_caller]
    fn render(&self) -> Rendered {
        Rendered::of(self.run(&[]))
    }

    /// The ids of the warnings and errors.
    fn ids(&self, arguments: &[&str]) -> Vec<String> {
        ids(&self.run(&[&["check", "--format=json"], arguments].concat()))
    }
}

fn ids(checked: &Output) -> Vec<String> {
    findings(checked).iter().map(|found| found.split(':').next().unwrap().to_owned()).collect()
}

/// The mount paths of one type of a runner's volumes.
fn mounts(runner: &serde_json::Value, kind: &str) -> Vec<String> {
    let volumes = runner["kubernetes"]["volumes"][kind].as_array().into_iter().flatten();
    volumes.map(|volume| volume["mount_path"].as_str().unwrap().to_owned()).collect()
}
