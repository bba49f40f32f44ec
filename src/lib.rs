//! Many GitLab runners in one manager pod: a Helm post-renderer, Kustomize plugin and Argo CD plugin.
//!
//! The product is the `runnermux` program, and [`run`] is all of this crate's interface.
//!
//! A module uses only those above it in this table. `tests/suite/modules.rs` has the exact rules.
//!
//! | Module | Its one job |
//! |---|---|
//! | `base` | Places in texts, the tree of values, diagnostics, secrets, limits, units and URLs |
//! | `catalog` | What may be written: our fields, gitlab-runner's keys, Kubernetes' types |
//! | `syntax` | YAML, TOML, Jsonnet, and the three patch algorithms |
//! | `model` | A finished fleet: data, and no merging |
//! | `pod` | What we write for the manager pod's scripts, and what they report |
//! | `input` | The manifest stream, the chart, and a reader for each kind of document |
//! | `discover` | Releases of the chart in a repository, in the documents of other tools |
//! | `resolve` | Layers of documents to the model |
//! | `check`, `render`, `explain`, `plan`, `export`, `import` | One use of the model each |
//! | `process` | Running another program |
//! | `gitlab` | GitLab's API, the token store, `sync` and `status` |
//! | `cluster` | The Kubernetes cluster through kubectl, and `wait` and `doctor` |
//! | `broker` | The proxy in the manager's pod that keeps the budget |
//! | `pipeline` | Load, resolve, check and render, in that order |
//! | `cli` | Arguments, the disk, the terminal, and how each host calls us |

mod base;
mod broker;
mod catalog;
mod check;
mod cli;
mod cluster;
mod discover;
mod explain;
mod export;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod gitlab;
mod import;
mod input;
mod model;
mod pipeline;
mod plan;
mod pod;
mod process;
mod render;
mod resolve;
mod syntax;

pub use cli::run;
