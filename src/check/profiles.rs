//! Profiles that nothing uses, and placeholders that nothing fills.

use std::collections::HashSet;

use crate::base::diagnostic::{Diagnostic, Id, Report};
use crate::base::node::Node;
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
    for (layer, _) in specs().flat_map(config::layers_and_filling).filter(|(_, is_filled)| !is_filled) {
        // A placeholder in `use` is an unknown profile.
        for (field, value) in fillable_fields(layer).filter(|(field, _)| *field != "use") {
            value.walk(field, &mut |key, node| check_value(key, node, &declared, report));
        }
    }
}

fn check_value(key: &str, node: &Node, declared: &HashSet<&str>, report: &mut Report) {
    let is_free_text = FREE_TEXT.contains(&key) || key.ends_with("_script");
    let own_key = if node.key.is_none() { "" } else { key };
    for (text, place) in [(own_key, node.key), (node.as_str().unwrap_or(""), node.span)] {
        let mut found = placeholders(text).filter(|(_, found)| !is_free_text || declared.contains(found.key));
        if let Some((at, found)) = found.next() {
            let message = format!("`{}` is not filled here", &text[at..at + found.length]);
            let help = "write the value out, or move the setting into a profile, a `template` or an entry with `matrix`";
            report.push(Diagnostic::new(Id::LiteralPlaceholder, place, message, help));
        }
    }
}
