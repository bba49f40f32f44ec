//! Finds releases of the chart in a repository, wherever people keep their values. `render` needs none of this.
//!
//! A reader turns one tool's document into a draft, which lists the layers of values and reads
//! nothing. `survey` finds the documents, `layers` follows and merges the layers, and `release`
//! makes a release of them. What a reader cannot tell from literal text is unknown, and never guessed.

mod ansible;
mod argocd;
mod config_map;
mod draft;
mod flux;
mod helmfile;
mod index;
mod kustomization;
mod kustomize;
mod layers;
mod locate;
mod operator;
mod patches;
mod rancher;
mod release;
mod repository;
mod survey;
mod terraform;

pub use survey::{Survey, survey};
