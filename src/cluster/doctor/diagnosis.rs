//! The result of `doctor` for one manager.

use jiff::Timestamp;
use serde::Serialize;

use super::facts::Examined;
use crate::cluster::finding::ClusterFinding;
use crate::cluster::lookup::Target;
use crate::cluster::manager::Manager;

pub(crate) struct Diagnosis {
    pub target: Target,
    /// `None` if it is not deployed.
    pub manager: Option<Manager>,
    /// Those that concern no deployed runner in particular.
    pub findings: Vec<ClusterFinding>,
    pub runners: Vec<RunnerDiagnosis>,
}

pub(crate) struct RunnerDiagnosis {
    pub facts: Examined,
    /// Empty for a healthy runner.
    pub findings: Vec<ClusterFinding>,
    pub token_expires_at: Option<Timestamp>,
    /// Whether it would take the job that was asked about.
    pub verdict: Option<Verdict>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Verdict {
    /// `None` if the runner's tags are not known.
    pub takes: Option<bool>,
    pub reason: String,
}

impl Diagnosis {
    pub(crate) fn all_findings(&self) -> Vec<ClusterFinding> {
        let of_runners = self.runners.iter().flat_map(|runner| &runner.findings);
        of_runners.chain(&self.findings).cloned().collect()
    }
}
