//! Reads all that a command was given: the stream, the files, and the releases in either.

use std::path::{Path, PathBuf};

use crate::base::context::Context;
use crate::base::diagnostic::{Result, nearest};
use crate::base::node::Node;
use crate::base::source::{SourceId, Span};
use crate::catalog::release::Release;
use crate::catalog::runner_set;
use crate::syntax::jsonnet::{Evaluator, Reach};

use super::chart;
use super::config::sections::{self, Sections};
use super::config::{self, Class, Kind, Origin, Set, placeholders};
use super::forms::{self, Found, Survey};
use super::gather::{Gathered, Values, gather};
use super::loader::Loader;
use super::manifest::Stream;

/// Where the input is.
#[derive(Default)]
pub struct Request {
    /// The paths of `-f`.
    pub files: Vec<PathBuf>,
    /// The paths of `--claims`.
    pub claims: Vec<PathBuf>,
    /// The rendered chart, if it could be read.
    pub manifests: Option<SourceId>,
    /// The path of `--manifests`.
    pub manifests_path: Option<PathBuf>,
    /// Kustomize's temporary copy of a legacy plugin's configuration.
    pub copied_file: Option<PathBuf>,
    /// Whether each values file is a release of its own, even in a directory beside other configuration.
    pub keeps_all_values: bool,
    /// Whether directories are searched for releases too, such as HelmReleases. What is deployed never depends on those.
    pub searches: bool,
}

/// Everything that is said about one manager.
#[derive(Default)]
pub struct Input {
    /// `None` if we were given neither manifests nor values.
    pub release: Option<Release>,
    /// The release's `runners.config`.
    pub sections: Sections,
    pub sets: Vec<Set>,
}

impl Input {
    /// A field of every layer as it was written, in the environments that were not chosen too.
    fn written(&self, field: &'static str) -> impl Iterator<Item = Node> {
        let of_sets = self.sets.iter().flat_map(|set| config::layers_and_filling(&set.spec));
        let layers = of_sets.chain(self.sections.runners.iter().map(|section| (section, false)));
        layers.filter_map(move |(layer, is_filled)| {
            let value = layer.get(field)?;
            Some(if is_filled { placeholders::without_unfilled(value) } else { value.clone() })
        })
    }

    /// The `config` of each layer.
    pub fn configs(&self) -> impl Iterator<Item = Node> {
        self.written("config")
    }

    /// The `pod` of each layer.
    pub fn pods(&self) -> impl Iterator<Item = Node> {
        self.written("pod")
    }

    /// The `global` of each set and of each environment.
    pub fn globals(&self) -> impl Iterator<Item = &Node> {
        let specs = self.sets.iter().map(|set| &set.spec);
        let overlays =
            specs.clone().flat_map(|spec| spec.entries_at("environments")).map(|(_, overlay)| overlay);
        specs.chain(overlays).filter_map(|spec| spec.get("global"))
    }

    /// The TOML texts that were written for gitlab-runner itself.
    pub fn toml_sources(&self) -> impl Iterator<Item = SourceId> {
        let files = self
            .sets
            .iter()
            .filter_map(|set| if let Kind::Toml(source) = set.kind { Some(source) } else { None });
        files.chain(self.release.as_ref().and_then(|release| release.template))
    }
}

/// What was read, before any of it is merged.
pub struct Read {
    pub stream: Option<Stream>,
    /// One for each release.
    pub managers: Vec<Input>,
    /// The releases that a search found in a directory. A set is for one of them only if it says so.
    pub found: Vec<Input>,
    /// The sets that have yet to be given to a manager.
    pub sets: Vec<Set>,
    /// Where the stream held an empty RunnerSet, which says that a release needs runners from us.
    pub placeholders: Vec<Span>,
    /// The directories of `--claims` that held no claim.
    pub empty_directories: Vec<PathBuf>,
    pub reach: Reach,
}

