//! `runnermux broker`, which only the manager's pod runs.

use std::io;
use std::path::PathBuf;

use super::terminal::Outcome;
use crate::broker::{self, Options};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only copy the program into this directory
    #[arg(long, value_name = "DIRECTORY", exclusive = true)]
    copy_to: Option<PathBuf>,
    /// The directory of the pod's scripts
    #[arg(long, value_name = "DIRECTORY", required = true)]
    state: Option<PathBuf>,
    /// Where gitlab-runner looks for a host's certificates
    #[arg(long, value_name = "DIRECTORY", required = true)]
    certs: Option<PathBuf>,
}

pub fn run(Arguments { copy_to, state, certs }: Arguments) -> Outcome {
    let result: io::Result<()> = match copy_to {
        Some(directory) => broker::copy_to(&directory),
        None => broker::run(Options { state: state.unwrap_or_default(), certs: certs.unwrap_or_default() }),
    };
    match result {
        Ok(()) => Outcome::text(String::new()),
        Err(error) => Outcome::new(String::new(), format!("runnermux: broker: {error}\n"), true),
    }
}
