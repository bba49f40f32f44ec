//! A manager's objects, for the tests of the judgements.

use serde_json::{Value, json};

use super::finding::ClusterFinding;
use super::manager::Manager;
use crate::pod::report::PodReport;

/// The manager `ci/m` with the runners `a` and `b`, at the revision `r2` of the pod template `t2`.
pub(super) struct Objects {
    pub deployment: Value,
    pub config_map: Value,
    /// Each with its report.
    pub pods: Vec<(Value, String)>,
}

pub(super) const ALL_READY: &str =
    "revision r2\nrunner a changed serves ready ready\nrunner b same serves ready ready\n";

impl Objects {
    /// With one running pod for each report.
    pub fn new(reports: &[&str]) -> Self {
        let container = json!({"name": "manager", "volumeMounts": [{"name": "runnermux-state"}]});
        let template = json!({
            "metadata": {"annotations": {"checksum/runnermux": "t2"}},
            "spec": {"serviceAccountName": "manager", "containers": [container]},
        });
        let deployment = json!({
            "metadata": {"name": "m", "namespace": "ci", "generation": 2},
            "spec": {"replicas": reports.len(), "template": template},
            "status": {"observedGeneration": 2, "replicas": reports.len(), "updatedReplicas": reports.len()},
        });
        let config_map = json!({
            "metadata": {"annotations": {"runnermux/files": "f2"}},
            "data": {"runnermux.settings": "pod-template t2\nrevision r2\nrunner a\nrunner b\n"},
        });
        let pods = reports
            .iter()
            .enumerate()
            .map(|(index, report)| (pod(&format!("p{index}"), "t2"), (*report).to_owned()));
        Self { deployment, config_map, pods: pods.collect() }
    }

    pub fn manager(&self) -> Manager {
        let pods: Vec<_> = self.pods.iter().map(|(pod, _)| pod.clone()).collect();
        let mut manager = Manager::new(self.deployment.clone(), vec![self.config_map.clone()], &pods);
        for pod in manager.pods.iter_mut().chain(&mut manager.leaving).filter(|pod| pod.not_running.is_none())
        {
            let (_, report) =
                self.pods.iter().find(|(object, _)| object["metadata"]["name"] == pod.name).unwrap();
            pod.report = Some(Ok(PodReport::parse(&format!("format 1\n{report}")).unwrap()));
        }
        manager
    }
}

pub(super) fn pod(name: &str, template: &str) -> Value {
    json!({
        "metadata": {
            "name": name,
            "labels": {"pod-template-hash": template},
            "annotations": {"checksum/runnermux": template},
            "ownerReferences": [{"name": format!("m-{template}")}],
        },
        "status": {"phase": "Running", "containerStatuses": [{"name": "manager", "state": {"running": {}}}]},
    })
}

/// Each as `fault id runner` or `note id runner`.
pub(super) fn summary(findings: &[ClusterFinding]) -> Vec<String> {
    let line = |finding: &ClusterFinding| {
        let severity = if finding.is_fault() { "fault" } else { "note" };
        format!("{severity} {} {}", finding.id.name(), finding.runner.as_deref().unwrap_or_default())
            .trim_end()
            .to_owned()
    };
    findings.iter().map(line).collect()
}
