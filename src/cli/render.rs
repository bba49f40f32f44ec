//! `runnermux render`.

use super::load::{self, Inputs, Loaded};
use super::terminal::{self, Outcome};
use crate::diagnostic::Report;
use crate::host::kustomize;

pub fn run(inputs: Inputs) -> Outcome {
    let inputs = inputs.or_stdin();
    let mut report = Report::default();
    let loaded = load::load(&inputs, &mut report);
    finish(loaded, inputs.strict, report)
}

pub fn finish(mut loaded: Loaded, strict: bool, mut report: Report) -> Outcome {
    let output = loaded
        .render(&mut report)
        .map(|stream| kustomize::answer(stream).map_or_else(|| stream.write(), |list| vec![list.into()]));
    let outcome = Outcome::of_pieces(&report, strict, output);
    terminal::leave_behind((loaded, report));
    outcome
}
