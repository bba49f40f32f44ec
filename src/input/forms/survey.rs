//! Looks through the paths of `-f` for releases, before any of our own configuration is read.
//!
//! A repository is mostly other people's files, of which many are templates. So only a file with one
//! of a few words in it is parsed, and in a repository the others are never seen again.

use std::path::{Path, PathBuf};

use super::index::Index;
use super::{CHART, Draft, Found, directory_of, expressions, layers};
use super::{ansible, argocd, config_map, flux, helmfile, kustomize, operator, patches, rancher, terraform};
use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id, Result};
use crate::base::files;
use crate::base::node::Node;
use crate::base::source::Span;
use crate::catalog::foreign;
use crate::input::config::{self, Class};
use crate::input::format::Format;
use crate::input::loader::Loader;
use crate::input::{chart, resemblance};

/// In lower case. A file that concerns a runner has one of these.
const RUNNER_WORDS: [&str; 3] = ["runner", "gitlaburl", "concurrent"];
/// A file with one of these is meant for us, whatever else it holds.
const OWN_WORDS: [&str; 5] =
    ["runnermux/", "runnerset", "gitlabrunnerclaim", "multirunner", foreign::OPERATOR_GROUP];
/// What a file has that another may refer to.
const REFERRED_TO: [&str; 7] =
    ["ConfigMap", "Secret", "Generator", "OCIRepository", "HelmChart", "HelmRelease", "Kustomization"];
const FORM_WORDS: [&str; 8] = [
    "HelmRelease",
    "argoproj.io",
    "releases:",
    "helmCharts",
    "HelmChart",
    "helm:",
    "apps.gitlab.com",
    "[[runners]]",
];

#[derive(Default)]
pub struct Survey {
    pub releases: Vec<Found>,
    /// The directories that hold a release, or that may but for what we cannot know.
    pub directories: Vec<PathBuf>,
    /// Whether one of the paths is a repository, and not just a directory of our configuration.
    pub has_repository: bool,
}

struct Candidate {
    path: PathBuf,
    /// The directory of `-f` in which it was found.
    root: Option<PathBuf>,
    is_ours: bool,
}

/// Takes the files that it reads from `loader`. Directories are searched only if `searches` says so.
pub fn survey(paths: &[PathBuf], searches: bool, loader: &mut Loader<'_>, context: &mut Context) -> Survey {
    let mut index = Index::new(loader);
    let mut candidates: Vec<Candidate> = Vec::new();
    let mut listings: Vec<(&PathBuf, Vec<PathBuf>)> = Vec::new();
    for path in paths {
        if !index.loader.files.is_directory(path) {
            candidates.extend(glance(path, None, &mut index));
        } else if searches && let Ok(files) = index.loader.list(path) {
            candidates.extend(files.iter().filter_map(|file| glance(file, Some(path), &mut index)));
            listings.push((path, files));
        }
    }

    let mut survey = Survey::default();
    let mut found: Vec<(&Candidate, Found)> = Vec::new();
    let mut unread: Vec<(&Candidate, Diagnostic)> = Vec::new();
    let mut without_release: Vec<(&Candidate, Span)> = Vec::new();
    for candidate in &candidates {
        match drafts(&candidate.path, &mut index, context) {
            Ok(drafts) => {
                for draft in &drafts {
                    let releases = layers::releases(draft, &candidate.path, &mut index, context);
                    found.extend(releases.into_iter().map(|release| (candidate, release)));
                }
                let documents = index.documents(&candidate.path, Span::NONE, context).unwrap_or_default();
                if is_terraform(&candidate.path) || !drafts.is_empty() || documents.iter().any(super::is_form)
                {
                    without_release
                        .push((candidate, drafts.first().map(|draft| draft.span).unwrap_or_default()));
                }
            }
            Err(failure) => unread.push((candidate, failure)),
        }
    }
    // The ConfigMap of an operator's Runner is part of that, and no manager of its own.
    found.retain(|(_, release)| !index.used_objects.contains(&release.deployed.span));

    let mut taken: Vec<PathBuf> = std::mem::take(&mut index.used);
    for (candidate, failure) in unread.into_iter().filter(|(candidate, _)| !candidate.is_ours) {
        if !taken.contains(&files::never_stdin(&candidate.path))
            && report_unread(candidate, failure, &mut index, context)
        {
            taken.push(candidate.path.clone());
            survey.directories.extend(candidate.root.clone());
        }
    }
    for (candidate, span) in without_release {
        let has_one = found.iter().any(|(other, _)| other.path == candidate.path);
        if !candidate.is_ours && !has_one && candidate.root.is_none() {
            taken.push(candidate.path.clone());
            if found.is_empty() {
                context.report.push(no_release(&candidate.path, span));
            }
        }
    }
    for (candidate, release) in found {
        if !candidate.is_ours {
            taken.push(candidate.path.clone());
        }
        survey.directories.extend(candidate.root.clone());
        survey.releases.push(Found { is_named: candidate.root.is_none(), ..release });
    }
    // A named file may be there for a release to refer to.
    if !survey.releases.is_empty() {
        for path in paths
            .iter()
            .filter(|path| index.texts.iter().any(|(other, _)| other == *path))
            .collect::<Vec<_>>()
        {
            let documents = index.documents(path, Span::NONE, context).unwrap_or_default();
            let is_other = |document: &Node| config::classify(document) == Class::Object;
            let is_chart_output = documents.iter().any(|document| document.at("data.check-live").is_some());
            if !documents.is_empty() && documents.iter().all(is_other) && !is_chart_output {
                taken.push(path.clone());
            }
        }
    }
    for (directory, files) in listings {
        let is_marker = |file: &PathBuf| file.ends_with("Chart.yaml");
        if survey.directories.contains(directory)
            || files.iter().any(is_marker)
            || index.loader.files.real_path(&directory.join(".git")).is_some()
        {
            survey.has_repository = true;
            taken.extend(unrelated(files, &mut index, context));
        }
    }
    for path in taken {
        index.loader.pass_over(&path);
    }
    survey
}

