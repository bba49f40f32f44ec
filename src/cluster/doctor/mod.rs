//! Why a runner takes no jobs.
//!
//! `gather` asks the cluster and fills in `facts`. `judge`, `job_pod` and `job` turn those into a
//! `diagnosis`, and are pure. `roles` looks for generated Roles that are left over, and
//! `tenants` at what concerns a tenant as a whole.

pub(crate) mod diagnosis;
pub(crate) mod facts;
pub(crate) mod gather;
pub(crate) mod job;
mod job_pod;
pub(crate) mod judge;
pub(crate) mod roles;
pub(crate) mod tenants;
#[cfg(test)]
mod tests;
