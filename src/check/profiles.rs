//! Profiles that nothing uses, and placeholders that nothing fills.

use std::collections::HashSet;

use crate::base::diagnostic::{Diagnostic, Id, Report};
use crate::base::node::Node;
use crate::base::source::Span;
use crate::input::Input;
use crate::input::config::placeholders::fillable_fields;
use crate::input::config::template::placeholders;
use crate::input::config::{self, Kind};
use crate::model::{Fleet, Profile};

/// Keys whose text is for another program, to which `%(name)s` may mean something. Python is one.
const FREE_TEXT: [&str; 6] = ["environment", "command", "args", "entrypoint", "value", "patch"];

/// A profile in a shared file is unused only if no manager uses it, which the run of one cannot tell.
pub fn unused(fleets: &[Fleet], report: &mut Report) {
    let profiles = || fleets.iter().flat_map(|fleet| &fleet.profiles);
    let used: HashSet<_> =
        profiles().filter(|profile| profile.is_used).map(|profile| profile.name.span).collect();
    for (fleet, index) in fleets.iter().zip(0..) {
        report.manager = Some(index);
        for Profile { name, may_be_shared, .. } in &fleet.profiles {
            if !used.contains(&name.span) && (fleets.len() > 1 || !may_be_shared) {
                let message = format!("nothing uses the profile `{}`", name.value);
                let help = format!("add `use: [{}]` to a runner, or remove the profile", name.value);
                report.add(Id::UnusedProfile, name.span, message, help);
            }
        }
    }
    report.manager = None;
}

pub fn literal_placeholders(input: &Input, report: &mut Report) {
    let specs = || input.sets.iter().filter(|set| set.kind == Kind::RunnerSet).map(|set| &set.spec);
    let declared: HashSet<&str> = specs()
        .flat_map(config::layers)
        .flat_map(|layer| layer.entries_at("params").chain(layer.entries_at("matrix")))
        .map(|(name, _)| &**name)
        .collect();
    for (layer, is_filled) in specs().flat_map(config::layers_and_filling) {
        // A placeholder in `use` is an unknown profile.
        for (field, value) in fillable_fields(layer).filter(|(field, _)| *field != "use") {
            value.walk(field, &mut |key, node| match is_filled {
                true => check_ending(key, node, &declared, report),
                false => check_value(key, node, &declared, report),
            });
        }
    }
}

/// The key of a value, if it has one of its own, and its text. Each comes with its place.
fn texts<'a>(key: &'a str, node: &'a Node) -> [(&'a str, Span); 2] {
    let own_key = if node.key.is_none() { "" } else { key };
    [(own_key, node.key), (node.as_str().unwrap_or(""), node.span)]
}

/// Finds `%(cpu)` where `%(cpu)s` was meant.
fn check_ending(key: &str, node: &Node, declared: &HashSet<&str>, report: &mut Report) {
    for (text, place) in texts(key, node) {
        for (name, rest) in text.split("%(").skip(1).filter_map(|part| part.split_once(')')) {
            if (name == "name" || declared.contains(name)) && !rest.starts_with(['s', 'd']) {
                let message = format!("`%({name})` is not filled, because no `s` or `d` follows it");
                report.add(Id::LiteralPlaceholder, place, message, format!("write `%({name})s`"));
            }
        }
    }
}

fn check_value(key: &str, node: &Node, declared: &HashSet<&str>, report: &mut Report) {
    let is_free_text = FREE_TEXT.contains(&key) || key.ends_with("_script");
    for (text, place) in texts(key, node) {
        let mut found = placeholders(text).filter(|(_, found)| !is_free_text || declared.contains(found.key));
        if let Some((at, found)) = found.next() {
            let message = format!("`{}` is not filled here", &text[at..at + found.length]);
            let help = "write the value out, or move the setting into a profile, a `template` or an entry with `matrix`";
            report.push(Diagnostic::new(Id::LiteralPlaceholder, place, message, help));
        }
    }
}
