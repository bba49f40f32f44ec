//! What every other module builds on: the tree of values, places in texts, problems, and secrets.

pub mod context;
pub mod diagnostic;
pub mod files;
pub mod limits;
pub mod node;
pub mod proxy;
pub mod secret_store;
pub mod secrets;
pub mod source;
pub mod table;
pub mod text;
pub mod units;
pub mod url;
pub mod workers;
