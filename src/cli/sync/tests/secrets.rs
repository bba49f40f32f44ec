//! One namespace's Secrets in memory.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::base::secret_store::{KeyChanges, SecretStore, Snapshot, WriteError};

#[derive(Default)]
pub struct Secrets(Mutex<BTreeMap<String, Snapshot>>);

impl Secrets {
    pub fn get(&self, name: &str) -> Option<Snapshot> {
        self.0.lock().unwrap().get(name).cloned()
    }

    pub fn remove(&self, name: &str) {
        self.0.lock().unwrap().remove(name);
    }
}

impl SecretStore for Secrets {
    fn read(&self, _: &str, name: &str) -> Result<Option<Snapshot>, String> {
        Ok(self.get(name))
    }

    fn write(
        &self,
        _: &str,
        name: &str,
        version: Option<&str>,
        changes: &KeyChanges,
    ) -> Result<Snapshot, WriteError> {
        let mut secrets = self.0.lock().unwrap();
        if secrets.get(name).map(|secret| secret.version.as_str()) != version {
            return Err(WriteError { reason: "others keep changing it".into(), is_transient: true });
        }
        let empty = Snapshot { version: String::new(), immutable: false, data: BTreeMap::new() };
        let secret = secrets.entry(name.to_owned()).or_insert(empty);
        for (key, value) in changes {
            match value {
                Some(value) => secret.data.insert(key.clone(), value.clone()),
                None => secret.data.remove(key),
            };
        }
        secret.version.push('+');
        Ok(secret.clone())
    }
}
