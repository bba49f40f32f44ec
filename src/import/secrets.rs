//! The Secrets that have to move into the namespace of the release that remains.

use std::collections::HashMap;

use super::release::Old;
use crate::base::node::{Node, Text};
use crate::input::config::Set;

#[derive(PartialEq)]
pub struct Copy {
    pub from: Text,
    pub name: Text,
    /// Another name, if the manager's namespace needs two Secrets that had the same one.
    pub new_name: Text,
}

impl Copy {
    pub fn describe(&self) -> String {
        let renamed =
            if self.name == self.new_name { String::new() } else { format!(", as `{}`", self.new_name) };
        format!("the Secret `{}` from the namespace `{}`{renamed}", self.name, self.from)
    }
}

/// `sets` has one set for each release. Renames the references that would collide.
pub fn gather(olds: &[&Old], sets: &mut [Set]) -> Vec<Copy> {
    let Some(home) = olds.first().and_then(|old| old.release.namespace.clone()) else { return Vec::new() };
    let mut origins: HashMap<Text, Text> = HashMap::new();
    let mut copies: Vec<Copy> = Vec::new();
    let mut releases: Vec<(Text, &mut Set)> =
        olds.iter().map(|old| old.release.namespace.clone().unwrap_or(home.clone())).zip(sets).collect();
    releases.sort_by_key(|(namespace, _)| *namespace != home);
    for (from, set) in releases {
        for reference in set.spec.child("runners").list_mut().iter_mut().flat_map(references) {
            let Some(name) = reference.str_at("secret").map(Text::from) else { continue };
            let is_first = *origins.entry(name.clone()).or_insert(from.clone()) == from;
            let new_name = if is_first { name.clone() } else { format!("{from}-{name}").into() };
            reference.child("secret").value = Node::from(new_name.clone()).value;
            let copy = Copy { from: from.clone(), name, new_name };
            if from != home && !copies.contains(&copy) {
                copies.push(copy);
            }
        }
    }
    copies
}

fn references(runner: &mut Node) -> Vec<&mut Node> {
    let mut found = Vec::new();
    for (field, value) in runner.map_mut() {
        match &**field {
            "token" | "registrationToken" | "ca" => found.push(value),
            "secrets" => found.extend(value.map_mut().values_mut()),
            _ => {}
        }
    }
    found
}
