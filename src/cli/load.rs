//! From the command line's paths to checked plans. Every command but `setup` starts here.

use std::path::{Path, PathBuf};

use super::disk::{self, Disk};
use super::gather::{Gathered, Gatherer};
use super::jsonnet::{self, Evaluator};
use crate::chart::{self, Release};
use crate::config::{self, Class, Origin, Set, sections};
use crate::diagnostic::{Diagnostic, Id, Report, Result, nearest};
use crate::host::kustomize;
use crate::manifest::Stream;
use crate::node::Node;
use crate::plan::{self, Input, Options, Plan};
use crate::schema::runner_set;
use crate::source::{SourceId, Span};
use crate::units::Version;
use crate::{limits, lint, render};

#[derive(clap::Args, Clone, Default)]
pub struct Inputs {
    /// Configuration: a YAML, JSON, TOML or Jsonnet file, or a directory [env: RUNNERMUX_FILE]
    #[arg(short, long = "file", value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// The same, but only runner claims are accepted: for files that teams write
    #[arg(long, value_name = "PATH")]
    pub claims: Vec<PathBuf>,
    /// The RunnerSet's environment to apply
    #[arg(long, value_name = "NAME", env = "RUNNERMUX_ENV")]
    pub env: Option<String>,
    /// The rendered chart; `-` is standard input
    #[arg(long, value_name = "FILE")]
    pub manifests: Option<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    pub strict: bool,
    /// The version of gitlab-runner to check against [default: that of the image's tag]
    #[arg(long, value_name = "X.Y", value_parser = |text: &str| Version::parse(text).ok_or("write a version such as 18.9"))]
    pub runner_version: Option<Version>,
    #[command(flatten)]
    pub jsonnet: jsonnet::Flags,
    /// If set, no file may lie outside it.
    #[arg(skip)]
    pub root: Option<PathBuf>,
}

impl Inputs {
    /// For the commands that read standard input unasked.
    pub fn or_stdin(mut self) -> Self {
        self.manifests.get_or_insert("-".into());
        self
    }

    /// The paths of `-f`, or else those of the variable, which are separated as in `PATH`.
    fn paths(&self) -> Vec<PathBuf> {
        match std::env::var_os("RUNNERMUX_FILE")
            .filter(|paths| !paths.is_empty() && self.files.is_empty() && self.root.is_none())
        {
            None => self.files.clone(),
            Some(path) if Path::new(&path).exists() => vec![path.into()],
            Some(paths) => {
                std::env::split_paths(&paths).filter(|path| !path.as_os_str().is_empty()).collect()
            }
        }
    }

    pub fn options(&self) -> Options {
        Options {
            environment: self.env.clone().filter(|name| !name.is_empty()),
            runner_version: self.runner_version,
        }
    }
}

/// What was read, before any of it is merged.
pub struct Read {
    pub stream: Option<Stream>,
    /// Each release with its `runners.config`, and the name of the values file that gave it.
    pub managers: Vec<(Input, Option<String>)>,
    pub sets: Vec<Set>,
    /// The directories of `--claims` that held no claim.
    pub empty_directories: Vec<PathBuf>,
    evaluator: Evaluator,
    disk: Disk,
}

pub struct Loaded {
    pub stream: Option<Stream>,
    /// One for each manager.
    pub plans: Vec<Plan>,
    pub empty_directories: Vec<PathBuf>,
    evaluator: Evaluator,
    disk: Disk,
}

/// Reads, plans and checks. What is wrong is in the report; the plans hold what could be made out.
pub fn load(inputs: &Inputs, report: &mut Report) -> Loaded {
    let manifests = read_manifests(inputs, report);
    load_with(inputs, manifests, report)
}

pub fn read_manifests(inputs: &Inputs, report: &mut Report) -> Option<SourceId> {
    let path = inputs.manifests.as_ref()?;
    let text = report.keep(disk::read_text(path, limits::STREAM_BYTES, Span::NONE))?;
    Some(report.sources.add(&disk::name_of(path), text))
}

/// The same, with manifests that have been read already.
pub fn load_with(inputs: &Inputs, manifests: Option<SourceId>, report: &mut Report) -> Loaded {
    let Read { stream, managers, sets, empty_directories, evaluator, disk } =
        read(inputs, manifests, false, report);
    let options = inputs.options();
    let managers: Vec<Input> = managers.into_iter().map(|(manager, _)| manager).collect();
    for release in managers
        .iter()
        .filter_map(|manager| manager.release.as_ref())
        .filter(|release| release.objects.is_some() && release.config_override.is_some())
    {
        let help = "move its `[[runners]]` to `runners.config` or a RunnerSet, which `runnermux import` writes for you, and unset it";
        report.add(Id::ConfigOverride, release.span, "the release uses `runners.configOverride`", help);
    }
    let mut plans: Vec<Plan> = Vec::new();
    if !managers.is_empty() || !sets.is_empty() {
        for (input, index) in plan::assign(managers, sets, &options, report).into_iter().zip(0..) {
            report.manager = Some(index);
            let plan = Plan::build(input, &options, report);
            lint::run(&plan, report);
            plans.push(plan);
        }
        report.manager = None;
    } else if report.errors() == 0 && empty_directories.is_empty() {
        report.push(Diagnostic::general(
            Id::NoRunners,
            "no configuration was given",
            "name it with `-f`, or the rendered chart with `--manifests`",
        ));
    }
    plan::silence(&plans, report);
    Loaded { stream, plans, empty_directories, evaluator, disk }
}

