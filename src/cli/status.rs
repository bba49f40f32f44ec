//! `runnermux status`: each runner's phase and conditions.

use serde_json::json;

use super::inputs::Inputs;
use super::session::Connection;
use super::terminal::Outcome;
use crate::base::table::columns;
use crate::gitlab::status::{self, Aspect, Phase, Status};

#[derive(clap::Args)]
pub struct Arguments {
    /// How to print the result
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Exit with 1 unless every runner is Ready
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    #[value(alias = "table")]
    Text,
    Json,
}

pub fn run(arguments: &Arguments) -> Outcome {
    arguments.connection.run(&arguments.inputs, false, |session, _, context| {
        let runners = status::of_fleet(session)?;
        let stdout = match arguments.format {
            Format::Text => table(&runners),
            Format::Json => format!("{:#}\n", json!({"runners": runners})),
        };
        let stderr = session.client.given_up().map(|reason| format!("error: {reason}\n")).unwrap_or_default();
        let is_ready = runners.iter().all(|runner| runner.phase == Phase::Ready);
        let failed = !stderr.is_empty() || (arguments.exit_code && !is_ready);
        Ok(Outcome::new(context.secrets.mask(&stdout), stderr, failed))
    })
}

fn table(runners: &[Status]) -> String {
    let row = |runner: &Status| {
        let truth = |aspect| {
            let condition = runner.conditions.iter().find(|condition| condition.kind == aspect);
            condition.map_or("-".to_owned(), |condition| format!("{:?}", condition.status))
        };
        let remarks = runner.conditions.iter().filter(|condition| condition.is_remarkable());
        let mut notes: Vec<_> = remarks.map(|condition| condition.message.clone()).collect();
        if let Some(expiry) = &runner.token_expires_at {
            notes.insert(0, format!("the token expires at {expiry}"));
        }
        [
            runner.name.clone(),
            format!("{:?}", runner.phase),
            runner.id.map_or("-".to_owned(), |id| id.to_string()),
            truth(Aspect::Registered),
            truth(Aspect::TokenValid),
            truth(Aspect::Synced),
            truth(Aspect::Online),
            notes.join("; "),
        ]
    };
    let heading =
        ["RUNNER", "PHASE", "ID", "REGISTERED", "TOKEN", "SYNCED", "ONLINE", "MESSAGE"].map(str::to_owned);
    columns(&std::iter::once(heading).chain(runners.iter().map(row)).collect::<Vec<_>>(), 40)
}
