//! What a command was given to read.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::base::source::SourceId;

/// Where the input is.
#[derive(Default)]
pub struct Request {
    /// The paths of `-f`.
    pub files: Vec<PathBuf>,
    /// The paths of `--claims`.
    pub claims: Vec<PathBuf>,
    /// The rendered chart, if it could be read.
    pub manifests: Option<SourceId>,
    /// The path of `--manifests`.
    pub manifests_path: Option<PathBuf>,
    /// Kustomize's temporary copy of a legacy plugin's configuration.
    pub copied_file: Option<PathBuf>,
    /// Whether each values file is a release of its own, even in a directory beside other configuration.
    pub keeps_all_values: bool,
    /// Whether a directory's `values.yaml` is the release of the RunnerSet beside it.
    pub takes_values_beside_sets: bool,
    /// Whether directories are searched for releases too, such as HelmReleases. What is deployed never depends on those.
    pub searches: bool,
}

impl Request {
    pub fn has_manifests(&self) -> bool {
        self.manifests.is_some() || self.manifests_path.is_some()
    }
}

/// What a search for releases has learnt of the directories of `-f`.
#[derive(Default)]
pub struct Searched {
    /// Those that hold a release, or that may but for what we cannot know.
    pub directories: Vec<PathBuf>,
    /// For a values file, another file that gives Helm more than that, in a way that no reader follows.
    pub users_of_values: HashMap<PathBuf, PathBuf>,
    /// Whether one of their files may give a manager rights.
    pub has_rbac: bool,
}
