//! The two kinds of token, and where the chart keeps them.

/// The keys that the chart projects from its token Secret.
pub const TOKEN_KEY: &str = "runner-token";
pub const REGISTRATION_TOKEN_KEY: &str = "runner-registration-token";
/// The chart's values that hold a token, each with the key under which the chart stores it.
pub const TOKEN_VALUES: [(&str, &str); 2] =
    [("runnerToken", TOKEN_KEY), ("runnerRegistrationToken", REGISTRATION_TOKEN_KEY)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind {
    /// A runner's own token.
    Authentication,
    /// The legacy kind, with which `register` creates a runner.
    Registration,
}

impl TokenKind {
    /// The kind that a token's prefix tells. An instance may put its own in front, as in `acme-glrt-`.
    /// Older tokens of either kind have none. `lib/pod/runnermux-fill.sh` goes by the same rule.
    pub fn by_prefix(token: &str) -> Option<Self> {
        if token.starts_with("glrt-") || token.contains("-glrt-") {
            Some(Self::Authentication)
        } else if token.starts_with("GR1348941") {
            Some(Self::Registration)
        } else {
            None
        }
    }

    /// The kind that the chart expects under a key of its Secret.
    pub fn by_key(key: &str) -> Self {
        if key == REGISTRATION_TOKEN_KEY { Self::Registration } else { Self::Authentication }
    }

    pub fn of(key: &str, token: &str) -> Self {
        Self::by_prefix(token).unwrap_or(Self::by_key(key))
    }
}
