//! The problems of one run.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::ids::{Id, Severity};
use super::problem::{Diagnostic, Result};
use crate::base::limits;
use crate::base::node::Text;
use crate::base::source::{SourceId, Span};

/// Two diagnostics that agree in this are one.
type Sameness = (Id, Span, Box<str>, Option<u16>);

fn sameness(diagnostic: &Diagnostic) -> Sameness {
    (diagnostic.id, diagnostic.span(), diagnostic.message.clone(), diagnostic.manager)
}

/// Which limit a problem counts against. One team's flood of mistakes must not stop the run for all.
#[derive(PartialEq, Eq, Hash)]
enum Tally {
    InFileOfTeam(SourceId, Severity),
    Others,
}

#[derive(Default)]
pub struct Report {
    /// The runner that new diagnostics are about.
    pub runner: Option<Text>,
    /// The manager that new diagnostics are about.
    pub manager: Option<u16>,
    /// The files in a directory of `--claims`.
    pub files_of_teams: Rc<HashSet<SourceId>>,
    diagnostics: Vec<Diagnostic>,
    counts: HashMap<Tally, usize>,
    index: HashMap<Sameness, usize>,
    errors: usize,
    met: usize,
}

impl Report {
    /// Adds a problem. The same one met again through another runner only gains that runner's name.
    pub fn push(&mut self, mut diagnostic: Diagnostic) {
        self.errors += usize::from(diagnostic.severity() == Severity::Error);
        self.met += 1;
        diagnostic.manager = self.manager;
        if let Some(&index) = self.index.get(&sameness(&diagnostic)) {
            let runners = &mut self.diagnostics[index].runners;
            if let Some(runner) = &self.runner
                && runners.last() != Some(runner)
            {
                runners.push(runner.clone());
            }
            return;
        }
        let tally = self.tally_of(&diagnostic);
        let count = self.counts.get(&tally).copied().unwrap_or(0);
        let most =
            if tally == Tally::Others { limits::DIAGNOSTICS } else { limits::DIAGNOSTICS_OF_A_CLAIM_FILE };
        if count < most {
            diagnostic.runners.extend(self.runner.clone());
            self.keep_one(diagnostic);
        } else if count == most && tally == Tally::Others {
            let message = format!("there are more than {most} problems");
            self.keep_one(Diagnostic::general(Id::TooLarge, message, "fix these first"));
            self.errors += 1;
        }
    }

    pub fn add(&mut self, id: Id, span: Span, message: impl Into<Box<str>>, help: impl Into<Box<str>>) {
        self.push(Diagnostic::new(id, span, message, help));
    }

    /// Runs checks on something that only some jobs meet, or none, so that their errors are warnings.
    pub fn as_warnings(&mut self, id: Id, condition: &str, checks: impl FnOnce(&mut Self)) {
        let mut found = Self::default();
        checks(&mut found);
        for diagnostic in found.diagnostics {
            self.push(diagnostic.into_warning(id, condition));
        }
    }

    /// An empty report about the same manager and runner.
    pub fn fresh(&self) -> Self {
        let files_of_teams = self.files_of_teams.clone();
        Self { runner: self.runner.clone(), manager: self.manager, files_of_teams, ..Self::default() }
    }

    pub fn extend(&mut self, other: Self) {
        other.diagnostics.into_iter().for_each(|diagnostic| self.push(diagnostic));
    }

    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.diagnostics
    }

    /// Keeps the problem of a failed step, so that the run can go on to find others.
    pub fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|diagnostic| self.push(diagnostic)).ok()
    }

    /// Counts each time an error is met, so that a step can tell whether it met one.
    pub fn errors(&self) -> usize {
        self.errors
    }

    /// The same for problems of any severity.
    pub fn met(&self) -> usize {
        self.met
    }

    pub fn has(&self, severity: Severity) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.severity() >= severity)
    }

    /// Drops the warnings and notes for which `ignored` holds.
    pub fn silence(&mut self, ignored: impl Fn(&Diagnostic) -> bool) {
        self.diagnostics
            .retain(|diagnostic| diagnostic.severity() == Severity::Error || !ignored(diagnostic));
        self.index_again();
    }

    /// Keeps the first of the warnings that say the same in different places, and counts the others in it.
    pub fn join_repeats(&mut self) {
        let words =
            |diagnostic: &Diagnostic| (diagnostic.id, diagnostic.message.clone(), diagnostic.help.clone());
        let mut counts: HashMap<_, usize> = HashMap::new();
        self.diagnostics.retain(|diagnostic| {
            let count = counts.entry(words(diagnostic)).or_default();
            *count += 1;
            *count == 1 || diagnostic.severity() == Severity::Error
        });
        for diagnostic in self.diagnostics.iter_mut().filter(|each| each.severity() < Severity::Error) {
            if let count @ 2.. = counts[&words(diagnostic)] {
                diagnostic.message = format!("{} ({count} times)", diagnostic.message).into();
                diagnostic.runners.clear();
            }
        }
        self.index_again();
    }

    /// Takes out the problems for which `is_meant` holds, as if they had never been met.
    pub fn retract(&mut self, is_meant: impl Fn(&Diagnostic) -> bool) -> Vec<Diagnostic> {
        let retracted = self.diagnostics.extract_if(.., |diagnostic| is_meant(diagnostic)).collect();
        self.index_again();
        self.errors =
            self.diagnostics.iter().filter(|diagnostic| diagnostic.severity() == Severity::Error).count();
        retracted
    }

    pub fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter()
    }

    /// Whether a team's file has so many errors that some of them were dropped.
    pub fn is_flooded(&self, file: SourceId) -> bool {
        self.counts.get(&Tally::InFileOfTeam(file, Severity::Error))
            >= Some(&limits::DIAGNOSTICS_OF_A_CLAIM_FILE)
    }

    fn tally_of(&self, diagnostic: &Diagnostic) -> Tally {
        let file = diagnostic.span().source;
        match self.files_of_teams.contains(&file) {
            true => Tally::InFileOfTeam(file, diagnostic.severity()),
            false => Tally::Others,
        }
    }

    fn keep_one(&mut self, diagnostic: Diagnostic) {
        *self.counts.entry(self.tally_of(&diagnostic)).or_default() += 1;
        self.index.insert(sameness(&diagnostic), self.diagnostics.len());
        self.diagnostics.push(diagnostic);
    }

    /// For after a change to `diagnostics`.
    fn index_again(&mut self) {
        self.index.clear();
        self.counts.clear();
        for diagnostic in std::mem::take(&mut self.diagnostics) {
            self.keep_one(diagnostic);
        }
    }
}
