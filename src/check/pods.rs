//! `pod`, `podPatches` and `pod_spec`: what would otherwise fail only when a job starts.

use super::kubernetes::{DNS_LABEL_RULE, requests_over_limits, toleration_effect};
use crate::base::diagnostic::{Id, Report, suggest};
use crate::base::node::Node;
use crate::base::units;
use crate::catalog::field_checks::{check_fields, check_required};
use crate::catalog::flags::POD_SPEC;
use crate::catalog::kubernetes::PatchKind;
use crate::catalog::kubernetes::Type;
use crate::input::Input;
use crate::model::job_pod::{self, OWN_CONTAINERS, OWN_INIT_CONTAINERS};
use crate::model::{Fleet, PatchOrigin, PodPatch, Runner};
use crate::syntax::patch;
use crate::syntax::patch::pod;
use indexmap::IndexSet;

const METADATA: [&str; 3] = ["labels", "annotations", "namespace"];

/// Each `pod` as it was written.
pub fn as_written(input: &Input, report: &mut Report) {
    for pod in input.pods() {
        let mut rest = pod.clone();
        // These become plain keys, and are checked as such.
        for field in [
            "metadata.labels",
            "metadata.annotations",
            "metadata.namespace",
            "spec.nodeSelector",
            "spec.serviceAccountName",
        ] {
            rest.remove(field);
        }
        check_fields(&rest, Type::POD, Id::BadPod, report);
        for (field, value) in pod
            .entries_at("metadata")
            .filter(|(field, _)| !METADATA.contains(&&***field) && Type("ObjectMeta").field(field).is_some())
        {
            let help = "remove it; a job's pod can be given `labels`, `annotations` and a `namespace`";
            report.add(
                Id::NotCarriedOver,
                value.key_place(),
                format!("gitlab-runner decides a job pod's `{field}`"),
                help,
            );
        }
    }
}

pub fn runner(runner: &Runner, _: &Fleet, report: &mut Report) {
    let Some(first) = runner.patches.first() else { return };
    let Some(kubernetes) = runner.kubernetes() else {
        if first.origin != PatchOrigin::PodSpec {
            report.add(
                Id::NotCarriedOver,
                first.entry.place(),
                format!("the `{}` executor makes no pod", runner.executor()),
                "give the runner `pod: null`, `podPatches: null` and no `jobs.timeout`",
            );
        }
        return;
    };
    let errors = report.errors();
    let unpatched = job_pod::complete(kubernetes, 0);
    for patch in &runner.patches {
        entry(patch, runner, report);
        if let Some(body) = &patch.body {
            self::body(patch, body, &unpatched, report);
        }
    }
    // A patch that names a job's service, or that we cannot see, leaves nothing sure to say.
    let Ok(pod) = pod::apply_in_any_order(unpatched, runner.patch_bodies()) else {
        return;
    };
    if report.errors() == errors && runner.patches.iter().all(|patch| patch.body.is_some()) {
        finished(&pod, report);
    }
}

fn entry(patch: &PodPatch, runner: &Runner, report: &mut Report) {
    if patch.origin != PatchOrigin::PodSpec || !patch.entry.is_map() {
        return;
    }
    let given = ["patch", "patch_path"]
        .iter()
        .filter(|key| patch.entry.get(key).is_some_and(|value| !value.is_empty()))
        .count();
    if given != 1 {
        report.add(
            Id::BadPodPatch,
            patch.entry.span,
            "a `pod_spec` entry needs exactly one of `patch` and `patch_path`",
            "give one of them",
        );
    }
    if !runner.flag(POD_SPEC) {
        let help = format!("set `{POD_SPEC} = true` in `feature_flags`, or move the patch to `podPatches`");
        report.add(
            Id::InertPodSpec,
            patch.entry.span,
            "`pod_spec` has no effect without its feature flag",
            help,
        );
    }
}

fn body(patch: &PodPatch, body: &Node, unpatched: &Node, report: &mut Report) {
    const HELP: &str = "correct the patch or its type; its root is the pod's `spec`";
    if patch.kind == PatchKind::Json {
        return match patch::operations(body) {
            Ok(_) => body.items().iter().for_each(|operation| json_operation(operation, report)),
            Err((span, message)) => report.add(Id::BadPodPatch, span, message, HELP),
        };
    }
    let probe = unpatched.get("spec").unwrap_or(unpatched);
    if let Err((span, message)) = patch::apply(probe, body, patch.kind, Type::POD_SPEC) {
        return report.add(Id::BadPodPatch, span, message, HELP);
    }
    if patch.origin != PatchOrigin::Pod {
        check_fields(body, Type::POD_SPEC, Id::BadPodPatch, report);
    }
    for (list, own) in [("containers", &OWN_CONTAINERS[..]), ("initContainers", &OWN_INIT_CONTAINERS[..])] {
        let Some(containers) = body.entry(list) else { continue };
        let replaces = containers.is_null()
            || containers.items().iter().any(|item| item.str_at("$patch") == Some("replace"));
        if patch.kind == PatchKind::Merge || replaces {
            report.add(
                Id::PatchWipesContainers,
                containers.key_place(),
                format!("this patch replaces all of `{list}`"),
                "make it a strategic patch, which merges containers by name",
            );
        } else {
            containers.items().iter().for_each(|item| container(item, own, patch.origin, report));
        }
    }
}

