//! The checks behind both `check` and `render`: a file per family.
//!
//! A check looks at merged values, which still know where they were written. So a mistake in
//! `defaults` is met once for each runner, and reported once.

mod budget;
mod credentials;
mod enforced;

mod flags;
mod keys;
mod kubernetes;
mod manager;
mod namespaces;
mod platform;
mod pods;
mod registration;

use crate::base::diagnostic::Report;
use crate::base::source::Sources;
use crate::resolve::{Plan, Runner};

const FOR_THE_FLEET: [fn(&Plan, &mut Report); 6] =
    [keys::fleet, pods::fleet, budget::fleet, credentials::fleet, registration::fleet, manager::fleet];

const FOR_EACH_RUNNER: [fn(&Runner, &Plan, &mut Report); 10] = [
    keys::runner,
    flags::runner,
    kubernetes::runner,
    platform::runner,
    pods::runner,
    enforced::runner,
    budget::runner,
    credentials::runner,
    registration::runner,
    namespaces::runner,
];

pub fn run(plan: &Plan, sources: &Sources, report: &mut Report) {
    for runner in &plan.runners {
        report.runner = Some(runner.name.clone());
        FOR_EACH_RUNNER.iter().for_each(|check| check(runner, plan, report));
    }
    report.runner = None;
    FOR_THE_FLEET.iter().for_each(|check| check(plan, report));
    keys::toml_versions(plan, sources, report);
}
