//! How one layer goes over another.
//!
//! Tables merge by key. `environment` merges by variable, volumes by `mount_path`, and other lists
//! of named tables by name. Any other value replaces, and `null` removes.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use crate::base::node::{Node, Text, Value};
use crate::base::units;
use crate::catalog::keys::{self, Key, Kind};

/// Is called with an old value and what took its place.
pub type Replaced<'a> = dyn FnMut(&Node, &Node) + 'a;

/// What kind of value is being merged.
#[derive(Clone, Copy)]
pub enum Rule {
    /// Fields of a RunnerSet.
    Fields,
    Key(&'static Key),
    /// Below a key that gitlab-runner does not know yet.
    Unknown,
    /// The user's own keys, in which case matters.
    Data,
    /// A patch, whose nulls and directives are for someone else.
    Verbatim,
}

impl Rule {
    pub fn config() -> Self {
        Self::Key(keys::runner())
    }

    fn child(self, name: &str) -> Self {
        match self {
            Self::Fields if name == "config" || name == "template" => Self::config(),
            Self::Fields if name == "global" => Self::Key(keys::root()),
            Self::Fields if name == "params" => Self::Data,
            Self::Fields if name == "patch" => Self::Verbatim,
            Self::Key(key) if key.is_table() => key.child(name).map_or(Self::Unknown, Self::Key),
            Self::Key(_) => Self::Data,
            other => other,
        }
    }

