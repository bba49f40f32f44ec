//! The checks behind both `check` and `render`: a file per family.
//!
//! A check looks at merged values, which still know where they were written. So a mistake in
//! `defaults` is met once for each runner, and reported once.

mod budget;
mod credentials;
mod enforced;

mod flags;
mod gitlab;
mod keys;
mod kubernetes;
mod manager;
mod namespaces;
mod platform;
mod pods;
mod profiles;
mod registration;
mod tenants;

use crate::base::diagnostic::Report;
use crate::base::source::Sources;
use crate::input::Input;
use crate::model::{Fleet, Runner};

const FOR_THE_FLEET: [fn(&Fleet, &mut Report); 6] =
    [keys::fleet, budget::fleet, credentials::fleet, gitlab::fleet, manager::fleet, tenants::fleet];

const FOR_EACH_RUNNER: [fn(&Runner, &Fleet, &mut Report); 12] = [
    keys::runner,
    flags::runner,
    kubernetes::runner,
    platform::runner,
    pods::runner,
    enforced::runner,
    budget::runner,
    credentials::runner,
    registration::runner,
    gitlab::runner,
    namespaces::runner,
    tenants::runner,
];

pub fn run(fleet: &Fleet, input: &Input, sources: &Sources, report: &mut Report) {
    for runner in &fleet.runners {
        report.runner = Some(runner.name.value.clone());
        for check in FOR_EACH_RUNNER {
            check(runner, fleet, report);
        }
    }
    report.runner = None;
    // So that a mistake shows even where another layer hides it, or in an environment that was not chosen.
    keys::as_written(input, report);
    pods::as_written(input, report);
    profiles::literal_placeholders(input, report);
    for check in FOR_THE_FLEET {
        check(fleet, report);
    }
    keys::toml_versions(fleet, input, sources, report);
}

/// What shows only when all the managers of a run are seen together.
pub fn across_managers(fleets: &[Fleet], report: &mut Report) {
    profiles::unused(fleets, report);
    gitlab::shared_owners(fleets, report);
}
