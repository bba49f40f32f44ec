//! Values of `[runners.kubernetes]` that Kubernetes would refuse.

use std::collections::{HashMap, HashSet};

use crate::base::diagnostic::{Diagnostic, Id, Report, suggest};
use crate::base::node::Node;
use crate::base::units;
use crate::catalog::field_checks::quantity;
use crate::model::job_pod::{self, RESOURCES};
use crate::model::{Fleet, Runner};

const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
const LABEL_RULE: &str = "use up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";
pub(super) const DNS_LABEL_RULE: &str =
    "use up to 63 lower-case letters, digits and `-`, with no `-` at either end";

pub fn runner(runner: &Runner, fleet: &Fleet, report: &mut Report) {
    runner_labels(&runner.config, report);
    label_count(runner, fleet, report);
    let Some(kubernetes) = runner.kubernetes() else { return };
    resources(kubernetes, report);
    names(kubernetes, report);
    volumes(kubernetes, report);
    labels(kubernetes, report);
    tolerations(kubernetes, report);
    patterns(kubernetes, report);
}

/// A string that is there, and that neither Helm nor a job's variables will change.
fn literal(node: &Node) -> Option<&str> {
    node.as_str().filter(|text| !text.is_empty() && !units::is_opaque(text))
}

pub(super) fn request_over_limit(resource: &str, request: &Node, limit: &Node, report: &mut Report) {
    let size = |node: &Node| units::quantity(&node.scalar_text()?);
    if size(request).zip(size(limit)).is_some_and(|(request, limit)| request > limit && limit > 0.0) {
        let [wanted, allowed] = [request, limit].map(|node| node.scalar_text().unwrap_or_default());
        let help = format!("raise the limit to {wanted} or more, or lower the request");
        let over = Diagnostic::new(
            Id::RequestOverLimit,
            request.place(),
            format!("the request for {resource} is above its limit"),
            help,
        );
        report.push(over.label(format!("more than {allowed}")).also(limit.place(), "the limit"));
    }
}

/// The same for a Kubernetes `resources` field.
pub(super) fn requests_over_limits(resources: &Node, report: &mut Report) {
    for (resource, request) in resources.entries_at("requests") {
        if let Some(limit) = resources.get("limits").and_then(|limits| limits.get(resource)) {
            request_over_limit(resource, request, limit, report);
        }
    }
}

fn resources(kubernetes: &Node, report: &mut Report) {
    for (name, value) in kubernetes.entries().filter(|(_, value)| value.as_str().is_some()) {
        let bound = name.trim_end_matches("_overwrite_max_allowed");
        let Some(subject) = bound.strip_suffix("_limit").or(bound.strip_suffix("_request")) else { continue };
        let Some((resource, _)) = RESOURCES.iter().find(|(_, key)| subject.ends_with(key)) else { continue };
        quantity(value, resource, report);
        if name.ends_with("_request")
            && let Some(limit) = kubernetes.get(&format!("{subject}_limit"))
        {
            request_over_limit(resource, value, limit, report);
        }
    }
}

fn names(kubernetes: &Node, report: &mut Report) {
    if let Some(namespace) = kubernetes
        .get("namespace")
        .filter(|node| literal(node).is_some_and(|name| !units::is_dns_label(name)))
    {
        report.add(Id::BadName, namespace.place(), "this is not the name of a namespace", DNS_LABEL_RULE);
    }
    let objects = ["service_account", "priority_class_name", "runtime_class_name"]
        .into_iter()
        .filter_map(|key| kubernetes.get(key));
    for name in objects.filter(|node| literal(node).is_some_and(|name| !units::is_dns_name(name))) {
        report.add(
            Id::BadName,
            name.place(),
            "this is not the name of a Kubernetes object",
            "use lower-case letters, digits, `-` and `.`",
        );
    }
    let contexts = kubernetes.entries().filter(|(key, _)| key.ends_with("_security_context"));
    for profile in contexts
        .flat_map(|(_, context)| ["seccomp_profile", "app_armor_profile"].map(|key| context.get(key)))
        .flatten()
    {
        if profile.str_at("type") == Some("Localhost")
            && profile.get("localhost_profile").is_none_or(Node::is_empty)
        {
            report.add(
                Id::MissingKey,
                profile.place(),
                "a `Localhost` profile needs `localhost_profile`",
                "add it, or use `RuntimeDefault`",
            );
        }
    }
}

/// A warning, since Go reads a few patterns that this parser does not.
fn patterns(kubernetes: &Node, report: &mut Report) {
    for (key, value) in kubernetes.entries().filter(|(key, _)| key.ends_with("_overwrite_allowed")) {
        let mistake = value
            .as_str()
            .filter(|text| !text.contains("{{"))
            .and_then(|text| regex_syntax::ast::parse::Parser::new().parse(text).err());
        if let Some(error) = mistake {
            report.add(
                Id::BadPattern,
                value.place(),
                format!("`{key}` is not a regular expression: {}", error.kind()),
                "write `.*` for anything, and anchor a name as in `^ci-.*$`",
            );
        }
    }
}

