//! Applies the environment, and lists each runner's layers.

use std::collections::btree_map::{BTreeMap, Entry};

use super::merge::{self, Rule};
use super::peers::join_peers;
use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id};
use crate::base::node::{Node, Text};
use crate::base::source::Span;
use crate::base::{limits, units};
use crate::input::Input;
use crate::input::config::Kind;
use crate::model::Sourced;

/// Leaves room for what the slug is part of: file names and Secret keys.
const LONGEST_SLUG: usize = 128;

#[derive(Default)]
pub struct Stack {
    pub spec: Node,
    pub is_stock: bool,
    /// The layers under every runner, weakest first.
    pub base: Vec<Written>,
    pub enforced: Vec<Written>,
    /// Sorted by slug.
    pub members: Vec<Member>,
}

pub struct Member {
    pub name: Sourced<Text>,
    pub slug: String,
    /// Weakest first.
    pub layers: Vec<Written>,
}

/// One layer of runner fields.
#[derive(Clone)]
pub struct Written {
    pub fields: Node,
    pub origin: LayerOrigin,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum LayerOrigin {
    Chart,
    Set,
    Environment,
    /// `enforced`, of a set or of the environment.
    Enforced,
}

pub fn assemble(input: &Input, environment: Option<&str>, context: &mut Context) -> Stack {
    let mut spec = join_peers(&input.sets, context);
    let environments = spec.take("environments").unwrap_or_default();
    let mut overlay = environment.and_then(|name| environments.get(name)).cloned().unwrap_or_else(Node::map);
    let mut stack = Stack::default();
    let mut runners: Vec<Written> = Vec::new();

    for section in &input.sections.runners {
        let layer = Written { fields: section.clone(), origin: LayerOrigin::Chart };
        match (section.get("name"), stack.base.first()) {
            (Some(_), _) => runners.push(layer),
            (None, None) => stack.base.push(layer),
            (None, Some(first)) => {
                let second = Diagnostic::new(
                    Id::DuplicateRunner,
                    section.span,
                    "a second `[[runners]]` has no `name`",
                    "name it; only the base of all runners goes without",
                );
                context.report.push(second.also(first.fields.span, "the first"));
            }
        }
    }
    for (part, origin) in [(&mut spec, LayerOrigin::Set), (&mut overlay, LayerOrigin::Environment)] {
        stack.base.extend(part.take("defaults").map(|fields| Written { fields, origin }));
        stack
            .enforced
            .extend(part.take("enforced").map(|fields| Written { fields, origin: LayerOrigin::Enforced }));
        let listed = part.take("runners").unwrap_or_default();
        runners.extend(listed.items().iter().map(|fields| Written { fields: fields.clone(), origin }));
    }
    merge::join(&mut spec, &overlay, Rule::Fields, &mut |_, _| {});
    stack.spec = spec;

    stack.is_stock =
        input.sections.runners.len() <= 1 && runners.iter().all(|runner| runner.origin == LayerOrigin::Chart);
    if runners.is_empty() {
        let span = stack
            .base
            .first()
            .map_or(input.release.as_ref().map_or(Span::NONE, |release| release.span), |base| {
                base.fields.place()
            });
        stack.members = vec![Member {
            name: Sourced::new("default".into(), span),
            slug: "default".to_owned(),
            layers: Vec::new(),
        }];
    } else {
        stack.members = members(runners, stack.is_stock, input, context);
        unmatched(&stack.members, context);
    }
    stack
}

/// An environment may add a runner, but one that it only disables, or names almost like another,
/// was more likely meant to change one.
fn unmatched(members: &[Member], context: &mut Context) {
    const MOST_COMPARED: usize = 2000;
    let is_added = |member: &&Member| member.layers[0].origin == LayerOrigin::Environment;
    let others: Vec<&str> = members
        .iter()
        .filter(|member| !is_added(member))
        .map(|member| &*member.name.value)
        .take(MOST_COMPARED)
        .collect();
    for member in members.iter().filter(is_added).take(MOST_COMPARED / 20) {
        // `build-2` beside `build-1` is no slip.
        let is_slip = |near: &&str| {
            strsim::osa_distance(near, &member.name.value) == 1
                && (near.len() != member.name.value.len()
                    || strsim::levenshtein(near, &member.name.value) == 2)
        };
        let near = others.iter().copied().find(is_slip);
        if near.is_some() || member.layers[0].fields.get("enabled").and_then(Node::as_bool) == Some(false) {
            let help = near.map_or("correct the name, or remove the entry".to_owned(), |near| {
                format!("did you mean `{near}`?")
            });
            context.report.add(
                Id::UnmatchedRunner,
                member.name.span,
                format!("only this environment has a runner called `{}`", member.name.value),
                help,
            );
        }
    }
}

fn members(runners: Vec<Written>, is_stock: bool, input: &Input, context: &mut Context) -> Vec<Member> {
    let claims =
        input.sets.iter().filter(|set| set.kind == Kind::Claim).flat_map(|set| set.spec.items_at("runners"));
    let claims: std::collections::HashSet<Span> =
        claims.filter_map(|claim| Some(claim.get("name")?.span)).collect();
    let mut members: BTreeMap<String, Member> = BTreeMap::new();
    for layer in runners {
        let Some((name, span)) =
            layer.fields.get("name").and_then(|name| Some((Text::from(name.as_str()?), name.place())))
        else {
            continue;
        };
        let slug = Some(units::slug(&name))
            .filter(|slug| !(is_stock && slug.is_empty()))
            .unwrap_or_else(|| "default".to_owned());
        if slug.is_empty() || slug.len() > LONGEST_SLUG || name.contains('\0') {
            let help = format!(
                "use a name with 1 to {LONGEST_SLUG} ASCII letters and digits in it; they name the runner's files and Secret keys"
            );
            context.report.add(Id::InvalidField, span, "this name gives no usable slug", help);
            continue;
        }
        if members.len() == limits::RUNNERS {
            context.report.add(
                Id::TooLarge,
                span,
                format!("there are more than {} runners", limits::RUNNERS),
                "split the fleet over several releases",
            );
            return Vec::new();
        }
        let member = match members.entry(slug) {
            Entry::Vacant(vacant) => {
                let slug = vacant.key().clone();
                vacant.insert(Member { name: Sourced::new(name, span), slug, layers: vec![layer] });
                continue;
            }
            Entry::Occupied(occupied) => occupied.into_mut(),
        };
        // A claim must not inherit a section that the platform wrote for a runner of its own.
        let is_stronger =
            member.layers.iter().all(|weaker| weaker.origin < layer.origin) && !claims.contains(&span);
        if member.name.value == name && is_stronger {
            member.layers.push(layer);
            continue;
        }
        let message = match member.name.value == name {
            true => format!("the runner `{name}` is defined twice"),
            false => format!("`{name}` and `{}` have the same slug, `{}`", member.name.value, member.slug),
        };
        context.report.push(
            Diagnostic::new(Id::DuplicateRunner, span, message, "rename one of them")
                .also(member.name.span, "the first"),
        );
    }
    members.into_values().collect()
}
