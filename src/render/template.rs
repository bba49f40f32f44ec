//! A runner's template, and whether the pod can finish it without `gitlab-runner register`.

use super::variables;
use crate::base::node::{Node, table};
use crate::base::units;
use crate::catalog::flags;
use crate::catalog::keys::{self, Key, Kind, Scalar};
use crate::model::{Destination, Fleet, Runner, SecretSetting};
use crate::pod::markers;
use crate::syntax::toml;

/// `register` adds nothing of its own for these. For Docker it adds volumes, for instance.
const PLAIN_EXECUTORS: [&str; 2] = ["kubernetes", "shell"];

/// Whether the runner needs `register`, or only its secrets filled in.
pub fn needs_register(runner: &Runner, fleet: &Fleet) -> bool {
    // Only the running binary knows that it is the FIPS build, and then picks another helper image.
    let is_fips = fleet.container.str_at("image").is_some_and(|image| image.contains("fips"));
    fleet.is_stock
        || is_fips
        || runner.token.may_register()
        // Suspending a job takes the runner's `id`, which only GitLab's answer has.
        || runner.flag(flags::SUSPENDABLE_ENVIRONMENTS)
        || variables::some_are_unseen(fleet)
        || !PLAIN_EXECUTORS.contains(&runner.executor())
        || runner.secrets.iter().any(|secret| as_variable(secret).is_some_and(|key| !is_text(key)))
}

fn is_text(key: &Key) -> bool {
    key.kind == Kind::One(Scalar::String)
}

/// The key of a secret that `register` has to read from a variable: one that it must parse, or
/// one that an old version needs before it reads the template.
pub fn as_variable(secret: &SecretSetting) -> Option<&'static Key> {
    match secret.destination {
        Destination::Key(key)
            if !is_text(key) || keys::NEEDED_BEFORE_THE_TEMPLATE.contains(&key.short_path()) =>
        {
            Some(key)
        }
        _ => None,
    }
}

pub fn write(runner: &Runner, fleet: &Fleet) -> String {
    let mut section = if needs_register(runner, fleet) { runner.template.clone() } else { complete(runner) };
    if !runner.is_anonymous {
        section.set("name", runner.name.value.clone());
    }
    for secret in runner.secrets.iter().filter(|secret| as_variable(secret).is_none_or(is_text)) {
        markers::add_secret(&mut section, secret);
    }
    if let Some(ca) = &runner.ca {
        markers::add_ca(&mut section, ca);
    }
    toml::write(&table! { "runners" => vec![section] })
}

/// The section that `register` would make of the template and the pod's variables, less the token.
pub fn complete(runner: &Runner) -> Node {
    let mut section = runner.standalone_config();
    section.set("executor", runner.executor());
    if runner.executor() == "kubernetes" {
        // Without the table, each job fails after GitLab has handed it out.
        section.child("kubernetes").map_mut();
    }
    for (table, executors) in keys::EXECUTOR_TABLES {
        if !executors.contains(&runner.executor()) {
            section.take(table);
        }
    }
    for path in keys::DROPPED_IF_ZERO {
        if section.at(path).is_some_and(units::is_zero) {
            section.remove(path);
        }
    }
    for key in ["referees", "id", "token", "token_obtained_at", "token_expires_at"] {
        section.take(key);
    }
    section
}
