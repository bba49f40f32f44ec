//! `runnermux broker` as a process, between a test that plays the manager and the mock GitLab.

mod budget;
mod failures;
mod rig;
mod trust;
#[allow(dead_code, reason = "the stand-in uses the rest")]
#[path = "../../standin/wire.rs"]
mod wire;
