//! Follows a draft's layers, and merges them as Helm would.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::draft::{Draft, Layer, Reference, directory_of, is_runner_chart};
use super::index::Index;
use super::{expressions, patches};
use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id, Result};
use crate::base::files;
use crate::base::node::{Node, Text};
use crate::base::source::Span;
use crate::base::units;
use crate::catalog::token::TOKEN_VALUES;
use crate::input::chart;
use crate::input::chart::version::CHART;
use crate::model::release::{Found, Release, Unknown, Values};
use crate::syntax::patch;
use crate::syntax::yaml::{self, Dialect};

const LONGEST_LIST: usize = 1000;

/// The releases of the runner chart that a draft stands for: none, itself, or those inside an umbrella chart.
pub fn releases(
    draft: &Draft,
    file: &Path,
    index: &mut Index<'_, '_>,
    context: &mut Context,
) -> Vec<Release> {
    let used = (index.used.len(), index.used_objects.len());
    let mut merger = Merger { draft, file, index, values: Node::map(), unknown: Vec::new(), token: None };
    let mut failures = Vec::new();
    for layer in &draft.layers {
        failures.extend(merger.add(layer, context).err());
    }
    let Merger { values, unknown, token, index, .. } = merger;

    let is_chart = is_runner_chart(&draft.chart);
    let mut tables = chart::values::find(&values);
    tables.retain(|(alias, table)| is_chart || is_surely_the_runners(alias, table));
    if let Some(table) = values.get(CHART).filter(|table| tables.is_empty() && table.is_map()) {
        tables.push((CHART, table));
    }
    if tables.is_empty() && is_chart {
        tables.push(("", &values));
    }
    tables.retain(|(alias, table)| {
        alias.is_empty() || !["install", "enabled"].iter().any(|key| table.get(key) == Some(&false.into()))
    });
    if tables.is_empty() {
        index.used.truncate(used.0);
        index.used_objects.truncate(used.1);
        return Vec::new();
    }
    context.secrets.learn(&values);
    failures.into_iter().for_each(|failure| context.report.push(failure));

    let known = |text: &Option<Text>| text.clone().filter(|text| !units::is_opaque(text));
    let mut found = Vec::new();
    for (alias, table) in &tables {
        let (mut values, mut unknown) = ((*table).clone(), unknown.clone());
        expressions::take_out(&mut values, draft.markers, &mut unknown, context);
        // In a string of `runners.config`, `${NAME}` is a job's variable unless the tool is known to fill it in.
        let substitutes =
            draft.markers.contains(&"%{") || (draft.markers == ["${"] && index.has_substitution());
        if let Some(config) = values.at("runners.config").filter(|_| substitutes) {
            unknown.extend(expressions::substitutions(config));
        }
        let title = known(&draft.title).or(known(&draft.name)).unwrap_or(CHART.into());
        let title = if tables.len() > 1 { (*alias).into() } else { title };
        let values = Values { table: values, title, is_subchart: !alias.is_empty() };
        let of_the_tool = Found {
            name: known(&draft.name),
            namespace: known(&draft.namespace),
            cluster: draft.cluster.clone(),
            token: token.clone(),
            unknown,
            is_stand_in: draft.is_stand_in,
        };
        found.push(super::release::build(draft, alias, values, of_the_tool, context));
    }
    found
}

/// Other charts have values called `runners` or `gitlabUrl` too.
pub(super) fn is_surely_the_runners(alias: &str, table: &Node) -> bool {
    let has_sections = |path: &str| table.str_at(path).is_some_and(|text| text.contains("[[runners]]"));
    alias == CHART
        || has_sections("runners.config")
        || has_sections("runners.configOverride")
        || (table.get("gitlabUrl").is_some()
            && ["runners", "runnerToken", "runnerRegistrationToken"]
                .iter()
                .any(|key| table.get(key).is_some()))
}

struct Merger<'a, 'b, 'files> {
    draft: &'a Draft,
    file: &'a Path,
    index: &'a mut Index<'b, 'files>,
    values: Node,
    unknown: Vec<Unknown>,
    /// The value that a Secret gives the token to, and that Secret's name and key.
    token: Option<(&'static str, Text, Text)>,
}

