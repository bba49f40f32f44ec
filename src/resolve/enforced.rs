//! Puts `enforced` over a runner's other layers, and warns of what it overrides.

use std::collections::HashSet;

use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id, Report};
use crate::base::node::Node;
use crate::base::source::Span;
use crate::model::{Enforced, Fleet, Jobs};

use super::inherited::Inherited;
use super::layer::Layer;
use super::merge::{self, Rule};
use super::merged::Merged;
use super::pod;

/// What the enforced layers say with nothing under them.
pub struct Alone {
    pub enforced: Enforced,
    pub fields: Node,
}

pub fn alone(layers: &[Layer], fleet: &Fleet, report: &mut Report) -> Alone {
    let mut merged = Merged::new(&Inherited::default());
    // A merge forgets the removals, and the checks need them.
    let mut config = Node::map();
    for layer in layers {
        merged.apply(layer, &mut |_, _| {}, report);
        merge::join(&mut config, &layer.config, Rule::config(), &mut |_, _| {});
    }
    merged.apply_jobs(&Jobs::read(merged.fields().get("jobs")), fleet, report);
    let (section, pod, fields) = merged.into_parts();
    merge::join(&mut config, section.config(), Rule::config(), &mut |_, _| {});
    Alone { enforced: Enforced { config, pod: pod.and_then(|pod| pod::patch_for(&pod, None)) }, fields }
}

/// Applies `jobs`, which any layer may set, and then the enforced layers, which beat the keys that `jobs` stands for.
pub fn apply(merged: &mut Merged, layers: &[Layer], alone: &Alone, fleet: &Fleet, context: &mut Context) {
    let mut jobs = merged.fields().get("jobs").cloned().unwrap_or_else(Node::map);
    if let Some(enforced) = alone.fields.get("jobs") {
        merge::merge(&mut jobs, enforced, Rule::Fields);
    }
    merged.apply_jobs(&Jobs::read(Some(&jobs)), fleet, &mut context.report);

    // The environment's `enforced` overrides the set's without a warning.
    let mut enforced_places: HashSet<Span> = HashSet::new();
    for (index, layer) in layers.iter().enumerate() {
        let mut overridden: Vec<(Node, Span)> = Vec::new();
        let mut note = |old: &Node, new: &Node| {
            if old != new && !enforced_places.contains(&old.span) {
                overridden.push((old.clone(), new.place()));
            }
        };
        merged.apply(layer, &mut note, &mut context.report);
        for (old, place) in overridden {
            let message = format!("`enforced` overrides {}", context.sources.setting_name(old.key));
            let warning = Diagnostic::new(
                Id::EnforcedOverride,
                old.place().or(place),
                message,
                "remove it, or change `enforced`",
            );
            context.report.push(warning.label("never used").also(place, "enforced here"));
        }
        if index + 1 < layers.len() {
            let pod = layer.pod.as_ref().map(|change| change.as_written());
            for part in [&layer.config, &layer.fields].into_iter().chain(pod) {
                part.walk("", &mut |_, value| _ = enforced_places.insert(value.span));
            }
        }
    }
}
