//! The volumes that we add to the manager's pod, and the path at which it finds a key of a Secret.

use std::fmt;

use crate::model::{Store, Stored};

/// In memory. It has the pod's copies of its scripts, and all that they write.
pub const STATE_VOLUME: &str = "runnermux-state";
pub const STATE: &str = "/runnermux/state";
pub const SECRETS_VOLUME: &str = "runnermux-secrets";
pub const SECRETS: &str = "/runnermux/secrets";
/// An init container copies the program here.
pub const BROKER_CONTAINER: &str = "runnermux-broker";
pub const BROKER_VOLUME: &str = "runnermux-broker";
pub const BROKER: &str = "/runnermux/broker";
pub const TEMPORARY_VOLUME: &str = "runnermux-tmp";

/// No Secret's name holds a `_`.
const CONFIG_MAP_PREFIX: &str = "configmap_";

/// The directory of a Secret or ConfigMap, below [`SECRETS`].
pub fn directory(store: Store, object: &str) -> String {
    if store == Store::ConfigMap { format!("{CONFIG_MAP_PREFIX}{object}") } else { object.to_owned() }
}

/// A value's file, below [`SECRETS`].
pub fn item_path(stored: &Stored) -> String {
    format!("{}/{}", directory(stored.store, &stored.name), stored.key)
}

pub fn path(stored: &Stored) -> String {
    StoredKey::from(stored).path()
}

/// One key of a Secret or ConfigMap in the manager's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredKey {
    pub store: Store,
    pub object: String,
    pub key: String,
}

impl From<&Stored> for StoredKey {
    fn from(stored: &Stored) -> Self {
        Self { store: stored.store, object: stored.name.to_string(), key: stored.key.to_string() }
    }
}

impl StoredKey {
    pub fn in_secret(secret: &str, key: &str) -> Self {
        Self { store: Store::Secret, object: secret.into(), key: key.into() }
    }

    pub fn path(&self) -> String {
        format!("{SECRETS}/{}/{}", directory(self.store, &self.object), self.key)
    }

    pub fn at_path(path: &str) -> Option<Self> {
        let (directory, key) = path.strip_prefix(SECRETS)?.strip_prefix('/')?.split_once('/')?;
        Some(match directory.strip_prefix(CONFIG_MAP_PREFIX) {
            Some(name) => Self { store: Store::ConfigMap, object: name.into(), key: key.into() },
            None => Self::in_secret(directory, key),
        })
    }

    pub fn kind(&self) -> &'static str {
        if self.store == Store::Secret { "Secret" } else { "ConfigMap" }
    }
}

impl fmt::Display for StoredKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the key `{}` of the {} `{}`", self.key, self.kind(), self.object)
    }
}
