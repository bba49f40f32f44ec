//! The patches that kustomizations lay over an object. We apply none, so each is a part that is not known.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::draft::{Layer, directory_of};
use super::index::Index;
use super::kustomization::Kustomization;
use crate::base::context::Context;
use crate::base::files;
use crate::base::node::Node;
use crate::base::source::Span;
use crate::input::resemblance::is_object;
use crate::syntax::yaml;

const PATCH_FIELDS: [&str; 4] = ["patches", "patchesStrategicMerge", "patchesJson6902", "replacements"];
const PART_FIELDS: [&str; 3] = ["resources", "bases", "components"];
/// The fields of a HelmRelease that we read. Many repositories patch the others in all their releases.
pub const RELEASE_FIELDS: [&str; 7] =
    ["values", "valuesFrom", "chart", "chartRef", "releaseName", "targetNamespace", "kubeConfig"];

fn entries(fields: &Node) -> impl Iterator<Item = &Node> {
    PATCH_FIELDS.iter().flat_map(|field| fields.items_at(field))
}

fn file_of(entry: &Node) -> Option<&str> {
    entry.str_at("path").or(entry.as_str().filter(|text| !text.contains(':')))
}

fn kustomizations(index: &mut Index<'_, '_>, context: &mut Context) -> Rc<[Kustomization]> {
    if let Some(known) = &index.kustomizations {
        return known.clone();
    }
    let is_kustomization = |path: &Path| path.file_stem().is_some_and(|stem| stem == "kustomization");
    let texts =
        index.texts.iter().filter(|(path, text)| is_kustomization(path) || text.contains("Kustomization"));
    let paths: Vec<PathBuf> = texts.map(|(path, _)| path.clone()).collect();
    let mut all = Vec::new();
    for file in paths {
        for document in index.documents(&file, Span::NONE, context).unwrap_or_default() {
            let real =
                |path: &str| index.loader.identity(&files::never_stdin(&directory_of(&file).join(path)));
            let (directory, file) = (real(""), file.clone());
            if is_object(&document, "kustomize.toolkit.fluxcd.io", "Kustomization") {
                let path = document.str_at("spec.path").unwrap_or("").trim_start_matches(['.', '/']).into();
                let fields = document.get("spec").cloned().unwrap_or_default();
                all.push(Kustomization { file, fields, directory, parts: Vec::new(), flux_path: Some(path) });
            } else if is_kustomization(&file) {
                let listed =
                    PART_FIELDS.iter().flat_map(|field| document.items_at(field)).filter_map(Node::as_str);
                let parts = listed.chain(entries(&document).filter_map(file_of)).map(real).collect();
                all.push(Kustomization { file, fields: document, directory, parts, flux_path: None });
            }
        }
    }
    index.kustomizations.insert(all.into()).clone()
}

/// The kustomizations that include a file, directly or through others, and then their components.
fn above<'a>(all: &'a [Kustomization], file: &Path) -> Vec<&'a Kustomization> {
    let mut found: Vec<&Kustomization> = all.iter().filter(|each| each.includes(file)).collect();
    let mut next = 0;
    while let Some(&inner) = found.get(next) {
        next += 1;
        for other in all.iter().filter(|_| inner.flux_path.is_none()) {
            let is_component = other.fields.str_at("kind") == Some("Component");
            let is_related = other.includes(&inner.directory) && !is_component_only(inner, file)
                || is_component && inner.includes(&other.directory);
            if is_related && !found.iter().any(|known| std::ptr::eq(*known, other)) {
                found.push(other);
            }
        }
    }
    found
}

/// Whether it is a component that only patches the file. Others that use it do not get the file with it.
fn is_component_only(kustomization: &Kustomization, file: &Path) -> bool {
    kustomization.fields.str_at("kind") == Some("Component") && !kustomization.includes(file)
}

/// Whether a patch with this entry and this text may change what we read of an object.
fn concerns(entry: &Node, text: &str, kind: &str, name: &str) -> bool {
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '-';
    let has = |word: &str| text.split(|letter| !is_letter(letter)).any(|other| other == word);
    let is_target = match entry.get("target") {
        // The name is a regular expression.
        Some(target) => {
            let is_pattern = |wanted: &str| !wanted.chars().all(is_letter);
            target.str_at("kind").is_none_or(|wanted| wanted == kind)
                && target.str_at("name").is_none_or(|wanted| wanted == name || is_pattern(wanted))
        }
        None => has(kind) && (name.split('.').all(has) || has("select")),
    };
    is_target && (kind != "HelmRelease" || RELEASE_FIELDS.into_iter().any(has))
}

/// One layer for each patch that may change the object in `file`. That file may be a patch itself.
pub fn over(object: &Node, file: &Path, index: &mut Index<'_, '_>, context: &mut Context) -> Vec<Layer> {
    let (Some(kind), Some(name)) = (object.str_at("kind"), object.str_at("metadata.name")) else {
        return Vec::new();
    };
    let all = kustomizations(index, context);
    let file = index.loader.identity(file);
    let mut layers = Vec::new();
    for kustomization in above(&all, &file) {
        for entry in entries(&kustomization.fields) {
            let path = file_of(entry).map(|path| directory_of(&kustomization.file).join(path));
            let text = match &path {
                Some(path) if index.loader.identity(path) == file => continue,
                Some(path) => {
                    index.loader.peek(&files::never_stdin(path), Span::NONE).unwrap_or_default().to_string()
                }
                None => {
                    entry.str_at("patch").or(entry.as_str()).map_or(yaml::to_string(entry), str::to_owned)
                }
            };
            if concerns(entry, &text, kind, name) {
                let home = files::name_of(path.as_ref().unwrap_or(&kustomization.file));
                layers.push(Layer::unknown(&format!("what a patch in {home} changes"), entry));
            }
        }
    }
    layers
}