/// `all_values` says that each values file is a release, even one in a directory beside other
/// configuration.
pub fn read(inputs: &Inputs, manifests: Option<SourceId>, all_values: bool, report: &mut Report) -> Read {
    let paths = inputs.paths();
    let directory_of = |path: &PathBuf| {
        if path.is_dir() { path.clone() } else { path.parent().map(Path::to_owned).unwrap_or_default() }
    };
    let mut directories: Vec<PathBuf> = paths.iter().map(directory_of).collect();
    let mut disk = Disk::confined_to(inputs.root.clone());
    let mut stream = manifests.and_then(|source| {
        let stream = Stream::read(source, report);
        report.keep(stream)
    });

    // Paths in a document that has no file of its own are relative to the working directory.
    let mut origin = Origin { directory: PathBuf::new(), files: &mut disk };
    let mut sets =
        stream.as_mut().map(|stream| consume_sets(stream, &mut origin, report)).unwrap_or_default();
    directories.extend(
        (!sets.is_empty() || std::env::var_os(kustomize::LEGACY_VARIABLE).is_some()).then(PathBuf::new),
    );
    let mut evaluator = Evaluator::new(&inputs.jsonnet, &directories);

    let mut gatherer = Gatherer {
        disk: &mut disk,
        evaluator: &mut evaluator,
        takes_charts: inputs.manifests.is_none() && manifests.is_none(),
        found: Gathered::default(),
    };
    paths.iter().for_each(|path| gatherer.path(path, false, report));
    inputs.claims.iter().for_each(|path| gatherer.path(path, true, report));
    let Gathered { sets: from_files, mut values, manifests: in_file, empty_directories } = gatherer.found;
    values.retain(|values| values.is_named || all_values || from_files.is_empty());
    if !all_values {
        values.dedup_by(|later, earlier| chart::values::overlay(&mut earlier.node, &later.node));
    }
    let mut origin = Origin { directory: PathBuf::new(), files: &mut disk };
    if let Some(source) = in_file {
        let read = Stream::read(source, report);
        stream = report.keep(read);
        sets.extend(stream.iter_mut().flat_map(|stream| consume_sets(stream, &mut origin, report)));
    }
    sets.extend(from_files);

    let releases = stream.as_mut().and_then(|stream| {
        let found = chart::releases(stream, report);
        report.keep(found)
    });
    let mut managers: Vec<(Input, Option<String>)> =
        releases.into_iter().flatten().map(|release| (manager(release, &mut origin, report), None)).collect();
    for values in values {
        let mut manager = manager(chart::values::release(&values.node, report), &mut origin, report);
        let documents = values
            .node
            .items_at("extraObjects")
            .iter()
            .filter(|object| config::classify(object) == Class::RunnerSet);
        manager.sets.extend(
            documents.filter_map(|document| config::read(document, Class::RunnerSet, &mut origin, report)),
        );
        managers.push((manager, Some(values.name)));
    }
    Read { stream, managers, sets, empty_directories, evaluator, disk }
}

/// A release with its sections read.
fn manager(release: Release, origin: &mut Origin<'_>, report: &mut Report) -> Input {
    let mut read = |source: SourceId| {
        let sections = sections::read(source, release.values.is_some(), origin, report);
        report.keep(sections)
    };
    let mut input = Input::default();
    match release.config_override {
        Some(source) => input.sets.extend(read(source).map(|sections| sections::file(source, sections))),
        None => input.sections = release.template.and_then(read).unwrap_or_default(),
    }
    Input { release: Some(release), ..input }
}

/// Takes the RunnerSets out of the stream. They are configuration, not objects for the cluster.
fn consume_sets(stream: &mut Stream, origin: &mut Origin<'_>, report: &mut Report) -> Vec<Set> {
    let mut documents: Vec<Node> = kustomize::function_config(stream).into_iter().collect();
    let mut kinds = stream.kinds();
    kinds.retain(|kind| nearest(kind, [runner_set::KIND]).is_some());
    let mut consume = |kind: &str, report: &mut Report| -> Result<()> {
        let needle = if kind.eq_ignore_ascii_case(runner_set::KIND) { "" } else { "runnermux" };
        for (id, object) in stream.select(kind, needle, report)? {
            if config::classify(&object) == Class::RunnerSet
                || object.str_at("apiVersion").is_some_and(|version| version.starts_with("runnermux"))
            {
                stream.remove(id);
                documents.push(object);
            }
        }
        Ok(())
    };
    for kind in kinds {
        let consumed = consume(&kind, report);
        report.keep(consumed);
    }
    documents
        .iter()
        .filter_map(|document| config::read(document, config::classify(document), origin, report))
        .collect()
}

impl Loaded {
    /// Renders into the stream, if there is one and nothing is wrong so far.
    pub fn render(&mut self, report: &mut Report) -> Option<&Stream> {
        let Self { stream, plans, evaluator, disk, .. } = self;
        let stream = stream.as_mut().filter(|_| report.errors() == 0)?;
        let mut evaluate = |file: &Node, objects: serde_json::Value, report: &mut Report| {
            let path = Path::new(file.as_str().unwrap_or(""));
            disk.confine(path, file.span)?;
            disk::read_configuration(&Path::new(".").join(path), file.span)?;
            evaluator.run(path, Some(objects), report)
        };
        render::render(plans, stream, &mut evaluate, report);
        Some(stream)
    }
}
