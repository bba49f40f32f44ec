//! What `wait` and `doctor` have to say: a cause and its remedy. `docs/wait-and-doctor.md` lists each id.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Id {
    NotDeployed,
    OtherFiles,
    NoPod,
    Rollout,
    Behind,
    Holding,
    BadGlobals,
    Pending,
    MissingKey,
    TokenRejected,
    TokenExpiring,
    GitlabUnreachable,
    BadTemplate,
    RunnerFailed,
    NoNamespace,
    NoServiceAccount,
    MissingObject,
    NoRights,
    PodSecurity,
    Quota,
    PodRefused,
    NoNode,
    Paused,
    NotSynced,
    NoRunnerForJob,
    ClaimLeftOut,
    TenantUnbounded,
    NoShare,
    UnusedRole,
    NotChecked,
}

impl Id {
    pub(crate) fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    /// Makes the exit status 1.
    Fault,
    Note,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Finding {
    pub id: Id,
    pub severity: Severity,
    /// `None` if it concerns the manager as a whole.
    pub runner: Option<String>,
    pub cause: String,
    pub remedy: String,
}

impl Finding {
    pub(crate) fn fault(id: Id, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { id, severity: Severity::Fault, runner: None, cause: cause.into(), remedy: remedy.into() }
    }

    pub(crate) fn note(id: Id, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::fault(id, cause, remedy).into_note()
    }

    pub(crate) fn into_note(self) -> Self {
        Self { severity: Severity::Note, ..self }
    }

    pub(crate) fn about(self, runner: &str) -> Self {
        Self { runner: Some(runner.to_owned()), ..self }
    }

    pub(crate) fn is_fault(&self) -> bool {
        self.severity == Severity::Fault
    }
}
