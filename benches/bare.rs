//! The chart's own way to several runners in one pod, which the benchmarks compare with.

use serde_json::json;

use crate::release::{self, Release, token};

impl Release {
    /// Deploys through `runners.configOverride`, with no post-renderer. Each runner is a name and a line of TOML.
    pub fn upgrade_bare(&mut self, runners: &[(&str, String)], flags: &[&str]) {
        let base = self.values["runners"]["config"].as_str().unwrap().replace("limit = 4", "");
        let mut config = format!(
            "concurrent = {}\ncheck_interval = {}\n",
            self.values["concurrent"], self.values["checkInterval"]
        );
        for (name, setting) in runners {
            let (url, token) = (self.gitlab.url(), token(name));
            let keys = format!("name = '{name}'\nurl = '{url}'\ntoken = '{token}'\nexecutor = 'kubernetes'");
            config += &base.replace("[[runners]]", &format!("[[runners]]\n{keys}\n{setting}"));
        }
        self.values["runners"]["configOverride"] = json!(config);
        // Its hook would take the pod off GitLab's list before the drain.
        self.values["unregisterRunners"] = json!(false);
        self.upgrade_with(flags).ok();
    }

    /// The chart mounts these two keys, whether or not it uses them.
    pub fn add_the_charts_token_keys(&self) {
        for key in ["runner-token", "runner-registration-token"] {
            self.set_secret(release::TOKENS, key, "");
        }
    }
}