impl Merger<'_, '_, '_> {
    fn note(&mut self, what: impl Into<String>, span: Span, path: Option<&str>) {
        if let Some(path) = path {
            self.values.remove(path);
        }
        self.unknown.push(Unknown { what: what.into(), span, path: path.map(str::to_owned) });
    }

    fn add(&mut self, layer: &Layer, context: &mut Context) -> Result<()> {
        match layer {
            Layer::Table(table) => self.values = patch::merge(&self.values, table),
            Layer::Text(text) => self.text(text, context)?,
            Layer::File { path, span, is_optional } => self.file(path, *span, *is_optional, context)?,
            Layer::Object { reference, target } => self.object(reference, target.as_deref(), context)?,
            Layer::Set { path, value, is_string } => self.set(path, value, *is_string),
            Layer::Unknown { what, span, path } => self.note(what, *span, path.as_deref()),
        }
        Ok(())
    }

    fn text(&mut self, written: &Node, context: &mut Context) -> Result<()> {
        let text = written.scalar_text().unwrap_or_default();
        let source = context.sources.add_embedded(written.span, &expressions::quoted_in_yaml(&text));
        let documents = yaml::read(source, Dialect::Manifest, context);
        self.documents(documents, &text, written.place())
    }

    /// Merges the documents of a text. If it is a template, it need not be YAML yet.
    fn documents(&mut self, documents: Result<Vec<Node>>, text: &str, span: Span) -> Result<()> {
        let is_template = text.contains("{{") || expressions::holds_one(text, self.draft.markers);
        match documents {
            Ok(documents) if documents.iter().any(|document| document.get("sops").is_some()) => {
                self.note("an encrypted values file", span, None)
            }
            Ok(documents) if documents.iter().all(Node::is_map) => {
                documents.iter().for_each(|document| self.values = patch::merge(&self.values, document))
            }
            _ if is_template => self.note("values that an expression gives or shapes", span, None),
            Ok(_) => {
                let help = "write `key: value` lines, as in the chart's values.yaml";
                return Err(
                    Diagnostic::new(Id::InvalidField, span, "these values are not a table", help).masked()
                );
            }
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    /// A path is from the document's directory or from a repository's root, which is one above it.
    fn locate(&self, path: &Path) -> Option<PathBuf> {
        let files = self.index.loader.files;
        let directory = directory_of(self.file);
        let written = directory.ancestors().map(Path::to_owned);
        let real = files.real_path(&files::never_stdin(directory));
        let is_root = |directory: &Path| files.real_path(&directory.join(".git")).is_some();
        let root = real.as_deref().and_then(|real| real.ancestors().find(|above| is_root(above)));
        let mut candidates = written
            .chain(root.map(Path::to_owned))
            .map(|base| base.join(path).components().collect::<PathBuf>());
        candidates.find(|candidate| {
            let candidate = files::never_stdin(candidate);
            files.real_path(&candidate).is_some() && !files.is_directory(&candidate)
        })
    }

    fn file(&mut self, path: &Path, span: Span, is_optional: bool, context: &mut Context) -> Result<()> {
        let Some(found) = self.locate(path).map(|found| files::never_stdin(&found)) else {
            if !is_optional {
                self.note(format!("the file {}, which is not here", path.display()), span, None);
            }
            return Ok(());
        };
        self.index.loader.check_trusted(&found, span)?;
        let text = self.index.loader.peek(&found, span)?;
        let documents = self.index.documents(&found, span, context);
        self.index.used.push(found);
        self.documents(documents, &text, span)
    }

    fn object(&mut self, reference: &Reference, target: Option<&str>, context: &mut Context) -> Result<()> {
        let Reference { kind, name, key, span, .. } = reference;
        // The token is in a Secret already, which is all that we need to know of it.
        if let Some((value, charts_key)) =
            TOKEN_VALUES.into_iter().find(|(value, _)| kind == "Secret" && target == Some(value))
        {
            self.token = Some((charts_key, name.as_str().into(), key.as_str().into()));
            self.values.take(value);
            return Ok(());
        }
        let text = match self.index.object(reference, self.file, context) {
            Some((path, object)) => {
                for patch in patches::over(&object, &path, self.index, context) {
                    self.add(&patch, context)?;
                }
                value_of(&object, key)
            }
            None => match self.index.generated(reference, self.file, context) {
                Some(path) => {
                    let path = files::never_stdin(&path);
                    let text = self.index.loader.peek(&path, *span).ok();
                    let source =
                        text.as_ref().map(|text| context.sources.add(&files::name_of(&path), text.clone()));
                    self.index.used.push(path);
                    text.zip(source).map(|(text, source)| {
                        Node::from(text.as_str()).placed(Span::new(source, 0..text.len()))
                    })
                }
                None => None,
            },
        };
        match (text, target) {
            (Some(text), Some(path)) => {
                if kind == "Secret" && !path.starts_with("runners.config") {
                    context.secrets.add(&text);
                }
                self.set(path, &text, false);
            }
            (Some(text), None) => self.text(&text, context)?,
            (None, _) => self.note(
                format!("`{key}` of the {kind} `{name}`, which is encrypted or not among the files"),
                *span,
                target,
            ),
        }
        Ok(())
    }

    fn set(&mut self, path: &str, written: &Node, is_string: bool) {
        let mut slot = &mut self.values;
        for step in path.replace("\\.", "\0").split('.').take(crate::base::limits::NESTING) {
            let mut parts = step.split('[');
            slot = slot.child(&parts.next().unwrap_or("").replace('\0', "."));
            for index in parts.take(1).filter_map(|index| index.trim_end_matches(']').parse::<usize>().ok()) {
                let (items, index) = (slot.list_mut(), index.min(LONGEST_LIST));
                items.resize_with(items.len().max(index + 1), Node::default);
                slot = &mut items[index];
            }
        }
        *slot = match written.as_str() {
            Some(text) if text.contains('\n') => written.clone(),
            Some("true") if !is_string => written.derive(true),
            Some("false") if !is_string => written.derive(false),
            Some("null") if !is_string => Node::default(),
            Some(text) => match text.parse::<i64>() {
                Ok(number) if !is_string && number.to_string() == text => written.derive(number),
                _ => written.derive(text.replace("\\,", ",")),
            },
            None => written.clone(),
        };
    }
}

/// The text under a key of a ConfigMap or Secret, unless it is encrypted.
fn value_of(object: &Node, key: &str) -> Option<Node> {
    let under = |field: &str| object.get(field)?.get(key).filter(|_| object.get("sops").is_none());
    if object.str_at("kind") != Some("Secret") {
        return under("data").cloned();
    }
    under("stringData").cloned().or_else(|| {
        let encoded = under("data")?;
        Some(encoded.derive(String::from_utf8(BASE64_STANDARD.decode(encoded.as_str()?.trim()).ok()?).ok()?))
    })
}
