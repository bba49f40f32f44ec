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

/// What the path of a setting begins with if it shapes a job's pod or container.
const OF_THE_POD: [&str; 3] = ["kubernetes.", "docker.", "executor"];
/// Keys that give a job no access. A job can choose its image anyway.
const HARMLESS_KEYS: [&str; 12] = [
    "image",
    "poll_interval",
    "poll_timeout",
    "retry_limit",
    "retry_backoff_max",
    "cleanup_grace_period_seconds",
    "cleanup_resources_timeout",
    "pod_termination_grace_period_seconds",
    "resource_availability_check_max_attempts",
    "print_pod_warning_events",
    "logs_base_dir",
    "scripts_base_dir",
];
const HARMLESS_PARTS: [&str; 9] = [
    "cpu_",
    "memory_",
    "ephemeral_storage_",
    ".retry_limits.",
    ".volumes.empty_dir[",
    "].resources.",
    ".patch.activeDeadlineSeconds",
    ".node_selector.kubernetes.io/arch",
    ".node_selector.kubernetes.io/os",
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
    if path == "allowedNamespaces" {
        let allows_more = old.is_some_and(|old| new.is_none_or(|new| !only_in(new, old).is_empty()));
        return allows_more.then(|| "jobs may now run in more namespaces".to_owned());
    }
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

/// Whether a change that [`widening`] has no words for may widen the reach all the same. Any change to a
/// job's pod may, unless it is known to be harmless.
pub fn is_doubtful(path: &str, old: &Node, new: &Node) -> bool {
    if !OF_THE_POD.iter().any(|start| path.starts_with(start)) {
        return false;
    }
    let key = path.rsplit('.').next().unwrap_or(path);
    let is_own_key = path.matches('.').count() == 1;
    let names_a_patch = path.starts_with("kubernetes.pod_spec[")
        && !path.contains("].patch.")
        && !path.contains("].patch[")
        && matches!(key, "name" | "patch_type");
    let is_harmless = (is_own_key && HARMLESS_KEYS.contains(&key))
        || HARMLESS_PARTS.iter().any(|part| path.contains(part))
        || names_a_patch;
    // `widening` has judged these, unless a `false` that held something back is gone.
    let is_judged = match key {
        "cap_add" | "cap_drop" | "add" | "drop" | "run_as_non_root" | "runAsNonRoot" => true,
        "privileged" | "hostNetwork" | "hostPID" | "hostIPC" => true,
        _ if GRANTS.iter().any(|(name, _)| *name == key) => new.as_bool() == Some(false),
        _ => key.starts_with("allowed_") && !key.contains("privileged") && old.is_list() && new.is_list(),
    };
    let loses_a_volume =
        path.starts_with("kubernetes.volumes.") && new.is_null() && key != "read_only" && key != "sub_path";
    // A volume is judged by what it holds.
    !is_harmless && key != "mount_path" && !is_judged && !loses_a_volume
}
