//! Which of the executor's calls a runner makes.

use super::Runner;
use crate::base::node::Node;
use crate::base::units::Version;
use crate::catalog::rbac::{NEEDS, Need, Use};
use crate::catalog::{chart_values, flags};

const FIRST_THAT_ATTACHES: Version = Version(14, 2);
/// Earlier versions of gitlab-runner kept a job's scripts in a ConfigMap.
const FIRST_WITHOUT_CONFIG_MAPS: Version = Version(15, 8);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Demand {
    Never,
    /// A job's own variable can switch any feature flag that `feature_flags` does not pin.
    ByTheJob,
    Always,
}

impl Runner {
    /// The needs that the runner has at least to this degree, under a version of gitlab-runner.
    pub fn needs(&self, least: Demand, version: Option<Version>) -> impl Iterator<Item = &'static Need> {
        NEEDS.iter().filter(move |need| self.demand(need.used_for, version) >= least)
    }

    fn demand(&self, used_for: Use, version: Option<Version>) -> Demand {
        let setting = |key: &str| self.kubernetes().and_then(|kubernetes| kubernetes.get(key));
        let is_on = |key: &str| setting(key).is_some_and(chart_values::is_on);
        let is_before = |first: Version| version.is_some_and(|version| version < first);
        let attaches = !self.flag(flags::LEGACY_EXECUTION) && !is_before(FIRST_THAT_ATTACHES);
        let waits_for = |key: &str| is_on("resource_availability_check_max_attempts") && is_on(key);
        let (always, by_the_job) = match used_for {
            Use::EveryJob | Use::RegistryCredentials => (true, true),
            Use::Services => (false, true),
            Use::Attaching => (attaches, self.pinned_flag(flags::LEGACY_EXECUTION) != Some(true)),
            Use::ReadingLogs => (self.flag(flags::HONOR_ENTRYPOINT) || self.flag(flags::WAIT_FOR_POD), true),
            Use::WaitingForPullSecrets => (waits_for("image_pull_secrets"), true),
            Use::WaitingForAccount => (waits_for("service_account"), true),
            Use::WarningEvents => {
                (setting("print_pod_warning_events").and_then(Node::as_bool) != Some(false), false)
            }
            Use::PodEvents => {
                (self.flag(flags::PRINT_POD_EVENTS), self.pinned_flag(flags::PRINT_POD_EVENTS) != Some(false))
            }
            Use::ScriptsInConfigMaps => {
                (attaches && is_before(FIRST_WITHOUT_CONFIG_MAPS), is_before(FIRST_WITHOUT_CONFIG_MAPS))
            }
            // These rights reach far, so a job's variable alone does not earn them.
            Use::Suspending => (self.flag(flags::SUSPENDABLE_ENVIRONMENTS), false),
            Use::NamespacePerJob => (is_on("namespace_per_job"), false),
            Use::DisruptionBudget => (is_on("pod_disruption_budget"), false),
            Use::PausePods => (setting("autoscaler").is_some(), false),
        };
        match (always, by_the_job) {
            (true, _) => Demand::Always,
            (false, true) => Demand::ByTheJob,
            (false, false) => Demand::Never,
        }
    }
}
