//! The settings of a runner that live in GitLab, and that `register` sends with a registration token.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerSetting {
    Tags,
    Locked,
    RunUntagged,
    Protected,
    Paused,
    MaximumTimeout,
    Note,
}

/// What one setting is called in each place.
pub struct Names {
    /// In a runner's `gitlab` field.
    pub field: &'static str,
    /// On the command line of `register`.
    pub flag: &'static str,
    /// In the environment of `register`.
    pub variable: &'static str,
    /// Whether the chart has a value under `runners` that is called like our field.
    pub is_chart_value: bool,
}

impl ServerSetting {
    pub const ALL: [Self; 7] = [
        Self::Tags,
        Self::Locked,
        Self::RunUntagged,
        Self::Protected,
        Self::Paused,
        Self::MaximumTimeout,
        Self::Note,
    ];

    pub fn names(self) -> Names {
        let (field, flag, variable, is_chart_value) = match self {
            Self::Tags => ("tags", "tag-list", "RUNNER_TAG_LIST", true),
            Self::Locked => ("locked", "locked", "REGISTER_LOCKED", true),
            Self::RunUntagged => ("runUntagged", "run-untagged", "REGISTER_RUN_UNTAGGED", true),
            Self::Protected => ("protected", "access-level", "REGISTER_ACCESS_LEVEL", true),
            Self::Paused => ("paused", "paused", "REGISTER_PAUSED", false),
            Self::MaximumTimeout => ("maximumTimeout", "maximum-timeout", "REGISTER_MAXIMUM_TIMEOUT", true),
            Self::Note => ("note", "maintenance-note", "REGISTER_MAINTENANCE_NOTE", false),
        };
        Names { field, flag, variable, is_chart_value }
    }

    pub fn by_flag(flag: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|setting| setting.names().flag == flag)
    }

    pub fn by_variable(variable: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|setting| setting.names().variable == variable)
    }
}
