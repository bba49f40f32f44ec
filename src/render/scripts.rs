//! The scripts that run in the manager pod. They are the same bytes for every user.

/// Each script's ConfigMap key, and its text.
pub(super) const SCRIPTS: &[(&str, &str)] = &[
    ("check-live", include_str!("../../lib/pod/check-live.sh")),
    ("check-ready", include_str!("../../lib/pod/check-ready.sh")),
    ("register-the-runner", include_str!("../../lib/pod/register-the-runner.sh")),
    ("runnermux-cause", include_str!("../../lib/pod/runnermux-cause.sh")),
    ("runnermux-common", include_str!("../../lib/pod/runnermux-common.sh")),
    ("runnermux-fill", include_str!("../../lib/pod/runnermux-fill.sh")),
    ("runnermux-loop", include_str!("../../lib/pod/runnermux-loop.sh")),
    ("runnermux-metrics", include_str!("../../lib/pod/runnermux-metrics.sh")),
    ("runnermux-publish", include_str!("../../lib/pod/runnermux-publish.sh")),
    ("runnermux-register", include_str!("../../lib/pod/runnermux-register.sh")),
    ("runnermux-runners", include_str!("../../lib/pod/runnermux-runners.sh")),
    ("runnermux-status", include_str!("../../lib/pod/runnermux-status.sh")),
    ("runnermux-stop", include_str!("../../lib/pod/runnermux-stop.sh")),
    ("runnermux-supervisor", include_str!("../../lib/pod/runnermux-supervisor.sh")),
    ("runnermux-toml", include_str!("../../lib/pod/runnermux-toml.sh")),
    ("runnermux-variables", super::variables::NAMES),
];
