//! Every test that drives the built program. Those that need more than Rust and `sh` are
//! `#[ignore]`d, and `.ci/e2e` runs them.

mod check;
mod checks;
mod claims;
mod cli;
mod cluster;
mod compatibility;
mod credentials;
mod docs;
mod forms;
mod guards;
mod hosts;
mod import;
mod init;
mod input;
mod jsonnet;
mod kubernetes_types;
mod layers;
mod live;
mod managers;
mod migration;
mod modules;
mod official;
mod patches;
mod plan;
mod pod;
mod pods;
mod profiles;
mod readiness;
mod render;
mod roles;
mod secrets;
mod support;
mod sync;
mod text;
mod wait;
