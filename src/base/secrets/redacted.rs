//! A credential that cannot print itself.

use std::fmt;

pub const MASK: &str = "********";
use std::sync::Arc;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Redacted(Arc<str>);

impl Redacted {
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    /// A token, trimmed as the pod trims it. `None` if nothing is left.
    pub fn token(text: &str) -> Option<Self> {
        let text = text.trim();
        if text.is_empty() { None } else { Some(Self::new(text)) }
    }

    /// Whether it can stand in an HTTP header.
    pub fn fits_a_header(&self) -> bool {
        self.0.bytes().all(|byte| byte.is_ascii_graphic())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}
