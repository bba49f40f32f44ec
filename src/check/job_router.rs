//! The job router, which a fleet cannot use.

use crate::base::diagnostic::{Id, Report};
use crate::catalog::flags::JOB_ROUTER;
use crate::model::{Fleet, Runner};

/// The manager reads this flag from `feature_flags` alone. A stock release has one runner, and so one GitLab.
pub fn runner(runner: &Runner, fleet: &Fleet, report: &mut Report) {
    let flag = runner.config.get("feature_flags").and_then(|flags| flags.get(JOB_ROUTER));
    if let Some(flag) = flag.filter(|flag| flag.as_bool() == Some(true) && !fleet.is_stock) {
        let help = "remove the flag, or give this runner a release of its own with no RunnerSet";
        report.add(Id::JobRouter, flag.key_place(), format!("`{JOB_ROUTER}` is on in a fleet"), help);
    }
}
