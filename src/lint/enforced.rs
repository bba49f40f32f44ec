//! Ways round `enforced`: keys that let a job choose, narrower keys, and pod patches.
//!
//! We do not guess from a patch's text what it does. We apply it to a model of the job's pod, and
//! look whether the enforced settings are still there.

use indexmap::IndexMap;

use crate::diagnostic::{Diagnostic, Id, Report};
use crate::node::{Node, table};
use crate::patch::{self, Kind};
use crate::plan::{Destination, Plan, PodPatch, Runner, job_pod};
use crate::source::Span;

/// A patch may address a job's services by number, so it is tried on pods with up to so many.
const MOST_SERVICES: usize = 3;

pub fn runner(runner: &Runner, _: &Plan, report: &mut Report) {
    let Some(kubernetes) = runner.kubernetes() else { return };
    let nothing = Node::map();
    let keys = runner.enforced.config.get("kubernetes").unwrap_or(&nothing);
    overwrites(runner, kubernetes, keys, report);

    let has_contexts = kubernetes.entries().any(|(key, _)| key.ends_with("_container_security_context"));
    let is_enforced_anywhere = !keys.is_empty()
        || runner.enforced.pod.is_some()
        || runner.patches.iter().any(|patch| patch.is_enforced);
    if is_enforced_anywhere && (has_contexts || !runner.patches.is_empty()) {
        let pins = Pins::of(runner, keys);
        if !pins.is_empty() {
            pins.check(kubernetes, &runner.patches, report);
        }
    }
}

fn bypass(place: Span, message: String, enforced: &Node) -> Diagnostic {
    Diagnostic::new(Id::EnforcedBypass, place, message, "remove it, or change `enforced`")
        .also(enforced.place(), "enforced here")
}

fn overwrites(runner: &Runner, kubernetes: &Node, enforced: &Node, report: &mut Report) {
    let is_on = |value: &Node| !value.is_empty() && value.as_bool() != Some(false);
    let plain = kubernetes
        .entries()
        .filter(|(_, value)| is_on(value))
        .map(|(key, value)| (&**key, value.key_place()));
    let secret = runner.secrets.iter().filter_map(|secret| match secret.destination {
        Destination::Key(key) => Some((key.short_path().strip_prefix("kubernetes.")?, secret.stored.span)),
        Destination::JobVariable(_) => None,
    });
    for (key, place) in plain.chain(secret).filter(|(key, _)| enforced.entry_at(key).is_none()) {
        let subject = match key {
            "namespace_per_job" => Some("namespace"),
            _ if key.contains("_container_security_context.") => key.rsplit('.').next(),
            _ => key.strip_suffix("_overwrite_allowed").or(key.strip_suffix("_overwrite_max_allowed")),
        };
        if let Some((subject, value)) = subject.and_then(|subject| Some((subject, enforced.entry(subject)?)))
        {
            report.push(bypass(place, format!("`{key}` gets round the enforced `{subject}`"), value));
        }
    }
}

/// What `enforced` demands of a job's pod.
struct Pins {
    /// Settings that must be there, by path.
    exact: IndexMap<String, Node>,
    /// Settings of a security context that no container may contradict, by their path in it.
    everywhere: Vec<(String, Node)>,
    /// Where `enforced` removes all `host_path` volumes.
    no_host_paths: Option<Node>,
}

impl Pins {
    fn of(runner: &Runner, keys: &Node) -> Self {
        let mut exact = job_pod::leaves(&job_pod::from_keys(keys));
        let patches = runner
            .patches
            .iter()
            .filter(|patch| patch.is_enforced && patch.kind != Kind::Json)
            .filter_map(|patch| patch.body.as_ref());
        for body in runner.enforced.pod.iter().chain(patches) {
            exact.extend(job_pod::leaves(&table! { "spec" => body.clone() }));
        }
        exact.retain(|path, _| path.starts_with("spec."));

        let of_the_pod = exact.iter().filter_map(|(path, value)| {
            Some((path.strip_prefix("spec.securityContext.")?.to_owned(), value.clone()))
        });
        let forbidden =
            [("privileged", "privileged"), ("allow_privilege_escalation", "allowPrivilegeEscalation")]
                .into_iter()
                .filter_map(|(key, field)| {
                    Some((
                        field.to_owned(),
                        keys.get(key).filter(|value| value.as_bool() == Some(false))?.clone(),
                    ))
                });
        let everywhere = of_the_pod.chain(forbidden).collect();
        let no_host_paths = keys
            .entry("volumes")
            .filter(|all| all.is_null())
            .or(keys.entry_at("volumes.host_path").filter(|list| list.is_null()));
        Self { exact, everywhere, no_host_paths: no_host_paths.cloned() }
    }

    fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.no_host_paths.is_none()
    }

    /// Each way in which a pod falls short: the setting's path, its place if it has one, and the pin.
    fn broken(&self, pod: &Node) -> Vec<(String, Span, &Node)> {
        let leaves = job_pod::leaves(pod);
        let mut broken: Vec<(String, Span, &Node)> = Vec::new();
        for (path, pin) in &self.exact {
            let found = leaves.get(path);
            if found != Some(pin) && !(pin.is_null() && found.is_none()) {
                broken.push((path.clone(), found.map(Node::place).unwrap_or_default(), pin));
            }
        }
        for (path, value) in leaves.iter().filter(|(path, value)| self.exact.get(*path) != Some(value)) {
            let lower = path.to_lowercase();
            let in_container = lower.split_once("].securitycontext.").map(|(_, field)| field);
            let contradicted = self.everywhere.iter().find(|(field, pin)| {
                in_container.is_some_and(|own| own.eq_ignore_ascii_case(field)) && pin != value
            });
            let pin = contradicted
                .map(|(_, pin)| pin)
                .or(self.no_host_paths.as_ref().filter(|_| lower.contains("].hostpath.")));
            broken.extend(pin.map(|pin| (path.clone(), value.place(), pin)));
        }
        broken
    }

    fn check(&self, kubernetes: &Node, patches: &[PodPatch], report: &mut Report) {
        let Some(any_pin) = self.exact.values().next().or(self.no_host_paths.as_ref()) else { return };
        let untrusted = || patches.iter().filter(|patch| !patch.is_enforced);
        for path in
            untrusted().filter_map(|patch| patch.entry.get("patch_path")).filter(|path| !path.is_empty())
        {
            report.push(bypass(
                path.key_place(),
                "a patch in a file cannot be checked against `enforced`".to_owned(),
                any_pin,
            ));
        }
        // A JSON patch can test the pod first, and act only on one that the model is not.
        for operation in untrusted()
            .filter(|patch| patch.kind == Kind::Json)
            .filter_map(|patch| patch.body.as_ref())
            .flat_map(Node::items)
        {
            let text = operation.to_json().to_string().to_lowercase();
            let touched = self.everywhere.iter().find(|(field, pin)| {
                let (field, pin) = (field.to_lowercase(), pin.to_json().to_string());
                let is_target = operation
                    .str_at("path")
                    .is_some_and(|path| path.to_lowercase().ends_with(&format!("/{field}")));
                (is_target
                    && operation.get("value").map(|value| value.to_json().to_string()).as_ref() != Some(&pin))
                    || text.matches(&format!("\"{field}\":")).count()
                        > text.matches(&format!("\"{field}\":{pin}")).count()
            });
            if let Some((field, pin)) = touched {
                return report.push(bypass(
                    operation.span,
                    format!("this operation changes the enforced `{field}`"),
                    pin,
                ));
            }
        }

        let mut failure: Option<Span> = None;
        let mut was_checked = false;
        for services in [1, 0].into_iter().chain(2..=MOST_SERVICES) {
            let pod = match job_pod::patched(kubernetes, patches, services) {
                Ok(pod) => pod,
                Err((span, _)) => {
                    failure = Some(span);
                    continue;
                }
            };
            was_checked = true;
            let broken = self.broken(&pod);
            for (path, place, pin) in broken.iter().take(1) {
                let culprit =
                    untrusted().rfind(|patch| patch.body.is_some()).map(|patch| patch.entry.place());
                let place = if *place == pin.place() { Span::NONE } else { *place };
                report.push(bypass(
                    place.or(culprit.unwrap_or_default()),
                    format!("`{path}` would not be as `enforced` says"),
                    pin,
                ));
            }
            if !broken.is_empty() || patches.iter().all(|patch| patch.kind != Kind::Json) {
                return;
            }
        }
        // Another kind of patch that fails does so for every job, and is reported as that.
        if let Some(span) = failure.filter(|_| {
            !was_checked
                && untrusted().any(|patch| {
                    patch.kind == Kind::Json
                        && patch.body.as_ref().is_some_and(|body| patch::operations(body).is_ok())
                })
        }) {
            report.push(bypass(
                span,
                "this operation depends on the job, so it cannot be checked against `enforced`".to_owned(),
                any_pin,
            ));
        }
    }
}
