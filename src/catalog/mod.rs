//! What may be written: our own documents, gitlab-runner's keys and flags, and Kubernetes' types.

pub mod chart_values;
pub mod field_checks;
pub mod flags;
pub mod foreign;
pub mod json;
pub mod keys;
pub mod kubernetes;
pub mod rbac;
pub mod recipes;
pub mod runner_claim;
pub mod runner_set;
pub mod server_settings;
mod shape;
mod table;
pub mod token;

use std::collections::HashSet;
use std::sync::LazyLock;

pub use shape::{Field, Shape};

/// Whether a word is the name of any key or field, and so no secret.
pub fn is_known_word(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<String>> = LazyLock::new(|| {
        let mut words: Vec<&str> = vec!["runnermux", "true", "false", "null", "data", "env"];
        keys::root().each(&mut |key| words.extend([key.name, key.variable]));
        for shape in [
            &runner_set::DOCUMENT,
            &runner_claim::DOCUMENT,
            &foreign::CLAIM,
            &foreign::RUNNER,
            &foreign::MULTI_RUNNER,
        ] {
            shape.each_field(&mut |field| words.push(field.name));
        }
        words.into_iter().map(str::to_lowercase).collect()
    });
    WORDS.contains(&word.to_lowercase())
}
