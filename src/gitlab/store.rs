//! One Secret of tokens, written so that nobody else's change to it is lost.

use std::time::Duration;
use std::{fmt, thread};

use super::secret::{Contents, Edits};
use crate::base::secret_store::{SecretStore, Snapshot};

const ATTEMPTS: u32 = 5;

/// The Secret as last seen.
pub(super) struct Store<'a> {
    secrets: &'a dyn SecretStore,
    namespace: String,
    name: String,
    /// `None` while the Secret does not exist.
    version: Option<String>,
    immutable: bool,
    contents: Contents,
}

impl fmt::Display for Store<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secret {}/{}", self.namespace, self.name)
    }
}

impl<'a> Store<'a> {
    pub fn open(secrets: &'a dyn SecretStore, namespace: &str, name: &str) -> Result<Self, String> {
        let mut store = Self {
            secrets,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            version: None,
            immutable: false,
            contents: Contents::default(),
        };
        store.read()?;
        Ok(store)
    }

    pub fn contents(&self) -> &Contents {
        &self.contents
    }

    fn read(&mut self) -> Result<(), String> {
        match self.secrets.read(&self.namespace, &self.name) {
            Ok(Some(snapshot)) => self.accept(snapshot),
            Ok(None) => (self.version, self.immutable, self.contents) = (None, false, Contents::default()),
            Err(reason) => return Err(format!("cannot read {self}: {reason}")),
        }
        Ok(())
    }

    fn accept(&mut self, snapshot: Snapshot) {
        self.version = Some(snapshot.version);
        self.immutable = snapshot.immutable;
        self.contents = Contents(snapshot.data);
    }

    /// Changes the edited keys and no others, unless somebody else has changed one of those since
    /// it was read. With no edits it only proves that the Secret can be written.
    pub fn write(&mut self, edits: &Edits) -> Result<(), String> {
        if self.immutable {
            return Err(format!(
                "cannot write {self}: it is immutable; name another in `spec.managed.secret`"
            ));
        }
        let mut attempt = 1;
        loop {
            match self.secrets.write(&self.namespace, &self.name, self.version.as_deref(), &edits.0) {
                Ok(snapshot) => {
                    self.accept(snapshot);
                    return Ok(());
                }
                Err(error) if error.is_transient && attempt < ATTEMPTS => {}
                Err(error) => return Err(format!("cannot write {self}: {}", error.reason)),
            }
            thread::sleep(Duration::from_millis(100) * 2u32.pow(attempt - 1));
            attempt += 1;
            let before = self.contents.clone();
            if self.read().is_err() {
                // The version in the next attempt still guards against lost updates.
                continue;
            }
            // A key that already has our value is our own write, whose reply was lost.
            let now = &self.contents.0;
            let taken = edits
                .0
                .iter()
                .find(|&(key, ours)| ![before.0.get(key), ours.as_ref()].contains(&now.get(key)));
            if let Some((key, _)) = taken {
                return Err(format!(
                    "cannot write {self}: key `{key}` changed meanwhile; run one sync at a time"
                ));
            }
        }
    }
}
