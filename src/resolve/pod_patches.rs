//! A runner's `pod_spec`: the patch made from `pod`, the entries of `config`, then `podPatches`.

use std::collections::{HashMap, HashSet};

use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id, Report};
use crate::base::node::{Node, Text, table};
use crate::base::source::Span;
use crate::catalog::flags::POD_SPEC;
use crate::catalog::kubernetes::PatchKind;
use crate::model::{PatchOrigin, PodPatch, flag_setting};
use crate::syntax::{patch, yaml};

const POD_PATCH_NAME: &str = "runnermux-pod";

/// The two lists of patches, after a merge of layers.
#[derive(Clone, Copy)]
pub struct Lists<'a> {
    pod_spec: &'a [Node],
    pod_patches: &'a [Node],
}

impl<'a> Lists<'a> {
    pub fn of(config: &'a Node, fields: &'a Node) -> Self {
        Self { pod_spec: config.items_at("kubernetes.pod_spec"), pod_patches: fields.items_at("podPatches") }
    }
}

/// Reads patches. One that is given as text is parsed once, however many runners inherit it.
#[derive(Default)]
pub struct PatchReader {
    parsed: HashMap<(Span, Text, bool), Option<Node>>,
}

impl PatchReader {
    /// A runner's patches in the order in which they apply: the enforced ones last.
    pub fn collect(
        &mut self,
        from_pod: Option<Node>,
        all: Lists<'_>,
        enforced: Lists<'_>,
        is_flag_on: bool,
        context: &mut Context,
    ) -> Vec<PodPatch> {
        // Our own patches turn the flag on.
        let will_run = is_flag_on || from_pod.is_some() || !all.pod_patches.is_empty();
        let mut patches = Vec::new();
        let mut add = |origin: PatchOrigin, entry: Node, body: Option<Node>, is_enforced: bool| {
            let kind = PatchKind::named(entry.str_at("patch_type"));
            patches.push(PodPatch { origin, kind, entry, body, is_enforced });
        };
        if let Some(body) = from_pod {
            add(
                PatchOrigin::Pod,
                entry(&body, POD_PATCH_NAME.into(), "strategic".into(), &body),
                Some(body),
                false,
            );
        }
        let enforced_entries = Contents::of(enforced.pod_spec);
        for written in all.pod_spec {
            let text = written.get("patch").filter(|text| text.as_str().is_some() && !text.is_empty());
            let body = text.and_then(|text| self.body(text, will_run, context));
            add(PatchOrigin::PodSpec, written.clone(), body, enforced_entries.has(written));
        }
        let enforced_entries = Contents::of(enforced.pod_patches);
        for written in all.pod_patches {
            let Some((name, patch)) = written.get("name").zip(written.get("patch")) else {
                context.report.add(Id::InvalidField, written.span, "a pod patch needs `patch`", "add it");
                continue;
            };
            let kind = written.get("type").cloned().unwrap_or_else(|| "strategic".into());
            let body = self.body(patch, will_run, context);
            add(
                PatchOrigin::PodPatches,
                entry(written, name.clone(), kind, patch),
                body,
                enforced_entries.has(written),
            );
        }
        patches.sort_by_key(|patch| patch.is_enforced);
        patches
    }

    fn body(&mut self, written: &Node, will_run: bool, context: &mut Context) -> Option<Node> {
        let Some(text) = written.as_str() else { return Some(written.clone()) };
        let parse = || {
            let report = std::mem::take(&mut context.report);
            let body = patch::parse(written, context);
            let found = std::mem::replace(&mut context.report, report);
            for problem in found.into_diagnostics() {
                context.report.push(match problem.id {
                    _ if !will_run => problem.into_warning(Id::InertPodSpec, PodPatch::IF_IT_RAN),
                    // gitlab-runner takes the last of the two, as we do.
                    Id::DuplicateKey => problem.into_warning(Id::IgnoredValue, ""),
                    _ => problem,
                });
            }
            body.map(|body| as_applied(body, &mut context.report))
        };
        self.parsed.entry((written.span, text.into(), will_run)).or_insert_with(parse).clone()
    }
}

/// A JSON patch as gitlab-runner's lenient library takes it, which is what the guards must see.
/// A missing `value` is null, and `spec/hostname` is `/hostname`.
fn as_applied(mut body: Node, report: &mut Report) -> Node {
    if !body.is_list() {
        return body;
    }
    for operation in body.list_mut() {
        if matches!(operation.str_at("op"), Some("add" | "replace")) && operation.entry("value").is_none() {
            report.add(
                Id::IgnoredValue,
                operation.span,
                "this operation has no `value`, so it clears the field",
                "give it a `value`",
            );
            operation.set("value", Node::default());
        }
        for field in ["path", "from"] {
            let Some(path) = operation.at_mut(field) else { continue };
            let Some((skipped, rest)) = path.as_str().and_then(|text| text.split_once('/')) else { continue };
            if !skipped.is_empty() {
                report.add(
                    Id::IgnoredValue,
                    path.span,
                    format!("this path is taken for `/{rest}`"),
                    "begin it with `/`",
                );
                *path = path.derive(format!("/{rest}"));
            }
        }
    }
    body
}

/// Entries by all that they say. Its name alone does not make a patch the enforced one, because
/// entries of one name merge.
struct Contents(HashSet<String>);

impl Contents {
    fn of(entries: &[Node]) -> Self {
        Self(entries.iter().map(Self::text).collect())
    }

    fn text(entry: &Node) -> String {
        entry.canonical().to_json().to_string()
    }

    fn has(&self, entry: &Node) -> bool {
        !self.0.is_empty() && self.0.contains(&Self::text(entry))
    }
}

/// An entry of `pod_spec`, as gitlab-runner gets it.
fn entry(written: &Node, name: Node, kind: Node, patch: &Node) -> Node {
    let text = match patch.as_str() {
        Some(_) => patch.clone(),
        None => patch.derive(yaml::to_string(&patch.canonical())),
    };
    written.derive(table! { "name" => name, "patch_type" => kind, "patch" => text }).placed(written.place())
}

/// The `feature_flags` that make gitlab-runner apply patches, if `pod` or `podPatches` asks for them.
pub fn feature_flags(
    config: &Node,
    pod: Option<&Node>,
    patches: &[PodPatch],
    report: &mut Report,
) -> Option<Node> {
    let place = match patches.iter().find(|patch| patch.origin != PatchOrigin::PodSpec) {
        Some(ours) => ours.entry.place(),
        None if patches.is_empty() => pod.filter(|pod| !pod.is_empty())?.place(),
        None => return None,
    };
    match flag_setting(config, POD_SPEC) {
        Some((_, false)) if patches.is_empty() => return None,
        Some((off, false)) => {
            let message = format!("{POD_SPEC} is off, but the runner's pod needs it");
            let conflict = Diagnostic::new(
                Id::Conflict,
                off.place(),
                message,
                "remove the line that turns the flag off",
            );
            report.push(conflict.also(place, "needs a patch"));
        }
        Some((_, true)) => {}
        None => {
            for patch in patches.iter().filter(|patch| patch.origin == PatchOrigin::PodSpec) {
                let message = "this `pod_spec` entry was skipped for want of its flag, and will now run";
                let help = format!("if it should run, set {POD_SPEC} in `feature_flags`; if not, remove it");
                let woken = Diagnostic::new(Id::WokenPodSpec, patch.entry.span, message, help);
                report.push(woken.also(place, "this turns the flag on"));
            }
        }
    }
    Some(table! { POD_SPEC => true }.placed(place))
}
