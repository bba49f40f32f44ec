//! Deleting surplus runners: pause, let the jobs end, delete, and only then forget the token.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use super::changes::{Changes, Failure, Surplus};
use super::fleet::Fleet;
use super::http::Client;
use super::secret::Edits;
use super::store::Store;
use crate::base::workers::Workers;

/// The first look waits too: a job that was being handed out during the pause is running by then.
const FIRST_LOOK: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(15);

pub(crate) struct Pruner<'a> {
    pub client: &'a Client,
    pub workers: &'a Workers,
    pub fleet: &'a Fleet,
    pub drain_timeout: Duration,
}

impl Pruner<'_> {
    /// Adds to the run's failures, and returns how many runners it deleted.
    pub(crate) fn prune(&self, store: &mut Store, changes: &Changes, failures: &mut Vec<Failure>) -> usize {
        // A runner whose replacement failed is still the one that serves.
        let free = |runner: &&Surplus| failures.iter().all(|failure| failure.slug != runner.slug);
        let surplus: Vec<_> = changes.surplus.iter().filter(free).collect();
        let mut paused = Vec::new();
        let pause = |runner: &&Surplus| self.client.update(runner.id, json!({"paused": true}));
        for (runner, result) in surplus.iter().zip(self.workers.map("Pausing runners", &surplus, pause)) {
            match result {
                Ok(()) => paused.push(*runner),
                Err(error) => failures.push(failed(runner, &format!("cannot pause it: {error}"))),
            }
        }
        let deleted = self.drain(paused, failures);

        let mut edits = Edits::default();
        for (slug, mut record) in store.contents().records(self.fleet) {
            if changes.leftovers.contains(&slug) && failures.iter().all(|failure| failure.slug != slug) {
                edits.remove(&slug);
            } else if record.former.iter().any(|id| deleted.contains(id)) {
                record.former.retain(|id| !deleted.contains(id));
                edits.set_record(&slug, &record);
            }
        }
        if !edits.0.is_empty() {
            failures.extend(store.write(&edits).err().map(|error| Failure::new("", error)));
        }
        deleted.len()
    }

    /// All runners wait together, so that a busy one holds up no other.
    fn drain(&self, mut waiting: Vec<&Surplus>, failures: &mut Vec<Failure>) -> BTreeSet<u64> {
        let (start, mut interval, mut deleted) = (Instant::now(), FIRST_LOOK, BTreeSet::new());
        while !waiting.is_empty() {
            thread::sleep(interval);
            let results =
                self.workers.map("Waiting for jobs", &waiting, |runner| self.delete_if_idle(runner));
            let left = self.drain_timeout.saturating_sub(start.elapsed());
            for (runner, result) in std::mem::take(&mut waiting).into_iter().zip(results) {
                match result {
                    Ok(true) => drop(deleted.insert(runner.id)),
                    Ok(false) if !left.is_zero() => waiting.push(runner),
                    Ok(false) => failures.push(failed(
                        runner,
                        "it is paused, but still runs a job; sync again later, or raise --drain-timeout",
                    )),
                    Err(error) => failures.push(failed(runner, &error)),
                }
            }
            interval = (interval * 2).min(LONGEST_INTERVAL).min(left);
        }
        deleted
    }

    /// Reads the runner again, because the wait can be long and a deletion is for good.
    fn delete_if_idle(&self, surplus: &Surplus) -> Result<bool, String> {
        let Some(runner) = self.client.runner(surplus.id).map_err(|error| error.to_string())? else {
            return Ok(true);
        };
        let marked = self.fleet.slug_in(&runner.settings.maintenance_note).as_ref() == Some(&surplus.slug);
        if !marked || !runner.settings.paused {
            return Err("somebody resumed it or changed its mark meanwhile".to_owned());
        }
        if runner.busy || self.client.has_running_jobs(runner.id).map_err(|error| error.to_string())? {
            return Ok(false);
        }
        self.client.delete(runner.id).map(|()| true).map_err(|error| error.to_string())
    }
}

fn failed(runner: &Surplus, reason: &str) -> Failure {
    Failure::new(&runner.slug, format!("runner #{} is not deleted: {reason}", runner.id))
}
