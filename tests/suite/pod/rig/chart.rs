//! The charts that a pod is rendered from.

use serde_json::json;

use crate::support::gitlab::GitLab;
use crate::support::{Sandbox, corpus, repo, run};

const THREE_SECTIONS: &str = r#"
[[runners]]
  name = "amd64"
  [runners.kubernetes]
    namespace = "ci"
[[runners]]
  name = "arm64"
  [runners.kubernetes]
    namespace = "ci-arm64"
[[runners]]
  name = "gpu"
  [runners.kubernetes]
    namespace = "ci"
"#;

/// Our example chart with some values. With `RUNNERMUX_POD_CHART=official`, the official chart's
/// output for the like of them.
#[derive(Clone, Copy)]
pub enum Chart {
    Default,
    ThreeSections,
    RegisterFlags,
    NoSecret,
    Root,
    /// This file of the official chart's output, in any case.
    Official(&'static str),
}

impl Chart {
    /// The chart's output, with this GitLab for `gitlabUrl`.
    pub fn with(self, gitlab: &GitLab) -> String {
        self.output().replace("https://gitlab.example.com", &gitlab.url())
    }

    fn output(self) -> String {
        let (case, mut values) = match self {
            Self::Default => ("default", json!({})),
            Self::ThreeSections => ("three-runners", json!({"runners": {"config": THREE_SECTIONS}})),
            Self::RegisterFlags => (
                "register-flags",
                json!({"runners": {"name": "shared runner", "tags": "x,y", "protected": true}}),
            ),
            Self::NoSecret => ("no-secret", json!({})),
            Self::Root => ("root", json!({"podSecurityContext": {"runAsUser": 0}})),
            Self::Official(file) => return corpus(file),
        };
        if std::env::var("RUNNERMUX_POD_CHART").is_ok_and(|chart| chart == "official") {
            return corpus(&format!("chart-0.90.1-{case}.yaml"));
        }
        if !matches!(self, Self::NoSecret) {
            values["runners"]["secret"] = json!("runner-tokens");
        }
        let sandbox = Sandbox::new();
        sandbox.write("values.json", values.to_string());
        let mut helm = sandbox.command("helm3");
        helm.args(["template", "runner", "--namespace=ci", "--values=values.json"])
            .arg(repo("examples/chart"));
        run(&mut helm, "").ok()
    }
}
