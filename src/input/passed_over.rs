//! Files in a directory that look like configuration, and give none.
//!
//! A runner or a guard whose file was emptied or misnamed would look like one that was withdrawn.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id};
use crate::base::files;
use crate::base::node::Node;
use crate::base::source::Span;

use super::loader::Loader;
use super::{config, resemblance};

/// How much of a file with an unknown name is looked at.
const SAMPLE_BYTES: usize = 16 * 1024;

#[derive(Clone, Copy)]
pub enum Reason {
    Empty,
    NearlyADocument,
    NearlyToml,
    WrongName,
}

impl Reason {
    fn warning(self, place: Span) -> Diagnostic {
        let (message, help) = match self {
            Self::Empty => (
                "a file in a directory of configuration holds no document",
                "restore its content, or delete it",
            ),
            Self::NearlyADocument => (
                "a document looks like configuration, but is of no kind that runnermux reads",
                "correct its `apiVersion` and `kind`, or move it out of the directory",
            ),
            Self::NearlyToml => (
                "a TOML file looks like gitlab-runner's, but has neither `[[runners]]` nor a top-level key",
                "correct it, name it in a `templateFile`, or move it out of the directory",
            ),
            Self::WrongName => (
                "a file holds configuration, but is not read because of its name",
                "end its name in `.yaml`, `.json` or `.toml`, with no `.` at its start; or delete it",
            ),
        };
        Diagnostic::new(Id::PassedOver, place, message, help).masked()
    }
}

/// Whether a file's documents say nothing at all. The chart's values may be empty, but no team writes those.
pub fn is_emptied(path: &Path, documents: &[Node], is_among_claims: bool) -> bool {
    let is_values = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("values"));
    let says_nothing = |document: &Node| match config::list_items(document) {
        Some(items) => items.is_empty(),
        None => document.is_empty() || !document.is_map(),
    };
    (is_among_claims || !is_values) && documents.iter().all(says_nothing)
}

/// They are reported only once all paths are read, since a later document may name one as its template.
#[derive(Default)]
pub struct Suspects {
    read: Vec<(PathBuf, Diagnostic)>,
    unread: Vec<PathBuf>,
}

impl Suspects {
    pub fn add(&mut self, path: &Path, place: Span, reason: Reason) {
        self.read.push((path.to_owned(), reason.warning(place)));
    }

    /// Notes the files of a directory that are not read because of their names, beside those that are.
    pub fn add_unread(&mut self, unread: &[&PathBuf], read: &[&PathBuf]) {
        let siblings: HashSet<&Path> = read.iter().map(|path| path.as_path()).collect();
        for path in unread {
            if !resemblance::is_expected_beside_configuration(path, &siblings) {
                self.unread.push(path.to_path_buf());
            }
        }
    }

    /// Reports each. A search of a whole repository meets other tools' files
    /// too, so there only a file among the claims is an error.
    pub fn report(self, are_all_ours: bool, loader: &mut Loader<'_>, context: &mut Context) {
        let mut found = self.read;
        found.retain(|(path, _)| !loader.is_reserved(path));
        for path in self.unread {
            if let Some(place) = configuration_in(&path, loader, context) {
                found.push((path, Reason::WrongName.warning(place)));
            }
        }
        for (path, warning) in found {
            let is_ours = are_all_ours || loader.is_among_claims(&path);
            context.report.push(if is_ours { warning.into_error() } else { warning });
        }
    }
}

/// The start of a file that nothing has read, if it holds configuration.
fn configuration_in(path: &Path, loader: &mut Loader<'_>, context: &mut Context) -> Option<Span> {
    loader.confine(path, Span::NONE).ok()?;
    if !loader.take(path) {
        return None;
    }
    let sample = files::decode_lossy(&loader.files.read(path, SAMPLE_BYTES).ok()?);
    if !resemblance::holds_configuration(&sample) {
        return None;
    }
    Some(Span::new(loader.add_source(path, sample, context), 0..0))
}
