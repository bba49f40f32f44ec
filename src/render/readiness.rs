//! The timings of the manager's readiness probe.
//!
//! The chart waits a minute before it first asks, and until then the old pod takes jobs with the old
//! settings. Our probe takes about 10 ms, so it can ask at once and often.

use crate::base::node::Node;
use crate::base::units::Version;

#[derive(Clone, Copy, PartialEq)]
struct Schedule {
    initial_delay: i64,
    period: i64,
    success_threshold: i64,
    failure_threshold: i64,
}

/// A busy node may fail the probe for half a minute before the pod counts as not ready.
const OURS: Schedule = Schedule { initial_delay: 1, period: 2, success_threshold: 1, failure_threshold: 15 };
const OUR_TIMEOUT: i64 = 5;

/// What a probe gets for a field that it leaves out.
const KUBERNETES: Schedule =
    Schedule { initial_delay: 0, period: 10, success_threshold: 1, failure_threshold: 3 };
const KUBERNETES_TIMEOUT: i64 = 1;

/// Timings that nobody chose.
struct Preset {
    schedule: Schedule,
    timeouts: &'static [i64],
    /// A chart that is known to have other defaults. From there on, these timings are a user's.
    gone_in: Option<Version>,
}

const PRESETS: [Preset; 4] = [
    Preset { schedule: KUBERNETES, timeouts: &[KUBERNETES_TIMEOUT], gone_in: Some(Version(0, 26)) },
    Preset {
        schedule: Schedule { initial_delay: 10, ..KUBERNETES },
        timeouts: &[1, 3],
        gone_in: Some(Version(0, 68)),
    },
    Preset {
        schedule: Schedule { initial_delay: 60, ..KUBERNETES },
        timeouts: &[4],
        gone_in: Some(Version(0, 77)),
    },
    Preset {
        schedule: Schedule { initial_delay: 60, period: 60, ..KUBERNETES },
        timeouts: &[4],
        gone_in: None,
    },
];

/// Replaces the chart's default timings with ours. A user's own schedule stays whole. So does a
/// user's timeout, which the chart's `probeTimeoutSeconds` sets for both probes at once.
pub fn quicken(probe: &mut Node, chart: Option<Version>) {
    let schedule = Schedule {
        initial_delay: probe.int_at("initialDelaySeconds").unwrap_or(KUBERNETES.initial_delay),
        period: probe.int_at("periodSeconds").unwrap_or(KUBERNETES.period),
        success_threshold: probe.int_at("successThreshold").unwrap_or(KUBERNETES.success_threshold),
        failure_threshold: probe.int_at("failureThreshold").unwrap_or(KUBERNETES.failure_threshold),
    };
    let is_default = |preset: &&Preset| {
        let is_gone = chart.zip(preset.gone_in).is_some_and(|(chart, gone_in)| chart >= gone_in);
        preset.schedule == schedule && !is_gone
    };
    let Some(preset) = PRESETS.iter().find(is_default) else { return };
    probe.set("initialDelaySeconds", OURS.initial_delay);
    if preset.timeouts.contains(&probe.int_at("timeoutSeconds").unwrap_or(KUBERNETES_TIMEOUT)) {
        probe.set("timeoutSeconds", OUR_TIMEOUT);
    }
    probe.set("periodSeconds", OURS.period);
    probe.set("failureThreshold", OURS.failure_threshold);
}
