//! What the token Secret holds: each token at key `<slug>`, and our record at `<slug>.runnermux`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::fleet::Fleet;
use crate::base::secret_store::KeyChanges;
use crate::base::secrets::Redacted;

/// A slug has no dot, so a record's key is never a token's.
const SUFFIX: &str = ".runnermux";
const VERSION: u64 = 1;

/// Whose a token is. A later release may add fields under this version, but not change one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    version: u64,
    pub gitlab: String,
    pub owner: String,
    pub environment: String,
    /// Missing from when the key is reserved until the token is stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<u64>,
    /// Seconds from the token's issue to its expiry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifetime: Option<u64>,
    /// Earlier runners of this name, which wait for `--prune`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former: Vec<u64>,
}

impl Record {
    pub fn new(fleet: &Fleet) -> Self {
        Self {
            version: VERSION,
            gitlab: fleet.gitlab.to_string(),
            owner: fleet.owner.clone(),
            environment: fleet.environment.clone(),
            id: None,
            lifetime: None,
            former: Vec::new(),
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = u64> + '_ {
        self.id.iter().chain(&self.former).copied()
    }
}

/// A Secret's data. It has no `Debug`, on purpose.
#[derive(Clone, Default)]
pub(crate) struct Contents(pub(super) BTreeMap<String, Vec<u8>>);

impl Contents {
    pub(crate) fn token(&self, key: &str) -> Option<Redacted> {
        Redacted::token(&String::from_utf8_lossy(self.0.get(key)?))
    }

    /// The fleet's record of a slug, or why that slug's keys are not the fleet's to touch.
    pub(super) fn record(&self, fleet: &Fleet, slug: &str) -> Result<Option<Record>, String> {
        let Some(bytes) = self.0.get(&format!("{slug}{SUFFIX}")) else { return Ok(None) };
        let record = serde_json::from_slice::<Record>(bytes).ok().filter(|record| record.version == VERSION);
        let Some(record) = record else {
            return Err(format!(
                "key `{slug}{SUFFIX}` of the Secret is damaged or from a later runnermux; upgrade, or remove that key"
            ));
        };
        if (&record.owner, &record.environment) != (&fleet.owner, &fleet.environment) {
            return Err(format!(
                "key `{slug}` of the Secret belongs to owner {:?}, environment {:?}; \
                 give each fleet its own `spec.managed.secret`, or rename the runner",
                record.owner, record.environment
            ));
        }
        if !fleet.is_gitlab(&record.gitlab) {
            return Err(format!(
                "key `{slug}` of the Secret holds a token of {:?}; if that is the same GitLab, \
                 say so with --gitlab-alias",
                record.gitlab
            ));
        }
        Ok(Some(record))
    }

    /// Every record of the fleet, by slug.
    pub(super) fn records(&self, fleet: &Fleet) -> BTreeMap<String, Record> {
        let slugs = self.0.keys().filter_map(|key| key.strip_suffix(SUFFIX));
        slugs.filter_map(|slug| Some((slug.to_owned(), self.record(fleet, slug).ok()??))).collect()
    }
}

/// What one write changes.
#[derive(Default)]
pub(super) struct Edits(pub KeyChanges);

impl Edits {
    pub fn set_record(&mut self, slug: &str, record: &Record) {
        self.0.insert(format!("{slug}{SUFFIX}"), Some(serde_json::json!(record).to_string().into_bytes()));
    }

    pub fn set_token(&mut self, slug: &str, token: &Redacted) {
        self.0.insert(slug.to_owned(), Some(token.expose().into()));
    }

    pub fn remove(&mut self, slug: &str) {
        self.0.extend([(slug.to_owned(), None), (format!("{slug}{SUFFIX}"), None)]);
    }
}
