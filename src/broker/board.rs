//! What the pods of a release tell each other. It is the JSON in an annotation of their Lease.
//!
//! Pods of two versions read one board during an upgrade, so a field may be added but never changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::turn::Want;

/// By the pod's name.
pub type Board = BTreeMap<String, Entry>;
/// By the runner's name. A job whose runner is not known is under `""`.
pub type Uses = BTreeMap<String, Use>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    /// Rises with each write. A pod whose number stays the same may be dead.
    pub beat: u64,
    pub runners: Uses,
}

/// What one runner has and wants in one pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Use {
    #[serde(skip_serializing_if = "is_default")]
    pub tenant: Option<String>,
    /// Its jobs, and its requests for one.
    #[serde(skip_serializing_if = "is_default")]
    pub slots: usize,
    /// Jobs that came when no slot was reserved, and that wait for one.
    #[serde(skip_serializing_if = "is_default")]
    pub late: usize,
    /// Requests that GitLab is slow to answer. They count only against the runners of that GitLab.
    #[serde(skip_serializing_if = "is_default")]
    pub overdue: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub want: Want,
    /// When it began to wait, in microseconds since 1970. It only decides among equals, so clocks may differ.
    #[serde(skip_serializing_if = "is_default")]
    pub since: u64,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
