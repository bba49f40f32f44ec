//! `check` against the real gitlab-runner, on mutations of good configurations.
//!
//! `cluster::real_runner::differential` runs a job with each, and records the outcomes. Here `check` is held to that record.

pub mod mutate;
pub mod mutation;
pub mod record;

use serde_json::Value;

use crate::support::Sandbox;
use mutation::{CONFIGURATIONS, Mutation};
use record::{Outcome, Record};

/// The errors and warnings that a mutation gets.
fn findings(mutation: &Mutation) -> Vec<Value> {
    let sandbox = Sandbox::new();
    sandbox.write("config.toml", mutation.text());
    let output =
        sandbox.runnermux(&["check", "--file=config.toml", "--runner-version=19.3", "--format=json"], "");
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    let all = report["diagnostics"].as_array().unwrap().iter();
    // The test's token and keys stand in every file.
    all.filter(|finding| finding["severity"] != "note" && finding["id"] != "literal-secret")
        .cloned()
        .collect()
}

fn is_at_the_change(finding: &Value, mutation: &Mutation) -> bool {
    let mut places = std::iter::once(finding).chain(finding["related"].as_array().unwrap());
    places.any(|place| {
        place["line"].as_u64().is_some_and(|line| mutation.right_lines().contains(&(line as usize)))
    })
}

fn describe(record: &Record, findings: &[Value]) -> String {
    let said: Vec<String> = findings
        .iter()
        .map(|finding| format!("{} {}: {}", finding["line"], finding["id"], finding["message"]))
        .collect();
    format!("{}\n    {}", serde_json::to_string(record).unwrap(), said.join("\n    "))
}

fn records(outcome: Outcome) -> Vec<Record> {
    let records: Vec<Record> = record::read().into_iter().filter(|record| record.job == outcome).collect();
    assert!(records.len() > 100, "only {} jobs have the outcome {outcome:?}", records.len());
    records
}

#[test]
fn no_configuration_whose_job_passes_gets_an_error() {
    let mut refused = Vec::new();
    for record in records(Outcome::Passes) {
        let findings = findings(&record.mutation);
        if findings.iter().any(|finding| finding["severity"] == "error") {
            refused.push(describe(&record, &findings));
        }
    }
    assert!(refused.is_empty(), "{} are refused:\n{}", refused.len(), refused.join("\n"));
}

#[test]
fn each_configuration_whose_job_fails_gets_a_finding_at_the_change() {
    let mut missed = Vec::new();
    for record in records(Outcome::Fails) {
        let findings = findings(&record.mutation);
        // A parser can only say where the text stopped making sense, which may be further down.
        let is_right =
            |finding: &Value| is_at_the_change(finding, &record.mutation) || finding["id"] == "syntax";
        if !findings.iter().any(is_right) {
            missed.push(describe(&record, &findings));
        }
    }
    assert!(missed.is_empty(), "{} are missed:\n{}", missed.len(), missed.join("\n"));
}

/// Or a finding of theirs could be taken for one of a mutation.
#[test]
fn the_good_configurations_get_no_finding_but_for_a_table_that_is_there_to_be_unused() {
    for name in CONFIGURATIONS {
        let findings = findings(&Mutation::none(name));
        let ids: Vec<&Value> = findings.iter().map(|finding| &finding["id"]).collect();
        assert_eq!(ids, if name == "network" { vec!["dropped-key"] } else { vec![] }, "{name}: {findings:?}");
    }
}
