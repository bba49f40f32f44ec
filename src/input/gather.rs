//! Finds out what each path of `-f` and `--claims` holds, and has the right reader read it.

use std::path::{Path, PathBuf};

use super::loader::{Format, Loader};
use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id, Result};
use crate::base::files;
use crate::base::node::Node;
use crate::base::source::{SourceId, Span};
use crate::base::{limits, text};
use crate::catalog::keys;
use crate::input::chart;
use crate::input::config::{self, Class, Origin, Set, sections};
use crate::input::manifest::split;
use crate::syntax::jsonnet;
use crate::syntax::yaml::{self, Dialect};

#[derive(Default)]
pub struct Gathered {
    pub sets: Vec<Set>,
    pub values: Vec<Values>,
    /// A file that holds the rendered chart.
    pub manifests: Option<SourceId>,
    pub empty_directories: Vec<PathBuf>,
}

/// The runner chart's values.
pub struct Values {
    pub node: Node,
    /// What to call the release: its alias, its file, or that file's directory.
    pub name: String,
    /// Whether the file was named outright, and not just found in a directory.
    pub is_named: bool,
}

pub struct Gatherer<'a, 'files> {
    pub loader: &'a mut Loader<'files>,
    pub evaluator: &'a dyn jsonnet::Evaluator,
    /// The directories that Jsonnet's imports may reach.
    pub directories: &'a [PathBuf],
    /// A file that a host copied to a temporary place. Paths in it are relative to the working directory.
    pub copied_file: Option<&'a Path>,
    /// Whether a file may stand for the chart, as its values or its manifests.
    pub takes_charts: bool,
    pub found: Gathered,
}

#[derive(Clone, Copy)]
struct File<'a> {
    path: &'a Path,
    /// A file that was named outright must be configuration. One in a directory need not be.
    is_named: bool,
    only_claims: bool,
}

fn not_a_claim(span: Span) -> Diagnostic {
    Diagnostic::new(
        Id::UnknownDocument,
        span,
        "only `GitLabRunnerClaim` documents, in YAML or JSON, are accepted under `--claims`",
        "move the file out, or pass it with `-f` if the platform team owns it",
    )
    .discreet()
}

/// Going on without it would deploy a manager that has lost its runners.
fn nothing_in(path: &Path, span: Span) -> Diagnostic {
    Diagnostic::new(
        Id::UnknownDocument,
        span,
        format!("{} holds no configuration", files::name_of(path)),
        "check the path, or leave it out",
    )
}

