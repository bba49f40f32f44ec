//! `runnermux render`.

use super::load::{self, Inputs, Loaded};
use super::terminal::Outcome;
use crate::diagnostic::Report;
use crate::host::kustomize;

pub fn run(inputs: Inputs) -> Outcome {
    let inputs = inputs.or_stdin();
    let mut report = Report::default();
    let loaded = load::load(&inputs, &mut report);
    finish(loaded, inputs.strict, report)
}

pub fn finish(mut loaded: Loaded, strict: bool, mut report: Report) -> Outcome {
    let output =
        loaded.render(&mut report).map(|stream| kustomize::answer(stream).unwrap_or_else(|| stream.write()));
    let outcome = Outcome::of(&report, strict, output);
    // The process is about to end, and freeing a large fleet value by value takes a tenth of its time.
    std::mem::forget((loaded, report));
    outcome
}
