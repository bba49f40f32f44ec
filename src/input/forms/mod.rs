//! The chart's values, wherever people keep them.
//!
//! A reader turns one tool's document into a [`Draft`], which lists the layers of values and reads
//! nothing. `survey` finds the documents, `layers` follows and merges the layers, and `expressions`
//! takes out what only the tool itself could fill in.

mod ansible;
mod argocd;
mod config_map;
mod expressions;
mod flux;
mod helmfile;
mod index;
mod kustomize;
mod layers;
mod operator;
mod patches;
mod rancher;
mod survey;
mod terraform;

use std::path::{Path, PathBuf};

use crate::base::diagnostic::{Diagnostic, Id};
use crate::base::node::{Node, Text};
use crate::base::source::Span;
use crate::catalog::release::Deployed;

pub use expressions::fill_in;
pub use survey::{Survey, is_terraform, survey};

const CHART: &str = "gitlab-runner";

/// A release of the runner chart, with its values merged.
pub struct Found {
    pub values: Node,
    pub deployed: Deployed,
    /// Whether it is part of an umbrella chart.
    pub is_subchart: bool,
    /// Whether its file was named outright, and not just found in a directory.
    pub is_named: bool,
}

/// A release of any chart, as a document describes it.
#[derive(Clone, Default)]
struct Draft {
    /// The chart's name, path or URL.
    chart: String,
    version: Option<String>,
    /// Helm's name for the release.
    name: Option<Text>,
    /// The name of the tool's own object, where that differs.
    title: Option<Text>,
    namespace: Option<Text>,
    cluster: Option<Text>,
    span: Span,
    /// Weakest first.
    layers: Vec<Layer>,
    /// What begins an expression that the tool fills in before Helm runs.
    markers: &'static [&'static str],
    /// Whether the reader made the values up, for a document that does not use the chart.
    is_stand_in: bool,
}

#[derive(Clone)]
enum Layer {
    Table(Node),
    /// A string that holds YAML.
    Text(Node),
    /// A path, from the directory of the document or one above it.
    File {
        path: PathBuf,
        span: Span,
        is_optional: bool,
    },
    /// A key of a ConfigMap or Secret. With a target, its text is that one value.
    Object {
        reference: Reference,
        target: Option<String>,
    },
    /// Helm's `--set`, or `--set-string`.
    Set {
        path: String,
        value: Node,
        is_string: bool,
    },
    /// One value if there is a path, and else any of them.
    Unknown {
        what: String,
        span: Span,
        path: Option<String>,
    },
}

#[derive(Clone)]
struct Reference {
    kind: String,
    name: String,
    namespace: Option<Text>,
    key: String,
    span: Span,
}

impl Layer {
    /// Values that may be written as a table or as YAML text.
    fn inline(values: &Node) -> Self {
        if values.is_map() { Self::Table(values.clone()) } else { Self::Text(values.clone()) }
    }

    fn file(path: &Node, is_optional: bool) -> Self {
        Self::File { path: path.as_str().unwrap_or("").into(), span: path.span, is_optional }
    }

    /// A field whose patches change what the chart has rendered, and so none of the values.
    fn after_helm(document: &Node, field: &str) -> Option<Self> {
        let span = document.get(field).filter(|patches| !patches.is_empty())?.key_place();
        Some(Self::Unknown { what: format!("what `{field}` changes"), span, path: Some(field.to_owned()) })
    }

    fn unknown(what: &str, at: &Node) -> Self {
        Self::Unknown { what: what.to_owned(), span: at.place(), path: None }
    }
}

/// Whether a document is one of those in which the survey looks for releases.
pub fn is_form(document: &Node) -> bool {
    let objects = [
        ("helm.toolkit.fluxcd.io", "HelmRelease"),
        ("argoproj.io", "Application"),
        ("argoproj.io", "ApplicationSet"),
        ("helm.cattle.io", "HelmChart"),
        ("apps.gitlab.com", "Runner"),
    ];
    objects.iter().any(|(group, kind)| is_object(document, group, kind))
        || ["releases", "helmCharts"].iter().any(|field| !document.items_at(field).is_empty())
}

pub fn not_with_manifests(span: Span) -> Diagnostic {
    let message = "this describes a release, and the rendered chart was given already";
    let help = "leave it out; `runnermux check -f` reads it when there are no manifests";
    Diagnostic::new(Id::UnknownDocument, span, message, help).masked()
}

fn text_at(node: &Node, path: &str) -> Option<Text> {
    node.at(path)?.scalar_text().filter(|text| !text.is_empty()).map(Into::into)
}

fn string_at(node: &Node, path: &str) -> Option<String> {
    text_at(node, path).map(|text| text.to_string())
}

/// Whether a document is an object of this API group and kind.
fn is_object(document: &Node, group: &str, kind: &str) -> bool {
    document.str_at("kind") == Some(kind)
        && document.str_at("apiVersion").and_then(|version| version.split('/').next()) == Some(group)
}

/// Whether a chart's name, path or URL is that of the runner chart, or of a copy of it.
fn is_runner_chart(chart: &str) -> bool {
    let last = chart.trim_end_matches('/').rsplit('/').next().unwrap_or("");
    last.strip_prefix(CHART).is_some_and(|rest| {
        let version = rest.trim_start_matches(['-', ':', '@']);
        version.is_empty() || version.starts_with(|first: char| first.is_ascii_digit())
    })
}

fn directory_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}
