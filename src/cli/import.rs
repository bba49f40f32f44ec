//! `runnermux import`.

use std::path::PathBuf;

use super::disk;
use super::inputs::Inputs;
use super::terminal::{self, Outcome};
use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id};
use crate::import::{self, Sources};

#[derive(clap::Args)]
pub struct Arguments {
    /// Write a whole migration into this directory: the RunnerSet, its scripts, the chart's values and the steps that are left
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The releases' Secrets hold registration tokens, so their tags and protection are carried over
    #[arg(long)]
    registration_tokens: bool,
    #[command(flatten)]
    inputs: Inputs,
}

pub fn run(Arguments { out, registration_tokens, inputs }: &Arguments) -> Outcome {
    let mut context = Context::default();
    let read = inputs.clone().searching().read_for_import(&mut context);
    if read.managers.is_empty()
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
    let sources = Sources::new(read, *registration_tokens, &mut context);
    let Some(directory) = out else {
        let text = import::one_set(sources, &mut context);
        return Outcome::of(&context, inputs.strict, Some(text));
    };
    let files = import::migration(sources, &mut context);
    let mut written = None;
    if !terminal::has_failed(&context, inputs.strict) {
        written = context.report.keep(disk::write_all(directory, &files, None));
    }
    Outcome::of(&context, inputs.strict, written)
}
