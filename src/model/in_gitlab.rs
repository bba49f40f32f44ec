//! A runner as GitLab knows it.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;

use super::GitLabSettings;
use crate::base::diagnostic::quoted_list;

/// What GitLab says to a runner's token.
#[derive(Clone, Debug)]
pub enum InGitLab {
    Accepted {
        id: u64,
        expires_at: Option<Timestamp>,
        /// The error says why the runner's settings could not be read.
        filter: Result<JobFilter, String>,
    },
    Rejected,
    /// Why there is no answer.
    Unknown(String),
}

/// The settings by which GitLab decides whether a runner gets a job.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobFilter {
    pub tags: BTreeSet<String>,
    pub run_untagged: bool,
    pub protected: bool,
    pub paused: bool,
}

impl JobFilter {
    /// What `sync` makes of a managed runner's settings.
    pub fn declared(gitlab: &GitLabSettings) -> Self {
        let tags = split_tags(gitlab.tags().iter().map(|tag| &**tag));
        Self {
            run_untagged: gitlab.run_untagged.as_deref().copied().unwrap_or(tags.is_empty()),
            protected: gitlab.protected.as_deref() == Some(&true),
            paused: gitlab.paused.as_deref() == Some(&true),
            tags,
        }
    }
}

/// GitLab splits tags at commas, and trims them.
pub fn split_tags<'a>(written: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    let tags = written.into_iter().flat_map(|tag| tag.split(',')).map(str::trim);
    tags.filter(|tag| !tag.is_empty()).map(str::to_owned).collect()
}

/// The jobs that it takes when it is not paused.
impl fmt::Display for JobFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.protected { "protected jobs" } else { "jobs" })?;
        if self.tags.is_empty() {
            return f.write_str(" without tags");
        }
        write!(f, " tagged {}", quoted_list(&Vec::from_iter(&self.tags)))?;
        f.write_str(if self.run_untagged { " or untagged" } else { "" })
    }
}
