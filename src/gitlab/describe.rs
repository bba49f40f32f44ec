//! The plan of `sync` and its failures, in words.

use indexmap::IndexMap;

use super::changes::{Changes, Failure, Step};
use super::identity::Identity;
use super::store::Store;
use crate::base::diagnostic::quoted_list;
use crate::base::table::columns;

/// A verb, a runner's name and the details.
type Row<'a> = (&'static str, &'a str, String);

pub(super) fn plan(identity: &Identity, store: &Store, changes: &Changes, prune: bool) -> String {
    let mut rows: Vec<Row> = changes.steps.iter().flat_map(actions).collect();
    for runner in &changes.surplus {
        let why = if runner.is_replaced { "replaced" } else { "no longer declared" };
        let (verb, hint) = if prune { ("delete", "") } else { ("keep", "; --prune deletes it") };
        rows.push((verb, &runner.mark.slug, format!("#{}: {why}{hint}", runner.id)));
    }
    for runner in &changes.strangers {
        let why = "may be another fleet's of this owner; if it is not, --adopt --prune deletes it";
        rows.push(("leave", &runner.mark.slug, format!("#{}: {why}", runner.id)));
    }
    for slug in &changes.leftovers {
        if prune && changes.surplus.iter().all(|runner| runner.mark.slug != *slug) {
            rows.push(("forget", slug, "the Secret has keys, but no runner".to_owned()));
        }
    }
    for failure in &changes.failures {
        rows.push(("skip", &failure.slug, "see the error".to_owned()));
    }

    let mut counts: IndexMap<&str, usize> = IndexMap::new();
    rows.iter().for_each(|(verb, ..)| *counts.entry(verb).or_default() += 1);
    let counts: String = counts.iter().map(|(verb, count)| format!("{count} to {verb}, ")).collect();
    let unchanged = changes.steps.iter().filter(|step| step.is_idle()).count();
    let rows: Vec<_> =
        rows.into_iter().map(|(verb, name, why)| [format!("  {verb}"), name.to_owned(), why]).collect();
    let environment = match identity.environment.as_str() {
        "" => String::new(),
        name => format!(", environment `{name}`,"),
    };
    format!(
        "Plan for owner `{}`{environment} in {} and {store}:\n{}{counts}{unchanged} unchanged.\n",
        identity.owner,
        identity.gitlab,
        columns(&rows, 40),
    )
}

fn actions(step: &Step) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    let id = step.existing.as_ref().map(|runner| format!("#{}: ", runner.id)).unwrap_or_default();
    let mut add = |verb: &'static str, why: &str| rows.push((verb, &*step.name, format!("{id}{why}")));
    if step.existing.is_none() {
        add("create", &format!("in {}", step.written_scope));
    }
    if step.is_adopted {
        add("adopt", "a manager that runs it elsewhere loses it");
    }
    if !step.differences.is_empty() {
        add("update", &step.differences.join(", "));
    }
    if let Some(why) = step.renewal {
        add("renew", &why.to_string());
    }
    if step.record_is_stale && !step.needs_token() {
        add("record", "its record or its mark is out of date");
    }
    if !step.kept.is_empty() {
        add("keep", &kept(step));
    }
    rows
}

pub(super) fn kept(step: &Step) -> String {
    format!("{}, as set in GitLab", Vec::from_iter(step.kept.iter().cloned()).join(", "))
}

/// One line for each cause, however many runners it struck.
pub(super) fn failures(mut failures: Vec<Failure>) -> Vec<String> {
    failures.sort_by(|a, b| a.slug.cmp(&b.slug));
    let mut causes: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for Failure { slug, message } in &failures {
        causes.entry(message).or_default().extend(Some(slug.as_str()).filter(|slug| !slug.is_empty()));
    }
    let line = |(message, slugs): (&&str, &Vec<&str>)| match slugs.len() {
        0 => message.to_string(),
        1 => format!("runner {}: {message}", quoted_list(slugs)),
        _ => format!("runners {}: {message}", quoted_list(slugs)),
    };
    causes.iter().map(line).collect()
}
