//! The one door to TOML. We read version 1.1 and write 1.0, which every gitlab-runner reads.

mod read;
pub mod scan;
mod write;

pub use read::{read, read_as};
pub use write::{OUR_COMMENT, inline, key, write};
