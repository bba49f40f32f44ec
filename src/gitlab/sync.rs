//! `sync`: plan, and then make GitLab and the Secret match the files.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use super::changes::{Changes, Failure, Situation};
use super::observe::observe;
use super::session::{self, Session};
use super::store::Store;
use super::{apply, describe, prune};
use crate::model::{Fleet, Runner, Tenant};

pub(crate) struct Options<'a> {
    pub prune: bool,
    pub allow_empty: bool,
    pub drain_timeout: Duration,
    /// The directories of `--claims` that hold no claim.
    pub empty_directories: &'a [PathBuf],
}

pub(crate) struct SyncPlan<'a> {
    session: &'a Session<'a>,
    options: Options<'a>,
    store: Store<'a>,
    changes: Changes,
    /// Those that are known before anything is changed.
    failures: Vec<Failure>,
    pub warnings: Vec<String>,
}

pub(crate) struct Summary {
    pub line: String,
    pub errors: Vec<String>,
}

impl<'a> SyncPlan<'a> {
    /// Reads the Secret and GitLab, and changes neither.
    pub(crate) fn new(session: &'a Session<'a>, options: Options<'a>) -> Result<Self, String> {
        let fleet = session.fleet;
        fleet.owner().ok_or(session::NO_OWNER)?;
        let store = session.open(fleet.managed_secret())?;
        let is_held_back = |tenant: &Tenant| fleet.left_out_of(tenant).next().is_some();
        let wanted: Vec<&Runner> = session::managed(fleet)
            .filter(|runner| !fleet.tenant_of(runner).is_some_and(is_held_back))
            .collect();
        let actual = observe(session, &wanted, store.contents(), options.prune);
        if let Some(reason) = session.client.given_up() {
            return Err(format!("nothing was changed: {reason}"));
        }

        let situation = Situation {
            fleet,
            identity: &session.identity,
            secret: store.contents(),
            actual: &actual,
            now: Timestamp::now(),
            renew_before: session.renew_before,
            new_proof: &format!("{:016x}", RandomState::new().hash_one(Timestamp::now())),
        };
        let in_use = names_in_use(fleet);
        // A claim that was left out looks just like one that was withdrawn.
        let changes = situation.changes(&wanted, |slug| {
            in_use.contains(slug) || Tenant::owner_of(slug, &fleet.tenants).is_some_and(is_held_back)
        });
        if options.prune && !options.allow_empty {
            let was_claimed = |slug: &String| actual.records.get(slug).is_some_and(|record| record.claim);
            refuse_emptiness(fleet, &options, changes.leftovers.iter().any(was_claimed))?;
        }

        let (mut failures, mut warnings) = (changes.failures.clone(), Vec::new());
        if options.prune {
            failures.extend(changes.gaps.iter().cloned());
        }
        for fault in fleet.tenants.iter().filter_map(|tenant| fault_of(tenant, fleet)) {
            if fleet.leaves_out_faulty_claims() {
                warnings.push(fault);
            } else {
                failures.push(Failure::new("", fault));
            }
        }
        Ok(Self { session, options, store, changes, failures, warnings })
    }

    pub(crate) fn describe(&self) -> String {
        describe::plan(&self.session.identity, &self.store, &self.changes, self.options.prune)
    }

    pub(crate) fn dry_run(self) -> Summary {
        Summary {
            line: "Dry run: nothing was changed.".to_owned(),
            errors: describe::failures(self.failures),
        }
    }

    pub(crate) fn carry_out(self) -> Summary {
        let Self { session, options, mut store, changes, mut failures, .. } = self;
        failures.extend(apply::apply(session, &mut store, &changes.steps));
        let failed: BTreeSet<_> = failures.iter().map(|failure| &failure.slug).collect();
        let synced = changes.steps.iter().filter(|step| !failed.contains(&step.slug)).count();
        let mut line = format!("In sync: {synced} of {}.", session::managed(session.fleet).count());
        if options.prune {
            let deleted = prune::prune(session, &mut store, &changes, options.drain_timeout, &mut failures);
            line += &format!(" Deleted: {deleted}.");
        }
        Summary { line, errors: describe::failures(failures) }
    }
}

/// The slugs of unmanaged runners, and the keys of the managed Secret that they read. A marked runner
/// of such a name may still be running.
fn names_in_use(fleet: &Fleet) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for runner in session::unmanaged(fleet) {
        names.insert(runner.slug.as_str());
        if let Some(stored) = runner.token.stored().filter(|stored| *stored.name == *fleet.managed_secret()) {
            names.insert(&stored.key);
        }
    }
    names
}

fn fault_of(tenant: &Tenant, fleet: &Fleet) -> Option<String> {
    let (name, file) = (&tenant.name.value, &fleet.left_out_of(tenant).next()?.file);
    Some(format!("tenant `{name}`: a claim in {file} is faulty, so none of its runners is synced"))
}

/// A bad checkout, a wrong path or a forgotten `--claims` looks just like the wish to delete everything.
fn refuse_emptiness(fleet: &Fleet, options: &Options, prunes_a_claim: bool) -> Result<(), String> {
    let what = if let Some(directory) = options.empty_directories.first() {
        format!("the directory {} holds no configuration", directory.display())
    } else if session::managed(fleet).next().is_none() {
        "no runner is managed".to_owned()
    } else if prunes_a_claim && !fleet.runners.iter().any(|runner| runner.is_claim) {
        "the fleet had claims, and this run has none from --claims".to_owned()
    } else {
        return Ok(());
    };
    Err(format!("{what}, so --prune is refused; if that is what you mean, add --allow-empty"))
}
