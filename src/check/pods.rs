//! `pod`, `podPatches` and `pod_spec`: what would otherwise fail only when a job starts.

use super::kubernetes::{DNS_LABEL_RULE, WITH_A_SERVICE};
use super::pod_rules;
use crate::base::diagnostic::{Diagnostic, Id, Report, nearest, suggest};
use crate::base::node::{Node, table};
use crate::base::source::Span;
use crate::base::units;
use crate::catalog::field_checks::check_fields;
use crate::catalog::flags::{DISABLE_UMASK, LEGACY_EXECUTION, POD_SPEC};
use crate::catalog::kubernetes::{PatchKind, Type};
use crate::input::Input;
use crate::model::job_pod::{self, OWN_CONTAINERS, OWN_INIT_CONTAINERS};
use crate::model::{Fleet, PatchOrigin, PodPatch, Runner, flag_setting};
use crate::syntax::patch::{self, pod};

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

/// Each patch by itself.
pub fn patches(runner: &Runner, _: &Fleet, report: &mut Report) {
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
    let unpatched = job_pod::from_keys(kubernetes);
    let check = |report: &mut Report| {
        for patch in &runner.patches {
            entry(patch, report);
            if let Some(body) = &patch.body {
                self::body(patch, body, &unpatched, report);
            }
        }
    };
    if runner.flag(POD_SPEC) {
        return check(report);
    }
    for patch in runner.patches.iter().filter(|patch| patch.origin == PatchOrigin::PodSpec) {
        let help = format!("set `{POD_SPEC} = true` in `feature_flags`, or move the patch to `podPatches`");
        report.add(
            Id::InertPodSpec,
            patch.entry.span,
            "`pod_spec` has no effect without its feature flag",
            help,
        );
    }
    report.as_warnings(Id::InertPodSpec, PodPatch::IF_IT_RAN, check);
}

