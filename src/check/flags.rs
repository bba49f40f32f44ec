//! Feature flags, in their own table and in `environment`.

use super::keys::check_version;
use crate::base::diagnostic::{Diagnostic, Id, Report, is_one_slip, suggest};
use crate::base::node::Node;
use crate::base::units;
use crate::catalog::flags;
use crate::model::{Fleet, Runner};

pub fn runner(runner: &Runner, fleet: &Fleet, report: &mut Report) {
    for (name, value) in runner.config.entries_at("feature_flags") {
        flag(name, value, fleet, report);
    }
    for entry in runner.config.items_at("environment") {
        let Some(text) = entry.as_str().filter(|text| !text.is_empty() && !text.starts_with("{{")) else {
            continue;
        };
        match text.split_once('=') {
            None | Some(("", _)) => {
                report.push(
                    Diagnostic::new(
                        Id::BadVariable,
                        entry.span,
                        "an entry of `environment` is not `NAME=value`",
                        "add the `=`",
                    )
                    .masked(),
                );
            }
            Some((name, value)) if name.starts_with("FF_") => {
                if flag(name, entry, fleet, report)
                    && flags::parse_bool(value).is_none()
                    && !units::is_opaque(value)
                {
                    report.add(
                        Id::BadVariable,
                        entry.span,
                        format!("`{name}` is neither true nor false"),
                        format!("write `{name}=true` or `{name}=false`"),
                    );
                }
            }
            Some(_) => {}
        }
    }
}

/// Returns whether the manager knows the flag.
fn flag(name: &str, written: &Node, fleet: &Fleet, report: &mut Report) -> bool {
    let Some(flag) = flags::all().iter().find(|flag| flag.name == name) else {
        let help = suggest(
            name,
            flags::all().iter().map(|flag| flag.name),
            "remove it, unless it is newer than this runnermux",
        );
        let message = format!("no feature flag is called `{name}`");
        let is_slip = flags::all().iter().any(|flag| is_one_slip(name, flag.name));
        report.push(Diagnostic::new(Id::UnknownFlag, written.key_place(), message, help).loss_if(is_slip));
        return false;
    };
    check_version(name, written.key_place(), (flag.since, flag.removed), None, fleet.runner_version, report)
}
