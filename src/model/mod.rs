//! What a runner is made of.

pub mod job_pod;
mod stored;

pub use stored::{Destination, SecretSetting, Store, Stored, Token, can_be_secret};
