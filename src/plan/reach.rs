//! The changes that let a runner's jobs do more, or that let more jobs reach the runner.

use crate::base::diagnostic::quoted_list;
use crate::base::node::Node;

/// Keys of the Kubernetes executor, or fields of a pod, that grant something when they are true.
const GRANTS: [(&str, &str); 9] = [
    ("privileged", "now privileged"),
    ("allow_privilege_escalation", "may now gain privileges"),
    ("allowPrivilegeEscalation", "may now gain privileges"),
    ("automount_service_account_token", "jobs now get their service account's token"),
    ("automountServiceAccountToken", "jobs now get their service account's token"),
    ("bearer_token_overwrite_allowed", "a job may now choose its bearer token"),
    ("hostNetwork", "now on the node's network"),
    ("hostPID", "now sees the node's processes"),
    ("hostIPC", "now shares the node's memory"),
];

/// The items of `list` that `other` lacks.
fn only_in(list: &Node, other: &Node) -> Vec<String> {
    let items = list.items().iter().filter(|item| !other.items().contains(item));
    items.filter_map(|item| Some(item.scalar_text()?.into_owned())).collect()
}

/// In what way a change of an object widens its jobs' reach: a Namespace may get a lower Pod Security level.
pub fn of_object(path: &str, old: Option<&Node>, new: Option<&Node>) -> Option<String> {
    let strictness = |level: Option<&Node>| {
        ["baseline", "restricted"].map(Some).iter().position(|name| *name == level.and_then(Node::as_str))
    };
    let is_lowered =
        path.ends_with("pod-security.kubernetes.io/enforce") && strictness(new) < strictness(old);
    is_lowered.then(|| "its pods may now do more".to_owned())
}

/// In what way a change widens a runner's reach, if it does. A setting that is not given is null.
pub fn widening(path: &str, old: &Node, new: &Node) -> Option<String> {
    let key = path.rsplit('.').next().unwrap_or(path);
    let (is_on, was_on) = (new.as_bool() == Some(true), old.as_bool() == Some(true));
    let text = new.scalar_text().unwrap_or_default();
    let (gained, lost) = (only_in(new, old), only_in(old, new));
    if let Some((_, words)) = GRANTS.iter().find(|(name, _)| *name == key && is_on) {
        return Some((*words).to_owned());
    }
    Some(match (path, key) {
        ("gitlab.protected", _) if was_on => "no longer limited to protected branches".to_owned(),
        ("gitlab.locked", _) if was_on => "no longer locked to its projects".to_owned(),
        ("gitlab.runUntagged", _) if is_on => "now takes untagged jobs".to_owned(),
        ("gitlab.tags", _) if !gained.is_empty() && !old.is_null() => {
            format!("now takes jobs tagged {}", quoted_list(&gained))
        }
        ("gitlab.scope", _) if !new.is_null() && !old.is_null() => format!("now serves {text}"),
        ("kubernetes.namespace", _) if !new.is_null() && !old.is_null() => {
            format!("jobs now run in `{text}`")
        }
        ("executor", _) if text == "shell" => "jobs now run in the manager's own pod".to_owned(),
        _ if path.starts_with("secrets.environment.") && !new.is_null() => {
            format!("jobs now get the secret `{key}`")
        }
        _ if path.starts_with("environment.") => return None,
        (_, "service_account" | "serviceAccountName") if !new.is_empty() => {
            format!("jobs now run as `{text}`")
        }
        (_, "mount_path") if path.contains(".host_path[") && !new.is_null() => {
            format!("now mounts the node's files at `{text}`")
        }
        (_, "host_path") if !new.is_null() && !old.is_null() => format!("now mounts the node's `{text}`"),
        (_, "path") if path.ends_with("hostPath.path") && !new.is_null() => {
            format!("now mounts the node's `{text}`")
        }
        (_, "name" | "secretName")
            if (path.contains(".secret[") || key == "secretName") && !new.is_null() =>
        {
            format!("jobs now get the Secret `{text}`")
        }
        (_, "name") if path.contains(".pvc[") && !new.is_null() => {
            format!("jobs now mount the claim `{text}`")
        }
        (_, "read_only") if was_on && path.contains(".host_path[") && !new.is_null() => {
            "may now write to the node's files".to_owned()
        }
        (_, "cap_add" | "add") if !gained.is_empty() => {
            format!("gains the capability {}", quoted_list(&gained))
        }
        (_, "cap_drop" | "drop") if !lost.is_empty() => format!("no longer drops {}", quoted_list(&lost)),
        (_, "run_as_non_root" | "runAsNonRoot") if was_on => "may now run as root".to_owned(),
        (_, "run_as_user" | "runAsUser") if new.as_int() == Some(0) => "now runs as root".to_owned(),
        _ if key.ends_with("_overwrite_allowed") && !new.is_empty() && new.as_bool().is_none() => {
            format!("a job may now choose its `{}`", key.trim_end_matches("_overwrite_allowed"))
        }
        _ if key.starts_with("allowed_") && !old.is_empty() && (new.is_empty() || !gained.is_empty()) => {
            format!("`{key}` allows more")
        }
        _ => return None,
    })
}
