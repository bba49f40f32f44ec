//! How far a change has come: the judgement behind `wait`. It is pure.

use super::finding::{Finding, Id};
use super::manager::{Manager, Pod};
use super::report::Outcome;

/// What the ConfigMap must have been made from.
#[derive(Clone)]
pub(crate) enum Expected {
    /// No file has a say, so whatever it holds will do.
    Anything,
    /// The files with this digest.
    Files(String),
    /// The files and the rendered chart that give this revision.
    Revision(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    /// The cluster does not have the wanted objects yet.
    NotApplied,
    /// A pod or a changed runner is still on its way.
    UnderWay,
    /// Only a fault is left, which may yet pass: a Secret could be arriving.
    Failing,
    Live,
}

pub(crate) struct Progress {
    pub stage: Stage,
    /// The faults say what is missing before it is live.
    pub findings: Vec<Finding>,
}

impl Expected {
    pub(super) fn unmet_by(&self, manager: &Manager) -> Option<Finding> {
        let (cause, remedy) = match self {
            Self::Files(digest) if manager.files_digest() != Some(digest) => (
                "the ConfigMap was not made from these files",
                "deploy them, or pass the files and the --env that were deployed, with the same version of runnermux",
            ),
            Self::Revision(revision) if manager.settings.revision.as_ref() != Some(revision) => (
                "the ConfigMap was not made from these files and manifests",
                "deploy them; if the deployed chart was rendered with other values, leave --manifests out",
            ),
            _ => return None,
        };
        Some(Finding::fault(Id::OtherFiles, cause, remedy))
    }

    /// Why it is too early to look at the pods, if it is.
    pub(crate) fn not_applied(&self, manager: &Manager) -> Option<Finding> {
        manager.half_applied().or_else(|| self.unmet_by(manager))
    }
}

pub(crate) fn judge(manager: &Manager, expected: &Expected) -> Progress {
    if let Some(finding) = expected.not_applied(manager) {
        return Progress { stage: Stage::NotApplied, findings: vec![finding] };
    }
    let mut tally = Tally::default();
    for pod in manager.pods.iter().filter(|pod| pod.is_current) {
        tally.add_pod(manager, pod);
    }
    let Tally { awaited, failures, notes } = tally;
    let (stall, rollout) = (manager.stall(), manager.unfinished_rollout());
    // A new pod whose runners fail may never be ready, so its faults do not wait for the rollout's end.
    let stage = if stall.is_some() || (awaited.is_empty() && !failures.is_empty()) {
        Stage::Failing
    } else if !awaited.is_empty() || rollout.is_some() {
        Stage::UnderWay
    } else {
        Stage::Live
    };
    let mut findings = Vec::new();
    // Replicas mostly agree.
    let mut seen = std::collections::HashSet::new();
    for finding in awaited.into_iter().chain(failures).chain(stall.or(rollout)).chain(notes) {
        if seen.insert((finding.runner.clone(), finding.cause.clone())) {
            findings.push(finding);
        }
    }
    Progress { stage, findings }
}

#[derive(Default)]
struct Tally {
    awaited: Vec<Finding>,
    failures: Vec<Finding>,
    notes: Vec<Finding>,
}

impl Tally {
    fn add_pod(&mut self, manager: &Manager, pod: &Pod) {
        let Some(report) = pod.report() else {
            let reason = pod.failure().map_or("it was not asked".to_owned(), ToString::to_string);
            let cause = format!("the pod `{}` does not answer: {reason}", pod.name);
            let silent = Finding::fault(Id::NoPod, cause, "check that `kubectl exec` works for it");
            return self.awaited.push(manager.pod_not_running(pod).unwrap_or(silent));
        };
        if let Some(behind) = manager.pod_behind(pod, report) {
            return self.awaited.push(behind);
        }
        self.failures.extend(report.globals_fault());
        self.notes.extend(report.holding_note());
        for runner in &manager.settings.runners {
            let state = report.runners.get(&runner.slug);
            let changed = state.is_none_or(|state| state.changed);
            match state {
                Some(state) if state.outcome == Outcome::Ready => {}
                Some(state) if state.outcome == Outcome::Failed => {
                    let fault = state.fault().about(&runner.name);
                    if changed {
                        self.failures.push(fault);
                    } else {
                        let cause = format!("this change did not touch it; {}", fault.cause);
                        self.notes.push(Finding { cause, ..fault }.into_note());
                    }
                }
                _ if !changed => {}
                // While the manager holds back, no runner asks GitLab, so none can be accepted.
                _ if report.holding.is_some() => self.notes.push(pending().about(&runner.name).into_note()),
                _ => self.awaited.push(pending().about(&runner.name)),
            }
        }
    }
}

pub(super) fn pending() -> Finding {
    let remedy = "it asks when the manager has a free worker; if that takes long, raise `concurrent`";
    Finding::fault(Id::Pending, "GitLab has not answered it yet", remedy)
}

#[cfg(test)]
mod tests;
