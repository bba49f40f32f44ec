//! Everything that is read: the manifest stream, the chart, and each kind of document.

pub mod chart;
pub mod config;
pub mod gather;
pub mod loader;
pub mod manifest;
mod read;

pub use read::{Input, Read, Request, read};
