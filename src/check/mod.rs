//! The checks behind both `check` and `render`: a file per family.
//!
//! A check looks at merged values, which still know where they were written. So a mistake in
//! `defaults` is met once for each runner, and reported once.

mod access;
mod budget;
mod cache;
mod chart_token;
mod chart_values;
mod credentials;
mod dind;
mod enforced;
mod flags;
mod gitlab;
mod keys;
mod kubernetes;
mod manager;
mod namespaces;
mod platform;
mod pod_rules;
mod pods;
mod profiles;
mod rbac;
mod registration;
mod tenants;
mod unknown_keys;

use crate::base::diagnostic::Report;
use crate::base::source::Sources;
use crate::input::Input;
use crate::model::{Fleet, Runner};

const FOR_THE_FLEET: [fn(&Fleet, &mut Report); 8] = [
    keys::fleet,
    budget::fleet,
    credentials::fleet,
    gitlab::fleet,
    manager::fleet,
    tenants::fleet,
    access::fleet,
    chart_token::fleet,
];

const FOR_EACH_RUNNER: [fn(&Runner, &Fleet, &mut Report); 16] = [
    keys::runner,
    flags::runner,
    kubernetes::runner,
    platform::runner,
    cache::runner,
    dind::runner,
    access::runner,
    enforced::runner,
    budget::runner,
    credentials::runner,
    chart_token::runner,
    rbac::runner,
    registration::runner,
    gitlab::runner,
    namespaces::runner,
    tenants::runner,
];

pub fn run(fleet: &Fleet, input: &Input, sources: &Sources, report: &mut Report) {
    let mut good_pod: Option<&Runner> = None;
    for runner in &fleet.runners {
        report.runner = Some(runner.name.value.clone());
        let errors = report.errors();
        for check in FOR_EACH_RUNNER {
            check(runner, fleet, report);
        }
        // Building a pod is the costliest check, and the claims of a tenant mostly have the same one.
        if good_pod.is_some_and(|good| pods::are_alike(good, runner)) {
            continue;
        }
        let findings = report.met();
        pods::patches(runner, report);
        // A wrong key would be reported again for what it does to the pod.
        if report.errors() == errors {
            pods::finished(runner, report);
            if report.met() == findings {
                good_pod = Some(runner);
            }
        }
    }
    report.runner = None;
    // So that a mistake shows even where another layer hides it, or in an environment that was not chosen.
    keys::as_written(input, fleet, report);
    pods::as_written(input, report);
    profiles::literal_placeholders(input, report);
    for check in FOR_THE_FLEET {
        check(fleet, report);
    }
    chart_values::unread(fleet, sources, report);
    keys::toml_versions(fleet, input, sources, report);
}

/// What shows only when all the managers of a run are seen together.
pub fn across_managers(fleets: &[Fleet], report: &mut Report) {
    profiles::unused(fleets, report);
    gitlab::shared_owners(fleets, report);
}