fn volumes(kubernetes: &Node, report: &mut Report) {
    let mut paths: HashMap<String, &Node> = HashMap::new();
    let mut names: HashMap<&str, (&str, &Node)> = HashMap::new();
    let known = crate::catalog::keys::kubernetes().child("volumes");
    for (kind, volume) in job_pod::volumes(kubernetes)
        .filter(|(kind, volume)| volume.is_map() && known.is_some_and(|known| known.child(kind).is_some()))
    {
        // Such a key is reported as unknown.
        let is_misspelt =
            |key: &str| volume.entries().any(|(other, _)| strsim::osa_distance(key, other) == 1);
        let extra: &[&str] = match kind {
            "nfs" => &["server", "path"],
            "csi" => &["driver"],
            _ => &[],
        };
        if let Some(missing) = ["name", "mount_path"]
            .iter()
            .chain(extra)
            .find(|key| volume.get(key).is_none_or(Node::is_empty) && !is_misspelt(key))
        {
            report.add(
                Id::MissingKey,
                volume.span,
                format!("this `{kind}` volume needs `{missing}`"),
                format!("add `{missing}`"),
            );
        }
        if let Some(size) = volume.get("size_limit").filter(|size| size.as_str().is_some()) {
            quantity(size, "size_limit", report);
        }
        if let Some((path, text)) = volume
            .get("mount_path")
            .and_then(|path| Some((path, path.as_str().filter(|text| !text.is_empty())?)))
            && let Some(first) = paths.insert(units::clean_path(text), path)
        {
            let twice = Diagnostic::new(
                Id::DuplicateMount,
                path.place(),
                format!("two volumes are mounted at `{text}`"),
                "remove one, or give it another `mount_path`",
            );
            report.push(twice.also(first.place(), "the first"));
        }
        let Some((name, text)) = volume.get("name").and_then(|name| Some((name, literal(name)?))) else {
            continue;
        };
        if !units::is_dns_label(text) {
            report.add(
                Id::BadName,
                name.place(),
                format!("`{text}` is not the name of a volume"),
                DNS_LABEL_RULE,
            );
        }
        // One claim may be mounted several times.
        if let Some((_, first)) =
            names.insert(text, (kind, name)).filter(|(other, _)| (*other, kind) != ("pvc", "pvc"))
        {
            let twice = Diagnostic::new(
                Id::DuplicateMount,
                name.place(),
                format!("two volumes are called `{text}`"),
                "rename one, or mount it twice through `pod`",
            );
            report.push(twice.also(first.place(), "the first"));
        }
    }
}

fn labels(kubernetes: &Node, report: &mut Report) {
    for map in ["node_selector", "pod_labels", "pod_annotations"] {
        for (key, value) in kubernetes.entries_at(map).filter(|(_, value)| !value.is_map()) {
            let checked = if map == "pod_annotations" { key.to_lowercase() } else { key.to_string() };
            if !units::is_label_key(&checked) && !units::is_opaque(key) {
                report.add(
                    Id::BadLabel,
                    value.key_place(),
                    format!("`{key}` cannot be a key of `{map}`"),
                    format!("after an optional `domain/`, {LABEL_RULE}"),
                );
            }
            if map != "pod_annotations" && literal(value).is_some_and(|text| !units::is_label_value(text)) {
                let id = if map == "pod_labels" { Id::ChangedLabel } else { Id::BadLabel };
                report.add(
                    id,
                    value.place(),
                    format!("the value of `{key}` is not a label's value"),
                    LABEL_RULE,
                );
            }
        }
    }
}

/// gitlab-runner's own `labels`, at the top of the file or in a runner.
pub(super) fn runner_labels(owner: &Node, report: &mut Report) {
    let is_plain =
        |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    for (key, value) in owner.entries_at("labels") {
        let is_good_key = (3..=65).contains(&key.len()) && is_plain(key) && !key.starts_with(['.', '-']);
        let is_good_value = value
            .as_str()
            .is_none_or(|text| units::is_opaque(text) || (1..=256).contains(&text.len()) && is_plain(text));
        if !is_good_key || !is_good_value {
            let help = "use letters, digits, `.`, `_` and `-`: 3 to 65 for a key, and 1 to 256 for a value";
            report.add(Id::BadLabel, value.key_place(), format!("`{key}` is not a valid runner label"), help);
        }
    }
}

/// `register` never sees the two together, and the manager would refuse the whole file.
fn label_count(runner: &Runner, fleet: &Fleet, report: &mut Report) {
    const MOST_LABELS: usize = 32;
    let (own, global) = (runner.config.get("labels"), fleet.global.get("labels"));
    let Some(place) = own.or(global).map(Node::place) else { return };
    let names: HashSet<_> =
        own.into_iter().chain(global).flat_map(Node::entries).map(|(name, _)| name).collect();
    if names.len() > MOST_LABELS {
        report.add(
            Id::BadLabel,
            place,
            format!("with the global ones there are {} runner labels", names.len()),
            format!("keep {MOST_LABELS} at most"),
        );
    }
}

fn tolerations(kubernetes: &Node, report: &mut Report) {
    for (taint, effect) in kubernetes.entries_at("node_tolerations").filter(|(_, effect)| !effect.is_map()) {
        toleration_effect(effect, report);
        let is_valid = match taint.split_once('=') {
            Some((key, value)) => units::is_label_key(key) && units::is_label_value(value),
            None => taint.is_empty() || units::is_label_key(taint),
        };
        if !is_valid && !units::is_opaque(taint) {
            report.add(
                Id::BadToleration,
                effect.key_place(),
                format!("`{taint}` is not a taint"),
                "write `key=value` or `key`, and give the effect as its value",
            );
        }
    }
}

pub(super) fn toleration_effect(effect: &Node, report: &mut Report) {
    if let Some(text) = literal(effect).filter(|text| !EFFECTS.contains(text)) {
        report.add(
            Id::BadToleration,
            effect.place(),
            format!("`{text}` is not a taint's effect"),
            suggest(text, EFFECTS, ""),
        );
    }
}
