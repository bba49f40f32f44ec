//! Why a runner takes no jobs.
//!
//! `run` has the steps. `deployed` and `gather` fill in `facts`, the second by asking the cluster. `judge`,
//! `job_pod` and `job` turn those into a `diagnosis`, and are pure. `roles` looks for generated Roles that
//! are left over, and `tenants` at what concerns a tenant as a whole.

pub(crate) mod deployed;
mod diagnosis;
pub(crate) mod facts;
mod gather;
pub(crate) mod job;
mod job_pod;
mod judge;
pub(super) mod leftovers;
mod plain;
mod print;
pub(super) mod roles;
pub(crate) mod run;
mod tenants;
#[cfg(test)]
mod tests;
