//! Finding out what GitLab has. A request that fails is kept as a gap, for the runners it concerns.

use std::collections::{BTreeMap, BTreeSet};

use super::api::{Listed, Runner, Verified};
use super::fleet::{Fleet, Place, Scope, Wanted};
use super::http::{Client, Error};
use super::secret::{Contents, Record};
use crate::base::workers::Workers;

#[derive(Default)]
pub(crate) struct Actual {
    pub(super) scopes: BTreeMap<Place, Result<Scope, Error>>,
    /// Every runner that was read, whoever's it is.
    pub(super) runners: BTreeMap<u64, Runner>,
    pub(super) unreadable: BTreeMap<u64, Error>,
    /// What each scope lists, for those that had to be searched.
    pub(super) searches: BTreeMap<Scope, Result<Vec<u64>, Error>>,
    /// What the whole GitLab lists, when pruning.
    pub(super) sweep: Option<Result<Vec<u64>, Error>>,
    /// By slug: what GitLab says to the stored token. `None` is a rejection.
    pub(super) tokens: BTreeMap<String, Result<Option<Verified>, Error>>,
    /// The runners that carry the fleet's mark, by slug.
    pub(super) marked: BTreeMap<String, BTreeSet<u64>>,
}

impl Actual {
    pub(super) fn insert(&mut self, fleet: &Fleet, runner: Runner) {
        if let Some(slug) = fleet.slug_in(&runner.settings.maintenance_note) {
            self.marked.entry(slug).or_default().insert(runner.id);
        }
        self.runners.insert(runner.id, runner);
    }

    /// The runners that could be this one: marked with its slug, and in its scope. Oldest first.
    pub(super) fn candidates(&self, slug: &str, scope: Scope) -> impl Iterator<Item = &Runner> {
        let marked = self.marked.get(slug).into_iter().flatten().filter_map(|id| self.runners.get(id));
        marked.filter(move |runner| runner.scopes.contains(&scope))
    }

    fn read(&mut self, client: &Client, workers: &Workers, fleet: &Fleet, mut ids: BTreeSet<u64>) {
        ids.retain(|id| !self.runners.contains_key(id) && !self.unreadable.contains_key(id));
        let ids = Vec::from_iter(ids);
        for (id, result) in ids.iter().zip(workers.map("Reading runners", &ids, |id| client.runner(*id))) {
            match result {
                Ok(Some(runner)) => self.insert(fleet, runner),
                Ok(None) => {}
                Err(error) => drop(self.unreadable.insert(*id, error)),
            }
        }
    }
}

/// Lists carry no note, so finding a mark costs a request per listed runner. The ids in the Secret
/// spare that, except where a runner is missing, and everywhere with `sweep`.
pub(crate) fn observe(
    client: &Client,
    workers: &Workers,
    fleet: &Fleet,
    secret: &Contents,
    sweep: bool,
) -> Actual {
    let mut actual = Actual::default();
    let records = secret.records(fleet);
    let ours = |runner: &&Wanted| {
        runner.url.as_ref().is_none_or(|url| fleet.is_gitlab(url))
            && secret.record(fleet, &runner.slug).is_ok()
    };
    let wanted: Vec<_> = fleet.runners.iter().filter(ours).collect();

    let places = distinct(wanted.iter().map(|runner| runner.place.clone()));
    let scopes = workers.map("Finding groups and projects", &places, |place| client.resolve(place));
    actual.scopes = places.into_iter().zip(scopes).collect();
    let scope_of = |runner: &Wanted| actual.scopes.get(&runner.place)?.as_ref().ok().copied();
    let placed: Vec<_> = wanted.iter().filter_map(|runner| Some((&runner.slug, scope_of(runner)?))).collect();

    actual.read(client, workers, fleet, records.values().flat_map(Record::ids).collect());

    let missing = placed.iter().filter(|(slug, scope)| actual.candidates(slug, *scope).next().is_none());
    let scopes = distinct(missing.map(|(_, scope)| *scope));
    let ids = |rows: Vec<Listed>| rows.iter().map(|row| row.id).collect();
    let lists = workers.map("Listing runners", &scopes, |scope| client.list(*scope).map(ids));
    actual.searches = scopes.into_iter().zip(lists).collect();
    actual.sweep = sweep.then(|| client.list_all().map(ids));
    let listed = actual.searches.values().chain(&actual.sweep).flatten().flatten().copied().collect();
    actual.read(client, workers, fleet, listed);

    // A value with neither a record nor a marked runner could be anything, so GitLab does not get it.
    let known = |(slug, scope): &&(&String, Scope)| {
        records.contains_key(*slug) || actual.candidates(slug, *scope).next().is_some()
    };
    let stored: Vec<_> =
        placed.iter().filter(known).filter_map(|(slug, _)| Some((*slug, secret.token(slug)?))).collect();
    let answers =
        workers.map("Checking tokens", &stored, |(slug, token)| ((*slug).clone(), client.verify(token)));
    actual.tokens = answers.into_iter().collect();
    actual
}

fn distinct<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.collect::<BTreeSet<_>>().into_iter().collect()
}
