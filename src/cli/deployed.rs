//! The flags that make the cluster a command's input, and the way from them into the pipeline.

use super::inputs::Inputs;
use super::subject::name;
use super::surroundings;
use super::terminal::Outcome;
use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id, quoted_list};
use crate::base::files::InMemory;
use crate::cluster::releases::{RIGHTS, Releases, Search};
use crate::cluster::subject;
use crate::input::loader::Loader;
use crate::input::manifest;
use crate::input::{Read, Request};
use crate::pipeline::{self, Loaded, Outside};
use crate::resolve::Options;

/// Each of these needs the argument with the id `cluster`.
#[derive(clap::Args)]
#[command(next_help_heading = "The cluster")]
pub struct Place {
    /// The releases' namespace; repeatable [default: that of kubectl's context]
    #[arg(short, long, value_name = "NAME", value_parser = name, requires = "cluster")]
    pub namespace: Vec<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, requires = "cluster", conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Only the release with this Deployment; repeatable
    #[arg(long, value_name = "NAME", value_parser = name, requires = "cluster")]
    pub deployment: Vec<String>,
    /// kubectl's context [default: the current one]
    #[arg(long, value_name = "NAME", requires = "cluster")]
    kube_context: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The cluster")]
pub struct ClusterInput {
    /// Read the releases that are deployed, in place of files
    #[arg(long, conflicts_with_all = ["files", "claims", "manifests"])]
    pub cluster: bool,
    #[command(flatten)]
    place: Place,
}

impl Place {
    /// `namespaces` are where to look if no flag says.
    pub fn releases(&self, namespaces: Vec<String>) -> Result<Releases, Outcome> {
        let is_given = self.all_namespaces || !self.namespace.is_empty();
        let search = Search {
            namespaces: if is_given { self.namespace.clone() } else { namespaces },
            is_everywhere: self.all_namespaces,
            deployments: self.deployment.clone(),
        };
        let releases = surroundings::kubectl(self.kube_context.as_deref()).read_releases(&search);
        let releases = releases.map_err(|failure| Outcome::error(&subject::cannot_ask(&failure, RIGHTS)))?;
        let is_absent =
            |wanted: &&String| releases.stored.iter().all(|object| manifest::name(object) != *wanted);
        let absent: Vec<&String> = self.deployment.iter().filter(is_absent).collect();
        if !absent.is_empty() {
            return Err(nothing_there(&format!("with the Deployment {} ", quoted_list(&absent))));
        }
        Ok(releases)
    }
}

fn nothing_there(which: &str) -> Outcome {
    Outcome::error(&format!(
        "no release of the GitLab Runner chart {which}runs there\n  pass --namespace, --all-namespaces or --kube-context"
    ))
}

impl ClusterInput {
    pub fn releases(&self) -> Result<Releases, Outcome> {
        let releases = self.place.releases(Vec::new())?;
        if releases.is_empty() { Err(nothing_there("")) } else { Ok(releases) }
    }

    /// Reads, resolves and checks the cluster's releases or, without `--cluster`, the files.
    pub fn load(&self, inputs: &Inputs, context: &mut Context) -> Result<Loaded<'static>, Outcome> {
        if !self.cluster {
            return Ok(inputs.load(context));
        }
        let releases = self.releases()?;
        let loaded = load(&releases, inputs, context);
        if releases.has_unseen_rights {
            context.report.retract(|problem| matches!(problem.id, Id::NoRbac | Id::RbacGap));
            let message = "kubectl's user cannot see all of the managers' rights, so those were not checked";
            context.report.push(Diagnostic::general(Id::UnknownValue, message, TO_SEE_RIGHTS));
        }
        Ok(loaded)
    }
}

pub const TO_SEE_RIGHTS: &str =
    "let it `list` rolebindings and clusterrolebindings, and `get` roles and clusterroles";

/// Whoever can edit a ConfigMap must not make us read a file of this machine.
fn without_files(inputs: &Inputs) -> Outside<'static> {
    Outside { loader: Loader::new(&InMemory(&[]), None), ..inputs.outside() }
}

pub fn read(releases: &Releases, inputs: &Inputs, context: &mut Context) -> Read {
    let request = Request { manifests: Some(releases.source(true, context)), ..Request::default() };
    let mut read = pipeline::read(&request, &mut without_files(inputs), context);
    for release in read.managers.iter_mut().filter_map(|manager| manager.release.as_mut()) {
        releases.add_token(release);
    }
    read
}

/// What runs has no environments, and is not rendered again.
pub fn load(releases: &Releases, inputs: &Inputs, context: &mut Context) -> Loaded<'static> {
    let read = Read { stream: None, ..read(releases, inputs, context) };
    let options = Options { environment: None, ..inputs.options() };
    pipeline::resolve_and_check(
        read,
        &Request::default(),
        &options,
        inputs.purpose,
        without_files(inputs),
        context,
    )
}
