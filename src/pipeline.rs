//! From paths to checked fleets, and from those to manifests. Every command but `setup` starts here.

use std::path::{Path, PathBuf};

use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id, Report};
use crate::base::files;
use crate::base::node::Text;
use crate::input::loader::Loader;
use crate::input::manifest::Stream;
use crate::input::{self, Input, Read, Request};
use crate::model::{self, Fleet, Sourced};
use crate::resolve::{self, Options};
use crate::syntax::jsonnet::{Evaluator, Reach};
use crate::{check, render};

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
    /// The files that look like configuration, and gave none.
    pub passed_over: Vec<PathBuf>,
    /// For each fleet, its input without the chart.
    files: Vec<Input>,
    options: Options,
    reach: Reach,
    outside: Outside<'a>,
}

/// Reads, resolves and checks. What is wrong is in the report, and the fleets hold what could be made out.
pub fn load<'a>(
    request: &Request,
    options: &Options,
    mut outside: Outside<'a>,
    context: &mut Context,
) -> Loaded<'a> {
    let Read { stream, managers, sets, empty_directories, passed_over, reach } =
        input::read(request, &mut outside.loader, &*outside.jsonnet, context);
    refuse_config_override(&managers, &mut context.report);

    let (mut fleets, mut files) = (Vec::new(), Vec::new());
    if !managers.is_empty() || !sets.is_empty() {
        for (input, index) in
            resolve::assign(managers, sets, options, &mut context.report).into_iter().zip(0..)
        {
            context.report.manager = Some(index);
            let fleet = resolve::fleet(&input, options, context);
            check::run(&fleet, &input, &context.sources, &mut context.report);
            fleets.push(fleet);
            files.push(resolve::without_release(input));
        }
        context.report.manager = None;
    } else if context.report.errors() == 0 && empty_directories.is_empty() {
        let help = "name it with `-f`, or the rendered chart with `--manifests`";
        context.report.push(Diagnostic::general(Id::NoRunners, "no configuration was given", help));
    }
    model::silence(&fleets, &mut context.report);
    Loaded { stream, fleets, empty_directories, passed_over, files, options: options.clone(), reach, outside }
}

fn refuse_config_override(managers: &[Input], report: &mut Report) {
    for release in managers.iter().filter_map(|manager| manager.release.as_ref()) {
        if release.objects.is_some() && release.config_override.is_some() {
            let help = "move its `[[runners]]` to `runners.config` or a RunnerSet, which `runnermux import` writes for you, and unset it";
            report.add(Id::ConfigOverride, release.span, "the release uses `runners.configOverride`", help);
        }
    }
}

impl Loaded<'_> {
    /// Renders into the stream, if there is one and nothing is wrong so far.
    pub fn render(&mut self, context: &mut Context) -> Option<&Stream> {
        if context.report.errors() > 0 || self.stream.is_none() {
            return None;
        }
        let digests: Vec<_> = (0..self.fleets.len()).map(|index| self.files_digest(index, context)).collect();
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
        for (fleet, digest) in fleets.iter().zip(digests) {
            if let Some(digest) = digest {
                render::files_digest::annotate(fleet, &digest, stream, context);
            }
        }
        Some(stream)
    }

    /// The digest of what the files say about a fleet, if they say anything. It is the same with the
    /// chart and without.
    pub fn files_digest(&self, index: usize, context: &mut Context) -> Option<String> {
        let files = self.files.get(index).filter(|files| !files.sets.is_empty())?;
        // What is wrong with the files has been said, and what they cost has been counted.
        let kept = (std::mem::take(&mut context.report), std::mem::take(&mut context.budget));
        let fleet = resolve::fleet(files, &self.options, context);
        (context.report, context.budget) = kept;
        Some(render::files_digest::of(&fleet))
    }
}
