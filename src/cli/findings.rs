//! Printing the result of `wait` or `doctor`.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::terminal::Outcome;
use crate::base::context::Context;
use crate::base::diagnostic::quoted_list;
use crate::cluster::finding::{Finding, Severity};
use crate::cluster::manager::Manager;
use crate::cluster::report::State;

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Json,
}

/// Faults come first. What struck several runners is said once.
pub fn draw(findings: &[Finding]) -> String {
    let mut groups: IndexMap<_, Vec<&str>> = IndexMap::new();
    for finding in findings {
        let key = (finding.severity, finding.id, &finding.cause, &finding.remedy);
        groups.entry(key).or_default().extend(finding.runner.as_deref());
    }
    groups.sort_by(|a, _, b, _| a.0.cmp(&b.0));
    let mut text = String::new();
    for ((severity, id, cause, remedy), runners) in groups {
        let severity = if severity == Severity::Fault { "fault" } else { "note" };
        let who = match runners.len() {
            0 => String::new(),
            1 => format!("runner {}: ", quoted_list(&runners)),
            // A cause speaks of one runner: "its token".
            _ => format!("each of the runners {}: ", quoted_list(&runners)),
        };
        text += &line(&format!("{severity}[{}]: {who}{cause}", id.name()));
        text += &line(&format!("  remedy: {remedy}"));
    }
    text
}

/// A runner's name may hold a line break or an escape sequence.
pub fn line(text: &str) -> String {
    text.replace(char::is_control, " ") + "\n"
}

/// `1 runner`, `2 runners`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// All that a run has to say, in both formats.
#[derive(Default)]
pub struct Printout {
    pub stdout: String,
    pub stderr: String,
    pub managers: Vec<Value>,
    pub failed: bool,
}

/// An error is why the command could not do its work at all.
pub fn finish(result: Result<Printout, String>, format: Format, context: &Context) -> Outcome {
    let error = result.as_ref().err().cloned();
    let Printout { mut stdout, mut stderr, managers, failed } =
        result.unwrap_or(Printout { failed: true, ..Printout::default() });
    if format == Format::Json {
        let mut report = json!({"ok": !failed, "error": error, "managers": managers});
        mask(&mut report, context);
        (stdout, stderr) = (format!("{report:#}\n"), String::new());
    } else {
        stdout = context.secrets.mask(&stdout);
    }
    if let Some(error) = error {
        stderr = format!("error: {error}\n");
    }
    Outcome::new(stdout, context.secrets.mask(&stderr), failed)
}

/// Masks each text by itself, so that the JSON stays whole.
fn mask(value: &mut Value, context: &Context) {
    match value {
        Value::String(text) => *text = context.secrets.mask(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, context)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask(field, context)),
        _ => {}
    }
}

/// A runner's state in each pod, for the JSON.
pub fn states(manager: &Manager, slug: &str) -> Vec<Value> {
    let describe = |(pod, state): (&str, &State)| json!({"pod": pod, "outcome": state.outcome, "state": state.text, "changed": state.changed});
    manager.states(slug).into_iter().map(describe).collect()
}