    /// What makes two items of a list the same item. `None` if the list is replaced whole.
    fn identity(self, list: &Node) -> Option<Identity> {
        let is_named = || !list.is_empty() && list.items().iter().all(|item| item.str_at("name").is_some());
        match self {
            Self::Key(key) if key.name == "environment" => Some(Identity::Variable),
            Self::Key(key) if key.kind == Kind::Tables => ["mount_path", "name"]
                .into_iter()
                .find(|field| key.child(field).is_some())
                .map(Identity::Field),
            Self::Fields | Self::Unknown if is_named() => Some(Identity::Field("name")),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
enum Identity {
    Variable,
    Field(&'static str),
}

impl Identity {
    fn of(self, item: &Node) -> Option<Cow<'_, str>> {
        Some(match self {
            Self::Variable => {
                let entry = item.as_str()?;
                entry.split_once('=').map_or(entry.trim_end_matches('-'), |(name, _)| name).into()
            }
            Self::Field("mount_path") => units::clean_path(item.str_at("mount_path")?).into(),
            Self::Field(field) => item.str_at(field)?.into(),
        })
    }

    fn removes(self, item: &Node) -> bool {
        match self {
            Self::Variable => item.as_str().is_some_and(|entry| entry.ends_with('-') && !entry.contains('=')),
            Self::Field(_) => item.get("$patch").and_then(Node::as_str) == Some("delete"),
        }
    }
}

/// Puts `over` on top of `base`.
pub fn merge(base: &mut Node, over: &Node, rule: Rule) {
    Merger { keeps_removals: false, replaced: &mut |_, _| {} }.merge(base, over, rule);
}

/// The same, and calls `replaced` with each old value and what took its place.
pub fn merge_watched(base: &mut Node, over: &Node, rule: Rule, replaced: &mut Replaced<'_>) {
    Merger { keeps_removals: false, replaced }.merge(base, over, rule);
}

/// Makes one layer of two: removals stay in it, to act on the layers below.
pub fn join(base: &mut Node, over: &Node, rule: Rule, replaced: &mut Replaced<'_>) {
    Merger { keeps_removals: true, replaced }.merge(base, over, rule);
}

struct Merger<'a> {
    keeps_removals: bool,
    replaced: &'a mut dyn FnMut(&Node, &Node),
}

impl Merger<'_> {
    fn merge(&mut self, base: &mut Node, over: &Node, rule: Rule) {
        match (&base.value, &over.value, rule.identity(over)) {
            _ if matches!(rule, Rule::Verbatim) => self.replace(base, over.clone()),
            (Value::Map(_), Value::Map(_), _) => self.tables(base, over, rule),
            (Value::List(_), Value::List(_), Some(identity)) => self.lists(base, over, rule, identity),
            _ => {
                let new = self.over_nothing(over, rule);
                self.replace(base, new);
            }
        }
    }

    fn replace(&mut self, slot: &mut Node, new: Node) {
        let old = std::mem::replace(slot, new);
        if !old.is_null() || !old.key.is_none() {
            (self.replaced)(&old, slot);
            slot.extra_mut().overrode = Some(old);
        }
    }

    /// A value with nothing under it: its removals have nothing to remove.
    fn over_nothing(&mut self, over: &Node, rule: Rule) -> Node {
        if self.keeps_removals || !may_remove(over) {
            return over.clone();
        }
        let mut empty = over.clone();
        match rule.identity(over) {
            _ if over.is_map() => empty.map_mut().clear(),
            Some(_) if over.is_list() => empty.list_mut().clear(),
            _ => return empty,
        }
        self.merge(&mut empty, over, rule);
        empty
    }

    fn tables(&mut self, base: &mut Node, over: &Node, rule: Rule) {
        if matches!(rule, Rule::Key(key) if key.path == "runners.kubernetes.volumes") {
            self.free_mount_paths(base, over);
        }
        let mut removed: HashSet<Text> = HashSet::new();
        for (written, value) in over.entries() {
            let inner = rule.child(written);
            let name =
                if matches!(inner, Rule::Unknown) { spelling_in(base, written) } else { written.clone() };
            if !value.is_null() || self.keeps_removals {
                self.merge(base.map_mut().entry(name).or_default(), value, inner);
            } else if let Some(old) = base.entry(&name) {
                (self.replaced)(old, value);
                removed.insert(name);
            }
        }
        if !removed.is_empty() {
            base.map_mut().retain(|name, _| !removed.contains(name));
        }
        if let Some(extra) = &over.extra {
            let own = base.extra_mut();
            own.above = extra.above.clone().or(own.above.take());
            own.beside = extra.beside.clone().or(own.beside.take());
        }
        (base.span, base.key) = (over.span.or(base.span), over.key.or(base.key));
    }

    /// A volume takes its path from a weaker volume of any other type.
    fn free_mount_paths(&mut self, base: &mut Node, over: &Node) {
        let path = Identity::Field("mount_path");
        let volumes =
            over.entries().flat_map(|(kind, list)| list.items().iter().map(move |volume| (kind, volume)));
        let taken: HashMap<_, _> =
            volumes.filter_map(|(kind, volume)| Some((path.of(volume)?, (kind, volume)))).collect();
        base.map_mut().retain(|kind, list| {
            let was_empty = list.items().is_empty();
            if !was_empty {
                list.list_mut().retain(|old| {
                    let taker =
                        path.of(old).and_then(|path| taken.get(&path)).filter(|(other, _)| *other != kind);
                    taker.inspect(|(kind, new)| (self.replaced)(old, &new.derive(&***kind))).is_none()
                });
            }
            was_empty || !list.is_empty()
        });
    }

    fn lists(&mut self, base: &mut Node, over: &Node, rule: Rule, identity: Identity) {
        let old = base.clone();
        let mut places: HashMap<Cow<'_, str>, Vec<usize>> = HashMap::new();
        for (index, item) in old.items().iter().enumerate() {
            if let Some(id) = identity.of(item) {
                places.entry(id).or_default().push(index);
            }
        }
        let mut items: Vec<Option<Node>> = old.items().iter().cloned().map(Some).collect();
        for item in over.items() {
            // Two items of one layer never merge: that is a mistake for the checks to find.
            let matches = identity.of(item).and_then(|id| places.remove(&id)).unwrap_or_default();
            let mut merged =
                matches.iter().filter_map(|&index| items[index].take()).last().unwrap_or_default();
            if identity.removes(item) && !self.keeps_removals {
                if !merged.is_null() {
                    (self.replaced)(&merged, item);
                }
                continue;
            }
            self.merge(&mut merged, item, rule);
            match matches.last() {
                Some(&index) => items[index] = Some(merged),
                None => items.push(Some(merged)),
            }
        }
        base.value = Node::from(items.into_iter().flatten().collect::<Vec<Node>>()).value;
    }
}

fn may_remove(node: &Node) -> bool {
    node.entries().any(|(key, child)| child.is_null() || &**key == "$patch" || may_remove(child))
        || node.items().iter().any(|item| Identity::Variable.removes(item) || may_remove(item))
}

/// Turns each empty list that would merge, and so change nothing, into a removal.
pub fn empty_lists_remove(node: &mut Node, rule: Rule) {
    if node.is_list() && node.is_empty() && rule.identity(node).is_some() {
        node.value = Value::Null;
    } else if node.is_map() {
        node.map_mut().iter_mut().for_each(|(name, child)| empty_lists_remove(child, rule.child(name)));
    }
}

/// How `table` spells a key that gitlab-runner does not know yet. Once it does, case will not matter.
fn spelling_in(table: &Node, key: &Text) -> Text {
    /// A larger table is the user's own data, and searching it for each key would take too long.
    const MOST_KEYS: usize = 200;
    let Some(entries) =
        table.as_map().filter(|entries| entries.len() <= MOST_KEYS && !entries.contains_key(key))
    else {
        return key.clone();
    };
    entries.keys().find(|name| name.eq_ignore_ascii_case(key)).unwrap_or(key).clone()
}
