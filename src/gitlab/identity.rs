//! What a fleet is called in its marks and records. Two fleets can be called the same, so this proves nothing.

use crate::base::url::GitLabUrl;
use crate::model::Fleet;

pub(crate) struct Identity {
    /// The GitLab that the person running the command chose. No other is ever called.
    pub(super) gitlab: GitLabUrl,
    /// Its other addresses, such as the one inside the cluster.
    aliases: Vec<GitLabUrl>,
    pub(super) owner: String,
    /// Empty without `--env`.
    pub(super) environment: String,
    /// Whether the environment changes nothing, so that the fleet is the one that was synced without any.
    is_base: bool,
    /// `spec.target.name`, which tells apart the fleets of one owner that share a Secret.
    pub(super) manager: Option<String>,
    /// Whether the user vouches for every runner with this owner's and this environment's mark.
    pub(super) adopts: bool,
}

impl Identity {
    pub(crate) fn new(fleet: &Fleet, gitlab: GitLabUrl, aliases: Vec<GitLabUrl>, adopts: bool) -> Self {
        Self {
            gitlab,
            aliases,
            owner: fleet.owner().unwrap_or_default().to_owned(),
            environment: fleet.environment.clone().unwrap_or_default(),
            is_base: fleet.is_base,
            manager: fleet.spec.target.name.as_deref().map(str::to_owned),
            adopts,
        }
    }

    pub(super) fn is_gitlab(&self, url: &str) -> bool {
        GitLabUrl::parse(url).is_ok_and(|address| address == self.gitlab || self.aliases.contains(&address))
    }

    pub(super) fn is_called(&self, owner: &str, environment: &str) -> bool {
        owner == self.owner && (environment == self.environment || (self.is_base && environment.is_empty()))
    }
}
