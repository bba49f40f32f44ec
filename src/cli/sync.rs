//! `runnermux sync`: print the plan, then make GitLab and the Secret match it.

use std::collections::BTreeSet;
use std::time::Duration;

use indexmap::IndexMap;

use super::inputs::Inputs;
use super::session::{self, Connection, Session};
use super::surroundings::Surroundings;
use super::terminal::Outcome;
use crate::base::diagnostic::quoted_list;
use crate::base::table::columns;
use crate::gitlab::apply::apply;
use crate::gitlab::changes::{Changes, Failure, Step};
use crate::gitlab::fleet::Fleet;
use crate::gitlab::prune::Pruner;
use crate::gitlab::store::Store;
use crate::model::Tenant;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the plan, and stop
    #[arg(long)]
    dry_run: bool,
    /// Delete this fleet's runners that are no longer declared, once their jobs have ended
    #[arg(long)]
    prune: bool,
    /// Prune even if a directory holds no configuration, or no runner is managed
    #[arg(long, requires = "prune")]
    allow_empty: bool,
    /// How long --prune waits for jobs
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    drain_timeout: u32,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(arguments: &Arguments) -> Outcome {
    run_in(&Surroundings::real(&arguments.connection.kubectl()), arguments)
}

fn run_in(surroundings: &Surroundings, arguments: &Arguments) -> Outcome {
    session::with(&arguments.inputs, &arguments.connection, surroundings, |session| sync(session, arguments))
}

fn sync(session: &Session, arguments: &Arguments) -> Result<Outcome, String> {
    let Session { client, workers, fleet, .. } = session;
    session.plan.owner().ok_or(session::NO_OWNER)?;
    if arguments.prune && !arguments.allow_empty {
        refuse_emptiness(session)?;
    }
    // Such a file may be a claim that was meant to stay. It holds up nothing but the deletions.
    let prune = arguments.prune && session.passed_over.is_empty();
    let (mut store, actual) = session.observe(prune)?;
    if let Some(reason) = client.given_up() {
        return Err(format!("nothing was changed: {reason}"));
    }
    let mut changes = session.situation(&store, &actual).changes();
    spare_tenants_in_doubt(&mut changes, &session.plan.tenants);
    let plan = describe(fleet, &store, &changes, prune);
    (session.surroundings.print)(&session.context.secrets.mask(&plan))
        .map_err(|error| format!("cannot write the plan, so nothing was changed: {error}"))?;

    let mut failures = changes.failures.clone();
    let mut stdout = "Dry run: nothing was changed.\n".to_owned();
    if prune {
        failures.extend(changes.gaps.iter().cloned());
    }
    if let (true, Some(path)) = (arguments.prune, session.passed_over.first()) {
        let message = format!(
            "--prune deletes nothing while {} is passed over; correct the file, or delete it",
            path.display()
        );
        failures.push(Failure { slug: String::new(), message });
    }
    failures.extend(faults_of_tenants(&session.plan.tenants, arguments.prune));
    if !arguments.dry_run {
        failures.extend(apply(client, workers, &mut store, fleet, &changes.steps));
        let failed: BTreeSet<_> = failures.iter().map(|failure| &failure.slug).collect();
        let synced = changes.steps.iter().filter(|step| !failed.contains(&step.wanted.slug)).count();
        stdout = format!("In sync: {synced} of {}.", fleet.runners.len());
        if prune {
            let drain_timeout = Duration::from_secs(arguments.drain_timeout.into());
            let deleted =
                Pruner { client, workers, fleet, drain_timeout }.prune(&mut store, &changes, &mut failures);
            stdout += &format!(" Deleted: {deleted}.");
        }
        stdout.push('\n');
    }
    Ok(Outcome::new(stdout, list_failures(&mut failures), !failures.is_empty()))
}

/// A claim that was left out looks just like one that was withdrawn.
fn spare_tenants_in_doubt(changes: &mut Changes, tenants: &[Tenant]) {
    let is_spared = |slug: &str| Tenant::owner_of(slug, tenants).is_some_and(Tenant::is_in_doubt);
    changes.surplus.retain(|runner| !is_spared(&runner.slug));
    changes.leftovers.retain(|slug| !is_spared(slug));
}

