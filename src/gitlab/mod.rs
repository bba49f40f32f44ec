//! Runners that are managed in GitLab, for `sync` and `status`. `inspect` serves `doctor`.
//!
//! ```text
//! store ---------> secret ---+-> observe -> changes -+-> apply, prune
//! api -> http -> transport --+                       `-> status
//! ```
//!
//! `changes` is pure. The mark (`mark`) and the Secret's keys (`secret`) outlive a
//! release, so every later one must read them; `docs/managed-runners.md` specifies both.

pub(crate) mod api;
pub(crate) mod apply;
pub(crate) mod changes;
pub(crate) mod fleet;
pub(crate) mod http;
mod inspect;
mod mark;
pub(crate) mod observe;
pub(crate) mod prune;
pub(crate) mod secret;
pub(crate) mod status;
pub(crate) mod store;
pub(crate) mod transport;
