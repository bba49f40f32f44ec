//! Kustomizations, as far as they tell by which routes a file is deployed.

use std::path::{Path, PathBuf};

use crate::base::limits;
use crate::base::node::Node;

const PATCH_FIELDS: [&str; 4] = ["patchesStrategicMerge", "patches", "patchesJson6902", "replacements"];

/// One of Kustomize's, or one of Flux's. Its paths have their links resolved.
pub struct Kustomization {
    pub file: PathBuf,
    /// What holds its patches.
    pub fields: Node,
    /// What others name to include it.
    pub directory: PathBuf,
    /// The files and directories that it includes.
    pub parts: Vec<PathBuf>,
    /// Flux's `path`, which is from the root of a repository that we may not know.
    pub flux_path: Option<PathBuf>,
}

/// The kustomizations that an object passes on its way to a cluster, in the order in which they change it.
pub type Route<'a> = Vec<&'a Kustomization>;

impl Kustomization {
    pub fn patches(&self) -> impl Iterator<Item = &Node> {
        PATCH_FIELDS.iter().flat_map(|field| self.fields.items_at(field))
    }

    fn names(&self, path: &Path) -> bool {
        self.parts.iter().any(|part| part == path)
            || self.flux_path.as_ref().is_some_and(|end| end != Path::new("") && path.ends_with(end))
    }

    /// Where a directory has no kustomization, Flux takes all that is below it.
    fn may_take(&self, path: &Path) -> bool {
        self.flux_path.as_ref().is_some_and(|end| path.ancestors().any(|above| above.ends_with(end)))
    }
}

/// Each route of a file. One that nothing includes has one, which is empty.
pub fn routes<'a>(all: &'a [Kustomization], file: &Path) -> Vec<Route<'a>> {
    let mut found = Vec::new();
    extend(all, file, Route::new(), &mut found);
    found
}

fn extend<'a>(all: &'a [Kustomization], path: &Path, route: Route<'a>, found: &mut Vec<Route<'a>>) {
    let others = || all.iter().filter(|each| !route.iter().any(|passed| std::ptr::eq(*passed, *each)));
    let mut users: Vec<&Kustomization> = others().filter(|each| each.names(path)).collect();
    if users.is_empty() {
        users.extend(others().filter(|each| each.may_take(path)));
    }
    if users.is_empty() || route.len() > limits::NESTING {
        return found.push(route);
    }
    for user in users {
        let is_its_component = |each: &&Kustomization| {
            each.fields.str_at("kind") == Some("Component") && user.parts.contains(&each.directory)
        };
        let longer = route.iter().copied().chain(others().filter(is_its_component)).chain([user]).collect();
        if found.len() > limits::RELEASES {
            return;
        } else if user.flux_path.is_some() {
            found.push(longer);
        } else {
            extend(all, &user.directory, longer, found);
        }
    }
}
