//! Decides which manager each set is for.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::left_out::tenants_of;
use super::{Options, merge};
use crate::base::context::Context;
use crate::base::diagnostic::{Id, Report, quoted_list, suggest};
use crate::base::limits;
use crate::base::node::{Node, Text};
use crate::base::source::Span;
use crate::input::Input;
use crate::input::config::{Kind, Set};

/// Hands the sets out to `managers` and `found`, which hold the releases.
pub fn assign(
    managers: Vec<Input>,
    mut found: Vec<Input>,
    mut sets: Vec<Set>,
    options: &Options,
    context: &mut Context,
) -> Vec<Input> {
    let environment = options.environment.as_deref();
    // A file that could not be read may be the one that has the environment.
    if context.report.errors() == 0 {
        let of_releases = managers.iter().chain(&found).flat_map(|manager| &manager.sets);
        check_environment(sets.iter().chain(of_releases).collect(), environment, &mut context.report);
    }
    // A release that was only found takes the RunnerSets that are clearly its own, and whatever is beside those.
    let is_set = |set: &&Set| set.kind == Kind::RunnerSet;
    let owners: Vec<Option<usize>> =
        sets.iter().filter(is_set).map(|set| owner(set, &found, environment, context)).collect();
    let only_owner =
        owners.first().copied().flatten().filter(|first| owners.iter().all(|other| *other == Some(*first)));
    if managers.is_empty() {
        for set in std::mem::take(&mut sets) {
            match if is_set(&&set) { owner(&set, &found, environment, context) } else { only_owner } {
                Some(index) => found[index].sets.push(set),
                None => sets.push(set),
            }
        }
    }
    let mut all = match managers.is_empty() && sets.is_empty() {
        true => Vec::new(),
        false => hand_out(managers, sets, environment, &mut context.report),
    };
    all.extend(found);
    if all.len() > limits::RELEASES {
        too_many(&mut context.report);
        return Vec::new();
    }
    all
}

/// The one release that a set's target names or, if it has none, that is in the set's directory.
fn owner(set: &Set, found: &[Input], environment: Option<&str>, context: &Context) -> Option<usize> {
    let directory = |span: Span| Some(Path::new(&*context.sources.locate(span)?.file).parent()?.to_owned());
    let target = target(set, environment);
    let is_owner = |input: &Input| {
        let Some(release) = input.release.as_ref().filter(|release| release.config_override.is_none()) else {
            return false;
        };
        match &target {
            Some(target) => release.name.is_some() && matches(&identity(input), target),
            None => directory(release.span) == directory(set.span),
        }
    };
    let mut owners = (0..found.len()).filter(|index| is_owner(&found[*index]));
    owners.next().filter(|_| owners.next().is_none())
}

fn too_many(report: &mut Report) {
    report.add(
        Id::TooLarge,
        Span::NONE,
        format!("there are more than {} releases", limits::RELEASES),
        "pass fewer at a time",
    );
}

