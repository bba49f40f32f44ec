//! From plans to objects. Nothing here sees a file, a variable or a clock, so the same input
//! always gives the same bytes.

mod checksum;
pub mod companions;
mod config_map;
pub mod deployment;
mod patches;
mod readiness;
mod scripts;
mod settings;

use crate::base::context::Context;
use crate::base::diagnostic::Result;
use crate::base::node::Node;
use crate::input::chart::{CHECKSUM_ANNOTATION, Objects, Release};
use crate::input::manifest::{ObjectId, Stream};
use crate::resolve::Plan;
pub use patches::Evaluate;

/// A plan for a release whose objects are in the stream.
struct Manager<'a> {
    index: u16,
    plan: &'a Plan,
    objects: &'a Objects,
    secret: Option<ObjectId>,
}

pub fn render(plans: &[Plan], stream: &mut Stream, evaluate: &mut Evaluate<'_>, context: &mut Context) {
    let mut managers: Vec<Manager<'_>> = Vec::new();
    for (plan, index) in plans.iter().zip(0..) {
        let Some((release, objects)) =
            plan.release().and_then(|release| Some((release, release.objects.as_ref()?)))
        else {
            continue;
        };
        context.report.manager = Some(index);
        managers.push(Manager {
            index,
            plan,
            objects,
            secret: write(plan, release, objects, stream, context),
        });
    }
    for manager in &managers {
        context.report.manager = Some(manager.index);
        patches::apply(manager.plan.spec.items_at("patches"), stream, evaluate, context);
    }
    for manager in &managers {
        context.report.manager = Some(manager.index);
        let sealed = seal(manager, plans, stream, context);
        context.report.keep(sealed);
    }
    context.report.manager = None;
}

/// Whether a ConfigMap's entry is one of the scripts that we put there.
pub fn is_own_script(key: &str, text: &Node) -> bool {
    scripts::SCRIPTS.contains(&(key, text.as_str().unwrap_or("")))
}

/// Patches the release's two objects and adds ours. Returns the generated Secret.
fn write(
    plan: &Plan,
    release: &Release,
    objects: &Objects,
    stream: &mut Stream,
    context: &mut Context,
) -> Option<ObjectId> {
    stream.replace(objects.config_map.0, config_map::patched(&objects.config_map.1, plan, release));
    stream.replace(objects.deployment.0, deployment::patched(objects, plan));
    let secret = companions::secret(plan).map(|secret| stream.add(secret));
    for object in companions::in_job_namespaces(plan, &mut context.report) {
        stream.add(object);
    }
    secret
}

/// What depends on the finished objects: the checksum, the limits on size, and the warnings.
fn seal(manager: &Manager<'_>, plans: &[Plan], stream: &mut Stream, context: &mut Context) -> Result<()> {
    let (deployment_id, config_map_id) = (manager.objects.deployment.0, manager.objects.config_map.0);
    let mut get = |id: Option<ObjectId>| -> Result<Option<Node>> {
        Ok(id.map(|id| stream.get(id, context)).transpose()?.flatten())
    };
    let (deployment, config_map, secret) =
        (get(Some(deployment_id))?, get(Some(config_map_id))?, get(manager.secret)?);
    let (Some(mut deployment), Some(mut config_map)) = (deployment, config_map) else {
        return Err(config_map::removed_by_patch(manager.plan));
    };

    let checksum = checksum::of(&deployment, &config_map, secret.as_ref());
    *deployment.slot("spec.template.metadata.annotations").child(CHECKSUM_ANNOTATION) = checksum.into();
    stream.replace(deployment_id, deployment);

    std::iter::once(&config_map)
        .chain(&secret)
        .for_each(|object| config_map::check_size(object, &mut context.report));
    crate::resolve::silence(plans, &mut context.report);
    config_map::annotate_warnings(&mut config_map, manager.index, context);
    stream.replace(config_map_id, config_map);
    Ok(())
}
