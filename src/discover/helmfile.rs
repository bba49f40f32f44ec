//! The `releases` of a helmfile.

use super::draft::{Draft, Layer, string_at, text_at};
use crate::base::node::Node;
use crate::syntax::patch;

pub fn read(document: &Node) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for written in document.items_at("releases").iter().filter(|_| document.get("kind").is_none()) {
        let mut release = Node::map();
        for inherited in written.items_at("inherit") {
            let template = inherited.str_at("template").and_then(|name| document.get("templates")?.get(name));
            release = patch::merge(&release, template.unwrap_or(&Node::map()));
        }
        release = patch::merge(&release, written);
        if release.get("installed").and_then(Node::as_bool) != Some(false) {
            drafts.extend(draft(&release));
        }
    }
    drafts
}

fn draft(release: &Node) -> Option<Draft> {
    let mut layers = Vec::new();
    for entry in release.items_at("valuesTemplate").iter().chain(release.items_at("values")) {
        layers.push(if entry.is_map() { Layer::Table(entry.clone()) } else { Layer::file(entry, false) });
    }
    layers.extend(
        release.items_at("secrets").iter().map(|file| Layer::unknown("an encrypted values file", file)),
    );
    for (field, is_string) in [("set", false), ("setString", true)] {
        for entry in release.items_at(field) {
            let Some(path) = string_at(entry, "name") else { continue };
            layers.push(match entry.get("value").or(entry.get("values")) {
                Some(value) => Layer::Set { path, value: value.clone(), is_string },
                None => Layer::Unknown {
                    what: "a value from a file".to_owned(),
                    span: entry.span,
                    path: Some(path),
                },
            });
        }
    }
    for field in ["jsonPatches", "strategicMergePatches"] {
        layers.extend(Layer::after_helm(release, field));
    }
    Some(Draft {
        chart: string_at(release, "chart")?,
        version: string_at(release, "version"),
        name: text_at(release, "name"),
        namespace: text_at(release, "namespace"),
        cluster: text_at(release, "kubeContext"),
        span: release.get("name")?.span,
        layers,
        markers: &["{{", "ref+"],
        ..Draft::default()
    })
}
