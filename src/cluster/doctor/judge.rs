//! From facts to findings, for the manager and for each runner.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::diagnosis::RunnerDiagnosis;
use super::facts::{Credential, Examined, Jobs, Presence};
use super::job_pod;
use crate::base::diagnostic::quoted_list;
use crate::cluster::finding::{Finding, Id};
use crate::cluster::manager::Manager;
use crate::cluster::report::{Outcome, REJECTED_REMEDY};
use crate::cluster::rollout::{self, Expected};
use crate::cluster::{Answer, Failure};
use crate::model::in_gitlab::{InGitLab, JobFilter};

/// As long as `sync` takes by default.
const EXPIRES_SOON: SignedDuration = SignedDuration::from_hours(7 * 24);

pub(crate) struct Judge<'a> {
    pub manager: &'a Manager,
    pub nodes: &'a Answer<Vec<Value>>,
    pub now: Timestamp,
}

/// Says that something could not be looked at. `right` is what kubectl's user needs for it.
pub(super) fn not_checked(what: &str, right: &str, failure: &Failure) -> Finding {
    match failure {
        Failure::Forbidden(_) => Finding::note(
            Id::NotChecked,
            format!("{what} could not be checked, for lack of a right"),
            format!("let kubectl's user {right}"),
        ),
        Failure::Other(reason) => {
            Finding::note(Id::NotChecked, format!("{what} could not be checked: {reason}"), "try again")
        }
    }
}

impl Judge<'_> {
    /// What concerns every runner alike.
    pub(crate) fn manager(&self, expected: &Expected) -> Vec<Finding> {
        let manager = self.manager;
        let mut findings = Vec::from_iter(manager.half_applied());
        if let Some(other) = expected.unmet_by(manager).filter(|_| findings.is_empty()) {
            let cause = format!("{}, so what is deployed was judged", other.cause);
            findings.push(Finding { cause, ..other }.into_note());
        }
        // While some pod serves, a rollout or a pod that starts is no fault.
        let some_pod_runs = manager.pods.iter().any(|pod| pod.not_running.is_none());
        let mut passing = Vec::from_iter(manager.pods.iter().filter_map(|pod| manager.pod_not_running(pod)));
        match manager.stall() {
            Some(stall) => findings.push(stall),
            None => passing.extend(manager.unfinished_rollout()),
        }
        findings.extend(
            passing.into_iter().map(|finding| if some_pod_runs { finding.into_note() } else { finding }),
        );

        for pod in &manager.pods {
            let mut own = Vec::new();
            if let Some(failure) = pod.failure() {
                let right = format!("`create` pods/exec in the namespace `{}`", manager.namespace());
                own.push(not_checked("the runners' states in the manager", &right, failure));
            } else if let Some(report) = pod.report() {
                own.extend(report.globals_fault());
                own.extend(report.holding_note());
                own.extend(
                    manager.pod_behind(pod, report).filter(|_| pod.is_current).map(Finding::into_note),
                );
            }
            own.retain(|finding| !findings.contains(finding));
            findings.extend(own);
        }
        findings
    }

    pub(crate) fn diagnose(&self, facts: Examined) -> RunnerDiagnosis {
        RunnerDiagnosis {
            findings: self.runner(&facts),
            token_expires_at: self.expiry(&facts),
            verdict: None,
            facts,
        }
    }

    fn runner(&self, runner: &Examined) -> Vec<Finding> {
        let mut findings = self.keys(runner);
        findings.extend(in_gitlab(runner));
        // The Secret and GitLab tell the same as the pod, and more exactly.
        for state in self.states(runner) {
            if findings.iter().all(|known| known.id != state.id) {
                findings.push(state);
            }
        }
        findings.extend(self.expiring(runner));
        match (&runner.deployed.jobs, &runner.namespace) {
            (Jobs::Pods(job), Some(facts)) => findings.extend(job_pod::judge(self, job, facts)),
            (Jobs::Unforeseeable(reason), _) => {
                let cause = format!("its job pods were not checked, because {reason}");
                findings.push(Finding::note(Id::NotChecked, cause, "read the log of one of its jobs"));
            }
            _ => {}
        }
        findings.into_iter().map(|finding| finding.about(&runner.deployed.name)).collect()
    }

    fn keys(&self, runner: &Examined) -> Vec<Finding> {
        let namespace = self.manager.namespace();
        let mut findings = Vec::new();
        for (index, (key, presence)) in runner.keys.iter().enumerate() {
            let cause = match presence {
                Ok(Presence::Present) => continue,
                Ok(Presence::Empty) => format!("{key} is empty"),
                Ok(Presence::NoKey) => format!("{key} is missing"),
                Ok(Presence::NoObject) => format!("{key} is missing, as there is no such {}", key.kind()),
                Err(failure) => {
                    let right =
                        format!("`get` {}s in the namespace `{namespace}`", key.kind().to_lowercase());
                    let finding = not_checked(&format!("the keys of {}s", key.kind()), &right, failure);
                    if !findings.contains(&finding) {
                        findings.push(finding);
                    }
                    continue;
                }
            };
            let remedy = if index == 0 && runner.declared.is_some() {
                "run `runnermux sync`, which stores a managed runner's token".to_owned()
            } else {
                format!("put the value there, in the namespace `{namespace}`")
            };
            findings.push(Finding::fault(Id::MissingKey, cause, remedy));
        }
        findings
    }

    fn states(&self, runner: &Examined) -> Vec<Finding> {
        let states = self.manager.states(&runner.deployed.slug);
        let mut findings = Vec::new();
        for (_, state) in &states {
            let mut finding = match state.outcome {
                Outcome::Ready => continue,
                Outcome::Pending => rollout::pending().into_note(),
                Outcome::Failed => state.fault(),
            };
            let pods: Vec<_> =
                states.iter().filter(|(_, other)| other.text == state.text).map(|(pod, _)| pod).collect();
            if pods.len() < states.len() {
                finding.cause += &format!(" (in {})", quoted_list(&pods));
            }
            let all_present = !runner.keys.is_empty()
                && runner.keys.iter().all(|(_, presence)| *presence == Ok(Presence::Present));
            let is_accepted = matches!(runner.gitlab, Some(InGitLab::Accepted { .. }));
            if (finding.id == Id::MissingKey && all_present && state.text.contains(" is missing"))
                || (finding.id == Id::TokenRejected && is_accepted)
            {
                finding.remedy =
                    "the Secret is right by now; `runnermux wait` has the kubelet deliver it at once".into();
            }
            findings.push(finding);
        }
        findings
    }

    fn expiry(&self, runner: &Examined) -> Option<Timestamp> {
        match &runner.gitlab {
            Some(InGitLab::Accepted { expires_at, .. }) => *expires_at,
            _ => self
                .manager
                .states(&runner.deployed.slug)
                .iter()
                .filter_map(|(_, state)| state.expiry())
                .min(),
        }
    }

    fn expiring(&self, runner: &Examined) -> Option<Finding> {
        let expiry = self.expiry(runner).filter(|expiry| self.now.duration_until(*expiry) < EXPIRES_SOON)?;
        let remedy = match runner.credential {
            Credential::Registration => "restart the manager before then, so that it registers anew",
            _ => "replace it before then; for a managed runner, run `runnermux sync`",
        };
        Some(Finding::note(Id::TokenExpiring, format!("its token expires at {expiry:.0}"), remedy))
    }
}

