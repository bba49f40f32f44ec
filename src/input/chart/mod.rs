//! Reads a release of the GitLab Runner chart, from its manifests or from its values.

pub mod expressions;
mod rbac;
mod recognise;
pub mod script;
pub mod set;
pub mod template_text;
pub mod unknown;
pub mod values;
pub mod version;

pub use recognise::releases;
