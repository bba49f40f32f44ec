//! The Kubernetes cluster, reached through kubectl: Secrets for `sync`, and the manager for `wait` and `doctor`.
//!
//! | Job | Files |
//! |---|---|
//! | Ask the cluster | `kubectl`, and over it `secrets`, `lookup` and `questions` |
//! | Read the answers | `manager`, `settings`, `report` |
//! | Judge them, with no I/O | `rollout` for `wait`; `doctor` and `nodes` for `doctor` |

pub(crate) mod doctor;
pub(crate) mod finding;
#[cfg(test)]
pub(crate) mod fixtures;
pub(crate) mod json;
pub(crate) mod kubectl;
pub(crate) mod lookup;
pub(crate) mod manager;
mod nodes;
pub(crate) mod questions;
pub(crate) mod report;
pub(crate) mod rollout;
mod secrets;
pub(crate) mod settings;

pub(crate) use kubectl::{Answer, Failure};
