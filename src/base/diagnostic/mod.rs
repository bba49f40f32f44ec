//! One type for every problem, and the report that collects them during a run.

mod draw;
mod finding;
mod ids;
mod problem;
mod report;
mod suggest;

pub use finding::Finding;
pub use ids::{Id, Severity};
pub use problem::{Diagnostic, Result};
pub use report::Report;
pub use suggest::{is_one_slip, nearest, plain, quoted_list, suggest};
