//! `sync` and `status`, run in this process against the mock GitLab and Secrets in memory.
//! `tests/suite/sync` has the tests that need kubectl or a process of their own.

mod client;
mod converge;
mod faults;
mod prune;
mod secrecy;
mod secrets;
mod status;
mod tenants;
mod world;

#[path = "../../../../tests/suite/support"]
#[allow(dead_code, unused_imports, reason = "the suite uses the rest")]
mod support {
    pub mod checkout;
    pub mod gitlab;
}
