//! A runner's settings as GitLab holds them, and as it should.
//!
//! A *restriction* is a pause, a protection, a lock or a maximum timeout. One that was set in GitLab
//! stays unless the files say otherwise. The mark lists those that the files declare, so that deleting a
//! line still undoes it.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::mark::Mark;
use crate::model::in_gitlab::JobFilter;
use crate::model::{Runner, Sourced, Tenant};

pub(super) const PAUSED: &str = "paused";
const PROTECTED: &str = "protected";
const LOCKED: &str = "locked";
/// Followed by the seconds.
const TIMEOUT: &str = "maximumTimeout:";

/// A setting's name as users write it, its name in the API, and its value there.
type Field = (&'static str, &'static str, Value);

#[derive(Clone)]
pub(super) struct Settings {
    pub filter: JobFilter,
    pub locked: bool,
    pub maximum_timeout: Option<u64>,
    pub description: String,
    /// With the mark.
    pub note: String,
}

impl Settings {
    /// What GitLab should hold for a runner that has the restrictions `by_hand`, and which of those stay
    /// only because the files are silent.
    pub fn wanted(
        runner: &Runner,
        tenant: Option<&Tenant>,
        by_hand: &BTreeSet<String>,
        mut mark: Mark,
    ) -> (Self, BTreeSet<String>) {
        let declared = &runner.gitlab;
        let mut kept = BTreeSet::new();
        let mut declared_or_kept = |field: &Option<Sourced<bool>>, name: &str| match field {
            Some(field) => field.value,
            None if by_hand.contains(name) => {
                kept.insert(name.to_owned());
                true
            }
            None => false,
        };
        let filter = JobFilter {
            paused: declared_or_kept(&declared.paused, PAUSED),
            protected: declared_or_kept(&declared.protected, PROTECTED),
            ..JobFilter::declared(declared)
        };
        let locked = declared_or_kept(&declared.locked, LOCKED);

        let timeout = declared.maximum_timeout.as_ref();
        let mut maximum_timeout = timeout.and_then(|it| u64::try_from(it.value).ok()).filter(|it| *it > 0);
        // A tenant's `maxTimeout` is only a bound, which a shorter timeout keeps too.
        let bound = tenant.and_then(|tenant| tenant.rules.max_timeout.as_ref());
        if timeout.is_none_or(|timeout| bound.is_some_and(|bound| bound.span == timeout.span))
            && let Some(seconds) =
                by_hand.iter().filter_map(|it| it.strip_prefix(TIMEOUT)?.parse().ok()).min()
            && maximum_timeout.is_none_or(|longest| seconds < longest)
        {
            maximum_timeout = Some(seconds);
            kept.insert(format!("{TIMEOUT}{seconds}"));
        }

        let description = declared.description.as_ref().unwrap_or(&runner.name).trim().to_owned();
        let mut settings = Self { filter, locked, maximum_timeout, description, note: String::new() };
        mark.set = &settings.restrictions() - &kept;
        settings.note = mark.append_to(declared.note.as_ref().map_or("", |note| &note.value));
        (settings, kept)
    }

    fn restrictions(&self) -> BTreeSet<String> {
        let flags = [(PAUSED, self.filter.paused), (PROTECTED, self.filter.protected), (LOCKED, self.locked)];
        let flags = flags.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| name.to_owned());
        flags.chain(self.maximum_timeout.map(|seconds| format!("{TIMEOUT}{seconds}"))).collect()
    }

    pub fn mark(&self) -> Option<Mark> {
        Mark::read(&self.note)
    }

    /// The restrictions that the files are not known to have declared.
    pub fn restrictions_by_hand(&self) -> BTreeSet<String> {
        &self.restrictions() - &self.mark().map(|mark| mark.set).unwrap_or_default()
    }

    fn fields(&self) -> [Field; 8] {
        let access_level = if self.filter.protected { "ref_protected" } else { "not_protected" };
        [
            ("tags", "tag_list", json!(self.filter.tags)),
            ("runUntagged", "run_untagged", json!(self.filter.run_untagged)),
            ("protected", "access_level", json!(access_level)),
            ("locked", "locked", json!(self.locked)),
            ("paused", "paused", json!(self.filter.paused)),
            ("maximumTimeout", "maximum_timeout", json!(self.maximum_timeout)),
            ("description", "description", json!(self.description)),
            ("note", "maintenance_note", json!(self.note)),
        ]
    }

    /// The names of the settings that differ, whatever the marks say beyond whose the runner is.
    pub fn differences(&self, actual: &Self) -> Vec<&'static str> {
        let mut actual = actual.clone();
        if let Some((ours, theirs)) = self.mark().zip(actual.mark()) {
            actual.note = Mark { proof: ours.proof, set: ours.set, ..theirs }.replace_in(&actual.note);
        }
        let changed = self.changed_fields(Some(&actual));
        changed.into_iter().map(|(name, ..)| name).collect()
    }

    /// A request's body with what differs from `actual`. Sending the other settings too would undo a
    /// pause that was set since they were read.
    pub fn body(&self, actual: Option<&Self>) -> Map<String, Value> {
        self.changed_fields(actual).into_iter().map(|(_, key, value)| (key.to_owned(), value)).collect()
    }

    fn changed_fields(&self, actual: Option<&Self>) -> Vec<Field> {
        let actual = actual.map(Self::fields);
        let is_changed = |field: &Field| actual.as_ref().is_none_or(|actual| !actual.contains(field));
        self.fields().into_iter().filter(is_changed).collect()
    }
}