fn in_gitlab(runner: &Examined) -> Vec<Finding> {
    let unknown = |reason: &str| {
        let cause = format!("its settings in GitLab could not be checked: {reason}");
        vec![Finding::note(Id::NotChecked, cause, "look at the runner's page in GitLab")]
    };
    match (&runner.gitlab, &runner.credential) {
        (Some(InGitLab::Rejected), Credential::Token(key, _)) => {
            let cause = format!("GitLab rejects the token in {key}: it is wrong, revoked or expired");
            vec![Finding::fault(Id::TokenRejected, cause, REJECTED_REMEDY)]
        }
        (Some(InGitLab::Unknown(reason) | InGitLab::Accepted { filter: Err(reason), .. }), _) => {
            unknown(reason)
        }
        (Some(InGitLab::Accepted { id, filter: Ok(actual), .. }), _) => {
            compare(*id, actual, runner.declared.as_ref())
        }
        _ => Vec::new(),
    }
}

fn compare(id: u64, actual: &JobFilter, declared: Option<&JobFilter>) -> Vec<Finding> {
    let mut findings = Vec::new();
    if actual.paused {
        let cause = format!("it is paused in GitLab, where it is runner #{id}");
        findings.push(match declared {
            Some(declared) if declared.paused => Finding::note(
                Id::Paused,
                format!("{cause}, as the files say"),
                "remove `gitlab.paused`, and run `runnermux sync`",
            ),
            _ => Finding::fault(Id::Paused, cause, "resume it on its page in GitLab"),
        });
    }
    // `sync` keeps a pause or a protection that was set in GitLab.
    let synced = |declared: &JobFilter| JobFilter {
        paused: actual.paused,
        protected: declared.protected || actual.protected,
        ..declared.clone()
    };
    if let Some(declared) = declared.filter(|declared| synced(declared) != *actual) {
        let cause = format!("in GitLab it takes {actual}, but the files say {declared}");
        findings.push(Finding::note(Id::NotSynced, cause, "run `runnermux sync`"));
    }
    findings
}
