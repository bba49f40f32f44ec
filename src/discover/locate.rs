//! Finds the files that a document names.

use std::path::{Path, PathBuf};

use super::draft::directory_of;
use crate::base::files;
use crate::input::loader::Loader;

/// A path is from the document's directory or from a repository's root, which is one above it.
pub fn path(path: &Path, document: &Path, loader: &Loader<'_>) -> Option<PathBuf> {
    let directory = directory_of(document);
    let written = directory.ancestors().map(Path::to_owned);
    let real = loader.files.real_path(&files::never_stdin(directory));
    let is_root = |directory: &Path| loader.files.real_path(&directory.join(".git")).is_some();
    let root = real.as_deref().and_then(|real| real.ancestors().find(|above| is_root(above)));
    let candidates = written.chain(root.map(Path::to_owned)).map(|base| base.join(path));
    let mut candidates =
        candidates.map(|candidate| files::never_stdin(&candidate.components().collect::<PathBuf>()));
    candidates.find(|candidate| loader.files.real_path(candidate).is_some())
}

/// The files that a glob with `*` and `?` names, in Argo CD's order. A glob with more in it names none.
pub fn glob(pattern: &str, document: &Path, loader: &mut Loader<'_>) -> Vec<PathBuf> {
    let literal = &pattern[..pattern.find(['*', '?']).unwrap_or(0)];
    let (directory, rest) = pattern.split_at(literal.rfind('/').map_or(0, |slash| slash + 1));
    let Some(directory) = path(Path::new(directory), document, loader).filter(|_| !rest.contains("**"))
    else {
        return Vec::new();
    };
    let below = regex_lite::escape(rest).replace("\\*", "[^/]*").replace("\\?", "[^/]");
    let listed = loader.list(&directory).unwrap_or_default();
    matching(&format!("^{}/*{below}$", regex_lite::escape(&directory.to_string_lossy())), &listed)
}

/// The files of a repository that a path may name, whatever its expressions come to.
pub fn candidates(template: &str, listed: &[PathBuf]) -> Vec<PathBuf> {
    let Ok(expression) = regex_lite::Regex::new(r"\$\{.*?\}|\{\{.*?\}\}+|\*+") else { return Vec::new() };
    let literals: Vec<String> =
        expression.split(template.rsplit("./").next().unwrap_or(template)).map(regex_lite::escape).collect();
    // A path that is all expression may name any file.
    if literals.iter().all(String::is_empty) {
        return Vec::new();
    }
    matching(&format!("(^|/){}$", literals.join(".*")), listed)
}

fn matching(pattern: &str, paths: &[PathBuf]) -> Vec<PathBuf> {
    let Ok(pattern) = regex_lite::Regex::new(pattern) else { return Vec::new() };
    paths.iter().filter(|path| pattern.is_match(&path.to_string_lossy())).cloned().collect()
}
