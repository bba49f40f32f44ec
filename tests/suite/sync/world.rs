//! A platform team's checkout, a namespace of its own and a GitLab.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::gitlab::{ACCESS_TOKEN, GitLab, Request, Runner};
use crate::support::{BINARY, Output, Sandbox, run};

pub const SECRET: &str = "runnermux-managed-tokens";
pub const WEB: u64 = 11;
pub const DATA: u64 = 12;
pub const SHOP: u64 = 21;

pub struct World {
    pub files: Sandbox,
    pub gitlab: GitLab,
    pub namespace: String,
}

impl World {
    pub fn new() -> Self {
        let world = Self::offline();
        world.files.kubectl(&["create", "namespace", &world.namespace], "").ok();
        world
    }

    /// Without the namespace, and so without need of a cluster.
    pub fn offline() -> Self {
        let gitlab = GitLab::start();
        gitlab.add_group(WEB, "acme/web");
        gitlab.add_group(DATA, "acme/data");
        gitlab.add_project(SHOP, "acme/web/shop");
        let world =
            Self { files: Sandbox::new(), gitlab, namespace: format!("sync-{:x}", fastrand::u64(..)) };
        world.platform(json!({}));
        std::fs::create_dir(world.files.path("claims")).unwrap();
        world
    }

    /// Writes the RunnerSet, with these fields in place of the usual ones.
    pub fn platform(&self, fields: Value) {
        let mut spec = json!({
            "target": {"namespace": self.namespace},
            "managed": {"owner": "platform"},
            "global": {"concurrent": 400},
        });
        spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let set = json!({"apiVersion": "runnermux/v1", "kind": "RunnerSet", "metadata": {"name": "ci"}, "spec": spec});
        self.files.write("runnermux.yaml", format!("{set:#}"));
    }

    pub fn claim(&self, name: &str, gitlab: Value) {
        let head = "apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1\nkind: GitLabRunnerClaim";
        let claim = format!("{head}\nmetadata:\n  name: {name}\nspec:\n  gitlab: {gitlab}\n");
        self.files.write(&format!("claims/{name}.yaml"), claim);
    }

    pub fn group_claim(&self, name: &str, group: u64) {
        self.claim(name, json!({"groupId": group, "tags": [name]}));
    }

    pub fn unclaim(&self, name: &str) {
        std::fs::remove_file(self.files.path(&format!("claims/{name}.yaml"))).unwrap();
    }

    /// `sync` or `status` as a pipeline would run it.
    pub fn command(&self, verb: &str, args: &[&str]) -> Command {
        let mut command = self.files.in_cluster(BINARY);
        if self.files.path("bin").exists() {
            let path = format!("{}:{}", self.files.path("bin").display(), std::env::var("PATH").unwrap());
            command.env("PATH", path);
        }
        command.env("GITLAB_TOKEN", ACCESS_TOKEN).env("CI_SERVER_URL", self.gitlab.url());
        command.args([verb, "-f", "runnermux.yaml", "--claims", "claims"]).args(args);
        command
    }

    #[track_caller]
    pub fn run(&self, command: &mut Command) -> Output {
        let output = run(command, "");
        assert_no_token(&format!("{}{}", output.stdout, output.stderr));
        output
    }

    #[track_caller]
    pub fn sync(&self, args: &[&str]) -> Output {
        self.run(&mut self.command("sync", args))
    }

    pub fn spawn_sync(&self, args: &[&str]) -> Child {
        self.command("sync", args)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// Puts a script in front of kubectl for runnermux. In it, `real` runs the true one.
    pub fn wrap_kubectl(&self, script: &str) {
        self.files.write(
            "bin/kubectl",
            format!("#!/bin/sh\nreal() {{ PATH=${{PATH#*:}} kubectl \"$@\"; }}\n{script}\n"),
        );
        std::fs::set_permissions(self.files.path("bin/kubectl"), std::fs::Permissions::from_mode(0o755))
            .unwrap();
    }

    pub fn unwrap_kubectl(&self) {
        std::fs::remove_dir_all(self.files.path("bin")).unwrap();
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str], stdin: &str) -> String {
        self.files.kubectl(&[&["--namespace", &self.namespace], args].concat(), stdin).ok()
    }

    /// `null` if it does not exist.
    pub fn secret_object(&self) -> Value {
        let text = self.kubectl(&["get", "secret", SECRET, "--ignore-not-found", "--output=json"], "");
        serde_json::from_str(&text).unwrap_or_default()
    }

    pub fn secret(&self) -> BTreeMap<String, String> {
        let decode =
            |value: &Value| String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap());
        let object = self.secret_object();
        let data = object["data"].as_object().into_iter().flatten();
        data.map(|(key, value)| (key.clone(), decode(value).unwrap())).collect()
    }

    pub fn create_secret(&self, name: &str, data: Value) {
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
        self.kubectl(&["create", "--validate=false", "--filename=-"], &secret.to_string());
    }

    pub fn patch_secret(&self, patch: Value) {
        self.kubectl(
            &["patch", "secret", SECRET, "--type=merge", "--patch-file=/dev/stdin"],
            &patch.to_string(),
        );
    }

    /// The runner that the token at this key works for.
    #[track_caller]
    pub fn runner(&self, slug: &str) -> Runner {
        self.gitlab.runner(&self.secret()[slug]).expect("the stored token does not work")
    }

    pub fn edit_runner(&self, id: u64, edit: impl FnOnce(&mut Runner)) {
        edit(self.gitlab.state().runners.get_mut(&id).unwrap());
    }

    /// The descriptions of all runners in GitLab, sorted. By default they are the names.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.gitlab.runners().into_iter().map(|runner| runner.description).collect();
        names.sort();
        names
    }

    /// Exactly these runners exist, each with a working token at its key. Returns the Secret.
    #[track_caller]
    pub fn assert_serves(&self, names: &[&str]) -> BTreeMap<String, String> {
        assert_eq!(self.names(), names);
        let secret = self.secret();
        for name in names {
            let runner = secret.get(*name).and_then(|token| self.gitlab.runner(token));
            assert_eq!(
                runner.map(|runner| runner.description).as_deref(),
                Some(*name),
                "the token of {name}"
            );
        }
        secret
    }

    /// Runs `action`, which may ask GitLab and the cluster anything but change neither.
    #[track_caller]
    pub fn unchanged_by<T>(&self, action: impl FnOnce() -> T) -> T {
        let before = (self.gitlab.runners(), self.secret_object());
        self.gitlab.take_requests();
        let result = action();
        let writes: Vec<_> = self.gitlab.requests().into_iter().filter(is_write).collect();
        assert!(writes.is_empty(), "{writes:#?}");
        assert_eq!((self.gitlab.runners(), self.secret_object()), before);
        result
    }
}

fn is_write(request: &Request) -> bool {
    request.method != "GET" && !request.is("POST", "/runners/verify")
}

#[track_caller]
pub fn assert_no_token(text: &str) {
    // The last two are `glrt-0` and `glpat-` in base64.
    for part in ["mockRunnerToken", "mockAccess", "Z2xydC0w", "Z2xwYXQt"] {
        assert!(!text.contains(part), "a token was shown:\n{text}");
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    let text = text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

/// The standard error of a run that must have ended with status 1.
#[track_caller]
pub fn failed(output: Output) -> String {
    assert_eq!(output.code, 1, "{output:#?}");
    output.stderr
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}
