//! A checkout and its GitLab, with Secrets in memory.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Deref;

use clap::Parser;
use indicatif::ProgressBar;
use serde_json::Value;

use super::secrets::Secrets;
use super::support::checkout::Checkout;
pub use super::support::checkout::{
    DATA, SECRET, SHOP, WEB, WithSecret, assert_has, assert_no_token, wait_until,
};
use super::support::gitlab::{ACCESS_TOKEN, Runner};
use crate::base::secret_store::SecretStore;
use crate::cli::surroundings::Surroundings;
use crate::cli::terminal::Outcome;
use crate::cli::{Cli, Command, status, sync};

pub struct World {
    checkout: Checkout,
    pub secrets: Secrets,
    _directory: tempfile::TempDir,
}

impl Deref for World {
    type Target = Checkout;

    fn deref(&self) -> &Checkout {
        &self.checkout
    }
}

impl World {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self { checkout: Checkout::new(directory.path()), secrets: Secrets::default(), _directory: directory }
    }

    /// Runs `sync` or `status` with only these variables beside the access token, and checks that it shows no token.
    #[track_caller]
    pub fn run(&self, verb: &str, args: &[&str], variables: &[(&str, &str)]) -> Outcome {
        let mut line: Vec<OsString> = vec!["runnermux".into(), verb.into(), "-f".into()];
        line.extend([self.path("runnermux.yaml").into(), "--claims".into(), self.path("claims").into()]);
        // Both flags would otherwise be filled from the variables of the test's own process.
        for (flag, value) in [("--gitlab-url", self.gitlab.url()), ("--env", String::new())] {
            if !args.contains(&flag) {
                line.push(format!("{flag}={value}").into());
            }
        }
        line.extend(args.iter().map(OsString::from));

        let variable = |name: &str| {
            let mut all = variables.iter().chain(&[("GITLAB_TOKEN", ACCESS_TOKEN)]);
            all.find(|(key, _)| *key == name).map(|(_, value)| value.into())
        };
        let (stdout, stderr) = (RefCell::new(String::new()), RefCell::new(String::new()));
        let surroundings = Surroundings {
            secrets: &self.secrets,
            variable: &variable,
            print: &|text| {
                stdout.borrow_mut().push_str(text);
                Ok(())
            },
            warn: &|text| stderr.borrow_mut().push_str(text),
            progress: |_, _| ProgressBar::hidden(),
        };
        let last = match Cli::try_parse_from(line).unwrap().command {
            Some(Command::Sync(arguments)) => sync::run_in(&surroundings, &arguments),
            Some(Command::Status(arguments)) => status::run_in(&surroundings, &arguments),
            _ => panic!("{verb} is neither sync nor status"),
        };
        let outcome = Outcome::new(stdout.take() + &last.stdout, stderr.take() + &last.stderr, last.failed);
        assert_no_token(&format!("{}{}", outcome.stdout, outcome.stderr));
        outcome
    }

    #[track_caller]
    pub fn sync(&self, args: &[&str]) -> Outcome {
        self.run("sync", args, &[])
    }

    #[track_caller]
    pub fn status(&self, args: &[&str]) -> Outcome {
        self.run("status", args, &[])
    }

    /// Sets keys of a Secret, and removes those that are `null`.
    pub fn edit_secret(&self, name: &str, data: Value) {
        let entries = data.as_object().unwrap().iter();
        let changes = entries.map(|(key, value)| (key.clone(), value.as_str().map(Vec::from))).collect();
        let version = self.secrets.get(name).map(|secret| secret.version);
        assert!(self.secrets.write("", name, version.as_deref(), &changes).is_ok());
    }

    /// The runner that the token at this key works for.
    #[track_caller]
    pub fn runner(&self, slug: &str) -> Runner {
        self.gitlab.runner(&self.secret()[slug]).expect("the stored token does not work")
    }
}

impl WithSecret for World {
    fn secret(&self) -> BTreeMap<String, String> {
        let data = self.secrets.get(SECRET).map(|secret| secret.data).unwrap_or_default();
        data.into_iter().map(|(key, value)| (key, String::from_utf8(value).unwrap())).collect()
    }

    fn secret_version(&self) -> Option<String> {
        Some(self.secrets.get(SECRET)?.version)
    }
}

impl Outcome {
    /// The standard output of a run that must have succeeded.
    #[track_caller]
    pub(super) fn ok(self) -> String {
        assert!(!self.failed, "stderr:\n{}\nstdout:\n{}", self.stderr, self.stdout);
        self.stdout
    }
}

/// The standard error of a run that must have failed.
#[track_caller]
pub fn failed(outcome: Outcome) -> String {
    assert!(outcome.failed, "stderr:\n{}\nstdout:\n{}", outcome.stderr, outcome.stdout);
    outcome.stderr
}