fn entry(patch: &PodPatch, report: &mut Report) {
    if patch.origin != PatchOrigin::PodSpec || !patch.entry.is_map() {
        return;
    }
    match ["patch", "patch_path"].map(|key| patch.entry.get(key).filter(|value| !value.is_empty())) {
        [Some(_), Some(path)] => {
            report.add(
                Id::BadPodPatch,
                path.key_place(),
                "a `pod_spec` entry has `patch` or `patch_path`, not both",
                "remove one",
            );
        }
        [None, None] => {
            report.add(
                Id::IgnoredValue,
                patch.entry.span,
                "this `pod_spec` entry has no patch",
                "put the fields into a YAML text under `patch`",
            );
        }
        _ => {}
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
    if path.is_empty() && operation.get("value").is_some_and(|value| !value.is_map()) {
        return report.add(
            Id::BadPodPatch,
            path.span,
            "an empty path is the whole of the pod's `spec`",
            "name a field, as in `/hostname`",
        );
    }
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

/// What shows only in the whole pod, once every patch is applied.
pub fn finished(runner: &Runner, report: &mut Report) {
    let Some(kubernetes) = runner.kubernetes() else { return };
    let is_patched = !runner.patches.is_empty() && runner.flag(POD_SPEC);
    // A patch that we cannot see could mend anything.
    let has_unseen_patch = is_patched
        && runner
            .patches
            .iter()
            .any(|patch| patch.entry.get("patch_path").is_some_and(|path| !path.is_empty()));
    if has_unseen_patch || !(is_patched || kubernetes.entries().any(|(key, _)| needs_the_whole_pod(key))) {
        return;
    }
    let errors = report.errors();
    whole_pod(runner, kubernetes, 0, report);
    if report.errors() == errors && kubernetes.get("service_container_security_context").is_some() {
        report.as_warnings(Id::BreaksSomeJobs, WITH_A_SERVICE, |report| {
            whole_pod(runner, kubernetes, 1, report)
        });
    }
}

/// The other keys are checked in full by themselves.
fn needs_the_whole_pod(key: &str) -> bool {
    const KEYS: [&str; 10] = [
        "affinity",
        "allow_privilege_escalation",
        "container_lifecycle",
        "dns_config",
        "dns_policy",
        "host_aliases",
        "pod_cpu_limit",
        "pod_memory_limit",
        "services",
        "volumes",
    ];
    KEYS.contains(&key) || key.ends_with("_security_context")
}

fn whole_pod(runner: &Runner, kubernetes: &Node, services_of_the_job: usize, report: &mut Report) {
    let mut pod = job_pod::complete(kubernetes, services_of_the_job);
    job_pod::apply_runner_settings(&mut pod, runner);
    if runner.flag(POD_SPEC) {
        if runner.patch_bodies().any(|(kind, _)| kind == PatchKind::Json) {
            add_what_every_job_gets(&mut pod);
        }
        pod = match pod::apply_in_any_order(pod, runner.patch_bodies()) {
            Ok(patched) => patched,
            Err((span, message)) => {
                let help = "correct the path, or make it a strategic patch, which adds what is missing";
                return report.add(
                    Id::BreaksSomeJobs,
                    span,
                    format!("for a job with no services, {message}"),
                    help,
                );
            }
        };
    }
    let Some(spec) = pod.get("spec") else { return };
    for container in spec.items_at("initContainers").iter().chain(spec.items_at("containers")) {
        if container.get("image").is_none_or(Node::is_empty) {
            no_image(container, runner, report);
        }
    }
    pod_rules::check(spec, kubernetes, report);
}

/// The model leaves out what a job decides, and a JSON patch may count on that being there.
fn add_what_every_job_gets(pod: &mut Node) {
    let variables: Vec<Node> = vec![table! { "name" => "CI" }; 100];
    let spec = pod.slot("spec");
    for (field, value) in [
        ("activeDeadlineSeconds", Node::from(3601_i64)),
        ("dnsPolicy", "ClusterFirst".into()),
        ("resources", Node::map()),
        ("imagePullSecrets", vec![table! { "name" => "registry" }].into()),
    ] {
        if spec.get(field).is_none() {
            spec.set(field, value);
        }
    }
    for list in ["initContainers", "containers"] {
        for container in spec.at_mut(list).into_iter().flat_map(Node::list_mut) {
            container.set("command", ["sh", "-c", "script"].map(Node::from).to_vec());
            if container.get("env").is_some() {
                container.set("env", variables.clone());
            }
        }
    }
}

fn no_image(container: &Node, runner: &Runner, report: &mut Report) {
    let Some(name) = container.get("name") else { return };
    let text = name.as_str().unwrap_or("");
    let refusal = |id: Id, reason: &str, help: &str| {
        Diagnostic::new(id, name.span, format!("`{text}` would have no image: {reason}"), help)
    };
    let with_flag = |flag: &str, effect: &str, help: &str| {
        let place = flag_setting(&runner.config, flag).map_or(Span::NONE, |(setting, _)| setting.place());
        refusal(Id::BadPod, &format!("{flag} {effect}"), help).also(place, "the flag")
    };
    report.push(match text {
        "init-permissions" if runner.flag(LEGACY_EXECUTION) => {
            with_flag(LEGACY_EXECUTION, "removes this container", "remove it from the patch, or turn the flag off")
        }
        "init-build-uid-gid-collector" if !runner.flag(DISABLE_UMASK) => {
            with_flag(DISABLE_UMASK, "is off, so no job has this container", "remove it from the patch, or turn the flag on")
        }
        "init-steps-bootstrap" => refusal(Id::BreaksSomeJobs, "only a job with steps has this container", "remove it from the patch"),
        _ if job_pod::service_number(text).is_some() => {
            let help = "use the `service_` keys, such as `service_container_security_context`, which reach every service";
            refusal(Id::BreaksSomeJobs, "only a job with so many services has this container", help)
        }
        _ => match nearest(text, OWN_CONTAINERS.into_iter().chain(OWN_INIT_CONTAINERS)) {
            Some(own) if own == text => refusal(Id::BadPod, "the patch replaces the runner's container", "make it a strategic patch"),
            near => {
                let help = near.map_or("add `image`".to_owned(), |near| format!("did you mean `{near}`? If not, add `image`"));
                let message = format!("`{text}` is none of the runner's containers, so it is a sidecar and needs an image");
                Diagnostic::new(Id::BadPod, name.span, message, help)
            }
        },
    });
}
