//! What reading input leaves behind.
//!
//! Only code that reads a text, or prints a problem, takes a [`Context`]. A check takes just the
//! [`Report`].

use super::diagnostic::{Diagnostic, Finding, Report, Result, Severity};
use super::limits::ValueBudget;
use super::secrets::Secrets;
use super::source::Sources;

#[derive(Default)]
pub struct Context {
    pub sources: Sources,
    pub secrets: Secrets,
    pub budget: ValueBudget,
    pub report: Report,
}

impl Context {
    /// The problems of at least this severity, ready to print and in file order.
    pub fn findings(&self, least: Severity) -> Vec<Finding<'_>> {
        Finding::all(&self.report, |problem| problem.severity() >= least, &self.sources, &self.secrets)
    }

    /// The same, less those that concern only other managers.
    pub fn findings_of(&self, manager: u16, least: Severity) -> Vec<Finding<'_>> {
        let is_wanted = |problem: &Diagnostic| {
            problem.severity() >= least && problem.manager.is_none_or(|own| own == manager)
        };
        Finding::all(&self.report, is_wanted, &self.sources, &self.secrets)
    }

    /// Runs a step with a report of its own, and returns that too.
    pub fn apart<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> (T, Report) {
        let fresh = self.report.fresh();
        let outer = std::mem::replace(&mut self.report, fresh);
        let result = step(self);
        (result, std::mem::replace(&mut self.report, outer))
    }

    /// Runs a step, and keeps its problem if it fails, so that the run can go on to find others.
    pub fn attempt<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Option<T> {
        let result = step(self);
        self.report.keep(result)
    }
}
