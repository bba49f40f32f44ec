//! Compares what `render` makes of two sides: each manager's pod and settings, and the other objects.

use std::collections::{BTreeMap, BTreeSet};

use super::reach;
use super::result::{Action, Change, ManagerChange, Member, Plan, Side, Verdict};
use super::settings::{self, Setting, Settings};
use crate::base::diagnostic::quoted_list;
use crate::base::node::Node;
use crate::catalog::chart_values;
use crate::input::manifest;
use crate::model::Fleet;
use crate::model::annotations::CHECKSUM;
use crate::render::{self, Preview};

/// The chart's values that are not about the pod, or that the fleet already stands for, as it does
/// for those that become top-level keys.
const NOT_OF_THE_POD: [&str; 6] =
    ["runners", "replicas", "hpa", "extraObjects", "service", "podDisruptionBudget"];

/// Whether a runner that goes from one fleet to the other gets another manager.
pub fn is_another(old: &Fleet, new: &Fleet) -> bool {
    let differ = |old: &Option<_>, new: &Option<_>| old.is_some() && new.is_some() && old != new;
    old.is_stock != new.is_stock || differ(&old.name, &new.name) || differ(&old.namespace, &new.namespace)
}

pub fn compare(old: &Side<'_>, new: &Side<'_>, plan: &mut Plan) {
    let mut unmatched: Vec<&Fleet> = old.fleets.iter().collect();
    let mut objects: [BTreeMap<String, Node>; 2] = Default::default();
    let mut preview = |fleet: &Fleet, side: usize| {
        let mut preview = Preview::of(fleet, [old, new][side].objects.as_deref());
        objects[side].extend(preview.companions.drain(..).map(|object| (identity(&object), object)));
        preview
    };
    let mut own: BTreeSet<String> = BTreeSet::new();
    let title = |fleet: &Fleet| fleet.release().and_then(|release| release.title().cloned());
    for fleet in new.fleets {
        let after = preview(fleet, 1);
        own.extend(after.objects().map(identity));
        let is_only = old.fleets.len() == 1
            && new.fleets.len() == 1
            && fleet.name.is_none() | old.fleets[0].name.is_none();
        let is_same = |other: &&Fleet| {
            other.describe() == fleet.describe() && (fleet.name.is_some() || title(other) == title(fleet))
        };
        let name = fleet.title();
        let Some(earlier) =
            unmatched.iter().position(|other| is_only || is_same(other)).map(|at| unmatched.remove(at))
        else {
            plan.managers.push(ManagerChange { name, verdict: Verdict::Added, reasons: Vec::new() });
            continue;
        };
        let before = preview(earlier, 0);
        own.extend(before.objects().map(identity));
        if earlier.is_stock != fleet.is_stock {
            let reason = if fleet.is_stock { "it goes back to one runner" } else { "it now serves a fleet" };
            plan.managers.push(ManagerChange {
                name,
                verdict: Verdict::Replaced,
                reasons: vec![reason.to_owned()],
            });
            continue;
        }
        let subject = if new.fleets.len() == 1 { "manager" } else { &name };
        add_changes(subject, &own_settings(earlier, &before), &own_settings(fleet, &after), plan);
        plan.managers.push(verdict(name, [earlier, fleet], [&before, &after], new.objects.is_some()));
    }
    for fleet in unmatched {
        own.extend(preview(fleet, 0).objects().map(identity));
        plan.managers.push(ManagerChange {
            name: fleet.title(),
            verdict: Verdict::Removed,
            reasons: Vec::new(),
        });
    }
    for (side, objects) in [old, new].into_iter().zip(&mut objects) {
        let all = side.objects.iter().flatten().map(|object| (identity(object), object.clone()));
        objects.extend(all.filter(|(identity, _)| !own.contains(identity)));
    }
    compare_objects(&objects, plan);
}

fn identity(object: &Node) -> String {
    let place = manifest::namespace(object).map_or(String::new(), |namespace| format!("{namespace}/"));
    format!("{} {place}{}", object.str_at("kind").unwrap_or(""), manifest::name(object))
}

