//! The files of a git revision, in a temporary directory.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::base::diagnostic::{Diagnostic, Id, Result};
use crate::base::{files, secrets};
use crate::process;

pub struct Revision {
    scratch: TempDir,
    /// The root of the work tree, and the working directory.
    root: PathBuf,
    here: PathBuf,
}

fn failure(message: String) -> Diagnostic {
    let help = "run it in a git repository that has the revision; in CI, `git fetch origin REV` gets it";
    Diagnostic::general(Id::Io, message, help)
}

fn git(command: &mut Command) -> Result<String> {
    let output = process::run(command, "", process::NO_LIMIT)
        .map_err(|error| failure(format!("cannot run git: {error}")))?;
    if !output.succeeded {
        return Err(failure(format!("git failed: {}", secrets::quote(&output.stderr, &[]))));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches(['\n', '\r']).to_owned())
}

impl Revision {
    /// Uses an index of its own, so the repository and its work tree stay as they are.
    pub fn check_out(name: &str) -> Result<Self> {
        let io = |error: std::io::Error| failure(format!("cannot copy the revision's files: {error}"));
        let root = git(Command::new("git").args(["rev-parse", "--show-toplevel"]))?;
        let tree = git(Command::new("git").args([
            "rev-parse",
            "--verify",
            "--end-of-options",
            &format!("{name}^{{tree}}"),
        ]))
        .map_err(|_| failure(format!("git knows no revision `{name}`")))?;
        let revision = Self {
            scratch: tempfile::tempdir().map_err(io)?,
            root: Path::new(&root).canonicalize().map_err(io)?,
            here: Path::new(".").canonicalize().map_err(io)?,
        };
        let prefix = format!("--prefix={}/", revision.tree().display());
        for arguments in [["read-tree", "--no-sparse-checkout", &tree], ["checkout-index", "--all", &prefix]]
        {
            let index = revision.scratch.path().join("index");
            git(Command::new("git")
                .current_dir(&root)
                .env("GIT_INDEX_FILE", index)
                .env("GIT_LFS_SKIP_SMUDGE", "1")
                .args(arguments))?;
        }
        // The readers know a repository's root by this.
        std::fs::create_dir_all(revision.tree().join(".git")).map_err(io)?;
        std::fs::create_dir_all(revision.working_directory()).map_err(io)?;
        Ok(revision)
    }

    fn tree(&self) -> PathBuf {
        self.scratch.path().join("tree")
    }

    fn working_directory(&self) -> PathBuf {
        self.tree().join(self.here.strip_prefix(&self.root).unwrap_or(Path::new("")))
    }

    /// What a path is called inside [`Self::enter`]. `None` if the revision has no such file.
    /// One outside the repository stays the file that it is.
    pub fn path(&self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok().filter(|_| !files::is_stdin(path))?;
        let Ok(inside) = real.strip_prefix(&self.root) else { return Some(real) };
        let is_same = path.is_relative()
            && self
                .working_directory()
                .join(path)
                .canonicalize()
                .is_ok_and(|copy| self.tree().canonicalize().is_ok_and(|tree| copy.starts_with(tree)));
        if is_same {
            Some(path.to_owned())
        } else {
            Some(self.tree().join(inside)).filter(|copy| copy.exists())
        }
    }

    /// Runs a step in the revision's copy of the working directory.
    pub fn enter<T>(&self, step: impl FnOnce() -> T) -> Result<T> {
        let go = |to: &Path| {
            std::env::set_current_dir(to)
                .map_err(|error| failure(format!("cannot enter {}: {error}", to.display())))
        };
        go(&self.working_directory())?;
        let result = step();
        go(&self.here)?;
        Ok(result)
    }
}
