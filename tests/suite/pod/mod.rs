//! The manager pod, run from rendered manifests.

mod official;
mod plain_sh;
pub mod rig;
