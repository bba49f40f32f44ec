//! `sync` and `status`, against the real API server and the mock GitLab. Most of their tests need
//! neither kubectl nor a process, and are in `src/cli/sync/tests`.

mod client;
mod converge;
mod example;
mod faults;
mod pod;
mod secrecy;
mod usage;
mod world;