/// With no release, each distinct target is a manager. A set without runners that fits several is shared
/// by those that other sets name.
fn hand_out(
    mut managers: Vec<Input>,
    sets: Vec<Set>,
    environment: Option<&str>,
    report: &mut Report,
) -> Vec<Input> {
    let targets: Vec<Option<Node>> = sets.iter().map(|set| target(set, environment)).collect();
    let mut identities: Vec<[Vec<String>; 2]> = managers.iter().map(identity).collect();
    if managers.is_empty() {
        identities = distinct(targets.iter().flatten());
        managers.resize_with(identities.len().max(1), Input::default);
    }
    if managers.len() > limits::RELEASES {
        too_many(report);
        return Vec::new();
    }
    let names: Vec<String> = identities
        .iter()
        .map(|[name, namespace]| [&namespace[..], &name[..name.len().min(1)]].concat().join("/"))
        .collect();
    let matching = |target: &Node| {
        (0..identities.len()).filter(|&index| matches(&identities[index], target)).collect::<Vec<usize>>()
    };

    // Claims and the like cannot name a target, so they follow the RunnerSets beside them.
    let mut chosen: BTreeSet<usize> = BTreeSet::new();
    let mut homes: HashMap<Text, BTreeSet<usize>> = HashMap::new();
    for (set, target) in sets.iter().zip(&targets) {
        if let Some([only]) = target.as_ref().map(matching).as_deref() {
            chosen.insert(*only);
            tenants_of(set, environment)
                .for_each(|tenant| _ = homes.entry(tenant.clone()).or_default().insert(*only));
        }
    }
    for (set, target) in sets.into_iter().zip(&targets) {
        let home = set.directory.as_ref().and_then(|tenant| homes.get(tenant));
        let candidates = match target {
            Some(target) => matching(target),
            None if managers.len() > 1 && set.kind != Kind::RunnerSet => {
                home.unwrap_or(&chosen).iter().copied().collect()
            }
            None => (0..managers.len()).collect::<Vec<usize>>(),
        };
        let sharing: Vec<usize> = candidates.iter().copied().filter(|index| chosen.contains(index)).collect();
        if candidates.len() > 1 && !sharing.is_empty() && set.has_no_runners() {
            sharing.into_iter().for_each(|index| managers[index].sets.push(set.clone()));
            continue;
        }
        let message = match (candidates.as_slice(), target) {
            ([only], _) => {
                managers[*only].sets.push(set);
                continue;
            }
            ([], Some(_)) => "`target` matches no release",
            (_, Some(_)) => "`target` matches more than one release",
            (_, None) => "there are several releases, and this configuration does not say which it is for",
        };
        let help = match set.kind {
            Kind::Claim => {
                "list its tenant in the RunnerSet of one release, or pass one release at a time".to_owned()
            }
            _ => format!(
                "give a RunnerSet's `spec.target` the `namespace` and `name` of one of {}",
                quoted_list(&names)
            ),
        };
        report.add(Id::Target, target.as_ref().map_or(set.span, Node::place), message, help);
    }
    managers
}

fn check_environment(sets: Vec<&Set>, environment: Option<&str>, report: &mut Report) {
    let Some(wanted) = environment else { return };
    let mut known: Vec<&str> =
        sets.iter().flat_map(|set| set.spec.entries_at("environments")).map(|(name, _)| &**name).collect();
    known.sort_unstable();
    known.dedup();
    if !known.contains(&wanted) {
        let place =
            sets.iter().find_map(|set| set.spec.get("environments")).map(Node::place).unwrap_or_default();
        let help = suggest(
            wanted,
            known,
            "add it under `spec.environments`, or leave `--env` and RUNNERMUX_ENV out",
        );
        report.add(Id::UnknownEnvironment, place, format!("no environment is called `{wanted}`"), help);
    }
}

fn target(set: &Set, environment: Option<&str>) -> Option<Node> {
    let overlay = environment.and_then(|name| set.spec.get("environments")?.get(name)?.entry("target"));
    let mut target = Node::default();
    set.spec
        .get("target")
        .into_iter()
        .chain(overlay)
        .for_each(|layer| merge::merge(&mut target, layer, merge::Rule::Fields));
    Some(target).filter(|target| !target.is_empty())
}

/// The names and the namespace that a manager answers to. Where there is none, any will do.
fn identity(manager: &Input) -> [Vec<String>; 2] {
    let Some(release) = &manager.release else { return Default::default() };
    let names = release.name.iter().chain(&release.written_name).map(ToString::to_string).collect();
    [names, release.namespace.iter().map(ToString::to_string).collect()]
}

fn matches(identity: &[Vec<String>; 2], target: &Node) -> bool {
    let agrees = |(field, known): (&str, &Vec<String>)| {
        target.str_at(field).is_none_or(|wanted| known.is_empty() || known.iter().any(|name| name == wanted))
    };
    ["name", "namespace"].into_iter().zip(identity).all(agrees)
}

fn distinct<'a>(targets: impl Iterator<Item = &'a Node>) -> Vec<[Vec<String>; 2]> {
    let mut identities: Vec<[Vec<String>; 2]> = Vec::new();
    for target in targets {
        if identities.len() > limits::RELEASES {
            break;
        }
        let index =
            identities.iter().position(|identity| matches(identity, target)).unwrap_or(identities.len());
        identities.resize_with(identities.len().max(index + 1), Default::default);
        for (field, known) in ["name", "namespace"].into_iter().zip(&mut identities[index]) {
            if let Some(name) = target.str_at(field) {
                *known = vec![name.to_owned()];
            }
        }
    }
    identities
}
