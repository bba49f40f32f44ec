//! A kustomization, as far as it tells which files it reaches.

use std::path::{Path, PathBuf};

use crate::base::node::Node;

/// One of Kustomize's, or one of Flux's. Its paths have their links resolved.
pub struct Kustomization {
    pub file: PathBuf,
    /// What holds its patches.
    pub fields: Node,
    /// What others name to include it.
    pub directory: PathBuf,
    /// The files and directories that it names, its patches among them.
    pub parts: Vec<PathBuf>,
    /// Flux's `path`, which is from the root of a repository that we may not know.
    pub flux_path: Option<PathBuf>,
}

impl Kustomization {
    pub fn includes(&self, path: &Path) -> bool {
        self.parts.iter().any(|part| part == path)
            || self.flux_path.as_ref().is_some_and(|end| path.ancestors().any(|above| above.ends_with(end)))
    }
}