pub fn read(
    request: &Request,
    loader: &mut Loader<'_>,
    evaluator: &dyn Evaluator,
    context: &mut Context,
) -> Read {
    for path in &request.claims {
        loader.mark_as_claims(path);
    }
    if let Some(path) = &request.manifests_path {
        context.report.keep(loader.check_trusted(path, Span::NONE));
    }
    let mut placeholders: Vec<Span> = Vec::new();
    let (mut stream, mut sets) = read_stream(request.manifests, &mut placeholders, loader, context);

    let mut directories: Vec<PathBuf> = request.files.iter().map(|path| directory_of(path, loader)).collect();
    if !sets.is_empty() || request.copied_file.is_some() {
        directories.push(PathBuf::new());
    }
    let reach = Reach { directories, claims: loader.claims().clone() };
    let survey = match request.manifests.is_none() && request.manifests_path.is_none() {
        true => forms::survey(&request.files, request.searches, loader, context),
        false => Survey::default(),
    };
    let Gathered { sets: from_files, mut values, manifests, empty_directories } =
        gather(request, &survey, loader, evaluator, &reach, context);

    if !request.keeps_all_values {
        values.retain(|values| values.is_named || from_files.is_empty());
    }
    let directory = |values: &Values| {
        Some(Path::new(&*context.sources.locate(values.node.span)?.file).parent()?.to_owned())
    };
    values.dedup_by(|later, earlier| {
        let is_apart = match request.keeps_all_values {
            true => !chart::values::find(&later.node).is_empty(),
            false => survey.has_repository && !later.is_named && directory(later) != directory(earlier),
        };
        !is_apart && chart::values::overlay(&mut earlier.node, &later.node)
    });
    if manifests.is_some() {
        (stream, sets) = read_stream(manifests, &mut placeholders, loader, context);
    }
    sets.extend(from_files);

    let mut origin = Origin { directory: PathBuf::new(), loader };
    let mut managers = Vec::new();
    if let Some(stream) = &mut stream {
        for release in context.attempt(|context| chart::releases(stream, context)).unwrap_or_default() {
            managers.push(manager(release, &mut origin, context));
        }
    }
    for values in values {
        let release = Release {
            title: Some(values.name.into()),
            is_subchart: !values.node.key.is_none(),
            ..chart::values::release(&values.node, context)
        };
        managers.push(manager_of_values(release, &values.node, &mut origin, context));
    }
    let mut found = Vec::new();
    for Found { values, deployed, is_subchart, is_named } in survey.releases {
        let mut release = Release { is_subchart, ..chart::values::release(&values, context) };
        chart::values::deploy(&mut release, deployed);
        let input = manager_of_values(release, &values, &mut origin, context);
        if is_named { managers.push(input) } else { found.push(input) }
    }
    Read { stream, managers, found, sets, placeholders, empty_directories, reach }
}

fn directory_of(path: &Path, loader: &Loader<'_>) -> PathBuf {
    if loader.files.is_directory(path) {
        path.to_owned()
    } else {
        path.parent().map(Path::to_owned).unwrap_or_default()
    }
}

/// The stream, and the RunnerSets that were in it.
fn read_stream(
    source: Option<SourceId>,
    placeholders: &mut Vec<Span>,
    loader: &mut Loader<'_>,
    context: &mut Context,
) -> (Option<Stream>, Vec<Set>) {
    let Some(mut stream) = source.and_then(|source| context.attempt(|context| Stream::read(source, context)))
    else {
        return (None, Vec::new());
    };
    // Paths in a document that has no file of its own are relative to the working directory.
    let sets =
        take_sets(&mut stream, placeholders, &mut Origin { directory: PathBuf::new(), loader }, context);
    (Some(stream), sets)
}

fn manager_of_values(
    mut release: Release,
    values: &Node,
    origin: &mut Origin<'_, '_>,
    context: &mut Context,
) -> Input {
    release.version =
        release.version.or_else(|| chart::version::beside(values, origin.loader, &context.sources));
    let mut input = manager(release.clone(), origin, context);
    let sections = input.sections.runners.iter_mut().chain(input.sets.iter_mut().map(|set| &mut set.spec));
    for section in sections {
        forms::fill_in(section, &|expression| chart::values::evaluate(expression, &release));
    }
    for object in values.items_at("extraObjects") {
        if config::classify(object) == Class::RunnerSet && !runner_set::is_placeholder(object) {
            input.sets.extend(config::read(object, Class::RunnerSet, origin, context));
        }
    }
    input
}

/// A release with its sections read.
fn manager(release: Release, origin: &mut Origin<'_, '_>, context: &mut Context) -> Input {
    let mut read = |source: SourceId| {
        let sections = sections::read(source, release.values.is_some(), origin, context);
        context.report.keep(sections)
    };
    let mut input = Input::default();
    match release.config_override {
        Some(source) => input.sets.extend(read(source).map(|sections| sections::file(source, sections))),
        None => input.sections = release.template.and_then(read).unwrap_or_default(),
    }
    Input { release: Some(release), ..input }
}

/// Takes the RunnerSets out of the stream. They are configuration, not objects for the cluster.
fn take_sets(
    stream: &mut Stream,
    placeholders: &mut Vec<Span>,
    origin: &mut Origin<'_, '_>,
    context: &mut Context,
) -> Vec<Set> {
    let mut documents: Vec<Node> = function_config(stream).into_iter().collect();
    let mut kinds = stream.kinds();
    kinds.retain(|kind| nearest(kind, [runner_set::KIND]).is_some());
    let mut consume = |kind: &str, context: &mut Context| -> Result<()> {
        let needle = if kind.eq_ignore_ascii_case(runner_set::KIND) { "" } else { "runnermux" };
        for (id, object) in stream.select(kind, needle, context)? {
            if runner_set::is_placeholder(&object) {
                stream.remove(id);
                placeholders.push(object.get("kind").map_or(object.span, Node::place));
            } else if config::classify(&object) == Class::RunnerSet
                || object.str_at("apiVersion").is_some_and(|version| version.starts_with("runnermux"))
            {
                stream.remove(id);
                documents.push(object);
            }
        }
        Ok(())
    };
    for kind in kinds {
        let consumed = consume(&kind, context);
        context.report.keep(consumed);
    }
    documents
        .iter()
        .filter_map(|document| config::read(document, config::classify(document), origin, context))
        .collect()
}

fn function_config(stream: &Stream) -> Option<Node> {
    stream.resource_list()?.get("functionConfig").filter(|config| !config.is_empty()).cloned()
}
