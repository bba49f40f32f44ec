//! `runnermux sync`: print the plan, then make GitLab and the Secret match it.

use std::time::Duration;

use super::inputs::Inputs;
use super::session::Connection;
use super::terminal::{self, Outcome};
use crate::gitlab::sync::{Options, SyncPlan};
use crate::pipeline::Purpose;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the plan, and stop
    #[arg(long)]
    dry_run: bool,
    /// Delete this fleet's runners that are no longer declared, once their jobs have ended
    #[arg(long)]
    prune: bool,
    /// Prune even if a directory holds no configuration, every claim is gone, or no runner is managed
    #[arg(long, requires = "prune")]
    allow_empty: bool,
    /// Take every runner with this owner's and environment's mark for this fleet's, as after a lost Secret
    #[arg(long)]
    adopt: bool,
    /// How long --prune waits for jobs
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    drain_timeout: u32,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let inputs = arguments.inputs.with_purpose(Purpose::Sync);
    arguments.connection.run(&inputs, arguments.adopt, |session, loaded, context| {
        let options = Options {
            prune: arguments.prune,
            allow_empty: arguments.allow_empty,
            drain_timeout: Duration::from_secs(arguments.drain_timeout.into()),
            empty_directories: &loaded.empty_directories,
        };
        let plan = SyncPlan::new(session, options)?;
        terminal::print(&context.secrets.mask(&plan.describe()))
            .map_err(|error| format!("cannot write the plan, so nothing was changed: {error}"))?;
        let mut stderr: String =
            plan.warnings.iter().map(|warning| format!("warning: {warning}\n")).collect();
        let summary = if arguments.dry_run { plan.dry_run() } else { plan.carry_out() };
        stderr.extend(summary.errors.iter().map(|error| format!("error: {error}\n")));
        Ok(Outcome::new(summary.line + "\n", stderr, !summary.errors.is_empty()))
    })
}
