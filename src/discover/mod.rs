//! Finds releases of the chart in a repository, wherever people keep their values. `render` needs none of this.
//!
//! A reader turns one tool's document into a draft, which lists the layers of values and reads
//! nothing. `survey` finds the documents, `layers` follows and merges the layers, `expressions`
//! takes out what only the tool itself could fill in, and `release` makes a release of the rest.

mod ansible;
mod argocd;
mod config_map;
mod draft;
mod expressions;
mod flux;
mod helmfile;
mod index;
mod kustomization;
mod kustomize;
mod layers;
mod operator;
mod patches;
mod rancher;
mod release;
mod repository;
mod survey;
mod terraform;

pub use survey::{Survey, survey};