pub fn is_terraform(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "tf" || extension == "tofu")
}

fn has_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.contains(word))
}

/// Reads a file's text, and returns it if a release may be in it.
fn glance(path: &Path, root: Option<&PathBuf>, index: &mut Index<'_, '_>) -> Option<Candidate> {
    let is_helmfile = path.extension().is_some_and(|extension| extension == "gotmpl");
    let is_yaml =
        Format::of_path(path).map_or(root.is_none() || is_helmfile, |format| format == Format::Yaml);
    if (!is_yaml && !is_terraform(path))
        || (root.is_some() && files::is_hidden(path))
        || index.loader.is_among_claims(path)
    {
        return None;
    }
    let text = index.loader.peek(path, Span::NONE).ok()?;
    if is_terraform(path)
        || has_any(&text, &REFERRED_TO)
        || path.file_stem().is_some_and(|stem| stem == "kustomization")
    {
        index.texts.push((path.to_owned(), text.clone()));
    }
    let is_form = if is_terraform(path) {
        root.is_none() || text.contains("helm_release")
    } else {
        has_any(&text, &FORM_WORDS)
    };
    if !is_form {
        return None;
    }
    let lower = text.to_ascii_lowercase();
    let is_about_runners =
        root.is_none() || has_any(&lower, &RUNNER_WORDS) || path.to_string_lossy().contains("runner");
    let is_ours = lower.lines().any(|line| {
        let field = line.trim_start_matches(['"', '{', ' ']);
        line.len() - field.len() < 3
            && (field.starts_with("kind") || field.starts_with("apiversion"))
            && has_any(line, &OWN_WORDS)
    });
    is_about_runners.then(|| Candidate { path: path.to_owned(), root: root.cloned(), is_ours })
}

fn drafts(path: &Path, index: &mut Index<'_, '_>, context: &mut Context) -> Result<Vec<Draft>> {
    if is_terraform(path) {
        return terraform_drafts(path, index, context);
    }
    let mut drafts = Vec::new();
    for document in index.documents(path, Span::NONE, context)? {
        let first = drafts.len();
        drafts.extend(flux::read(&document, path, index, context));
        drafts.extend(argocd::read(&document));
        drafts.extend(helmfile::read(&document));
        drafts.extend(kustomize::read(&document));
        drafts.extend(rancher::read(&document, path));
        drafts.extend(ansible::read(&document));
        drafts.extend(operator::read(&document, path, index, context));
        drafts.extend(config_map::read(&document));
        for draft in &mut drafts[first..] {
            draft.layers.extend(patches::over(&document, path, index, context));
        }
    }
    Ok(drafts)
}

