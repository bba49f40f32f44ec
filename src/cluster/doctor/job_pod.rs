//! Whether a runner's job pod could be made, and could start.

use serde_json::Value;

use super::facts::{JobPod, NamespaceFacts, is_stand_in};
use crate::cluster::finding::{ClusterFinding, Id, not_checked};
use crate::cluster::json::{entries, text};
use crate::cluster::kubectl::Answer;
use crate::cluster::manager::{self, Manager};
use crate::cluster::nodes;
use crate::cluster::questions::{Admission, Object, Right};

pub(super) fn judge(
    manager: &Manager,
    nodes: &Answer<Vec<Value>>,
    job: &JobPod,
    facts: &NamespaceFacts,
) -> Vec<ClusterFinding> {
    let namespace = &job.namespace;
    let refusal = match &facts.admission {
        Some(Ok(Admission::Refused(reason))) => Some(reason.as_str()),
        _ => None,
    };
    // The dry run tells of the namespace too, and needs no right outside it.
    let is_missing =
        facts.objects.iter().any(|(object, exists)| object.kind == "Namespace" && *exists == Ok(false));
    if is_missing
        || refusal.is_some_and(|reason| reason.starts_with(&format!("namespaces \"{namespace}\" not found")))
    {
        let cause = format!("its jobs' namespace `{namespace}` does not exist");
        return vec![
            Id::NoNamespace.fault(cause, "create it and deploy again, or correct `kubernetes.namespace`"),
        ];
    }

    let mut findings = Vec::new();
    for (object, exists) in &facts.objects {
        match exists {
            Ok(false) => findings.push(missing(object, namespace)),
            Err(failure) if !matches!(object.kind, "Namespace" | "ServiceAccount") => {
                let right = format!("`get` {}s in the namespace `{namespace}`", object.kind.to_lowercase());
                findings.push(not_checked(
                    &format!("the {} `{}`", object.kind, object.name),
                    &right,
                    failure,
                ));
            }
            _ => {}
        }
    }
    match &facts.lacking {
        Ok(rights) if rights.is_empty() => {}
        Ok(rights) => findings.push(no_rights(manager, namespace, rights)),
        Err(failure) => {
            let right = format!(
                "`create` localsubjectaccessreviews.authorization.k8s.io in the namespace `{namespace}`"
            );
            findings.push(not_checked("the manager's rights", &right, failure));
        }
    }
    if let Some(finding) = refusal.map(|reason| refused(job, reason))
        && findings.iter().all(|known| known.id != finding.id || finding.id == Id::NotChecked)
    {
        findings.push(finding);
    }
    if let Some(Err(failure)) = &facts.admission {
        let right = format!("`create` pods in the namespace `{namespace}`, which a dry run needs too");
        findings.push(not_checked("the job's pod", &right, failure));
    }
    match &job.pod {
        Ok(pod) => findings.extend(no_node(nodes, &pod["spec"], facts)),
        // A patch can rest on what only a real job's pod has.
        Err(reason) => findings.push(Id::NotChecked.note(
            format!("the job's pod could not be checked, because a patch does not apply to it: {reason}"),
            "read the log of one of its jobs; prefer a strategic patch",
        )),
    }
    findings
}

fn missing(object: &Object, namespace: &str) -> ClusterFinding {
    let Object { kind, name } = object;
    if *kind == "ServiceAccount" {
        let cause =
            format!("its jobs' service account `{name}` does not exist in the namespace `{namespace}`");
        return Id::NoServiceAccount.fault(cause, "create it, or correct `kubernetes.service_account`");
    }
    let cause = format!(
        "its jobs' pods name the {kind} `{name}`, which does not exist in the namespace `{namespace}`"
    );
    Id::MissingObject.fault(cause, "create it, or correct the runner's pull secrets or volumes")
}

fn no_rights(manager: &Manager, namespace: &str, rights: &[Right]) -> ClusterFinding {
    let mut by_resource: indexmap::IndexMap<&str, Vec<&str>> = indexmap::IndexMap::new();
    for right in rights {
        by_resource.entry(right.resource).or_default().push(right.verb);
    }
    by_resource.sort_keys();
    let list: Vec<_> =
        by_resource.iter().map(|(resource, verbs)| format!("{resource} ({})", verbs.join(", "))).collect();
    let cause = format!(
        "the manager's service account `{}` has no Role in the namespace `{namespace}` for {}",
        manager::account(&manager.deployment),
        list.join(", ")
    );
    let remedy = "deploy again with the chart's `rbac.create`, which makes the Role and its binding, or bind a Role of your own";
    Id::NoRights.fault(cause, remedy)
}

fn refused(job: &JobPod, reason: &str) -> ClusterFinding {
    let namespace = &job.namespace;
    let cause = |who: &str| format!("{who} refuses its jobs' pods in the namespace `{namespace}`: {reason}");
    if reason.contains("error looking up service account") && !is_stand_in(reason) {
        let name = job.pod.as_ref().ok().and_then(|pod| pod["spec"]["serviceAccountName"].as_str());
        missing(&Object { kind: "ServiceAccount", name: name.unwrap_or("default").into() }, namespace)
    } else if reason.starts_with("violates PodSecurity") {
        let remedy = "change the runner's security contexts, or the namespace's label `pod-security.kubernetes.io/enforce`";
        Id::PodSecurity.fault(cause("Pod Security"), remedy)
    } else if reason.starts_with("exceeded quota") && job.waits_for_quota {
        Id::Quota.note(
            cause("a quota"),
            "its jobs wait for room, as `retry_limits` says; raise the quota to spare them that",
        )
    } else if reason.starts_with("exceeded quota") || reason.starts_with("failed quota") {
        Id::Quota.fault(
            cause("a quota"),
            "change the runner's requests, limits or `limit` to fit the quota, or raise it",
        )
    } else if is_stand_in(reason) {
        let cause = format!(
            "the job's pod could not be checked, because admission refuses a value that only a job decides: {reason}"
        );
        Id::NotChecked.note(
            cause,
            "read the log of one of its jobs, or give the runner an `image` and a `helper_image`",
        )
    } else {
        Id::PodRefused.fault(
            cause("Kubernetes"),
            "`runnermux explain RUNNER --pod` shows the pod; change it, or the rule that refuses it",
        )
    }
}

fn no_node(nodes: &Answer<Vec<Value>>, written: &Value, facts: &NamespaceFacts) -> Option<ClusterFinding> {
    let nodes = match nodes {
        Ok(nodes) => nodes,
        Err(failure) => return Some(not_checked("the nodes", "`list` nodes", failure)),
    };
    // Admission can add a selector and tolerations, as a runtime class does.
    let spec = match &facts.admission {
        Some(Ok(Admission::Admitted(spec))) => spec,
        _ => written,
    };
    let job_decides = entries(&spec["nodeSelector"]).any(|(_, value)| is_stand_in(text(value)))
        || is_stand_in(&format!("{}{}", spec["affinity"], spec["tolerations"]));
    let reason = nodes::why_none_fits(spec, nodes).filter(|_| !job_decides)?;
    let remedy =
        "unless an autoscaler adds such a node, correct the runner's selector, tolerations or requests";
    Some(Id::NoNode.note(format!("its jobs' pods fit no node: {reason}"), remedy))
}
