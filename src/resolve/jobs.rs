//! The `jobs` field, as plain keys and a pod setting.

use sha2::{Digest, Sha256};

use super::layers::State;
use super::{Plan, job_pod};
use crate::base::diagnostic::{Id, Report};
use crate::base::node::{Node, table};
use crate::base::units;

const LIMITS: [&str; 6] = [
    "cpu_limit",
    "memory_limit",
    "helper_cpu_limit",
    "helper_memory_limit",
    "service_cpu_limit",
    "service_memory_limit",
];
/// GitLab refuses a shorter maximum timeout.
const SHORTEST_TIMEOUT: i64 = 600;

/// A name for a directory that is short, valid, and another for every other directory.
fn directory_name(path: &str) -> String {
    let slug = units::slug(path);
    let digest = Sha256::digest(path.trim_end_matches('/'));
    let words = [slug[..slug.len().min(40)].trim_end_matches('-'), &units::hex(&digest[..4])].join("-");
    words.trim_start_matches('-').to_owned()
}

/// The settings that `enforced` may still beat.
pub(super) fn before_enforced(state: &mut State, jobs: &Node, plan: &Plan, report: &mut Report) {
    if jobs.is_null() {
        return;
    }
    let is_shorter = |timeout: &&Node| {
        state.pod.int_at("spec.activeDeadlineSeconds").is_none_or(|own| timeout.as_int() < Some(own))
    };
    if let Some(timeout) = jobs.get("timeout").filter(is_shorter) {
        state.pod.set("spec.activeDeadlineSeconds", timeout.clone());
        state.pod = std::mem::take(&mut state.pod).placed(timeout.span);
    }
    if jobs.is_true("dropLimits") {
        LIMITS.iter().for_each(|key| state.set_key(&format!("kubernetes.{key}"), Node::default()));
    }
    let path_of = |directory: &Node| directory.as_str().unwrap_or("").trim_end_matches('/').to_owned();
    for directory in jobs.items_at("persistentDirs") {
        if plan.spec.at("storage.claimName").or(plan.spec.at("storage.size")).is_none() {
            let field = jobs.get("persistentDirs").map_or("", |list| list.field_name("jobs.persistentDirs"));
            report.add(
                Id::InvalidField,
                directory.span,
                format!("`{field}` needs a volume, and the fleet has none"),
                "give a RunnerSet's `spec.storage` a `claimName` or a `size`",
            );
        }
        let path = path_of(directory);
        let volume = table! { "name" => plan.storage_claim(), "mount_path" => directory.derive(&*path), "sub_path" => directory_name(&path) };
        state.set_key("kubernetes.volumes.pvc", vec![volume.placed(directory.span)].into());
    }
    for directory in jobs.items_at("sharedDirs") {
        let path = path_of(directory);
        // Any volume is shared by the job's containers, so one that is there will do.
        let is_there =
            |(_, volume): (&str, &Node)| volume.get("mount_path").is_some_and(|other| path_of(other) == path);
        if !state
            .config
            .get("kubernetes")
            .is_some_and(|kubernetes| job_pod::volumes(kubernetes).any(is_there))
        {
            let volume = table! { "name" => format!("shared-{}", directory_name(&path)), "mount_path" => directory.derive(path) };
            state.set_key("kubernetes.volumes.empty_dir", vec![volume.placed(directory.span)].into());
        }
    }
}

/// The settings that add to whatever the layers say.
pub(super) fn after_enforced(state: &mut State, report: &mut Report) {
    let Some(jobs) = state.fields.get("jobs").cloned() else { return };
    let is_managed = ["group", "project"]
        .iter()
        .any(|scope| state.fields.get("gitlab").is_some_and(|gitlab| gitlab.get(scope).is_some()))
        || state.fields.is_true("gitlab.instance");
    if let Some(timeout) = jobs.get("timeout").filter(|_| is_managed) {
        let seconds = timeout.as_int().unwrap_or(0).max(SHORTEST_TIMEOUT);
        if state.fields.int_at("gitlab.maximumTimeout").is_none_or(|own| own == 0 || own > seconds) {
            state.fields.set("gitlab.maximumTimeout", timeout.derive(seconds));
        }
    }
    let Some(delay) = jobs.get("serviceDelay").filter(|delay| delay.as_int() > Some(0)) else { return };
    let is_windows = state.config.get("kubernetes").is_some_and(job_pod::is_windows);
    if is_windows || state.config.str_at("shell").is_some_and(|shell| !matches!(shell, "bash" | "sh" | "")) {
        let message = format!("`{}` needs a POSIX shell", delay.field_name("jobs.serviceDelay"));
        return report.add(
            Id::NotCarriedOver,
            delay.place(),
            message,
            "set it to 0, and wait in `pre_build_script`",
        );
    }
    // The executor gives each service a host alias on 127.0.0.1, and the kubelet lists those last.
    let wait = format!(
        "case \"$(cat /etc/hosts 2>/dev/null)\" in *HostAliases*127.0.0.1*) sleep {} ;; esac\n",
        delay.as_int().unwrap_or(0)
    );
    let script = wait + state.config.str_at("pre_build_script").unwrap_or("");
    state.set_key("pre_build_script", delay.derive(script));
}
