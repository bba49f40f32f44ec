//! The scripts that run in the manager pod. They are the same bytes for every user.

/// Each script's ConfigMap key, and its text.
pub(super) const SCRIPTS: &[(&str, &str)] = &[
    ("check-live", include_str!("../../lib/pod/check-live.sh")),
    ("check-ready", include_str!("../../lib/pod/check-ready.sh")),
    ("register-the-runner", include_str!("../../lib/pod/register-the-runner.sh")),
    ("runnermux-cause", include_str!("../../lib/pod/runnermux-cause.sh")),
    ("runnermux-common", include_str!("../../lib/pod/runnermux-common.sh")),
    ("runnermux-inputs", include_str!("../../lib/pod/runnermux-inputs.sh")),
    ("runnermux-loop", include_str!("../../lib/pod/runnermux-loop.sh")),
    ("runnermux-publish", include_str!("../../lib/pod/runnermux-publish.sh")),
    ("runnermux-queue", include_str!("../../lib/pod/runnermux-queue.sh")),
    ("runnermux-roster", include_str!("../../lib/pod/runnermux-roster.sh")),
    ("runnermux-stop", include_str!("../../lib/pod/runnermux-stop.sh")),
    ("runnermux-toml", include_str!("../../lib/pod/runnermux-toml.sh")),
    ("runnermux-try", include_str!("../../lib/pod/runnermux-try.sh")),
];
