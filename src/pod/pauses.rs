//! The ConfigMap in which `runnermux pause` keeps its pauses. No deploy writes it, so they outlast deploys.
//! `lib/pod/runnermux-pauses.sh` reads it.

pub const VOLUME: &str = "runnermux-pauses";
pub const DIRECTORY: &str = "/runnermux/pauses";

/// What one key pauses. Its value says who did that, and when.
#[derive(Clone, Debug, PartialEq)]
pub enum Paused {
    All,
    /// Those of its runners that are yet to be claimed too.
    Tenant(String),
    /// By its slug.
    Runner(String),
}

impl Paused {
    pub fn key(&self) -> String {
        match self {
            Self::All => "all".to_owned(),
            Self::Tenant(name) => format!("tenant.{name}"),
            Self::Runner(slug) => format!("runner.{slug}"),
        }
    }

    /// Each pause that would hold a runner.
    pub fn covering(runner: &super::settings::RunnerSettings) -> Vec<Self> {
        let tenant = runner.tenant.clone().map(Self::Tenant);
        [Self::Runner(runner.slug.clone()), Self::All].into_iter().chain(tenant).collect()
    }
}
