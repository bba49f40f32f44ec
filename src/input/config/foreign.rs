//! What the readers of claims and of the operator's resources share.

use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id};
use crate::base::node::Node;

/// Copies fields of a foreign document to ours, each keeping the name that its author used.
pub fn carry(from: &Node, to: &mut Node, fields: &[(&'static str, &str)]) {
    for (theirs, ours) in fields {
        if let Some(mut value) = from.at(theirs).cloned() {
            value.extra_mut().field = Some(theirs);
            to.set(ours, value);
        }
    }
}

/// Turns a runner's type and its group or project id into `gitlab` fields, if the three agree.
pub fn scope(
    from: &Node,
    [kind, group, project]: [&'static str; 3],
    runner: &mut Node,
    context: &mut Context,
) {
    let wanted = match from.str_at(kind) {
        Some("group_type") => Some(group),
        Some("project_type") => Some(project),
        _ => None,
    };
    let given = [group, project].into_iter().find_map(|field| Some((field, from.at(field)?)));
    if let (Some(first), Some(second)) = (from.at(group), from.at(project)) {
        let both = Diagnostic::new(
            Id::InvalidField,
            second.key,
            format!("`{group}` and `{project}` are both given"),
            "a runner belongs to one group or one project: keep one",
        );
        context.report.push(both.also(first.key, "the other"));
    } else if let Some(type_node) = from.at(kind)
        && wanted != given.map(|(field, _)| field)
    {
        let name = type_node.as_str().unwrap_or("");
        let (message, help) = match wanted {
            Some(wanted) => (
                format!("`{kind}` is `{name}`, which needs `{wanted}`"),
                format!("add `{wanted}`, or change the type"),
            ),
            None => (
                format!("`{kind}` is `{name}`, which takes no id"),
                "remove the id, or change the type".to_owned(),
            ),
        };
        context.report.add(Id::InvalidField, type_node.span, message, help);
    } else if let Some(type_node) = from.at(kind)
        && wanted.is_none()
    {
        runner.set("gitlab.instance", type_node.derive(true));
    } else {
        carry(from, runner, &[(group, "gitlab.group"), (project, "gitlab.project")]);
    }
}
