//! A runner's settings as GitLab holds them, and as it should.
//!
//! A *restriction* is a pause, a protection, a lock or a maximum timeout. One that was set in GitLab
//! stays unless the files say otherwise. The mark lists those that `sync` set, so that deleting a
//! line still undoes it.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::mark::Mark;
use crate::model::in_gitlab::JobFilter;
use crate::model::{Runner, Sourced};

pub(super) const PAUSED: &str = "paused";
const PROTECTED: &str = "protected";
const LOCKED: &str = "locked";
/// Followed by the seconds.
const TIMEOUT: &str = "maximumTimeout:";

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
    pub fn wanted(runner: &Runner, by_hand: &BTreeSet<String>, mut mark: Mark) -> (Self, Vec<String>) {
        let declared = &runner.gitlab;
        let mut kept = Vec::new();
        let mut declared_or_kept = |field: &Option<Sourced<bool>>, name: &str| match field {
            Some(field) => field.value,
            None if by_hand.contains(name) => {
                kept.push(name.to_owned());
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
        let maximum_timeout = match &declared.maximum_timeout {
            Some(seconds) => u64::try_from(seconds.value).ok().filter(|seconds| *seconds > 0),
            None => {
                let shortest = by_hand.iter().filter_map(|it| it.strip_prefix(TIMEOUT)?.parse().ok()).min();
                kept.extend(shortest.map(|seconds: u64| format!("a maximum timeout of {seconds} s")));
                shortest
            }
        };
        let description = declared.description.as_ref().unwrap_or(&runner.name).trim().to_owned();
        let mut settings = Self { filter, locked, maximum_timeout, description, note: String::new() };
        mark.set = &settings.restrictions() - by_hand;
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

    /// The restrictions that `sync` is not known to have set.
    pub fn restrictions_by_hand(&self) -> BTreeSet<String> {
        &self.restrictions() - &self.mark().map(|mark| mark.set).unwrap_or_default()
    }

    /// Each setting's name as users write it, its name in the API, and its value there.
    fn fields(&self) -> [(&'static str, &'static str, Value); 8] {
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

    /// The names of the settings that differ from `actual`, and a request's body that holds only those.
    /// Sending the others too would undo a pause that was set since they were read.
    pub fn changes_from(&self, actual: Option<&Self>) -> (Vec<&'static str>, Map<String, Value>) {
        let actual = actual.map(Self::fields);
        let (mut names, mut body) = (Vec::new(), Map::new());
        for field in self.fields() {
            if actual.as_ref().is_none_or(|actual| !actual.contains(&field)) {
                let (name, key, value) = field;
                names.push(name);
                body.insert(key.to_owned(), value);
            }
        }
        (names, body)
    }
}
