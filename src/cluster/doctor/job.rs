//! Which runners would take a job with certain tags, and why each other would not.

use std::collections::BTreeSet;

use super::diagnosis::{Diagnosis, Verdict};
use super::facts::{Credential, Examined};
use crate::base::diagnostic::{nearest, quoted_list};
use crate::cluster::finding::{ClusterFinding, Id};
use crate::model::in_gitlab::{InGitLab, JobFilter};

pub(crate) struct Job {
    pub tags: BTreeSet<String>,
    /// Whether it is for a protected branch or tag.
    pub protected: bool,
}

impl std::fmt::Display for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.protected { "a protected job " } else { "an unprotected job " })?;
        match self.tags.len() {
            0 => f.write_str("without tags"),
            1 => write!(f, "with the tag {}", list(&self.tags)),
            _ => write!(f, "with the tags {}", list(&self.tags)),
        }
    }
}

fn list<'a>(tags: impl IntoIterator<Item = &'a String>) -> String {
    quoted_list(&Vec::from_iter(tags))
}

impl Examined {
    /// Which jobs it takes, and whose word that is.
    pub(crate) fn filter(&self) -> Option<(&JobFilter, &'static str)> {
        match (&self.gitlab, &self.credential, &self.declared) {
            (Some(InGitLab::Accepted { filter: Ok(filter), .. }), ..) => Some((filter, "GitLab")),
            (_, Credential::Registration, _) => Some((&self.deployed.registers_as, "its registration")),
            (.., Some(declared)) => Some((declared, "the files")),
            _ => None,
        }
    }
}

impl Job {
    /// Gives each runner its verdict. If none takes the job, the last manager gets a finding that says so.
    pub(crate) fn offer(&self, diagnoses: &mut [Diagnosis]) {
        for diagnosis in diagnoses.iter_mut() {
            for runner in &mut diagnosis.runners {
                let of_manager = diagnosis.findings.iter().filter(|finding| finding.runner.is_none());
                let findings: Vec<_> = runner.findings.iter().chain(of_manager).collect();
                runner.verdict = Some(self.verdict(&runner.facts, &findings));
            }
        }
        let runners = diagnoses.iter().flat_map(|diagnosis| &diagnosis.runners);
        let verdicts: Vec<_> =
            runners.filter_map(|runner| Some((&runner.facts, runner.verdict.as_ref()?))).collect();
        let untaken = self.untaken(&verdicts);
        if let Some(last) = diagnoses.last_mut() {
            last.findings.extend(untaken);
        }
    }

    /// `findings` are the runner's own and the manager's.
    fn verdict(&self, runner: &Examined, findings: &[&ClusterFinding]) -> Verdict {
        let mut reasons = Vec::new();
        if let Some((filter, _)) = runner.filter() {
            let lacking: Vec<_> = self.tags.difference(&filter.tags).collect();
            if !lacking.is_empty() {
                let has = if filter.tags.is_empty() { "no tags".to_owned() } else { list(&filter.tags) };
                reasons.push(format!("it lacks {}, and has {has}", list(lacking)));
            }
            if self.tags.is_empty() && !filter.run_untagged {
                reasons.push("it takes only jobs with tags".to_owned());
            }
            if filter.protected && !self.protected {
                reasons
                    .push("it is protected, so it takes only jobs of protected branches and tags".to_owned());
            }
            if filter.paused {
                reasons.push("it is paused".to_owned());
            }
        }
        // With any other fault a runner still gets the job, and then fails it.
        let (idling, failing): (Vec<&ClusterFinding>, Vec<&ClusterFinding>) =
            findings.iter().filter(|it| it.is_fault()).partition(|it| stops_asking(it));
        if let Some(fault) = idling.iter().find(|fault| fault.id != Id::Paused) {
            reasons.push(format!("it asks for no jobs: see {}", fault.id.name()));
        }
        if !reasons.is_empty() {
            return Verdict { takes: Some(false), reason: reasons.join("; ") };
        }
        let Some((_, source)) = runner.filter() else {
            return Verdict { takes: None, reason: "only GitLab knows its tags".into() };
        };
        let mut reason = format!("going by {source}");
        if let Some(fault) = failing.iter().find(|fault| fault.runner.is_some()) {
            reason += &format!("; the job may then fail: see {}", fault.id.name());
        }
        Verdict { takes: Some(true), reason }
    }

    /// The finding if no runner would take the job.
    fn untaken(&self, runners: &[(&Examined, &Verdict)]) -> Option<ClusterFinding> {
        if runners.is_empty() || runners.iter().any(|(_, verdict)| verdict.takes == Some(true)) {
            return None;
        }
        if runners.iter().any(|(_, verdict)| verdict.takes.is_none()) {
            let remedy =
                "pass --gitlab-url, with an access token in GITLAB_TOKEN whose user may see these runners";
            return Some(
                Id::NotChecked.note(format!("it is not known whether a runner takes {self}"), remedy),
            );
        }
        let filters: Vec<&JobFilter> =
            runners.iter().filter_map(|(runner, _)| Some(runner.filter()?.0)).collect();
        let known: BTreeSet<&str> =
            filters.iter().flat_map(|filter| &filter.tags).map(String::as_str).collect();
        let mut cause = match runners {
            [(runner, _)] => format!("the runner `{}` does not take {self}", runner.deployed.name),
            _ => format!("no runner takes {self}"),
        };
        let has_the_tags = |filter: &&JobFilter| {
            self.tags.is_subset(&filter.tags) && (filter.run_untagged || !self.tags.is_empty())
        };
        let matching: Vec<_> = filters.iter().copied().filter(has_the_tags).collect();
        // A runner that cannot reach GitLab may have any tag, but a near miss is the likelier cause.
        let is_misspelt =
            |tag: &String| !known.contains(tag.as_str()) && nearest(tag, known.iter().copied()).is_some();
        let remedy = if (filters.len() < runners.len() && !self.tags.iter().any(is_misspelt))
            || matching.iter().any(|filter| self.protected || !filter.protected)
        {
            "mend what keeps a runner with these tags from taking jobs".to_owned()
        } else if let Some(tag) = self.tags.iter().find(|tag| !known.contains(tag.as_str())) {
            cause += &format!(": none has `{tag}`");
            match nearest(tag, known.iter().copied()) {
                Some(near) => format!("did you mean `{near}`? Correct the tag in the job, or on the runner"),
                None => "correct the job's tags, or give a runner that tag".to_owned(),
            }
        } else if !matching.is_empty() {
            cause += ": every runner that matches is protected";
            "run the job on a protected branch or tag, or add a runner that is not protected".to_owned()
        } else if self.tags.is_empty() {
            "give the job tags, or let a runner take untagged jobs".to_owned()
        } else {
            "one runner must have all of a job's tags; drop a tag from the job, or add it to a runner"
                .to_owned()
        };
        Some(Id::NoRunnerForJob.fault(cause, remedy))
    }
}

/// Whether a fault keeps the runner from asking GitLab for jobs.
fn stops_asking(fault: &ClusterFinding) -> bool {
    match fault.id {
        Id::NoPod | Id::Paused => true,
        Id::MissingKey | Id::TokenRejected | Id::GitlabUnreachable | Id::BadTemplate | Id::RunnerFailed => {
            !fault.runner_serves
        }
        _ => false,
    }
}
