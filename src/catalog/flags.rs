//! gitlab-runner's feature flags.

use std::sync::LazyLock;

use crate::base::units::Version;

/// Without this flag gitlab-runner skips every `pod_spec` entry.
pub const POD_SPEC: &str = "FF_USE_ADVANCED_POD_SPEC_CONFIGURATION";
pub const ADAPTIVE_REQUESTS: &str = "FF_USE_ADAPTIVE_REQUEST_CONCURRENCY";
pub const LEGACY_EXECUTION: &str = "FF_USE_LEGACY_KUBERNETES_EXECUTION_STRATEGY";
pub const DUMB_INIT: &str = "FF_USE_DUMB_INIT_WITH_KUBERNETES_EXECUTOR";
pub const DISABLE_UMASK: &str = "FF_DISABLE_UMASK_FOR_KUBERNETES_EXECUTOR";
pub const HONOR_ENTRYPOINT: &str = "FF_KUBERNETES_HONOR_ENTRYPOINT";
pub const WAIT_FOR_POD: &str = "FF_WAIT_FOR_POD_TO_BE_REACHABLE";
pub const PRINT_POD_EVENTS: &str = "FF_PRINT_POD_EVENTS";
pub const JOB_ROUTER: &str = "FF_USE_JOB_ROUTER";
pub const SUSPENDABLE_ENVIRONMENTS: &str = "FF_SUSPENDABLE_ENVIRONMENTS";

pub struct Flag {
    pub name: &'static str,
    pub default: bool,
    pub since: Option<Version>,
    pub removed: Option<Version>,
}

pub fn all() -> &'static [Flag] {
    static FLAGS: LazyLock<Vec<Flag>> = LazyLock::new(|| {
        let flag = |[name, default, since, removed]: [&'static str; 4]| Flag {
            name,
            default: default == "true",
            since: super::keys::since(since),
            removed: Version::parse(removed),
        };
        super::table::rows(include_str!("../../lib/runner-feature-flags.tsv")).map(flag).collect()
    });
    &FLAGS
}

/// A boolean as Go reads it from a variable.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}
