//! A job's whole pod: what the keys put there, and what gitlab-runner adds by itself.

use super::{container, copy, copy_resources, is_windows, volumes, with_services};
use crate::base::node::{Node, table};
use crate::base::units;

const DROPPED_BY_DEFAULT: &str = "NET_RAW";

/// The pod of a job with `extra_services` services of its own, before any patch. What only a job
/// decides has a stand-in. Lists are in gitlab-runner's order, and an empty field is there only if
/// it is in the real pod, because a JSON patch depends on both.
pub fn complete(kubernetes: &Node, extra_services: usize) -> Node {
    let mut pod = with_services(kubernetes, kubernetes, extra_services);
    let helper_image =
        kubernetes.str_at("helper_image").filter(|image| !image.is_empty()).unwrap_or("gitlab-runner-helper");
    let own_mount = |name: &str, path: &str| {
        let is_taken = volumes(kubernetes).any(|(_, volume)| {
            volume.str_at("mount_path").is_some_and(|own| units::clean_path(own) == path)
                || volume.str_at("name") == Some(name)
        });
        if is_taken { None } else { Some(table! { "name" => name, "mountPath" => path }) }
    };
    let before: Vec<Node> = ["scripts", "logs"]
        .iter()
        .filter_map(|name| own_mount(name, &format!("/{name}-job-variable")))
        .collect();
    let repo = own_mount("repo", "/builds");
    let helper = container(kubernetes, "helper", "helper");
    let mounts: Vec<Node> =
        before.iter().chain(helper.items_at("volumeMounts")).chain(&repo).cloned().collect();

    for container in pod.slot("spec.initContainers").list_mut() {
        copy_resources(kubernetes, "helper_", container);
    }
    for container in pod.slot("spec.containers").list_mut() {
        copy(kubernetes, "container_lifecycle", container, "lifecycle");
        container.set("stdin", true);
    }
    for list in ["spec.initContainers", "spec.containers"] {
        for container in pod.slot(list).list_mut() {
            if container.get("image").is_none() {
                container.set(
                    "image",
                    if container.str_at("name") == Some("build") { "job-image" } else { helper_image },
                );
            }
            if !matches!(container.str_at("name"), Some("helper" | "init-permissions")) {
                container.slot("env").list_mut();
            }
            container.slot("resources").map_mut();
            container.slot("securityContext").map_mut();
            if !is_windows(kubernetes) {
                drop_by_default(container);
            }
            container.set("volumeMounts", mounts.clone());
        }
    }
    let own_volumes = repo
        .iter()
        .chain(&before)
        .filter_map(|mount| Some(table! { "name" => mount.get("name")?.clone(), "emptyDir" => Node::map() }));
    pod.slot("spec.volumes").list_mut().extend(own_volumes);
    pod.slot("spec.affinity").map_mut();
    pod.slot("spec.securityContext").map_mut();
    pod.set("spec.restartPolicy", "Never");
    pod
}

/// Beside a `cap_drop`, gitlab-runner drops it too, but in no fixed order, so the model leaves that list as written.
fn drop_by_default(container: &mut Node) {
    let added = container.items_at("securityContext.capabilities.add");
    if container.at("securityContext.capabilities.drop").is_none()
        && !added.iter().any(|capability| capability.as_str() == Some(DROPPED_BY_DEFAULT))
    {
        container.set("securityContext.capabilities.drop", vec![Node::from(DROPPED_BY_DEFAULT)]);
    }
}

/// Whether a setting of the pod is one that gitlab-runner makes though nobody asked.
pub fn is_default(path: &str, value: &Node) -> bool {
    path.ends_with("].securityContext.capabilities.drop") && value.items() == [Node::from(DROPPED_BY_DEFAULT)]
}
