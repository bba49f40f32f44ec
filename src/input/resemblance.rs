//! Tells by its looks what a file is, or was meant to be. A directory may hold anything.

use std::collections::HashSet;
use std::path::Path;

use crate::base::diagnostic::nearest;
use crate::base::node::Node;
use crate::catalog::{foreign, keys, runner_set};

use super::config;
use super::format::Format;
use super::manifest::split;

/// The top-level keys of a TOML text, and the first word of each header.
fn top_level_words(text: &str) -> impl Iterator<Item = &str> {
    let is_header = |line: &&str| line.trim_start().starts_with('[');
    let lines = text.lines().take_while(move |line| !is_header(line)).chain(text.lines().filter(is_header));
    lines.filter_map(|line| line.trim_start_matches([' ', '\t', '[']).split([' ', '.', ']', '=']).next())
}

/// Whether a TOML file in a directory is gitlab-runner's, and not some other tool's.
pub fn is_runner_toml(text: &str) -> bool {
    let is_ours_alone = |name: &str| !matches!(name, "user" | "labels" | "experimental" | "machine");
    top_level_words(text).any(|word| keys::root().child(word).is_some_and(|key| is_ours_alone(key.name)))
}

/// Whether any other TOML file is nearly gitlab-runner's: one with `[[runner]]`, say, or a template that nothing names.
pub fn resembles_runner_toml(text: &str) -> bool {
    let telling = ["runners", "concurrent", "check_interval", "executor", "kubernetes"];
    top_level_words(text).any(|word| nearest(word, telling).is_some())
}

fn content_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Whether a text holds nothing but comments.
pub fn is_blank(text: &str) -> bool {
    content_lines(text).next().is_none()
}

/// Whether a document that is none of ours is nearly one, such as a RunnerSet that has lost its head.
pub fn resembles_configuration(document: &Node) -> bool {
    let api_version = document.str_at("apiVersion").unwrap_or("");
    match document.str_at("kind") {
        // Another project's group has a dot, and may have a `Runner` of its own.
        Some(kind) => !api_version.contains('.') && config::nearest_kind(kind).is_some(),
        None => {
            let paths =
                ["spec", "enforced", "runners", "defaults.config", "gitlab.groupId", "gitlab.projectId"];
            paths.iter().any(|path| document.at(path).is_some())
        }
    }
}

/// Whether a file that we do not read, because of its name, holds configuration all the same.
pub fn holds_configuration(text: &str) -> bool {
    // A page of documentation or a script may quote configuration, but starts otherwise.
    let Some(first) = content_lines(text).next() else { return false };
    if text.starts_with("#!") {
        return false;
    }
    if Format::of_text(text) == Format::Toml {
        return is_runner_toml(text);
    }
    let starts_as_a_document =
        ["---", "{", "apiVersion", "kind", "metadata", "spec"].iter().any(|start| first.starts_with(start));
    let versions = [runner_set::API_VERSION, foreign::CLAIM_API_VERSION, foreign::OPERATOR_GROUP];
    starts_as_a_document && versions.iter().any(|version| text.contains(version))
}

/// Whether a file's name says that it is no lost configuration: documentation, a Jsonnet library,
/// or an editor's copy of one of the `siblings`, such as `web.yaml~` or `.web.yaml.swp`.
pub fn is_expected_beside_configuration(path: &Path, siblings: &HashSet<&Path>) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if ["md", "markdown", "rst", "adoc", "libsonnet"].iter().any(|known| extension == *known) {
        return true;
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let plain = path.with_file_name(name.trim_start_matches(['.', '#', '_']).trim_end_matches(['~', '#']));
    [plain.with_extension(""), plain].iter().any(|original| {
        original != path && Format::of_path(original).is_some() && siblings.contains(&**original)
    })
}

/// Whether a file is a stream of objects with a Deployment among them.
pub fn is_chart_output(text: &str) -> bool {
    let is_deployment_or_list = |document: &str| match split::kind(document) {
        Some("List") | None => document.contains("check-live") && document.contains("Deployment"),
        kind => kind == Some("Deployment"),
    };
    text.contains("Deployment")
        && split::yaml_documents(text).into_iter().any(|range| is_deployment_or_list(&text[range]))
}

pub fn is_terraform(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "tf" || extension == "tofu")
}

/// Whether a document is another tool's description of a release.
pub fn describes_a_release(document: &Node) -> bool {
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

/// Whether a document is an object of this API group and kind.
pub fn is_object(document: &Node, group: &str, kind: &str) -> bool {
    document.str_at("kind") == Some(kind)
        && document.str_at("apiVersion").and_then(|version| version.split('/').next()) == Some(group)
}
