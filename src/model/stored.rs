//! Where a token, a secret setting or a certificate is kept.

use std::fmt;

use crate::base::node::{Node, Text};
use crate::base::secrets;
use crate::base::source::Span;
use crate::catalog::keys::{self, Key};

const JOB_VARIABLE: &str = "environment.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Store {
    Secret,
    ConfigMap,
}

/// One value of a Secret or ConfigMap in the manager's namespace.
#[derive(Clone, Debug)]
pub struct Stored {
    pub store: Store,
    pub name: Text,
    pub key: Text,
    pub span: Span,
    /// The value, if it was written in the configuration and we generate its Secret.
    pub literal: Option<Text>,
}

impl Stored {
    pub const DIRECTORY: &str = "/runnermux/secrets";

    /// Its place in the projected volume. No Secret's name holds a `_`.
    pub fn item_path(&self) -> String {
        [if self.store == Store::ConfigMap { "configmap_" } else { "" }, &self.name, "/", &self.key].concat()
    }

    pub fn path(&self) -> String {
        [Self::DIRECTORY, "/", &self.item_path()].concat()
    }
}

impl fmt::Display for Stored {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.name, self.key)
    }
}

pub enum Token {
    /// Whatever the chart would have used.
    Chart,
    Supplied(Stored),
    /// In a variable of the pod, of this name.
    Variable(Node),
    /// A legacy registration token.
    Registration(Stored),
    /// Made and stored by `sync`.
    Managed(Stored),
}

impl Token {
    pub fn stored(&self) -> Option<&Stored> {
        match self {
            Self::Supplied(stored) | Self::Registration(stored) | Self::Managed(stored) => Some(stored),
            Self::Chart | Self::Variable(_) => None,
        }
    }
}

impl fmt::Display for Token {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Chart => write!(out, "the chart's"),
            Self::Variable(name) => write!(out, "${}", name.as_str().unwrap_or("")),
            Self::Supplied(stored) if stored.literal.is_some() => write!(out, "literal"),
            Self::Supplied(stored) => write!(out, "{stored}"),
            Self::Registration(stored) => write!(out, "{stored} (registration)"),
            Self::Managed(stored) => write!(out, "{stored} (managed)"),
        }
    }
}

/// A setting whose value is read from a Secret when the runner registers.
pub struct SecretSetting {
    pub destination: Destination,
    pub stored: Stored,
}

pub enum Destination {
    Key(&'static Key),
    /// A variable of every job.
    JobVariable(Text),
}

impl Destination {
    /// The reverse of `to_string`, for a key of `secrets` in its proper case.
    pub fn parse(name: &str) -> Option<Self> {
        match name.strip_prefix(JOB_VARIABLE) {
            Some(variable) => secrets::is_variable_name(variable).then(|| Self::JobVariable(variable.into())),
            None => keys::runner().at(name).filter(|key| can_be_secret(key)).map(Self::Key),
        }
    }

    /// Whether `config` sets or removes this.
    pub fn setting_in<'a>(&self, config: &'a Node) -> Option<&'a Node> {
        match self {
            Self::Key(key) => key
                .short_path()
                .split('.')
                .try_fold(config, |node, step| if node.is_null() { Some(node) } else { node.entry(step) }),
            Self::JobVariable(name) => {
                config.items_at("environment").iter().find(|entry| is_entry_for(entry, name))
            }
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) => out.write_str(key.short_path()),
            Self::JobVariable(name) => write!(out, "{JOB_VARIABLE}{name}"),
        }
    }
}

pub fn can_be_secret(key: &Key) -> bool {
    !key.variable.is_empty() && !matches!(key.short_path(), "token" | "name" | "environment")
}

fn is_entry_for(entry: &Node, name: &str) -> bool {
    entry
        .as_str()
        .and_then(|entry| entry.strip_prefix(name))
        .is_some_and(|rest| rest == "-" || rest.starts_with('='))
}
