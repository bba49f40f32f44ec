//! Reads a release of the GitLab Runner chart, from its manifests or from its values.

pub mod expressions;
mod rbac;
mod recognise;
pub mod script;
pub mod values;
pub mod version;

pub use recognise::releases;