impl<'files> Gatherer<'_, 'files> {
    pub fn path(&mut self, path: &Path, only_claims: bool, context: &mut Context) {
        if !self.loader.files.is_directory(path) {
            let read = self.file(File { path, is_named: true, only_claims }, Format::of_path(path), context);
            context.report.keep(read);
            return;
        }
        let Some(mut files) =
            context.report.keep(self.loader.confine(path, Span::NONE).and_then(|()| self.list(path)))
        else {
            return;
        };
        // A template or a patch is known for what it is only once the document that names it is read.
        files.sort_by_key(|(_, format)| {
            [Format::Yaml, Format::Jsonnet, Format::Toml].iter().position(|first| first == format)
        });
        let before = (self.found.sets.len(), self.found.values.len(), context.report.errors());
        let mut failures: Vec<(&Path, Diagnostic)> = Vec::new();
        for (path, format) in &files {
            let read = self.file(File { path, is_named: false, only_claims }, Some(*format), context);
            failures.extend(read.err().map(|failure| (path.as_path(), failure)));
            if self.loader.is_spent() || context.budget.is_exceeded() {
                break;
            }
        }
        failures
            .into_iter()
            .filter(|(path, _)| !self.loader.is_reserved(path))
            .for_each(|(_, failure)| context.report.push(failure));
        if before != (self.found.sets.len(), self.found.values.len(), context.report.errors()) {
            return;
        }
        if only_claims {
            self.found.empty_directories.push(path.to_owned());
        } else {
            context.report.push(nothing_in(path, Span::NONE));
        }
    }

    fn file(&mut self, file: File<'_>, format: Option<Format>, context: &mut Context) -> Result<()> {
        if !self.loader.take(file.path) {
            return Ok(());
        }
        let source = self.loader.load(file.path, Span::NONE, context)?;
        let text = context.sources.text(source);
        let start = Span::new(source, 0..0);
        let documents = match format.unwrap_or_else(|| Format::of_text(&text)) {
            Format::Toml if !file.is_named && !is_runner_toml(&text) => return Ok(()),
            Format::Toml | Format::Jsonnet if file.only_claims => return Err(not_a_claim(start)),
            Format::Toml => {
                let sections = sections::read(source, false, &mut self.origin(file), context)?;
                if sections.runners.is_empty() && sections.global.is_empty() {
                    return Err(nothing_in(file.path, start));
                }
                self.found.sets.push(sections::file(source, sections));
                return Ok(());
            }
            Format::Jsonnet => vec![jsonnet::to_node(
                &self.evaluator.run(file.path, self.directories, None, context)?,
                &files::name_of(file.path),
                context,
            )?],
            Format::Yaml if file.is_named && !file.only_claims && is_chart_output(&text) => {
                return self.chart_output(source);
            }
            Format::Yaml => match split::json_documents(&text) {
                Some(parts) => parts
                    .into_iter()
                    .map(|part| yaml::read_part(source, part, Dialect::Authored, context))
                    .collect::<Result<Vec<Vec<Node>>>>()?
                    .concat(),
                None => yaml::read(source, Dialect::Authored, context)?,
            },
        };
        if documents.is_empty() && file.is_named {
            return Err(nothing_in(file.path, start));
        }
        documents.iter().for_each(|document| self.document(document, file, context));
        Ok(())
    }

    /// The files below a directory whose names say that they may be configuration.
    fn list(&self, directory: &Path) -> Result<Vec<(PathBuf, Format)>> {
        let paths = self.loader.files.list(directory)?;
        let found: Vec<_> = paths
            .into_iter()
            .filter_map(|path| Format::of_path(&path).map(|format| (path, format)))
            .collect();
        if found.len() > limits::FILES {
            return Err(text::too_large(format!(
                "{} holds more than {} files",
                files::name_of(directory),
                limits::FILES
            )));
        }
        Ok(found)
    }

    fn origin(&mut self, file: File<'_>) -> Origin<'_, 'files> {
        let directory = match file.path.parent() {
            Some(parent) if self.copied_file != Some(file.path) => parent.to_owned(),
            _ => PathBuf::new(),
        };
        Origin { directory, loader: self.loader }
    }

    fn chart_output(&mut self, source: SourceId) -> Result<()> {
        if self.takes_charts && self.found.manifests.replace(source).is_none() {
            return Ok(());
        }
        Err(Diagnostic::new(
            Id::UnknownDocument,
            Span::new(source, 0..0),
            "this file holds a rendered chart, and one was given already",
            "pass all the manifests as one stream",
        )
        .discreet())
    }

    fn document(&mut self, document: &Node, file: File<'_>, context: &mut Context) {
        let list = if document.str_at("kind").is_some_and(|kind| kind.ends_with("List")) {
            document.get("items")
        } else {
            Some(document)
        };
        if let Some(list) = list.filter(|list| list.is_list() && !list.is_empty()) {
            return list.items().iter().for_each(|item| self.document(item, file, context));
        }
        let class = config::classify(document);
        let values = if class == Class::Other && !file.only_claims {
            chart::values::find(document)
        } else {
            Vec::new()
        };
        if !values.is_empty() {
            context.secrets.learn(document);
            return self.values(&values, file, context);
        } else if matches!(class, Class::Object | Class::Other) && !file.is_named {
            return;
        } else if file.only_claims && !matches!(class, Class::Claim | Class::Misnamed) {
            return context.report.push(not_a_claim(document.get("kind").map_or(document.span, Node::place)));
        }
        let set = config::read(document, class, &mut self.origin(file), context);
        self.found.sets.extend(set);
    }

    fn values(&mut self, values: &[(&str, &Node)], file: File<'_>, context: &mut Context) {
        if !self.takes_charts {
            if file.is_named {
                let help = "give this file to Helm; runnermux reads its effect from the rendered chart";
                context.report.push(
                    Diagnostic::new(
                        Id::UnknownDocument,
                        values[0].1.key_place(),
                        "these are the chart's values, not runnermux's configuration",
                        help,
                    )
                    .discreet(),
                );
            }
            return;
        }
        let stem = file.path.file_stem().map(|stem| stem.to_string_lossy().into_owned()).unwrap_or_default();
        let directory = || {
            Some(
                self.loader.files.real_path(file.path)?.parent()?.file_name()?.to_string_lossy().into_owned(),
            )
        };
        let of_file = Some(&stem)
            .filter(|stem| !stem.eq_ignore_ascii_case("values"))
            .cloned()
            .or_else(directory)
            .unwrap_or(stem);
        for (alias, node) in values {
            let name = if values.len() > 1 { (*alias).to_owned() } else { of_file.clone() };
            self.found.values.push(Values { node: (*node).clone(), name, is_named: file.is_named });
        }
    }
}

/// Whether a TOML file in a directory is gitlab-runner's, and not some other tool's.
fn is_runner_toml(text: &str) -> bool {
    let first_word = |line: &str| {
        line.trim_start_matches([' ', '\t', '[']).split([' ', '.', ']', '=']).next().unwrap_or("").to_owned()
    };
    let mut top_level = text
        .lines()
        .take_while(|line| !line.starts_with('['))
        .chain(text.lines().filter(|line| line.trim_start().starts_with('[')));
    top_level.any(|line| {
        keys::root()
            .child(&first_word(line))
            .is_some_and(|key| !matches!(key.name, "user" | "labels" | "experimental" | "machine"))
    })
}

/// Whether a file is a stream of objects with a Deployment among them.
fn is_chart_output(text: &str) -> bool {
    let is_deployment_or_list = |document: &str| match split::kind(document) {
        Some("List") | None => document.contains("check-live") && document.contains("Deployment"),
        kind => kind == Some("Deployment"),
    };
    text.contains("Deployment")
        && split::yaml_documents(text).into_iter().any(|range| is_deployment_or_list(&text[range]))
}
