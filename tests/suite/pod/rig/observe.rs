//! Looking at a pod from outside, and waiting for it.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::Pod;
use super::process::{self, Process};
use crate::support::gitlab::GitLab;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

impl Pod {
    /// Like `kubectl logs`, over all of the container's lives.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.host.path("log")).unwrap_or_default()).into_owned()
    }

    /// Where a path in the running container is on the host.
    pub fn path(&self, path: &str) -> PathBuf {
        format!("/proc/{}/root{path}", self.init).into()
    }

    pub fn processes(&self) -> Vec<Process> {
        process::all(&self.path("/proc"))
    }

    pub fn process(&self, command: &str) -> Option<Process> {
        let matching = self.processes().into_iter().filter(|process| process.command.contains(command));
        matching.min_by_key(|process| process.pid)
    }

    pub fn manager_pid(&self) -> Option<i32> {
        self.process("gitlab-runner run").map(|process| process.pid)
    }

    pub fn config_path(&self) -> PathBuf {
        let root = self.uid(&self.spec["containers"][self.manager]) == 0;
        self.path(if root { "/etc/gitlab-runner" } else { "/home/gitlab-runner/.gitlab-runner" })
            .join("config.toml")
    }

    pub fn config_text(&self) -> String {
        std::fs::read_to_string(self.config_path()).unwrap_or_else(|error| panic!("{error}\n{}", self.log()))
    }

    /// The manager's config.toml, as JSON.
    pub fn config(&self) -> Value {
        serde_json::to_value(self.config_text().parse::<toml::Table>().unwrap()).unwrap()
    }

    /// The names in config.toml, sorted.
    pub fn runner_names(&self) -> Vec<String> {
        let config = self.config();
        let names = super::list(&config["runners"]).iter().map(|runner| runner["name"].as_str().unwrap());
        let mut names: Vec<String> = names.map(str::to_owned).collect();
        names.sort();
        names
    }

    #[track_caller]
    pub fn runner(&self, name: &str) -> Value {
        let config = self.config();
        let found = super::list(&config["runners"]).iter().find(|runner| runner["name"] == name);
        found
            .unwrap_or_else(|| panic!("no runner {name:?} in\n{}\n{}", self.config_text(), self.log()))
            .clone()
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        let start = Instant::now();
        while !condition(self) {
            assert!(self.path("/").exists(), "the container ended before {what}; the log:\n{}", self.log());
            if start.elapsed() > PATIENCE {
                panic!("gave up waiting for {what}:\n{}\nthe log:\n{}", self.readiness().stdout, self.log());
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        self.wait_until(text, |pod| pod.log().contains(text));
    }

    /// Waits until readiness prints each of these, and returns what it printed.
    #[track_caller]
    pub fn wait_for_states(&self, parts: &[&str]) -> String {
        let mut states = String::new();
        self.wait_until(&format!("the states {parts:?}"), |pod| {
            states = pod.readiness().stdout;
            parts.iter().all(|part| states.contains(part))
        });
        states
    }

    /// Returns the manager's process id.
    #[track_caller]
    pub fn wait_for_manager(&self) -> i32 {
        self.wait_until("the manager", |pod| pod.manager_pid().is_some());
        self.manager_pid().unwrap()
    }

    /// Waits until each token asks for a job, from now on.
    #[track_caller]
    pub fn wait_for_polls(&self, gitlab: &GitLab, tokens: &[&str]) {
        let start = Instant::now();
        for token in tokens {
            self.wait_until(&format!("a poll by {token}"), |_| gitlab.polls(token).last() > Some(&start));
        }
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> i32 {
        let start = Instant::now();
        loop {
            if let Some(code) = self.exit_code() {
                return code;
            }
            assert!(
                start.elapsed() < PATIENCE,
                "the container goes on: {:#?}\n{}",
                self.processes(),
                self.log()
            );
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Checks the log, readiness, argument lists, and the files that the pod wrote for all to read.
    #[track_caller]
    pub fn assert_hides(&self, secrets: &[&str]) {
        let mut places = vec![self.log(), self.readiness().stdout];
        places.extend(self.processes().into_iter().map(|process| process.command));
        let walk = |top| walkdir::WalkDir::new(self.host.path(top)).into_iter();
        let written = |entry: &walkdir::DirEntry| !entry.file_name().to_string_lossy().starts_with("..");
        for entry in
            ["volumes", "layer"].into_iter().flat_map(|top| walk(top).filter_entry(written)).flatten()
        {
            // The chart's own init container copies its token there.
            let by_the_chart = entry.path().starts_with(self.host.path("volumes/runner-secrets"));
            let public = std::fs::symlink_metadata(entry.path())
                .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o044 != 0);
            if public && !by_the_chart {
                let text = std::fs::read_to_string(entry.path()).unwrap_or_default();
                places.push(format!("{}:\n{text}", entry.path().display()));
            }
        }
        for place in places {
            assert!(!secrets.iter().any(|secret| place.contains(secret)), "a secret shows in {place}");
        }
    }
}
