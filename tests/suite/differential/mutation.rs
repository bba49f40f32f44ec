//! One change to one of the good configurations in `tests/differential`.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::support::repo;

pub const CONFIGURATIONS: [&str; 6] =
    ["network", "patches", "resources", "scheduling", "security", "volumes"];

#[derive(Clone, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mutation {
    /// The configuration's name.
    pub of: String,
    /// The first line that changes, counted from 1.
    pub line: usize,
    pub removes: usize,
    pub inserts: Vec<String>,
}

pub fn lines_of(configuration: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repo(&format!("tests/differential/{configuration}.toml"))).unwrap();
    text.lines().map(str::to_owned).collect()
}

pub fn is_header(line: &str) -> bool {
    line.trim_start().starts_with('[')
}

impl Mutation {
    pub fn none(configuration: &str) -> Self {
        Self { of: configuration.to_owned(), line: 1, removes: 0, inserts: Vec::new() }
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = lines_of(&self.of);
        lines.splice(self.line - 1..self.line - 1 + self.removes, self.inserts.clone());
        lines
    }

    pub fn text(&self) -> String {
        self.lines().join("\n") + "\n"
    }

    /// The lines at which a finding is in the right place. A removed line leaves a gap, which can
    /// only be shown at the table or the item that has it.
    pub fn right_lines(&self) -> Range<usize> {
        if !self.inserts.is_empty() {
            return self.line..self.line + self.inserts.len();
        }
        let lines = self.lines();
        let starts_a_part = |line: &String| is_header(line) || line.trim_start().starts_with("- ");
        let (before, after) = lines.split_at(self.line - 1);
        let first = before.iter().rposition(starts_a_part).unwrap_or(0);
        let last = before.len() + after.iter().position(starts_a_part).unwrap_or(after.len());
        first + 1..last + 2
    }
}
