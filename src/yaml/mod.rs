//! The one door to YAML, and to JSON, which is YAML too.
//!
//! Plain scalars are read, and strings are quoted, by the rules of kubectl's YAML 1.1 reader.

mod read;
mod scalar;
mod write;

pub use read::{Dialect, read, read_part};
pub use write::{to_string, write};
