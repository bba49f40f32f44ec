//! What a command prints, and how the process ends.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use super::host::helm;
use super::reference;
use crate::base::context::Context;
use crate::base::diagnostic::{Finding, Severity};
use crate::base::text::printable;
use crate::catalog;

const BAD_USAGE: u8 = 2;

/// All that a command has to say. Nothing is printed before it is complete, because part of a
/// stream of manifests would delete the rest.
pub struct Outcome {
    stdout: Stdout,
    stderr: String,
    failed: bool,
    /// Drawn problems, which come before `stderr`. They may be in colour, and hold no other escape sequence.
    problems: String,
}

pub enum Stdout {
    /// For people. No control character of it reaches the terminal.
    Text(String),
    Json(Box<serde_json::Value>),
    /// For a program, which needs every byte as it is.
    Verbatim(String),
}

impl From<serde_json::Value> for Stdout {
    fn from(json: serde_json::Value) -> Self {
        Self::Json(Box::new(json))
    }
}

impl From<String> for Stdout {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl Outcome {
    pub fn new(stdout: impl Into<Stdout>, stderr: String, failed: bool) -> Self {
        Self { stdout: stdout.into(), stderr, failed, problems: String::new() }
    }

    pub fn text(stdout: String) -> Self {
        Self::new(stdout, String::new(), false)
    }

    pub fn error(message: &str) -> Self {
        Self::new(String::new(), format!("error: {message}\n"), true)
    }

    pub fn verbatim(mut self) -> Self {
        if let Stdout::Text(text) = self.stdout {
            self.stdout = Stdout::Verbatim(text);
        }
        self
    }

    /// Takes every credential that the run has read out of what it is about to print.
    pub fn sealed(mut self, context: &Context) -> Self {
        match &mut self.stdout {
            Stdout::Text(text) => *text = context.secrets.mask(text),
            Stdout::Json(json) => context.secrets.mask_json(json),
            Stdout::Verbatim(_) => {}
        }
        Self { stderr: context.secrets.mask(&self.stderr), ..self }
    }

    /// Shows the problems of at least this severity first.
    pub fn after(self, context: &Context, least: Severity) -> Self {
        Self { problems: draw_all(&context.findings(least), wants_colour()), ..self }
    }

    /// The report's warnings and errors, and the output if none of them is fatal.
    pub fn of(context: &Context, strict: bool, output: Option<String>) -> Self {
        let failed = has_failed(context, strict) || output.is_none();
        let is_only_strict = failed && !context.report.has(Severity::Error);
        let stderr = if is_only_strict { "error: warnings fail the run under --strict\n" } else { "" };
        let stdout = output.filter(|_| !failed).unwrap_or_default();
        Self::new(stdout, stderr.to_owned(), failed).after(context, Severity::Warning)
    }

    /// The same, for Helm 4, which shows only what it cannot parse. A long message may be cut off, so errors come first.
    pub fn for_helm(context: &Context, strict: bool, output: Option<String>) -> Self {
        let outcome = Self::of(context, strict, output);
        if !outcome.failed {
            return outcome;
        }
        let mut findings = context.findings(Severity::Warning);
        findings.sort_by_key(|finding| finding.diagnostic.severity() != Severity::Error);
        Self::text(helm::failure(&(draw_all(&findings, false) + &outcome.stderr)))
    }

    pub fn finish(self) -> ExitCode {
        write_to_stderr(&self.problems);
        warn(&self.stderr);
        let written = match &self.stdout {
            Stdout::Text(text) => print(text),
            Stdout::Json(json) => print(&format!("{json:#}\n")),
            Stdout::Verbatim(text) => write_to_stdout(text),
        };
        match written {
            Ok(()) if !self.failed => ExitCode::SUCCESS,
            Ok(()) => ExitCode::FAILURE,
            Err(error) => {
                warn(&format!("error[io]: cannot write the output: {error}\n"));
                ExitCode::FAILURE
            }
        }
    }
}

pub fn has_failed(context: &Context, strict: bool) -> bool {
    context.report.has(if strict { Severity::Warning } else { Severity::Error })
}

/// The problems of at least this severity, without colour, for a command that goes on after them.
pub fn draw(context: &Context, least: Severity) -> String {
    draw_all(&context.findings(least), false)
}

fn draw_all(findings: &[Finding<'_>], colour: bool) -> String {
    let mut text: String =
        findings.iter().map(|finding| finding.draw(colour, catalog::is_known_word)).collect();
    // `max_by_key` takes the last of the gravest, so the list is reversed to name the first.
    if let Some(gravest) = findings.iter().rev().max_by_key(|finding| finding.diagnostic.severity()) {
        text += &reference::pointer(gravest.diagnostic.id);
    }
    text
}

fn wants_colour() -> bool {
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    io::stderr().is_terminal()
        && !is_set("NO_COLOR")
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub fn print(text: &str) -> io::Result<()> {
    write_to_stdout(&printable(text))
}

/// On a terminal the text takes the place of all that is shown. Elsewhere it follows it.
pub fn replace_screen(text: &str) -> io::Result<()> {
    let clear = if io::stdout().is_terminal() { "\x1b[H\x1b[2J" } else { "" };
    write_to_stdout(&format!("{clear}{}", printable(text)))
}

pub fn warn(text: &str) {
    write_to_stderr(&printable(text));
}

fn write_to_stdout(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}

/// If stderr is closed, there is nobody left to tell.
fn write_to_stderr(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

pub fn bad_usage(text: &str) -> ExitCode {
    warn(text);
    ExitCode::from(BAD_USAGE)
}
