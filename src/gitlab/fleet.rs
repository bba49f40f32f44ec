//! What is wanted: the managed runners of one owner and environment.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use super::mark::Mark;
use crate::base::url::GitLabUrl;
use crate::model::in_gitlab::split_tags;

pub(crate) struct Fleet {
    /// The GitLab that the person running the command chose. No other is ever called.
    pub gitlab: GitLabUrl,
    /// Its other addresses, such as the one inside the cluster.
    pub aliases: Vec<GitLabUrl>,
    pub owner: String,
    /// Empty without `--env`.
    pub environment: String,
    pub runners: Vec<Wanted>,
    /// The slugs of unmanaged runners, and the keys of the Secret that they read. A marked runner of
    /// such a name may be in use, and is never pruned.
    pub borrowed: BTreeSet<String>,
}

impl Fleet {
    pub(crate) fn is_gitlab(&self, url: &str) -> bool {
        GitLabUrl::parse(url).is_ok_and(|address| address == self.gitlab || self.aliases.contains(&address))
    }

    /// The slug in a note's mark, if the mark is this fleet's.
    pub(super) fn slug_in(&self, note: &str) -> Option<String> {
        let mark = Mark::read(note)?;
        (mark.owner == self.owner && mark.environment == self.environment).then_some(mark.slug)
    }

    /// Every setting as GitLab should hold it. What is not declared has a fixed default, so that
    /// deleting a line undoes it.
    pub(super) fn settings(&self, runner: &Wanted) -> Settings {
        let declared = &runner.declared;
        let mark = Mark {
            owner: self.owner.clone(),
            environment: self.environment.clone(),
            slug: runner.slug.clone(),
        };
        // GitLab splits and trims tags. Doing the same here keeps the next run from seeing a change.
        let tag_list = split_tags(declared.tags.iter().map(String::as_str));
        Settings {
            description: declared.description.as_ref().unwrap_or(&runner.name).trim().to_owned(),
            maintenance_note: mark.append_to(declared.note.as_deref().unwrap_or_default()),
            paused: declared.paused.unwrap_or(false),
            locked: declared.locked.unwrap_or(false),
            run_untagged: declared.run_untagged.unwrap_or(tag_list.is_empty()),
            tag_list,
            access_level: if declared.protected == Some(true) { "ref_protected" } else { "not_protected" }
                .into(),
            maximum_timeout: declared.maximum_timeout,
        }
    }
}

pub(crate) struct Wanted {
    pub name: String,
    pub slug: String,
    pub place: Place,
    /// Where the manager will send the token, if that is known.
    pub url: Option<String>,
    pub declared: Declared,
}

/// A runner's `gitlab` settings as written.
#[derive(Default)]
pub(crate) struct Declared {
    pub tags: Vec<String>,
    pub run_untagged: Option<bool>,
    pub protected: Option<bool>,
    pub locked: Option<bool>,
    pub paused: Option<bool>,
    pub maximum_timeout: Option<u64>,
    pub description: Option<String>,
    pub note: Option<String>,
}

/// Where a runner belongs, by id or by path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    Instance,
    Group(String),
    Project(String),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instance => f.write_str("the instance"),
            Self::Group(name) => write!(f, "group {name}"),
            Self::Project(name) => write!(f, "project {name}"),
        }
    }
}

/// A place, by id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Instance,
    Group(u64),
    Project(u64),
}

/// A runner's settings under the API's names.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct Settings {
    pub description: String,
    pub maintenance_note: String,
    pub paused: bool,
    pub locked: bool,
    pub run_untagged: bool,
    pub tag_list: BTreeSet<String>,
    pub access_level: String,
    pub maximum_timeout: Option<u64>,
}

impl Settings {
    /// The settings that differ, under the names that users write.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let fields = [
            ("tags", self.tag_list == other.tag_list),
            ("runUntagged", self.run_untagged == other.run_untagged),
            ("protected", self.access_level == other.access_level),
            ("locked", self.locked == other.locked),
            ("paused", self.paused == other.paused),
            ("maximumTimeout", self.maximum_timeout == other.maximum_timeout),
            ("description", self.description == other.description),
            ("note", self.maintenance_note == other.maintenance_note),
        ];
        fields.into_iter().filter(|(_, same)| !same).map(|(name, _)| name).collect()
    }
}
