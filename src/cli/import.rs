//! `runnermux import`.

use std::path::{Path, PathBuf};

use super::disk;
use super::inputs::Inputs;
use super::terminal::{self, Outcome};
use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id, Result};
use crate::base::files::{Files, Listed};
use crate::import::{self, Choices, Sources};
use crate::input::loader::Loader;
use crate::input::{Input, Request};
use crate::model::Fleet;
use crate::pipeline::{self, Outside, Purpose};
use crate::resolve::Options;

#[derive(clap::Args)]
pub struct Arguments {
    /// Write a whole migration into this directory: the RunnerSet, its scripts, the chart's values and the steps that are left
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The releases' Secrets hold registration tokens, so their tags and protection are carried over
    #[arg(long)]
    registration_tokens: bool,
    /// Give these releases a manager apart from the others
    #[arg(long, value_name = "RELEASE", value_delimiter = ',', requires = "out")]
    apart: Vec<String>,
    #[command(flatten)]
    inputs: Inputs,
}

pub fn run(Arguments { out, registration_tokens, apart, inputs }: &Arguments) -> Outcome {
    let mut context = Context::default();
    let read = inputs.clone().searching().read_for_import(&mut context);
    let has_unread_release = context.report.iter().any(|problem| problem.id == Id::UnknownValue);
    if read.managers.is_empty()
        && !has_unread_release
        && read.found.is_empty()
        && read.sets.is_empty()
        && context.report.errors() == 0
    {
        let help = "name releases, values files, a config.toml or resources with `-f`";
        context.report.push(Diagnostic::general(Id::NoRunners, "there is nothing to import", help));
    }
    if context.report.errors() > 0 {
        return Outcome::of(&context, inputs.strict, None);
    }
    let choices =
        Choices { registration_tokens: *registration_tokens, apart: apart.clone(), is_deployed: false };
    let sources = Sources::new(read, choices, &mut context);
    if context.report.errors() > 0 {
        return Outcome::of(&context, inputs.strict, None);
    }
    let read_back =
        |files: &[(PathBuf, String)], release, environment: Option<&str>, context: &mut Context| {
            let options = Options { environment: environment.map(str::to_owned), ..inputs.options() };
            read_back(&Written(files), release, &options, inputs, context)
        };
    let Some(directory) = out else {
        let text = import::one_set(&sources, &read_back, &mut context);
        return Outcome::of(&context, inputs.strict, Some(text));
    };
    let files = import::migration(&sources, &read_back, &mut context);
    let mut written = None;
    if !terminal::has_failed(&context, inputs.strict) {
        written = context.report.keep(disk::write_all(directory, &files, None));
    }
    Outcome::of(&context, inputs.strict, written)
}

fn read_back(
    written: &Written<'_>,
    release: Option<Input>,
    options: &Options,
    inputs: &Inputs,
    context: &mut Context,
) -> Vec<Fleet> {
    let paths = written.0.iter().map(|(path, _)| path);
    let files = paths.filter(|path| path.extension().is_some_and(|extension| extension == "yaml"));
    let request = Request { files: files.cloned().collect(), ..Request::default() };
    let mut outside = Outside { loader: Loader::new(written, None), ..inputs.outside() };
    let mut read = pipeline::read(&request, &mut outside, context);
    if let Some(release) = release {
        read.managers = vec![release];
    }
    pipeline::resolve_and_check(read, &request, options, Purpose::Report, outside, context).fleets
}

/// The files of an import, before they reach the disk.
struct Written<'a>(&'a [(PathBuf, String)]);

impl Written<'_> {
    fn find(&self, path: &Path) -> Option<&(PathBuf, String)> {
        self.0.iter().find(|(own, _)| own == path.strip_prefix(".").unwrap_or(path))
    }
}

impl Files for Written<'_> {
    fn read(&self, path: &Path, most: usize) -> std::io::Result<Vec<u8>> {
        let (_, text) = self.find(path).ok_or(std::io::ErrorKind::NotFound)?;
        Ok(text.bytes().take(most).collect())
    }

    fn is_directory(&self, _: &Path) -> bool {
        false
    }

    fn list(&self, _: &Path) -> Result<Vec<Listed>> {
        Ok(Vec::new())
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        self.find(path).map(|(own, _)| own.clone())
    }
}
