//! What a claim gets only by the platform's choice, where no tenant's rules bound it.

use std::collections::HashMap;

use crate::base::diagnostic::{Diagnostic, Id, Report};
use crate::base::node::Text;
use crate::base::units;
use crate::model::{Fleet, Runner, Sourced};

/// A persistent directory's namespace and path.
type Identity<'a> = (Option<&'a str>, String);

pub fn fleet(fleet: &Fleet, report: &mut Report) {
    if !fleet.runners.iter().any(|runner| runner.is_claim && runner.tenant.is_none()) {
        return;
    }
    let mut users: HashMap<Identity<'_>, Vec<(&Runner, &Sourced<Text>)>> = HashMap::new();
    for runner in &fleet.runners {
        for directory in runner.jobs.persistent_dirs() {
            users.entry(identity(runner, directory)).or_default().push((runner, directory));
        }
    }
    for claim in fleet.runners.iter().filter(|runner| runner.is_claim) {
        report.runner = Some(claim.name.value.clone());
        if let Some(asked) = claim.gitlab.as_table().and_then(|gitlab| gitlab.get("instance"))
            && asked.as_bool() == Some(true)
        {
            let help =
                "name a group or a project, or list the team under `spec.tenants` with `instance: true`";
            report.add(Id::ClaimForInstance, asked.place(), "the claim asks for an instance runner", help);
        }
        let asked = claim.jobs.persistent_dirs.iter().filter(|list| list.is_from_a_foreign_field());
        for directory in asked.flat_map(|list| list.iter()) {
            let mut others =
                users[&identity(claim, directory)].iter().filter(|(other, _)| other.slug != claim.slug);
            let Some((other, theirs)) = others.next() else { continue };
            let message = format!("the claim would share this directory's data with `{}`", other.name.value);
            let help =
                "choose another path, or list the teams under `spec.tenants`, which keeps their data apart";
            let shared = Diagnostic::new(Id::ClaimSharesDirectory, directory.span, message, help);
            report.push(shared.also(theirs.span, "the same directory"));
        }
    }
    report.runner = None;
}

fn identity<'a>(runner: &'a Runner, directory: &str) -> Identity<'a> {
    (runner.local_namespace(), units::clean_path(directory))
}
