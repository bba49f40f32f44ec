//! Creating and updating runners, and storing their tokens.
//!
//! A run can end at any point. A runner is born with a proof in its mark that is already in the Secret,
//! and a token can always be reset, so the next run finds whatever this one did not get to store.

use std::sync::OnceLock;

use jiff::Timestamp;

use super::api::Issued;
use super::changes::{Failure, Step};
use super::http::{Client, Error, Kind};
use super::secret::{Edits, Record};
use super::session::Session;
use super::store::Store;

const CREATE_ATTEMPTS: u32 = 3;

/// What GitLab did for one step. A refused update does not hold a token back.
#[derive(Default)]
struct Outcome {
    issued: Option<Issued>,
    problems: Vec<String>,
}

pub(super) fn apply(session: &Session, store: &mut Store, steps: &[Step]) -> Vec<Failure> {
    let Session { client, workers, .. } = session;
    // Once set, no token is made: a renewal that cannot be stored stops a working runner.
    let unwritable = OnceLock::new();
    if let Err(error) = reserve(session, store, steps) {
        unwritable.get_or_init(|| error);
    }

    let steps: Vec<_> = steps.iter().filter(|step| !step.is_idle()).collect();
    let (mut failures, mut stored) = (Vec::new(), Vec::new());
    let work = |step: &&Step| perform(client, step, unwritable.get());
    workers.stream("Syncing runners", &steps, work, |batch| {
        let (mut edits, mut fresh) = (Edits::default(), Vec::new());
        for (index, outcome) in batch {
            let slug = &steps[index].slug;
            failures.extend(outcome.problems.iter().map(|problem| Failure::new(slug, problem)));
            if let Some(issued) = outcome.issued {
                edits.set_token(slug, &issued.token);
                edits.set_record(slug, &record_of(steps[index], &issued));
                fresh.push((slug, issued.token));
            }
        }
        match if fresh.is_empty() { Ok(()) } else { store.write(&edits) } {
            Ok(()) => stored.extend(fresh),
            Err(error) => {
                let message = format!("the new token is lost, and the next sync replaces it: {error}");
                failures.extend(fresh.iter().map(|(slug, _)| Failure::new(slug, &message)));
                unwritable.get_or_init(|| error);
            }
        }
    });

    // A reset that timed out can still arrive after its retry, and kill the token that we stored.
    let doubts = workers.map("Checking new tokens", &stored, |(slug, token)| match client.verify(token) {
        Ok(Some(_)) => None,
        Ok(None) => Some(Failure::new(slug, "GitLab rejects the token that it just issued; sync again")),
        Err(error) => Some(Failure::new(slug, format!("the new token is stored, but unconfirmed: {error}"))),
    });
    failures.extend(doubts.into_iter().flatten());
    failures
}

/// Stores the records before GitLab changes, which also shows that tokens can be stored.
fn reserve(session: &Session, store: &mut Store, steps: &[Step]) -> Result<(), String> {
    let mut edits = Edits::default();
    for step in steps {
        let stored = store.contents().record(&session.identity, &step.slug)?;
        let mut record = step.record.clone();
        // The ids stay with the old token until both are replaced.
        if step.needs_token() {
            let stored = stored.clone().unwrap_or_default();
            (record.id, record.former) = (stored.id, stored.former);
        }
        if stored.as_ref() != Some(&record) {
            edits.set_record(&step.slug, &record);
        }
    }
    if edits.0.is_empty() && !steps.iter().any(|step| step.needs_token()) {
        return Ok(());
    }
    store.write(&edits)
}

fn record_of(step: &Step, issued: &Issued) -> Record {
    let mut record = step.record.clone();
    record.id = Some(issued.id);
    record.lifetime =
        issued.expires_at.and_then(|at| Timestamp::now().duration_until(at).as_secs().try_into().ok());
    record
}

fn perform(client: &Client, step: &Step, unwritable: Option<&String>) -> Outcome {
    let mut outcome = Outcome::default();
    // The mark must not get ahead of the record either.
    if let Some(error) = unwritable.filter(|_| step.needs_token() || step.record_is_stale) {
        outcome.problems.push(error.clone());
        return outcome;
    }
    if let Some(runner) = &step.existing
        && let Err(error) = client.update(runner, &step.settings)
    {
        outcome.problems.push(format!("cannot update runner #{}: {error}", runner.id));
    }
    if step.needs_token() {
        let issued = match step.record.id {
            None => create(client, step),
            Some(id) => client.reset_token(id).map_err(|error| format!("cannot renew the token: {error}")),
        };
        match issued {
            Ok(issued) => outcome.issued = Some(issued),
            Err(problem) => outcome.problems.push(problem),
        }
    }
    outcome
}

fn create(client: &Client, step: &Step) -> Result<Issued, String> {
    let scope = &step.written_scope;
    let mut attempt = 1;
    loop {
        let error = match client.create(&step.scope, &step.settings) {
            Ok(issued) => return Ok(issued),
            Err(error) if error.may_have_had_effect() => error,
            Err(error) => return Err(format!("cannot create it in {scope}: {error}")),
        };
        match find(client, step) {
            Ok(Some(id)) => {
                return client
                    .reset_token(id)
                    .map_err(|error| format!("created, but without a token: {error}"));
            }
            // After these the request is over. After a timeout, ours or a proxy's, it may yet succeed.
            Ok(None) if attempt < CREATE_ATTEMPTS && matches!(error.status(), Some(500 | 503)) => {
                attempt += 1
            }
            _ => {
                return Err(format!(
                    "cannot create it in {scope}: {error}; the next sync finds it if it exists"
                ));
            }
        }
    }
}

/// Looks for a runner that was created although no reply said so.
fn find(client: &Client, step: &Step) -> Result<Option<u64>, Error> {
    let rows = client.list(&step.scope)?;
    // Each mark costs a request, and the runner has the description that we sent moments ago.
    for row in
        rows.iter().filter(|row| row.description.as_deref().unwrap_or_default() == step.settings.description)
    {
        let runner = match client.runner(row.id) {
            Err(error) if error.kind == Kind::Refused(403) => None,
            other => other?,
        };
        if let Some(runner) = runner.filter(|runner| runner.scopes.contains(&step.scope))
            && runner.settings.mark() == step.settings.mark()
        {
            return Ok(Some(runner.id));
        }
    }
    Ok(None)
}
