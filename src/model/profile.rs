//! What is left of profiles and matrices once they are merged: enough to tell where a value came from.

use crate::base::node::{Node, Text};

use super::Sourced;

pub struct Profile {
    /// The place is that of its definition.
    pub name: Sourced<Text>,
    /// As it was written.
    pub fields: Node,
    pub is_used: bool,
    /// Whether its file is one that other managers may share.
    pub may_be_shared: bool,
}

/// Something that went into a runner.
#[derive(Clone)]
pub enum Part {
    Profile(Text),
    /// `words` are such as `cpu=arm64, size=large`. `entry` is the entry with the matrix.
    Combination {
        words: Sourced<String>,
        entry: Node,
    },
}

impl Part {
    pub fn profile(&self) -> Option<&Text> {
        if let Self::Profile(name) = self { Some(name) } else { None }
    }
}
