//! The languages that we read and write, and the three kinds of patch.

pub mod jsonnet;
pub mod patch;
pub mod toml;
pub mod yaml;
