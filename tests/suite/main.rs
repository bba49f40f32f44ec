//! Every test that drives the built program. Those that need more than Rust and `sh` are
//! `#[ignore]`d, and `.ci/e2e` runs them.

mod checks;
mod kubernetes_types;
mod pod;
mod support;
mod sync;
