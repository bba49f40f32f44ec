//! The checked fleets, and the way from them to manifests.

use std::path::{Path, PathBuf};

use crate::base::context::Context;
use crate::base::diagnostic::Report;
use crate::base::files;
use crate::base::node::Text;
use crate::input::Input;
use crate::input::loader::Loader;
use crate::input::manifest::Stream;
use crate::model::{self, Fleet, Sourced};
use crate::render;
use crate::resolve::{self, Options};
use crate::syntax::jsonnet::{Evaluator, Reach};

/// How the pipeline reaches the world outside.
pub struct Outside<'a> {
    pub loader: Loader<'a>,
    pub jsonnet: Box<dyn Evaluator>,
}

pub struct Loaded<'a> {
    pub stream: Option<Stream>,
    /// One for each manager.
    pub fleets: Vec<Fleet>,
    /// The directories of `--claims` that held no claim.
    pub empty_directories: Vec<PathBuf>,
    /// For each fleet, its input without the chart.
    pub(super) files: Vec<Input>,
    pub(super) options: Options,
    pub(super) reach: Reach,
    pub(super) outside: Outside<'a>,
}

impl Loaded<'_> {
    /// Warns of each fleet that has no rendered chart and will outgrow its ConfigMap.
    pub fn estimate_sizes(&self, report: &mut Report) {
        if report.errors() > 0 {
            return;
        }
        for (fleet, index) in self.fleets.iter().zip(0..) {
            if !fleet.is_standalone && fleet.rendered().is_none() {
                report.manager = Some(index);
                render::estimate_size(fleet, report);
            }
        }
        report.manager = None;
        model::silence(&self.fleets, report);
    }

    /// Renders into the stream, if there is one and nothing is wrong so far.
    pub fn render(&mut self, context: &mut Context) -> Option<&Stream> {
        self.render_without_digests(context)?;
        for (index, fleet) in self.fleets.iter().enumerate() {
            if let Some(digest) = self.files_digest(index, context) {
                render::files_digest::annotate(fleet, &digest, self.stream.as_mut()?, context);
            }
        }
        self.stream.as_ref()
    }

    /// This is enough to find every fault, and spares resolving each fleet a second time.
    pub fn render_without_digests(&mut self, context: &mut Context) -> Option<&Stream> {
        if context.report.errors() > 0 {
            return None;
        }
        let Self { stream, fleets, outside, reach, .. } = self;
        let stream = stream.as_mut()?;
        let mut evaluate = |file: &Sourced<Text>, objects: serde_json::Value, context: &mut Context| {
            let path = Path::new(&*file.value);
            outside.loader.check_trusted(path, file.span)?;
            // Read here too, so that a missing file is reported at the line that names it.
            files::read_configuration(outside.loader.files, &files::never_stdin(path), file.span)?;
            outside.jsonnet.run(path, reach, Some(objects), context)
        };
        render::render(fleets, stream, &mut evaluate, context);
        Some(stream)
    }

    /// The digest of what the files say about a fleet, if they say anything. It is the same with the
    /// chart and without.
    pub fn files_digest(&self, index: usize, context: &mut Context) -> Option<String> {
        let files = self.files.get(index).filter(|files| !files.sets.is_empty())?;
        // What is wrong with the files has been said, and what they cost has been counted.
        let budget = std::mem::take(&mut context.budget);
        let (fleet, _) = resolve::fleet(files, &self.options, context);
        context.budget = budget;
        Some(render::files_digest::of(&fleet))
    }
}
