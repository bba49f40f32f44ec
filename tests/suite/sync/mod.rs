//! `sync` and `status`, against the real API server and the mock GitLab.

mod client;
mod converge;
mod example;
mod faults;
mod ownership;
mod pod;
mod prune;
mod restrictions;
mod secrecy;
mod status;
mod tenants;
mod upgrade;
mod usage;
mod world;
