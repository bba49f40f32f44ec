//! `sync` and `status`, against the real API server and the mock GitLab.

mod client;
mod converge;
mod example;
mod faults;
mod pod;
mod prune;
mod secrecy;
mod status;
mod usage;
mod world;