fn json_operation(operation: &Node, report: &mut Report) {
    let (Some(path), mut of) = (operation.get("path"), Type::POD_SPEC) else { return };
    for step in path.as_str().unwrap_or("").split('/').skip(1) {
        let Some(inner) = of.item().or(of.map_value()).or(of.field(step).map(|field| field.of)) else {
            let (id, help) = match step {
                "spec" | "metadata" if of == Type::POD_SPEC => (
                    Id::BadPodPatch,
                    "the root of a pod patch is the pod's `spec`: start the path below it".to_owned(),
                ),
                _ => (
                    Id::UnknownKubernetesField,
                    suggest(step, of.fields().iter().map(|field| field.name), "correct the path"),
                ),
            };
            return report.add(id, path.span, format!("`{step}` is not a field of a {}", of.0), help);
        };
        of = inner;
    }
    if let Some(value) = operation.get("value") {
        check_fields(value, of, Id::BadPodPatch, report);
    }
}

fn container(container: &Node, own: &[&str], origin: PatchOrigin, report: &mut Report) {
    let Some((node, name)) = container
        .get("name")
        .and_then(|name| Some((name, name.as_str()?)))
        .filter(|(_, name)| !own.contains(name))
    else {
        return;
    };
    if job_pod::service_number(name).is_some() && origin == PatchOrigin::Pod {
        report.add(
            Id::BadPod,
            node.span,
            format!("`{name}` is the name of a job's service container"),
            "give the sidecar another name",
        );
    } else if OWN_CONTAINERS.contains(&name) || OWN_INIT_CONTAINERS.contains(&name) {
        report.add(
            Id::BadPod,
            node.span,
            format!("`{name}` is in the wrong list"),
            "`build` and `helper` are `containers`, and `init-permissions` is one of the `initContainers`",
        );
    } else if !units::is_dns_label(name) {
        report.add(
            Id::BadName,
            node.span,
            format!("`{name}` is not the name of a container"),
            DNS_LABEL_RULE,
        );
    }
}

fn no_image(container: &Node, own: &[&str], report: &mut Report) {
    let Some(name) = container.get("name") else { return };
    let text = name.as_str().unwrap_or("");
    let help = crate::base::diagnostic::nearest(text, own.iter().copied())
        .map_or("add `image`".to_owned(), |near| format!("did you mean `{near}`? If not, add `image`"));
    report.add(
        Id::BadPod,
        name.span,
        format!("`{text}` is none of the runner's containers, so it is a sidecar and needs an image"),
        help,
    );
}

/// What shows only once every patch is applied.
fn finished(pod: &Node, report: &mut Report) {
    let Some(spec) = pod.get("spec") else { return };
    check_required(spec, Type::POD_SPEC, report);
    spec.items_at("tolerations")
        .iter()
        .filter_map(|toleration| toleration.get("effect"))
        .for_each(|effect| toleration_effect(effect, report));
    let volumes: IndexSet<&str> =
        spec.items_at("volumes").iter().filter_map(|volume| volume.str_at("name")).collect();
    for name in spec.items_at("volumes").iter().filter_map(|volume| volume.get("name")) {
        if let Some(text) = name.as_str().filter(|text| !units::is_dns_label(text) && !units::is_opaque(text))
        {
            report.add(
                Id::BadName,
                name.place(),
                format!("`{text}` is not the name of a volume"),
                DNS_LABEL_RULE,
            );
        }
    }
    for (list, own) in [("containers", &OWN_CONTAINERS[..]), ("initContainers", &OWN_INIT_CONTAINERS[..])] {
        for container in spec.items_at(list) {
            let name = container.str_at("name").unwrap_or("");
            if container.get("image").is_none()
                && job_pod::service_number(name).is_none()
                && !own.contains(&name)
            {
                no_image(container, own, report);
            }
            if let Some(resources) = container.get("resources") {
                requests_over_limits(resources, report);
            }
            let mounted = container
                .items_at("volumeMounts")
                .iter()
                .filter_map(|mount| mount.get("name"))
                .filter(|name| !name.span.is_none());
            for (node, name) in mounted
                .filter_map(|node| Some((node, node.as_str()?)))
                .filter(|(_, name)| !volumes.contains(name))
            {
                report.add(
                    Id::BadPod,
                    node.span,
                    format!("the pod has no volume called `{name}`"),
                    suggest(name, volumes.iter().copied(), "add it to `volumes`"),
                );
            }
        }
    }
}