fn faults_of_tenants(tenants: &[Tenant], prune: bool) -> Vec<Failure> {
    let mut failures = Vec::new();
    for tenant in tenants {
        let fault = match tenant.left_out.first() {
            Some(claim) => format!("a claim in {} is left out", claim.file),
            None if prune && tenant.has_passed_over_file => {
                "a file in its directory is passed over".to_owned()
            }
            None => continue,
        };
        let message = format!("tenant `{}`: {fault}, so none of its runners is deleted", tenant.name.value);
        failures.push(Failure { slug: String::new(), message });
    }
    failures
}

/// A bad checkout or a wrong path looks just like the wish to delete everything.
fn refuse_emptiness(session: &Session) -> Result<(), String> {
    let what = match session.empty_directories.first() {
        Some(directory) => format!("the directory {} holds no configuration", directory.display()),
        None if session.fleet.runners.is_empty() => "no runner is managed".to_owned(),
        None => return Ok(()),
    };
    Err(format!("{what}, so --prune is refused; if that is what you mean, add --allow-empty"))
}

fn describe(fleet: &Fleet, store: &Store, changes: &Changes, prune: bool) -> String {
    let mut rows: Vec<_> = changes.steps.iter().flat_map(actions).collect();
    for runner in &changes.surplus {
        let why = if runner.replaced { "replaced" } else { "no longer declared" };
        let (verb, hint) = if prune { ("delete", "") } else { ("keep", "; --prune deletes it") };
        rows.push((verb, &runner.slug, format!("#{}: {why}{hint}", runner.id)));
    }
    let is_gone = |slug: &&String| prune && changes.surplus.iter().all(|runner| runner.slug != **slug);
    let forgotten = changes.leftovers.iter().filter(is_gone);
    rows.extend(
        forgotten.map(|slug| ("forget", slug.as_str(), "the Secret has keys, but no runner".to_owned())),
    );
    rows.extend(
        changes.failures.iter().map(|failure| ("skip", failure.slug.as_str(), "see the error".to_owned())),
    );

    let mut counts: IndexMap<&str, usize> = IndexMap::new();
    rows.iter().for_each(|(verb, ..)| *counts.entry(verb).or_default() += 1);
    let counts: String = counts.iter().map(|(verb, count)| format!("{count} to {verb}, ")).collect();
    let unchanged = changes.steps.iter().filter(|step| step.is_idle()).count();
    let rows: Vec<_> =
        rows.into_iter().map(|(verb, name, why)| [format!("  {verb}"), name.to_owned(), why]).collect();
    let environment = match fleet.environment.as_str() {
        "" => String::new(),
        name => format!(", environment `{name}`,"),
    };
    format!(
        "Plan for owner `{}`{environment} in {} and {store}:\n{}{counts}{unchanged} unchanged.\n",
        fleet.owner,
        fleet.gitlab,
        columns(&rows, 40),
    )
}

/// A verb, the runner's name and the details, for each thing that a step does.
fn actions<'a>(step: &Step<'a>) -> Vec<(&'static str, &'a str, String)> {
    let name = step.wanted.name.as_str();
    let Some(id) = step.id else {
        return vec![("create", name, format!("in {}", step.wanted.place))];
    };
    let update = (!step.differences.is_empty()).then(|| ("update", step.differences.join(", ")));
    let token = match step.renewal {
        Some(why) => Some(("renew", why.to_string())),
        None => step.record_is_stale.then(|| ("record", "the Secret's record is out of date".to_owned())),
    };
    update.into_iter().chain(token).map(|(verb, why)| (verb, name, format!("#{id}: {why}"))).collect()
}

/// One line for each cause, however many runners it struck.
fn list_failures(failures: &mut [Failure]) -> String {
    failures.sort_by(|a, b| a.slug.cmp(&b.slug));
    let mut causes: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for Failure { slug, message } in failures.iter() {
        causes.entry(message).or_default().extend(Some(slug.as_str()).filter(|slug| !slug.is_empty()));
    }
    let line = |(message, slugs): (&&str, &Vec<&str>)| match slugs.len() {
        0 => format!("error: {message}\n"),
        1 => format!("error: runner {}: {message}\n", quoted_list(slugs)),
        _ => format!("error: runners {}: {message}\n", quoted_list(slugs)),
    };
    causes.iter().map(line).collect()
}

#[cfg(test)]
mod tests;
