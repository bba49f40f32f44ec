//! Everything that is read: the manifest stream, the chart, and each kind of document.

pub mod chart;
mod claim_files;
pub mod config;
pub mod format;
mod gather;
pub mod loader;
pub mod manifest;
mod passed_over;
mod read;
mod request;
pub mod resemblance;
mod values_files;

pub use read::{Input, Read, manager, manager_of_values, read};
pub use request::{Request, Searched};
