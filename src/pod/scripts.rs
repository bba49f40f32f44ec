//! The scripts that run in the manager pod. They are the same bytes for every user.

use super::mounts::STATE;

/// The pod's variables that `register` turns into settings, in the order in which the pod reads them.
pub const VARIABLE_NAMES: &str = include_str!("../../lib/pod/runnermux-variables.txt");
/// The variable that tells the scripts the checksum of their own pod template.
pub const POD_TEMPLATE_VARIABLE: &str = "RUNNERMUX_POD_TEMPLATE";

/// Each script's ConfigMap key, and its text.
pub const SCRIPTS: &[(&str, &str)] = &[
    ("check-live", include_str!("../../lib/pod/check-live.sh")),
    ("check-ready", include_str!("../../lib/pod/check-ready.sh")),
    ("register-the-runner", include_str!("../../lib/pod/register-the-runner.sh")),
    ("runnermux-broker", include_str!("../../lib/pod/runnermux-broker.sh")),
    ("runnermux-cause", include_str!("../../lib/pod/runnermux-cause.sh")),
    ("runnermux-common", include_str!("../../lib/pod/runnermux-common.sh")),
    ("runnermux-fill", include_str!("../../lib/pod/runnermux-fill.sh")),
    ("runnermux-labels", include_str!("../../lib/pod/runnermux-labels.sh")),
    ("runnermux-loop", include_str!("../../lib/pod/runnermux-loop.sh")),
    ("runnermux-metrics", include_str!("../../lib/pod/runnermux-metrics.sh")),
    ("runnermux-pauses", include_str!("../../lib/pod/runnermux-pauses.sh")),
    ("runnermux-publish", include_str!("../../lib/pod/runnermux-publish.sh")),
    ("runnermux-register", include_str!("../../lib/pod/runnermux-register.sh")),
    ("runnermux-reload", include_str!("../../lib/pod/runnermux-reload.sh")),
    ("runnermux-runners", include_str!("../../lib/pod/runnermux-runners.sh")),
    ("runnermux-status", include_str!("../../lib/pod/runnermux-status.sh")),
    ("runnermux-stop", include_str!("../../lib/pod/runnermux-stop.sh")),
    ("runnermux-supervisor", include_str!("../../lib/pod/runnermux-supervisor.sh")),
    ("runnermux-toml", include_str!("../../lib/pod/runnermux-toml.sh")),
    ("runnermux-usage", include_str!("../../lib/pod/runnermux-usage.sh")),
    ("runnermux-variables", VARIABLE_NAMES),
    ("runnermux-verify", include_str!("../../lib/pod/runnermux-verify.sh")),
];

/// A script's path in the pod. The kubelet updates the ConfigMap under a running pod, so it runs copies.
pub fn copy_of(script: &str) -> String {
    format!("{STATE}/scripts/{script}")
}
