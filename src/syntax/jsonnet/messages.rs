//! What goes to the child process, and what comes back.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id};
use crate::base::files::Subtrees;
use crate::base::source::{SourceId, Span};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Request {
    pub file: PathBuf,
    /// The `-J` directories. The last is searched first.
    pub search: Vec<PathBuf>,
    /// The directories, links resolved, that imports may reach.
    pub roots: Vec<PathBuf>,
    /// The files of `--claims`, which no import may reach.
    pub claims: Subtrees,
    pub variables: Vec<Argument>,
    pub arguments: Vec<Argument>,
    /// For a patch: what its function is called with.
    pub objects: Option<Json>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Argument {
    pub name: String,
    pub text: String,
    pub is_code: bool,
}

pub type Reply = Result<Json, Failure>;

#[derive(Default, Serialize, Deserialize)]
pub struct Failure {
    pub message: String,
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// The name and text of each file that a frame is in.
    pub files: Vec<(String, String)>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub(super) file: usize,
    pub(super) start: usize,
    pub(super) end: usize,
}

impl Failure {
    pub fn diagnostic(self, program: &str, context: &mut Context) -> Diagnostic {
        let files: Vec<SourceId> =
            self.files.into_iter().map(|(name, text)| context.sources.add(&name, text)).collect();
        let mut spans = self
            .frames
            .iter()
            .filter_map(|frame| Some(Span::new(*files.get(frame.file)?, frame.start..frame.end)));
        let place =
            spans.next().unwrap_or_else(|| Span::new(context.sources.add_paths(program, Vec::new()), 0..0));
        let trace = spans
            .filter_map(|span| context.sources.locate(span))
            .map(|location| format!("\nreached from {location}"));
        Diagnostic::new(
            Id::Jsonnet,
            place,
            self.message,
            format!("correct the program{}", trace.collect::<String>()),
        )
    }
}
