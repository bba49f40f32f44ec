//! `runnermux import`.

use super::inputs::Inputs;
use super::terminal::Outcome;
use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id};

pub fn run(inputs: &Inputs) -> Outcome {
    let mut context = Context::default();
    let read = inputs.read_for_import(&mut context);
    if read.managers.is_empty() && read.sets.is_empty() && context.report.errors() == 0 {
        context.report.push(Diagnostic::general(
            Id::NoRunners,
            "there is nothing to import",
            "name values files, a config.toml or resources with `-f`",
        ));
    }
    let output =
        (context.report.errors() == 0).then(|| crate::import::write(read.managers, read.sets, &mut context));
    Outcome::of(&context, inputs.strict, output)
}
