//! The labels that `lib/pod/runnermux-labels.sh` gives each job's pod, and which of those pods nobody runs any more.
//!
//! Deleting a live job's pod is the worst that we could do, so a pod is an orphan only on proof.

use serde_json::Value;

use crate::model::annotations::{MANAGER_LABEL, MANAGER_NAMESPACE_LABEL};

/// The name of the manager pod that made the job's pod.
const POD_LABEL: &str = "runnermux/manager-pod";
/// A random word, which is another each time that the manager's container starts.
const RUN_LABEL: &str = "runnermux/manager-run";

/// The variables that tell the manager's container where it runs, each with its field of the pod.
pub const POD_VARIABLE: (&str, &str) = ("RUNNERMUX_POD", "metadata.name");
pub const NAMESPACE_VARIABLE: (&str, &str) = ("RUNNERMUX_NAMESPACE", "metadata.namespace");

/// Selects the job pods of one manager, or of every manager in a namespace.
pub fn selector(namespace: &str, manager: Option<&str>) -> String {
    let of_manager = manager.map(|name| format!(",{MANAGER_LABEL}={name}")).unwrap_or_default();
    format!("{POD_LABEL},{MANAGER_NAMESPACE_LABEL}={namespace}{of_manager}")
}

fn label<'a>(pod: &'a Value, name: &str) -> Option<&'a str> {
    pod["metadata"]["labels"][name].as_str().filter(|value| !value.is_empty())
}

/// The name of the manager pod that made a job's pod.
pub fn maker(job_pod: &Value) -> Option<&str> {
    label(job_pod, POD_LABEL)
}

/// An evicted pod stays in the cluster.
pub fn has_ended(pod: &Value) -> bool {
    matches!(pod["status"]["phase"].as_str(), Some("Failed" | "Succeeded"))
}

/// `manager_pod` is its maker, or `None` if the API server has no such pod. `run` is that pod's present
/// run, if it is known. Both must have been read after the job's pod was.
pub fn is_orphan(job_pod: &Value, manager_pod: Option<&Value>, run: Option<&str>) -> bool {
    let Some(own_run) = label(job_pod, RUN_LABEL).filter(|_| maker(job_pod).is_some()) else { return false };
    let is_being_deleted = job_pod["metadata"]["deletionTimestamp"].is_string();
    !is_being_deleted && (manager_pod.is_none_or(has_ended) || run.is_some_and(|run| run != own_run))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_pod_whose_manager_is_proven_gone_is_an_orphan() {
        let job = |pod: &str, run: &str| json!({"metadata": {"labels": {POD_LABEL: pod, RUN_LABEL: run}}});
        let in_phase = |phase: &str| Some(json!({"status": {"phase": phase}}));
        for (job_pod, manager_pod, run, expected) in [
            (job("m", "1"), None, None, true),
            (job("m", "1"), in_phase("Failed"), None, true),
            (job("m", "1"), in_phase("Running"), Some("2"), true),
            (job("m", "1"), in_phase("Running"), Some("1"), false),
            (job("m", "1"), in_phase("Running"), None, false),
            (job("m", "1"), in_phase("Unknown"), None, false),
            (job("", "1"), None, None, false),
            (job("m", ""), in_phase("Running"), Some("2"), false),
        ] {
            assert_eq!(is_orphan(&job_pod, manager_pod.as_ref(), run), expected, "{job_pod} {manager_pod:?}");
        }
    }
}
