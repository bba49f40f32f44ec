//! What became of each mutation's job under the real gitlab-runner.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::mutation::Mutation;
use crate::support::repo;

#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Passes,
    /// For a reason that the configuration shows.
    Fails,
    // The rest failed here, and could pass elsewhere.
    NoNodeFits,
    ObjectMissing,
    ImageDecides,
    NodeDecides,
}

#[derive(Deserialize, Serialize)]
pub struct Record {
    pub job: Outcome,
    #[serde(flatten)]
    pub mutation: Mutation,
}

pub fn path() -> PathBuf {
    repo("tests/differential/outcomes.jsonl")
}

pub fn read() -> Vec<Record> {
    std::fs::read_to_string(path()).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
