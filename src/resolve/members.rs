//! Matches runner entries by name, so that each runner has a list of its own layers.

use std::collections::HashSet;
use std::collections::btree_map::{BTreeMap, Entry};

use crate::base::diagnostic::{Diagnostic, Id, Report};
use crate::base::node::{Node, Text};
use crate::base::source::Span;
use crate::base::{limits, units};
use crate::model::Sourced;

use super::written::{LayerOrigin, Written};

/// Leaves room for what the slug is part of: file names and Secret keys.
const LONGEST_SLUG: usize = 128;
const UNNAMED: &str = "default";

#[derive(Clone)]
pub struct Member {
    pub name: Sourced<Text>,
    pub slug: String,
    /// Weakest first.
    pub layers: Vec<Written>,
}

impl Member {
    /// The one runner of a release that names none.
    pub fn unnamed(span: Span) -> Self {
        Self { name: Sourced::new(UNNAMED.into(), span), slug: UNNAMED.to_owned(), layers: Vec::new() }
    }

    /// The fields of the claim that asks for this runner, if one does.
    pub fn claim(&self) -> Option<&Node> {
        self.layers.first().filter(|first| first.origin == LayerOrigin::Claim).map(|claim| &claim.fields)
    }

    /// The environment's entry, if it meets a claim without saying `claim: true`.
    pub fn unmarked_entry(&self) -> Option<&Written> {
        self.claim()?;
        self.layers.last().filter(|last| last.origin == LayerOrigin::Environment && !is_for_a_claim(last))
    }

    /// Whether an entry of this runner's name may go on top of its layers.
    fn takes(&self, entry: &Written) -> bool {
        // Among entries of one strength, a plain one beats one of a matrix.
        let strength = |layer: &Written| (layer.origin, layer.fields.get("matrix").is_none());
        let is_stronger = self.layers.iter().all(|weaker| strength(weaker) < strength(entry));
        match entry.origin {
            // A claim must not inherit a section that the platform wrote for a runner of its own.
            LayerOrigin::Claim => false,
            _ if is_for_a_claim(entry) => is_stronger && self.claim().is_some(),
            _ => is_stronger,
        }
    }
}

fn is_for_a_claim(entry: &Written) -> bool {
    entry.fields.is_true("claim")
}

fn name_of(entry: &Written) -> Option<Sourced<Text>> {
    let name = entry.fields.get("name")?;
    Some(Sourced::new(name.as_str()?.into(), name.place()))
}

/// An entry for a claim adds no runner, so a team can withdraw its claim without breaking the fleet.
pub fn drop_entries_of_missing_claims(entries: &mut Vec<Written>, report: &mut Report) {
    let claims = entries.iter().filter(|entry| entry.origin == LayerOrigin::Claim);
    let claimed: HashSet<Text> = claims.filter_map(name_of).map(|name| name.value).collect();
    entries.retain(|entry| match name_of(entry) {
        Some(name) if is_for_a_claim(entry) && !claimed.contains(&name.value) => {
            let help = "correct the name, pass the claims with `--claims`, or remove the entry";
            report.add(Id::UnmatchedRunner, name.span, format!("no claim is called `{}`", name.value), help);
            false
        }
        _ => true,
    });
}

/// The runners, sorted by slug.
pub fn by_name(mut entries: Vec<Written>, is_stock: bool, report: &mut Report) -> Vec<Member> {
    let has_tenants = entries.iter().any(|entry| entry.fields.get("tenant").is_some());
    // The platform's own runners come before the claims, so that a clash is blamed on the claim.
    entries.sort_by_key(|entry| match entry.origin {
        // Such an entry may not configure a tenant's claim. Once the claim was left out or withdrawn,
        // the entry would go on as that runner, without the tenant's bounds.
        LayerOrigin::Environment if has_tenants && !is_for_a_claim(entry) => 0,
        LayerOrigin::Environment => 3,
        _ if is_for_a_claim(entry) => 2,
        LayerOrigin::Claim => 1,
        _ => 0,
    });
    let mut members: BTreeMap<String, Member> = BTreeMap::new();
    for entry in entries {
        let Some(name) = name_of(&entry) else { continue };
        let Some(slug) = slug_of(&name, is_stock, report) else { continue };
        match members.entry(slug.clone()) {
            Entry::Vacant(vacant) => {
                _ = vacant.insert(Member { name: name.clone(), slug, layers: vec![entry] })
            }
            Entry::Occupied(occupied) => add_layer(occupied.into_mut(), &name, entry, report),
        }
        if members.len() > limits::RUNNERS {
            let message = format!("there are more than {} runners", limits::RUNNERS);
            report.add(Id::TooLarge, name.span, message, "split the fleet over several releases");
            return Vec::new();
        }
    }
    let members: Vec<Member> = members.into_values().collect();
    warn_of_slips(&members, report);
    members
}

fn slug_of(name: &Sourced<Text>, is_stock: bool, report: &mut Report) -> Option<String> {
    let mut slug = units::slug(name);
    if is_stock && slug.is_empty() {
        slug = UNNAMED.to_owned();
    }
    if slug.is_empty() || slug.len() > LONGEST_SLUG || name.contains('\0') {
        let help = format!(
            "use a name with 1 to {LONGEST_SLUG} ASCII letters and digits in it; they name the runner's files and Secret keys"
        );
        report.add(Id::InvalidField, name.span, "this name gives no usable slug", help);
        return None;
    }
    Some(slug)
}

fn add_layer(member: &mut Member, name: &Sourced<Text>, entry: Written, report: &mut Report) {
    let message = if member.name.value != name.value {
        format!("`{}` and `{}` have the same slug, `{}`", name.value, member.name.value, member.slug)
    } else if member.takes(&entry) {
        return member.layers.push(entry);
    } else {
        format!("the runner `{}` is defined twice", name.value)
    };
    let help = if entry.origin == LayerOrigin::Claim && member.claim().is_none() {
        "rename one of them; if the first is meant to configure this claim, give it `claim: true`"
    } else {
        "rename one of them"
    };
    report.push(
        Diagnostic::new(Id::DuplicateRunner, name.span, message, help).also(member.name.span, "the first"),
    );
}

/// An environment may add a runner, but one that it only disables, or names almost like another,
/// was more likely meant to change one.
fn warn_of_slips(members: &[Member], report: &mut Report) {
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
            let message = format!("only this environment has a runner called `{}`", member.name.value);
            report.push(Diagnostic::new(Id::UnmatchedRunner, member.name.span, message, help).loss());
        }
    }
}
