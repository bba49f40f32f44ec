//! A runner's `pod_spec`: the patch made from `pod`, the hand-written entries, then `podPatches`.

use std::collections::HashMap;

use super::layers::State;
use super::{flag_setting, pod};
use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id};
use crate::base::node::{Node, Text, table};
use crate::base::source::Span;
use crate::catalog::flags::POD_SPEC;
use crate::catalog::kubernetes::PatchKind;
use crate::syntax::{patch, yaml};

const POD_PATCH_NAME: &str = "runnermux-pod";

#[derive(Clone, Copy, PartialEq)]
pub enum PatchOrigin {
    Pod,
    /// An entry of `config.kubernetes.pod_spec`.
    HandWritten,
    PodPatches,
}

pub struct PodPatch {
    pub origin: PatchOrigin,
    /// The entry as gitlab-runner gets it.
    pub entry: Node,
    pub kind: PatchKind,
    /// `None` if it is in a file of the manager's pod, or does not parse.
    pub body: Option<Node>,
    pub is_enforced: bool,
}

/// Patches given as text, parsed once however many runners inherit them.
#[derive(Default)]
pub struct Cache(HashMap<(Span, Text), Option<Node>>);

impl Cache {
    fn body(&mut self, written: &Node, context: &mut Context) -> Option<Node> {
        let Some(text) = written.as_str() else { return Some(written.clone()) };
        self.0.entry((written.span, text.into())).or_insert_with(|| patch::parse(written, context)).clone()
    }
}

/// Completes the runner's `pod_spec`, and turns its feature flag on if we added to it.
pub(super) fn collect(
    state: &mut State,
    enforced: &State,
    cache: &mut Cache,
    context: &mut Context,
) -> Vec<PodPatch> {
    let kubernetes = state.config.get("kubernetes").cloned().unwrap_or_default();
    let mut patches: Vec<PodPatch> = Vec::new();
    let mut add = |origin: PatchOrigin, entry: Node, body: Option<Node>, is_enforced: bool| {
        patches.push(PodPatch {
            origin,
            kind: PatchKind::named(entry.str_at("patch_type")),
            entry,
            body,
            is_enforced,
        });
    };
    let entry = |written: &Node, name: Node, kind: Node, patch: &Node| {
        let text = if patch.as_str().is_some() {
            patch.clone()
        } else {
            patch.derive(yaml::to_string(&patch.canonical()))
        };
        written
            .derive(table! { "name" => name, "patch_type" => kind, "patch" => text })
            .placed(written.place())
    };
    // Its body, not its name, makes a patch the enforced one: entries of one name merge.
    let is_among = |written: &Node, list: &[Node]| list.iter().any(|other| other == written);

    if let Some(rest) = pod::rest(&state.pod, &kubernetes) {
        add(
            PatchOrigin::Pod,
            entry(&rest, POD_PATCH_NAME.into(), "strategic".into(), &rest),
            Some(rest),
            false,
        );
    }
    for written in kubernetes.items_at("pod_spec") {
        let body = written
            .get("patch")
            .filter(|text| text.as_str().is_some_and(|text| !text.is_empty()))
            .and_then(|text| cache.body(text, context));
        add(
            PatchOrigin::HandWritten,
            written.clone(),
            body,
            is_among(written, enforced.config.items_at("kubernetes.pod_spec")),
        );
    }
    for written in state.fields.items_at("podPatches") {
        let Some((name, patch)) = written.get("name").zip(written.get("patch")) else {
            context.report.add(Id::InvalidField, written.span, "a pod patch needs `patch`", "add it");
            continue;
        };
        let kind = written.get("type").cloned().unwrap_or_else(|| "strategic".into());
        let is_enforced = is_among(written, enforced.fields.items_at("podPatches"));
        add(
            PatchOrigin::PodPatches,
            entry(written, name.clone(), kind, patch),
            cache.body(patch, context),
            is_enforced,
        );
    }
    patches.sort_by_key(|patch| patch.is_enforced);

    if !patches.is_empty() {
        state.config.slot("kubernetes.pod_spec").value =
            Node::from(patches.iter().map(|patch| patch.entry.clone()).collect::<Vec<Node>>()).value;
    }
    let ours = patches
        .iter()
        .find(|patch| patch.origin != PatchOrigin::HandWritten)
        .map(|patch| patch.entry.place());
    let wants_flag = Some(state.pod.place()).filter(|_| !state.pod.is_empty());
    if let Some(place) = ours.or(wants_flag.filter(|_| patches.is_empty())) {
        turn_flag_on(state, &patches, place, context);
    }
    patches
}

fn turn_flag_on(state: &mut State, patches: &[PodPatch], place: Span, context: &mut Context) {
    match flag_setting(&state.config, POD_SPEC) {
        Some((_, false)) if patches.is_empty() => return,
        Some((off, false)) => {
            let help = "remove the line that turns the flag off";
            context.report.push(
                Diagnostic::new(
                    Id::Conflict,
                    off.place(),
                    format!("{POD_SPEC} is off, but the runner's pod needs it"),
                    help,
                )
                .also(place, "needs a patch"),
            );
        }
        Some((_, true)) => {}
        None => {
            for patch in patches.iter().filter(|patch| patch.origin == PatchOrigin::HandWritten) {
                let help = format!("if it should run, set {POD_SPEC} in `feature_flags`; if not, remove it");
                let woken = Diagnostic::new(
                    Id::WokenPodSpec,
                    patch.entry.span,
                    "this `pod_spec` entry was skipped for want of its flag, and will now run",
                    help,
                );
                context.report.push(woken.also(place, "this turns the flag on"));
            }
        }
    }
    state.set_key("feature_flags", table! { POD_SPEC => true }.placed(place));
}
