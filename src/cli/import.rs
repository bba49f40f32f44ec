//! `runnermux import`.

use super::load::{self, Inputs};
use super::terminal::Outcome;
use crate::diagnostic::{Diagnostic, Id, Report};

pub fn run(inputs: &Inputs) -> Outcome {
    let mut report = Report::default();
    let manifests = load::read_manifests(inputs, &mut report);
    let read = load::read(inputs, manifests, true, &mut report);
    if read.managers.is_empty() && read.sets.is_empty() && report.errors() == 0 {
        report.push(Diagnostic::general(
            Id::NoRunners,
            "there is nothing to import",
            "name values files, a config.toml or resources with `-f`",
        ));
    }
    let output = (report.errors() == 0).then(|| crate::import::write(read.managers, read.sets, &mut report));
    Outcome::of(&report, inputs.strict, output)
}
