//! Printing the result of `wait` or `doctor`.

use serde_json::{Value, json};

use super::terminal::Outcome;
use crate::base::context::Context;
use crate::cluster::printout::Printout;

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Json,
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
