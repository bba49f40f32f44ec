//! Printing the result of `wait` or `doctor`.

use serde_json::json;

use super::terminal::{Outcome, Stdout};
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
    let Printout { stdout, mut stderr, managers, failed } =
        result.unwrap_or(Printout { failed: true, ..Printout::default() });
    let stdout = match format {
        Format::Text => Stdout::Text(stdout),
        Format::Json => {
            stderr.clear();
            Stdout::from(json!({"ok": !failed, "error": error, "managers": managers}))
        }
    };
    Outcome::new(stdout, error.map_or(stderr, |error| format!("error: {error}\n")), failed).sealed(context)
}