fn add_changes(subject: &str, old: &Settings, new: &Settings, plan: &mut Plan) {
    for (path, was, is) in settings::differences(old, new) {
        let shown = |setting: Option<&Setting>| setting.map(|setting| setting.shown.clone());
        let (subjects, setting) = (vec![subject.into()], path.to_owned());
        let (old, new) = (shown(was), shown(is));
        let widens = reach::of_object(path, old.as_ref(), new.as_ref());
        plan.other_changes.push(Change { subjects, setting, old, new, widens, cost: None });
    }
}

/// The manager's settings, and what its two objects say beside the pod and its files.
fn own_settings(fleet: &Fleet, preview: &Preview) -> Settings {
    let mut all = Settings::new();
    settings::flatten("global", &fleet.global, fleet.not_secret(), &mut all);
    all.insert("rollout".to_owned(), Setting::plain(if fleet.is_live() { "live" } else { "restart" }));
    all.insert("replicas".to_owned(), Setting::plain(fleet.replicas()));
    for (name, value) in render::registration_settings(fleet).entries() {
        all.insert(format!("registration.{name}"), Setting::plain(value));
    }
    if let Some(owner) = fleet.owner() {
        all.insert("managed.owner".to_owned(), Setting::plain(owner));
    }
    if preview.is_guess {
        all.insert("rbac.keep".to_owned(), Setting::plain(fleet.spec.rbac.keep != Some(false)));
    }
    let (mut deployment, mut config_map) = (preview.deployment.clone(), preview.config_map.clone());
    let mut pod =
        deployment.remove("spec.template").and_then(|mut template| template.take("spec")).unwrap_or_default();
    // These follow from the runners, and the verdict speaks of them.
    pod.take("volumes");
    for mut container in pod.take("containers").iter().flat_map(Node::items).cloned() {
        container.take("volumeMounts");
        container.take("env");
        let name = container.take("name").unwrap_or_default();
        *pod.child("containers").child(name.as_str().unwrap_or("manager")) = container;
    }
    settings::flatten("pod", &pod, fleet.not_secret(), &mut all);
    deployment.remove("spec.replicas");
    config_map.take("data");
    if let Some(annotations) = config_map.at_mut("metadata.annotations") {
        annotations.take(render::WARNINGS_ANNOTATION);
        annotations.take(crate::model::annotations::FILES);
    }
    settings::flatten("Deployment", &deployment, fleet.not_secret(), &mut all);
    settings::flatten("ConfigMap", &config_map, fleet.not_secret(), &mut all);
    all
}

fn verdict(name: String, fleets: [&Fleet; 2], previews: [&Preview; 2], has_chart: bool) -> ManagerChange {
    let [old, new] =
        previews.map(|preview| preview.deployment.at("spec.template").cloned().unwrap_or_default());
    if old != new {
        return ManagerChange {
            name,
            verdict: Verdict::Replaced,
            reasons: reasons(fleets, previews, [&old, &new]),
        };
    }
    let mut reasons = Vec::new();
    if !has_chart {
        let [old, new] =
            fleets.map(|fleet| fleet.release().and_then(|release| Some(release.values()?.table.clone())));
        let (old, new) = old.zip(new).unwrap_or_default();
        let names: BTreeSet<&str> = old.entries().chain(new.entries()).map(|(name, _)| &**name).collect();
        let changed: Vec<&str> = names
            .into_iter()
            .filter(|name| !NOT_OF_THE_POD.contains(name) && !chart_values::is_global(name))
            .filter(|name| old.get(name) != new.get(name))
            .collect();
        if !changed.is_empty() {
            reasons.push(format!("the chart's values change in {}", quoted_list(&changed)));
        }
        let [old, new] = fleets.map(|fleet| fleet.release().and_then(|release| release.version));
        if old.zip(new).is_some_and(|(old, new)| old != new) {
            reasons.push("the chart's version changes".to_owned());
        }
        let [old, new] = fleets.map(|fleet| fleet.spec.as_table().and_then(|spec| spec.get("patches")));
        if old != new {
            reasons.push("`patches` change".to_owned());
        }
    }
    ManagerChange {
        name,
        verdict: if reasons.is_empty() { Verdict::Kept } else { Verdict::Unknown },
        reasons,
    }
}