fn terraform_drafts(path: &Path, index: &mut Index<'_, '_>, context: &mut Context) -> Result<Vec<Draft>> {
    let mut parse =
        |path: &Path, text| terraform::parse(context.sources.add(&files::name_of(path), text), context);
    let file = parse(path, index.loader.peek(path, Span::NONE)?)?;
    let mut others = Vec::new();
    for (other, text) in &index.texts {
        if is_terraform(other)
            && other != path
            && directory_of(other) == directory_of(path)
            && text.contains("locals")
        {
            others.extend(parse(other, text.clone()).ok());
        }
    }
    Ok(terraform::read(&file, &others.iter().chain([&file]).collect::<Vec<_>>(), context))
}

/// Says why a file that may hold a release cannot be read. Returns whether there was anything to say.
fn report_unread(
    candidate: &Candidate,
    failure: Diagnostic,
    index: &mut Index<'_, '_>,
    context: &mut Context,
) -> bool {
    let Ok(text) = index.loader.peek(&candidate.path, Span::NONE) else { return false };
    let names_the_chart = text.lines().any(|line| {
        line.contains(CHART)
            && has_any(line, &["chart:", "chart ", "chart_ref"])
            && !line.contains("helm.sh/chart")
    });
    if is_terraform(&candidate.path) && (candidate.root.is_none() || names_the_chart) {
        context.report.push(failure);
    } else if names_the_chart && expressions::holds_one(&text, &["{{", "{%"]) {
        let help = "render it with its own tool, and pass the result";
        let message = "this file is a template, so the release in it is not read";
        context.report.push(Diagnostic::new(Id::UnknownValue, failure.span(), message, help).masked());
    } else if names_the_chart {
        context.report.push(failure);
    } else {
        return false;
    }
    true
}

fn no_release(path: &Path, span: Span) -> Diagnostic {
    let message = format!("{} holds no release of the GitLab Runner chart", files::name_of(path));
    let help = "name the file or the directory that has one, or the chart's values file";
    Diagnostic::new(Id::UnknownDocument, span, message, help).masked()
}

/// The files of a repository that are not for us.
fn unrelated(files: Vec<PathBuf>, index: &mut Index<'_, '_>, context: &mut Context) -> Vec<PathBuf> {
    let (ours, mut others): (Vec<PathBuf>, Vec<PathBuf>) = files
        .into_iter()
        .partition(|file| index.loader.is_among_claims(file) || may_be_configuration(file, index, context));
    others.retain(|file| !index.loader.may_hide_files(file));
    // Beside configuration, a file that is empty or has an odd name is still worth a warning.
    others.retain(|file| {
        let is_beside = ours.iter().any(|own| directory_of(own) == directory_of(file));
        let is_blank = |text: std::rc::Rc<String>| resemblance::is_blank(&text);
        !is_beside
            || (Format::of_path(file).is_some() && !index.loader.peek(file, Span::NONE).is_ok_and(is_blank))
    });
    others
}

/// Whether a file of a repository is worth reading as our own configuration, or as the chart's values.
fn may_be_configuration(path: &Path, index: &mut Index<'_, '_>, context: &mut Context) -> bool {
    let Some(format) = Format::of_path(path) else { return false };
    let Ok(text) = index.loader.peek(path, Span::NONE) else { return false };
    let lower = text.to_ascii_lowercase();
    if !has_any(&lower, &RUNNER_WORDS) {
        return false;
    }
    let is_ours = has_any(&lower, &OWN_WORDS) || lower.contains("runnermux.libsonnet");
    match format {
        Format::Toml => has_any(&text, &["[[runners]]", "[runners."]) && !text.contains("{%"),
        Format::Jsonnet => is_ours,
        // A chart's template is not YAML, and GitHub's controller has a RunnerSet too.
        Format::Yaml => match index.documents(path, Span::NONE, context) {
            Err(_) => is_ours && !path.components().any(|step| step.as_os_str() == "templates"),
            Ok(documents) => documents.iter().any(|document| {
                let is_values = || {
                    let tables = chart::values::find(document);
                    document.get("kind").is_none()
                        && tables.iter().any(|(alias, table)| layers::is_surely_the_runners(alias, table))
                };
                match config::classify(document) {
                    Class::Object => false,
                    Class::Other => is_values(),
                    _ => is_ours,
                }
            }),
        },
    }
}
