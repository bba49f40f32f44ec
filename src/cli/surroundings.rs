//! All that the commands that call GitLab touch besides files and GitLab, so that a test can supply its own.

use std::ffi::OsString;
use std::io;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::terminal;
use crate::base::secret_store::SecretStore;
use crate::base::secrets::Redacted;
use crate::cluster::kubectl::Kubectl;

pub const TOKEN_VARIABLE: &str = "GITLAB_TOKEN";

pub struct Surroundings<'a> {
    pub secrets: &'a dyn SecretStore,
    pub variable: &'a dyn Fn(&str) -> Option<OsString>,
    /// Writes to standard output at once.
    pub print: &'a dyn Fn(&str) -> io::Result<()>,
    pub warn: &'a dyn Fn(&str),
    /// Makes the bar for a stage with this label and this many items.
    pub progress: fn(&'static str, u64) -> ProgressBar,
}

impl<'a> Surroundings<'a> {
    /// This process's own variables and terminal.
    pub fn real(kubectl: &'a Kubectl) -> Self {
        Self {
            secrets: kubectl,
            variable: &variable,
            print: &terminal::print,
            warn: &terminal::warn,
            progress,
        }
    }

    pub fn text_variable(&self, name: &str) -> Option<String> {
        (self.variable)(name)?.into_string().ok()
    }
}

fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name)
}

pub fn kubectl(context: Option<&str>) -> Kubectl {
    let token = std::env::var(TOKEN_VARIABLE).unwrap_or_default();
    Kubectl {
        context: context.map(str::to_owned),
        inherited_token: Redacted::token(&token),
        timeout: Duration::from_secs(120),
    }
}

/// Drawn on standard error, and only if that is a terminal.
fn progress(label: &'static str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} [{bar:30}] {pos}/{len}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
    let bar = ProgressBar::new(length).with_style(style).with_message(label);
    bar.tick();
    bar
}
