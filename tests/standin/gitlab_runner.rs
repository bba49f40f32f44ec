//! A stand-in for `gitlab-runner` in the pod tests. It does what 19.3 does wherever our scripts
//! could tell the difference, the unfriendly parts included, and talks only to a test's own
//! servers. `tests/suite/pod/standin.rs` holds it to the real one.

mod api;
mod config;
mod keys;
mod metrics;
mod register;
mod run;
mod time;
mod wire;

use std::io::Write;
use std::path::PathBuf;

use api::Api;
use config::{Config, text};

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let flags = Flags(args.get(1..).unwrap_or_default().to_vec());
    match args.first().map(String::as_str) {
        Some("register") => register::register(&flags),
        Some("run") => run::run(flags.config_path()),
        Some("list") => list(&flags),
        Some("verify") => verify(&flags),
        Some("unregister") => unregister(&flags),
        Some("--version") => print("Version:      19.3.0\nGit revision: stand-in\n"),
        other => fatal("FATAL", &format!("Command {other:?} not found.")),
    }
}

struct Flags(Vec<String>);

impl Flags {
    /// A flag, or else its variable. Empty is not the same as unset.
    fn get(&self, flag: &str, variable: &str) -> Option<String> {
        let flag = format!("--{flag}");
        let given = self.0.iter().enumerate().rev().find_map(|(at, arg)| match arg.strip_prefix(&flag)? {
            "" => {
                Some(self.0.get(at + 1).filter(|next| !next.starts_with("--")).cloned().unwrap_or_default())
            }
            rest => rest.strip_prefix('=').map(str::to_owned),
        });
        given.or_else(|| std::env::var(variable).ok())
    }

    fn config_path(&self) -> PathBuf {
        self.get("config", "CONFIG_FILE")
            .map(PathBuf::from)
            .unwrap_or_else(|| default_directory().join("config.toml"))
    }

    fn load(&self) -> Config {
        Config::load(&self.config_path()).unwrap_or_else(|error| fatal("FATAL", &error))
    }
}

fn print(text: &str) {
    drop(std::io::stdout().write_all(text.as_bytes()));
}

/// Coloured even in a pipe. An empty level is `info`.
fn log(level: &str, message: &str) {
    let line = match level {
        "" if std::env::var("LOG_LEVEL").is_ok_and(|level| level == "error") => return,
        "" => format!("{message}\x1b[0;m\n"),
        _ => format!("\x1b[31;1m{level}: {message}\x1b[0;m\n"),
    };
    drop(std::io::stderr().write_all(line.as_bytes()));
}

fn fatal(level: &str, message: &str) -> ! {
    log(level, message);
    std::process::exit(1)
}

/// Exits 0 on a file that it cannot load, and prints tokens.
fn list(flags: &Flags) {
    match Config::load(&flags.config_path()) {
        Ok(config) => {
            log("", "Listing configured runners");
            for runner in &config.runners {
                log("", &format!("{} Token={}", text(runner, "name"), text(runner, "token")));
            }
        }
        Err(error) => log("WARNING", &error),
    }
}

fn verify(flags: &Flags) {
    let config = flags.load();
    let rejected = config.runners.iter().filter(|runner| Api::of(runner, &config).verify().is_none());
    if rejected.count() > 0 {
        fatal("FATAL", "Failed to verify runners");
    }
}

fn unregister(flags: &Flags) {
    if flags.get("all-runners", "").is_none() {
        fatal("FATAL", "the stand-in unregisters only with --all-runners");
    }
    let mut config = flags.load();
    let runners = std::mem::take(&mut config.runners);
    let count = runners.len();
    config.runners = runners.into_iter().filter(|runner| !Api::of(runner, &config).unregister()).collect();
    for runner in &config.runners {
        log("ERROR", &format!("failed to unregister runner {:?}", text(runner, "name")));
    }
    if config.runners.len() != count {
        config.save();
    }
}

/// Where config.toml is unless a flag says otherwise, and where `certs` always is.
fn default_directory() -> PathBuf {
    if rustix::process::getuid().is_root() {
        "/etc/gitlab-runner".into()
    } else {
        PathBuf::from(std::env::var("HOME").unwrap_or_default()).join(".gitlab-runner")
    }
}
