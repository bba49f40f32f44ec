//! The manager pod, run from rendered manifests.

mod example;
mod official;
mod plain_sh;
pub mod rig;
