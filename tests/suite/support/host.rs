//! A place to run Helm and the other hosts in.

use std::path::Path;
use std::process::Command;

use super::{Sandbox, repo, run};

pub fn copy_tree(from: &Path, sandbox: &Sandbox, to: &str) {
    for file in walkdir::WalkDir::new(from)
        .into_iter()
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.is_file())
    {
        let name = format!("{to}/{}", file.strip_prefix(from).unwrap().display());
        sandbox.write(&name, "");
        std::fs::copy(&file, sandbox.path(&name)).unwrap();
    }
}

/// A sandbox with a copy of the examples, in which `helm` is that version, ready to call us.
pub struct Host(pub Sandbox);

impl Host {
    pub fn new(helm: &str) -> Self {
        let sandbox = Sandbox::new();
        copy_tree(&repo("examples"), &sandbox, "examples");
        let program = std::env::split_paths(&std::env::var_os("PATH").unwrap())
            .map(|directory| directory.join(helm))
            .find(|path| path.exists());
        sandbox.write("bin/.keep", "");
        std::os::unix::fs::symlink(
            program.unwrap_or_else(|| panic!("{helm} is not on PATH")),
            sandbox.path("bin/helm"),
        )
        .unwrap();
        if helm == "helm4" {
            sandbox.runnermux(&["setup", "helm"], "").ok();
        }
        Self(sandbox)
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = self.0.command(program);
        let (_, path) = command.get_envs().find(|(name, _)| *name == "PATH").unwrap();
        let path = format!("{}:{}", self.0.path("bin").display(), path.unwrap().display());
        command.env("PATH", path);
        command
    }

    /// Runs a shell line that must succeed at each step.
    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        run(self.command("bash").args(["-euo", "pipefail", "-c", line]), "").ok()
    }
}
