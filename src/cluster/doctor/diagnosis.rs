//! The result of `doctor` for one manager.

use jiff::Timestamp;

use super::facts::Examined;
use super::job::Verdict;
use crate::cluster::finding::Finding;
use crate::cluster::lookup::Target;
use crate::cluster::manager::Manager;

pub(crate) struct Diagnosis {
    pub target: Target,
    /// `None` if it is not deployed.
    pub manager: Option<Manager>,
    /// Those that concern no deployed runner in particular.
    pub findings: Vec<Finding>,
    pub runners: Vec<RunnerDiagnosis>,
}

pub(crate) struct RunnerDiagnosis {
    pub facts: Examined,
    /// Empty for a healthy runner.
    pub findings: Vec<Finding>,
    pub token_expires_at: Option<Timestamp>,
    /// Whether it would take the job that was asked about.
    pub verdict: Option<Verdict>,
}

impl Diagnosis {
    pub(crate) fn all_findings(&self) -> Vec<Finding> {
        let of_runners = self.runners.iter().flat_map(|runner| &runner.findings);
        of_runners.chain(&self.findings).cloned().collect()
    }
}
