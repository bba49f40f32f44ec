//! Moves what the runners of old releases share into `defaults` and `profiles`.
//!
//! Each runner is cut into parts that merge back without touching one another. The parts that all
//! runners have go into `defaults`, and those that exactly the same few have into one profile.

use std::collections::HashSet;

use indexmap::IndexMap;

use crate::base::node::{Node, Text};
use crate::base::units;
use crate::input::config::template;
use crate::syntax::yaml;

/// These say which runner it is and which jobs it takes, and a reader looks for them on the runner.
const NEVER_SHARED: [&str; 2] = ["name", "token"];
const NEVER_IN_A_PROFILE: [&str; 2] = ["tags", "limit"];
/// A profile must save more bytes than this for each runner that has to name it.
const WORTH_A_NAME: usize = 16;

#[derive(Clone)]
struct Part {
    path: Vec<Text>,
    value: Node,
    /// Whether it is one item of the list at `path`.
    is_item: bool,
}

/// What tells the items of a list apart when layers merge, if they do merge.
fn identity<'a>(path: &[Text], item: &'a Node) -> Option<&'a str> {
    match path.iter().map(|step| &**step).collect::<Vec<&str>>().as_slice() {
        ["config", "environment"] => Some(item.as_str()?.split_once('=')?.0),
        _ => None,
    }
}

fn cut(path: &[Text], node: &Node, parts: &mut Vec<Part>) {
    let is_reference = matches!(path, [field] if ["token", "registrationToken", "ca"].contains(&&**field))
        || matches!(path, [field, _] if &**field == "secrets");
    let names: Option<HashSet<&str>> = node.items().iter().map(|item| identity(path, item)).collect();
    if node.is_map() && !node.is_empty() && !is_reference {
        for (key, child) in node.entries() {
            cut(&[path, std::slice::from_ref(key)].concat(), child, parts);
        }
    } else if names.is_some_and(|names| !names.is_empty() && names.len() == node.items().len()) {
        parts.extend(node.items().iter().map(|item| Part {
            path: path.to_vec(),
            value: item.clone(),
            is_item: true,
        }));
    } else {
        parts.push(Part { path: path.to_vec(), value: node.clone(), is_item: false });
    }
}

fn put(layer: &mut Node, part: &Part) {
    let slot = part.path.iter().fold(layer, |node, step| node.child(step));
    if part.is_item { slot.list_mut().push(part.value.clone()) } else { *slot = part.value.clone() }
}

fn layer_of(parts: &[Part]) -> Node {
    let mut layer = Node::map();
    parts.iter().for_each(|part| put(&mut layer, part));
    layer
}

pub fn factor(spec: &mut Node) {
    let runners = spec.items_at("runners").to_vec();
    if runners.len() < 2 {
        return;
    }
    let mut holders: IndexMap<String, (Part, Vec<usize>)> = IndexMap::new();
    for (index, runner) in runners.iter().enumerate() {
        let mut parts = Vec::new();
        cut(&[], runner, &mut parts);
        for part in parts {
            let sameness = format!("{:?} {} {}", part.path, part.is_item, part.value.canonical().to_json());
            holders.entry(sameness).or_insert((part, Vec::new())).1.push(index);
        }
    }

    let mut own: Vec<Vec<Part>> = vec![Vec::new(); runners.len()];
    let mut shared: IndexMap<Vec<usize>, Vec<Part>> = IndexMap::new();
    for (part, users) in holders.into_values() {
        let is_one_of =
            |names: [&str; 2], step: Option<&Text>| step.is_some_and(|step| names.contains(&&**step));
        let fits_a_profile = !is_one_of(NEVER_IN_A_PROFILE, part.path.last())
            && !template::holds_any(&layer_of(std::slice::from_ref(&part)))
            && !part.value.to_json().to_string().contains("%%");
        if users.len() > 1
            && !is_one_of(NEVER_SHARED, part.path.first())
            && (users.len() == runners.len() || fits_a_profile)
        {
            shared.entry(users).or_default().push(part);
        } else {
            users.iter().for_each(|user| own[*user].push(part.clone()));
        }
    }

    let names: Vec<&str> = runners.iter().map(|runner| runner.str_at("name").unwrap_or("")).collect();
    let mut uses: Vec<Vec<Node>> = vec![Vec::new(); runners.len()];
    for (users, parts) in shared {
        let layer = layer_of(&parts);
        let bytes: usize = parts
            .iter()
            .map(|part| part.path.last().map_or(0, |key| key.len()) + yaml::on_one_line(&part.value).len())
            .sum();
        if users.len() == runners.len() {
            spec.set("defaults", layer);
        } else if bytes * (users.len() - 1) > WORTH_A_NAME * (users.len() + 1) {
            let name = name_for(&users, &names, &parts, spec.get("profiles"));
            users.iter().for_each(|user| uses[*user].push(name.as_str().into()));
            *spec.child("profiles").child(&name) = layer;
        } else {
            users.iter().for_each(|user| own[*user].extend(parts.iter().cloned()));
        }
    }
    for ((runner, parts), uses) in spec.child("runners").list_mut().iter_mut().zip(own).zip(uses) {
        *runner = layer_of(&parts);
        if !uses.is_empty() {
            runner.set("use", uses);
        }
    }
}

/// The words that only its users have in their names, else one that most of them have and no other, else what it sets.
fn name_for(users: &[usize], names: &[&str], parts: &[Part], taken: Option<&Node>) -> String {
    let words: Vec<Vec<String>> =
        names.iter().map(|name| units::slug(name).split('-').map(str::to_owned).collect()).collect();
    let holders =
        |word: &String| (0..names.len()).filter(|index| words[*index].contains(word)).collect::<Vec<usize>>();
    let common: Vec<&String> = words[users[0]]
        .iter()
        .filter(|word| {
            users.iter().all(|user| words[*user].contains(word)) && holders(word).len() < names.len()
        })
        .collect();
    let is_exact =
        (0..names.len()).filter(|index| common.iter().all(|word| words[*index].contains(word))).count()
            == users.len();
    let is_theirs = |word: &&String| {
        let holders = holders(word);
        holders.len() * 2 >= users.len() && holders.iter().all(|holder| users.contains(holder))
    };
    let of_most =
        users.iter().flat_map(|user| &words[*user]).filter(is_theirs).max_by_key(|word| holders(word).len());
    let name = match common.iter().find(|word| holders(word) == users) {
        Some(word) => (*word).clone(),
        None if is_exact => common.iter().map(|word| word.as_str()).collect::<Vec<&str>>().join("-"),
        None if let Some(word) = of_most => word.clone(),
        None => {
            let Part { path, value, is_item } = &parts[0];
            let key = identity(path, value).filter(|_| *is_item).or(path.last().map(|key| &**key));
            units::slug(key.unwrap_or(""))
        }
    };
    let name = if name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        name
    } else {
        format!("shared{name}")
    };
    let mut numbered = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}-{number}")));
    numbered.find(|name| taken.is_none_or(|taken| taken.entry(name).is_none())).unwrap_or_default()
}
