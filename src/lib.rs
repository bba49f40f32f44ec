//! Many GitLab runners in one manager pod: a Helm post-renderer, Kustomize plugin and Argo CD plugin.
//!
//! The product is the `runnermux` program, and [`run`] is all of this crate's interface.
//!
//! Data flows one way:
//!
//! ```text
//! cli -> host -> manifest -> chart -+-> plan -> lint -> render -> patch -> manifest -> host -> cli
//!                config ------------+     `--> gitlab, export, import
//! ```
//!
//! | Module | Its one job |
//! |---|---|
//! | `cli` | A file per command: files, variables, processes, the terminal, the exit status |
//! | `host` | How Helm, Kustomize and Argo CD call us |
//! | `manifest` | Split the stream, index it, parse a document only when asked, write it back |
//! | `chart` | Recognise a release and read its facts |
//! | `config` | Documents as written, with places; a reader per format |
//! | `plan` | Layers to resolved runners, each value with its origin |
//! | `lint` | A file per family of checks |
//! | `render`, `patch` | A plan to objects; the user's patches |
//! | `export`, `import` | A plan to other hosts' formats; other formats to a RunnerSet |
//! | `gitlab` | The API client, the token store, and the changes from actual to wanted |
//! | `schema` | What may be written: our fields, gitlab-runner's keys, Kubernetes' types |
//! | `yaml`, `toml`, `jsonnet` | One door to each language |
//! | `node`, `source` | The one tree of values, and places in the texts behind it |
//! | `diagnostic`, `secrecy` | One type for every problem; what no message may show |
//! | `limits`, `units` | Bounds on input; small notations such as versions, quantities and names |

mod chart;
mod cli;
mod config;
mod diagnostic;
mod export;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod gitlab;
mod host;
mod import;
mod jsonnet;
mod limits;
mod lint;
mod manifest;
mod node;
mod patch;
mod plan;
mod render;
mod schema;
mod secrecy;
mod source;
mod toml;
mod units;
mod yaml;

pub use cli::run;
