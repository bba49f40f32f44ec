//! Deleting surplus runners: pause, let the jobs end, delete, and only then forget the token.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use super::api::Existing;
use super::changes::{Changes, Failure, Unused};
use super::http::Client;
use super::mark::Mark;
use super::secret::Edits;
use super::session::Session;
use super::settings::PAUSED;
use super::store::Store;

/// The first look waits too: a job that was being handed out during the pause is running by then.
const FIRST_LOOK: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(15);

/// Adds to the run's failures, and returns how many runners it deleted.
pub(super) fn prune(
    session: &Session,
    store: &mut Store,
    changes: &Changes,
    drain_timeout: Duration,
    failures: &mut Vec<Failure>,
) -> usize {
    let Session { client, workers, identity, .. } = session;
    // A runner whose replacement failed is still the one that serves.
    let is_free = |runner: &&Unused| failures.iter().all(|failure| failure.slug != runner.mark.slug);
    let surplus: Vec<_> = changes.surplus.iter().filter(is_free).collect();
    let mut paused = Vec::new();
    for (runner, result) in
        surplus.iter().zip(workers.map("Pausing runners", &surplus, |it| pause(client, it)))
    {
        match result {
            Ok(()) => paused.push(*runner),
            Err(error) => failures.push(failed(runner, &format!("cannot pause it: {error}"))),
        }
    }
    let deleted = drain(session, paused, drain_timeout, failures);

    let mut edits = Edits::default();
    for (slug, mut record) in store.contents().records(identity) {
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

/// The mark says that the pause is ours, so that a runner which is declared again is resumed.
fn pause(client: &Client, surplus: &Unused) -> Result<(), String> {
    let Some((runner, mut mark)) = read_again(client, surplus)? else { return Ok(()) };
    if runner.settings.filter.paused {
        return Ok(());
    }
    let mut settings = runner.settings.clone();
    mark.set.insert(PAUSED.to_owned());
    settings.note = mark.replace_in(&settings.note);
    settings.filter.paused = true;
    Ok(client.update(&runner, &settings)?)
}

/// All runners wait together, so that a busy one holds up no other.
fn drain(
    session: &Session,
    mut waiting: Vec<&Unused>,
    timeout: Duration,
    failures: &mut Vec<Failure>,
) -> BTreeSet<u64> {
    let Session { client, workers, .. } = session;
    let (start, mut interval, mut deleted) = (Instant::now(), FIRST_LOOK, BTreeSet::new());
    while !waiting.is_empty() {
        thread::sleep(interval);
        let results = workers.map("Waiting for jobs", &waiting, |runner| delete_if_idle(client, runner));
        let left = timeout.saturating_sub(start.elapsed());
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

fn delete_if_idle(client: &Client, surplus: &Unused) -> Result<bool, String> {
    let Some((runner, _)) = read_again(client, surplus)? else { return Ok(true) };
    if !runner.settings.filter.paused {
        return Err("somebody resumed it meanwhile".to_owned());
    }
    if runner.is_busy || client.has_running_jobs(runner.id)? {
        return Ok(false);
    }
    client.delete(runner.id)?;
    Ok(true)
}

/// The plan may be old by now, and a deletion is for good. `None` if the runner is gone.
fn read_again(client: &Client, surplus: &Unused) -> Result<Option<(Existing, Mark)>, String> {
    let Some(runner) = client.runner(surplus.id)? else { return Ok(None) };
    let mark = runner.settings.mark().filter(|mark| mark.names_the_same(&surplus.mark));
    Ok(Some((runner, mark.ok_or("somebody changed its mark meanwhile")?)))
}

fn failed(runner: &Unused, reason: &str) -> Failure {
    Failure::new(&runner.mark.slug, format!("runner #{} is not deleted: {reason}", runner.id))
}
