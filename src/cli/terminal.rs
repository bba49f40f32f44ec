//! What a command prints, and how the process ends.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use crate::diagnostic::{Report, Severity};
use crate::host::helm;
use crate::manifest::Piece;

const BAD_USAGE: u8 = 2;

/// All that a command has to say. Nothing is printed before it is complete, because part of a
/// stream of manifests would delete the rest.
pub struct Outcome {
    pub stdout: Vec<Piece>,
    pub stderr: String,
    pub failed: bool,
}

impl Outcome {
    pub fn new(stdout: String, stderr: String, failed: bool) -> Self {
        Self { stdout: vec![stdout.into()], stderr, failed }
    }

    pub fn text(stdout: String) -> Self {
        Self::new(stdout, String::new(), false)
    }

    /// The report's warnings and errors, and the output if none of them is fatal.
    pub fn of(report: &Report, strict: bool, output: Option<String>) -> Self {
        Self::of_pieces(report, strict, output.map(|text| vec![text.into()]))
    }

    pub fn of_pieces(report: &Report, strict: bool, output: Option<Vec<Piece>>) -> Self {
        let failed = has_failed(report, strict) || output.is_none();
        let mut stderr = report.draw(Severity::Warning, wants_colour());
        if failed && !report.has(Severity::Error) {
            stderr.push_str("error: warnings fail the run under --strict\n");
        }
        Self { stdout: output.filter(|_| !failed).unwrap_or_default(), stderr, failed }
    }

    /// The same, for Helm 4, which shows only what it cannot parse.
    pub fn for_helm(self) -> Self {
        if self.failed { Self::text(helm::failure(&self.stderr)) } else { self }
    }

    pub fn finish(self) -> ExitCode {
        warn(&self.stderr);
        match self.stdout.iter().try_for_each(|piece| print(piece)) {
            Ok(()) if !self.failed => ExitCode::SUCCESS,
            Ok(()) => ExitCode::FAILURE,
            Err(error) => {
                warn(&format!("error[io]: cannot write the output: {error}\n"));
                ExitCode::FAILURE
            }
        }
    }
}

pub fn has_failed(report: &Report, strict: bool) -> bool {
    report.has(if strict { Severity::Warning } else { Severity::Error })
}

pub fn wants_colour() -> bool {
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    io::stderr().is_terminal()
        && !is_set("NO_COLOR")
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}

/// If stderr is closed, there is nobody left to tell.
pub fn warn(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

pub fn bad_usage(text: &str) -> ExitCode {
    warn(text);
    ExitCode::from(BAD_USAGE)
}

/// Rows in columns, two spaces apart. A cell wider than `widest` pushes only its own row along.
pub fn columns<const N: usize>(rows: &[[String; N]], widest: usize) -> String {
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count()).filter(|width| *width <= widest).max().unwrap_or(0)
    };
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{:width$}  ", cell.replace(char::is_control, " ")));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// The process is about to end, and freeing a large fleet value by value takes a tenth of its time.
pub fn leave_behind<T>(values: T) {
    std::mem::forget(values);
}
