//! A checkout and its GitLab, with a namespace of its own on the test API server.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::checkout::Checkout;
pub use crate::support::checkout::{
    DATA, SECRET, SHOP, WEB, WithSecret, assert_has, assert_no_token, wait_until,
};
use crate::support::gitlab::{ACCESS_TOKEN, Runner};
use crate::support::{BINARY, Output, Sandbox, run};

pub struct World {
    pub files: Sandbox,
    checkout: Checkout,
}

impl Deref for World {
    type Target = Checkout;

    fn deref(&self) -> &Checkout {
        &self.checkout
    }
}

impl World {
    pub fn new() -> Self {
        let world = Self::offline();
        world.files.kubectl(&["create", "namespace", &world.namespace], "").ok();
        world
    }

    /// Without the namespace, and so without need of a cluster.
    pub fn offline() -> Self {
        let files = Sandbox::new();
        Self { checkout: Checkout::new(&files.path("")), files }
    }

    /// `sync` or `status` as a pipeline would run it.
    pub fn command(&self, verb: &str, args: &[&str]) -> Command {
        let mut command = self.without_claims(verb);
        command.args(["--claims", "claims"]).args(args);
        command
    }

    pub fn without_claims(&self, verb: &str) -> Command {
        let mut command = self.files.in_cluster(BINARY);
        if self.files.path("bin").exists() {
            let path = format!("{}:{}", self.files.path("bin").display(), std::env::var("PATH").unwrap());
            command.env("PATH", path);
        }
        command.env("GITLAB_TOKEN", ACCESS_TOKEN).env("CI_SERVER_URL", self.gitlab.url());
        command.args([verb, "-f", "runnermux.yaml"]);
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

    #[track_caller]
    pub fn sync_with(&self, args: &[&str], variables: &[(&str, &str)]) -> Output {
        self.run(self.command("sync", args).envs(variables.iter().copied()))
    }

    #[track_caller]
    pub fn status(&self, args: &[&str]) -> Output {
        self.run(&mut self.command("status", args))
    }

    /// The runner that the token at this key works for.
    #[track_caller]
    pub fn runner(&self, slug: &str) -> Runner {
        self.gitlab.runner(&self.secret()[slug]).expect("the stored token does not work")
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

    pub fn lose_secret(&self) {
        self.kubectl(&["delete", "secret", SECRET], "");
    }

    /// Sets keys of the Secret, and removes those that are `null`.
    pub fn edit_secret(&self, mut data: Value) {
        for value in data.as_object_mut().unwrap().values_mut() {
            *value = json!(value.as_str().map(|text| BASE64_STANDARD.encode(text)));
        }
        self.kubectl(
            &["patch", "secret", SECRET, "--type=merge", "--patch", &json!({"data": data}).to_string()],
            "",
        );
    }

    pub fn create_secret(&self, name: &str, data: Value) {
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
        self.kubectl(&["create", "--validate=false", "--filename=-"], &secret.to_string());
    }
}

impl WithSecret for World {
    fn secret(&self) -> BTreeMap<String, String> {
        let decode =
            |value: &Value| String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap());
        let object = self.secret_object();
        let data = object["data"].as_object().into_iter().flatten();
        data.map(|(key, value)| (key.clone(), decode(value).unwrap())).collect()
    }

    fn secret_version(&self) -> Option<String> {
        self.secret_object()["metadata"]["resourceVersion"].as_str().map(str::to_owned)
    }
}

/// The standard error of a run that must have ended with status 1.
#[track_caller]
pub fn failed(output: Output) -> String {
    assert_eq!(output.code, 1, "{output:#?}");
    output.stderr
}