fn reasons(fleets: [&Fleet; 2], previews: [&Preview; 2], [old, new]: [&Node; 2]) -> Vec<String> {
    if fleets[0].is_live() != fleets[1].is_live() {
        return vec!["`rollout` changes".to_owned()];
    }
    let [old, new] = [old, new].map(|template| {
        let mut all = Settings::new();
        settings::flatten("", template, &[], &mut all);
        all
    });
    let mut reasons: Vec<String> = Vec::new();
    for (path, ..) in settings::differences(&old, &new) {
        let field = path
            .split_once("].")
            .filter(|_| path.starts_with("spec.containers"))
            .map_or(path, |(_, field)| field);
        let field = field.trim_start_matches("spec.").split(['.', '[']).next().unwrap_or("");
        reasons.push(match field {
            _ if path.ends_with(CHECKSUM) => continue,
            _ if path.ends_with("checksum/configmap") => "the chart's ConfigMap changes".to_owned(),
            "volumes" | "volumeMounts" => "what it mounts changes".to_owned(),
            "env" | "envFrom" => "its variables change".to_owned(),
            "metadata" => "its labels or annotations change".to_owned(),
            _ => format!("its `{field}` changes"),
        });
    }
    for path in render::READ_ONLY_AT_THE_START {
        if fleets[0].global.at(path) != fleets[1].global.at(path) {
            reasons.push(format!("it reads `{path}` only when it starts"));
        }
    }
    let [before, after] = previews.map(|preview| (preview.config_map.get("data"), preview.secret.as_ref()));
    if !fleets[1].is_live() && before != after {
        reasons.push("its settings change, and `rollout` is not `live`".to_owned());
    } else if reasons.is_empty() {
        reasons.push("its scripts or its variables change".to_owned());
    }
    reasons.sort();
    reasons.dedup();
    reasons
}

fn compare_objects([old, new]: &[BTreeMap<String, Node>; 2], plan: &mut Plan) {
    let flat = |object: &Node| {
        let mut all = Settings::new();
        let mut rest = object.clone();
        for field in ["data", "stringData"].into_iter().filter(|_| object.str_at("kind") == Some("Secret")) {
            all.extend(
                object
                    .entries_at(field)
                    .map(|(key, value)| (format!("{field}.{key}"), Setting::hidden(value))),
            );
            rest.take(field);
        }
        // One rule more would shift all the others.
        if let Some(rules) = rest.take("rules") {
            for rule in rules.items() {
                let words = |field: &str| {
                    rule.items_at(field).iter().filter_map(Node::as_str).collect::<Vec<_>>().join(",")
                };
                let target =
                    ["apiGroups", "resources", "resourceNames", "nonResourceURLs"].map(words).join(" ");
                all.insert(
                    format!("rules[{}: {}]", target.trim(), words("verbs")),
                    Setting::plain("allowed"),
                );
            }
        }
        settings::flatten("", &rest, &[], &mut all);
        all
    };
    for (name, object) in new {
        match old.get(name) {
            Some(earlier) if earlier == object => {}
            Some(earlier) => add_changes(name, &flat(earlier), &flat(object), plan),
            None => plan.objects.push(Member {
                action: Action::Add,
                name: name.as_str().into(),
                remarks: Vec::new(),
                widens: Vec::new(),
            }),
        }
    }
    for (name, object) in old.iter().filter(|(name, _)| !new.contains_key(*name)) {
        let is_kept =
            object.at("metadata.annotations").is_some_and(|all| all.get("helm.sh/resource-policy").is_some());
        let remarks =
            if is_kept { vec!["stays in the cluster until you delete it".to_owned()] } else { Vec::new() };
        let mut widens = Vec::new();
        if object.str_at("kind") == Some("NetworkPolicy") && !is_kept {
            widens.push("no longer keeps other pods out".to_owned());
        }
        plan.objects.push(Member { action: Action::Remove, name: name.as_str().into(), remarks, widens });
    }
}
