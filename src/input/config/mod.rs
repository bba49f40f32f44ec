//! Configuration as it was written. Every format becomes a [`Set`]: the `spec` of a RunnerSet,
//! with field names in their proper case and each value's place kept.

pub mod claim;
mod conform;
mod file_text;
mod operator;
pub mod placeholders;
mod runner_set;
pub mod sections;
pub mod template;

use std::path::PathBuf;

use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id, nearest};
use crate::base::node::{Node, Text};
use crate::base::source::{SourceId, Span};
use crate::catalog::{foreign, runner_set as own};
use crate::input::loader::Loader;

pub use conform::proper_case;
pub use runner_set::{check_ways, layers, layers_and_filling, own_layers};

#[derive(Clone)]
pub struct Set {
    pub kind: Kind,
    pub spec: Node,
    pub span: Span,
    /// For a claim: the directory directly under `--claims` that it is in.
    pub directory: Option<Text>,
    /// Whether some of the document had to be dropped.
    pub has_errors: bool,
}

impl Set {
    pub fn new(kind: Kind, spec: Node, span: Span) -> Self {
        Self { kind, spec, span, directory: None, has_errors: false }
    }

    /// Whether it holds only settings, in every environment, so that several managers can share it.
    pub fn has_no_runners(&self) -> bool {
        let overlays = self.spec.entries_at("environments").map(|(_, overlay)| overlay);
        std::iter::once(&self.spec).chain(overlays).all(|spec| spec.items_at("runners").is_empty())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    RunnerSet,
    Claim,
    Operator,
    /// An old release of the chart, which only `import` makes a set of.
    Release,
    /// A `config.toml` or a template, with its text.
    Toml(SourceId),
}

/// Where a document came from. Paths in it are relative to `directory`.
pub struct Origin<'a, 'files> {
    pub directory: PathBuf,
    pub loader: &'a mut Loader<'files>,
}

/// What a YAML or JSON document is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    RunnerSet,
    Claim,
    Runner,
    MultiRunner,
    /// Meant as one of the above, but with a wrong or missing `kind`.
    Misnamed,
    /// Any other Kubernetes object.
    Object,
    Other,
}

const KINDS: [(&str, Class); 4] = [
    (own::KIND, Class::RunnerSet),
    (foreign::CLAIM_KIND, Class::Claim),
    ("Runner", Class::Runner),
    ("MultiRunner", Class::MultiRunner),
];

fn in_any_case<'a>(document: &'a Node, field: &str) -> Option<&'a Node> {
    document.entries().find(|(name, _)| name.eq_ignore_ascii_case(field)).map(|(_, value)| value)
}

/// The documents in a list, or in an object such as a `kind: List`.
pub fn list_items(document: &Node) -> Option<&[Node]> {
    let list = if document.str_at("kind").is_some_and(|kind| kind.ends_with("List")) {
        document.get("items")?
    } else {
        document
    };
    if list.is_list() { Some(list.items()) } else { None }
}

pub fn classify(document: &Node) -> Class {
    let text = |field: &str| in_any_case(document, field).and_then(Node::as_str).unwrap_or("");
    let (kind, group) = (text("kind"), text("apiVersion").split('/').next().unwrap_or(""));
    let is_known_group = group.contains("runnermux")
        || group == foreign::OPERATOR_GROUP
        || foreign::CLAIM_API_VERSION.split('/').next() == Some(group);
    let has_our_fields = document.at("spec.gitlab").or(document.at("spec.runners")).is_some()
        || document.get("runners").is_some_and(Node::is_list);
    match KINDS.iter().find(|(name, _)| name.eq_ignore_ascii_case(kind)) {
        // GitHub's controller has a `Runner` and a `RunnerSet` too.
        Some((_, Class::Runner | Class::RunnerSet))
            if !is_known_group && group.contains('.') && !has_our_fields =>
        {
            Class::Object
        }
        Some((_, class)) => *class,
        None if is_known_group || (has_our_fields && !group.contains('.')) => Class::Misnamed,
        None if kind.is_empty() => Class::Other,
        None => Class::Object,
    }
}

/// Reads a document of a class that holds configuration.
pub fn read(
    document: &Node,
    class: Class,
    origin: &mut Origin<'_, '_>,
    context: &mut Context,
) -> Option<Set> {
    context.secrets.learn(document);
    let span = in_any_case(document, "kind").map_or(document.span, Node::place);
    let operator = ["v1beta2", "v1beta1"].map(|version| format!("{}/{version}", foreign::OPERATOR_GROUP));
    let versions: &[&str] = match class {
        Class::RunnerSet => &[own::API_VERSION],
        Class::Claim => &[foreign::CLAIM_API_VERSION],
        _ => &[&operator[0], &operator[1]],
    };
    let version = in_any_case(document, "apiVersion");
    if KINDS.iter().any(|(_, known)| *known == class)
        && let Some(version) = version.filter(|version| !versions.contains(&version.as_str().unwrap_or("")))
    {
        let help = format!("write `apiVersion: {}`, or use a runnermux that knows this version", versions[0]);
        context.report.add(
            Id::UnknownDocument,
            version.place(),
            "this `apiVersion` is not one that runnermux reads",
            help,
        );
        return None;
    }
    let errors = context.report.errors();
    let (kind, spec) = match class {
        Class::RunnerSet => (Kind::RunnerSet, runner_set::read(document, origin, context)?),
        Class::Claim => (Kind::Claim, claim::read(document, context)?),
        Class::Runner | Class::MultiRunner => (Kind::Operator, operator::read(document, class, context)?),
        Class::Misnamed | Class::Object | Class::Other => {
            context.report.push(not_configuration(document));
            return None;
        }
    };
    let directory = origin.loader.directory_of_source(span.source).cloned();
    Some(Set { kind, spec, span, directory, has_errors: context.report.errors() > errors })
}

/// The kind of ours that a word is most likely a slip for.
pub fn nearest_kind(kind: &str) -> Option<&'static str> {
    nearest(kind, KINDS.map(|(name, _)| name))
}

fn not_configuration(document: &Node) -> Diagnostic {
    let kind = in_any_case(document, "kind");
    if document.get("data").is_some_and(|data| data.get("register-the-runner").is_some()) {
        let help = "give the whole release: `helm get manifest NAME | runnermux check --manifests -`";
        let place = kind.map_or(document.span, Node::place);
        return Diagnostic::new(
            Id::UnknownDocument,
            place,
            "this is the chart's ConfigMap, without its Deployment",
            help,
        );
    }
    let near = kind.and_then(Node::as_str).and_then(nearest_kind);
    let help = match near {
        Some(near) => format!("did you mean `kind: {near}`?"),
        None => format!("begin it with `apiVersion: {}` and `kind: {}`", own::API_VERSION, own::KIND),
    };
    let message = "this document is not a RunnerSet, a claim, or the operator's Runner or MultiRunner";
    Diagnostic::new(Id::UnknownDocument, kind.map_or(document.span, Node::place), message, help).masked()
}

/// Copies fields of a foreign document to ours, each keeping the name that its author used.
fn carry(from: &Node, to: &mut Node, fields: &[(&'static str, &str)]) {
    for (theirs, ours) in fields {
        if let Some(mut value) = from.at(theirs).cloned() {
            value.extra_mut().field = Some(theirs);
            to.set(ours, value);
        }
    }
}

/// Turns a runner's type and its group or project id into `gitlab` fields, if the three agree.
fn scope(from: &Node, [kind, group, project]: [&'static str; 3], runner: &mut Node, context: &mut Context) {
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
