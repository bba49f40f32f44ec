//! The objects beside a manager's own two: those that we add, those of the chart, and its `extraObjects`.

use std::collections::BTreeMap;

use super::reach;
use super::result::{Action, Change, Member, Plan, Side};
use super::settings::{self, Setting, Settings};
use crate::base::diagnostic::quoted_list;
use crate::base::node::Node;
use crate::input::manifest;
use crate::model::{Fleet, chart_objects};

/// By their identities.
pub type Objects = BTreeMap<String, Node>;

pub fn identity(object: &Node) -> String {
    let place = manifest::namespace(object).map_or(String::new(), |namespace| format!("{namespace}/"));
    format!("{} {place}{}", object.str_at("kind").unwrap_or(""), manifest::name(object))
}

/// Adds what the releases' values make, for sides that were not rendered.
pub fn add_those_of_values(sides: [&Side<'_>; 2], objects: &mut [Objects; 2], plan: &mut Plan) {
    let fleets = || sides.into_iter().flat_map(|side| side.fleets);
    let knows_namespaces = fleets().all(|fleet| fleet.namespace.is_some());
    let made = sides.map(|side| {
        let mut made = Objects::new();
        for fleet in side.fleets {
            for mut object in fleet.release().map(chart_objects).unwrap_or_default() {
                if let Some(home) = fleet.namespace.clone().filter(|_| knows_namespaces)
                    && manifest::namespace(&object).is_none()
                {
                    object.set("metadata.namespace", home);
                }
                made.insert(identity(&object), object);
            }
        }
        made
    });
    let [old, new] = made;
    let tells_them = |fleet: &Fleet| fleet.release().is_some_and(|release| release.own_values().is_some());
    let has_release = |fleet: &Fleet| fleet.release().is_some();
    let mut untold: Vec<String> = Vec::new();
    if !sides[1].fleets.iter().all(has_release) {
        untold.extend(old.into_keys());
    } else if !sides[0].fleets.iter().all(has_release) {
        untold.extend(new.into_keys());
    } else if fleets().all(tells_them) {
        objects[0].extend(old);
        objects[1].extend(new);
    } else {
        // Of a rendered release we know only the token's Secret.
        for (all, mut made) in objects.iter_mut().zip([old, new]) {
            let others = made.extract_if(.., |_, object| object.get("apiVersion").is_some());
            untold.extend(others.map(|(identity, _)| identity));
            all.extend(made);
        }
    }
    if !untold.is_empty() {
        let names = quoted_list(&untold);
        plan.notes.insert(format!("Not compared: {names}, since only one side has the chart's values."));
    }
}

pub fn add_changes(subject: &str, old: &Settings, new: &Settings, plan: &mut Plan) {
    for (path, was, is) in settings::differences(old, new) {
        let shown = |setting: Option<&Setting>| setting.map(|setting| setting.shown.clone());
        let (subjects, setting) = (vec![subject.into()], path.to_owned());
        let (old, new) = (shown(was), shown(is));
        let widens = reach::of_object(path, old.as_ref(), new.as_ref());
        plan.other_changes.push(Change { subjects, setting, old, new, widens, cost: None });
    }
}

pub fn compare([old, new]: &[Objects; 2], plan: &mut Plan) {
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
