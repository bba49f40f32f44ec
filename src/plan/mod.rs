//! What changes between two fleets, by meaning.
//!
//! `settings` lists all that one runner is, `runners` compares those lists, `managers` compares what
//! `render` makes of each side, and `write` prints the result.

mod managers;
mod reach;
mod result;
mod runners;
mod settings;
pub mod write;

use crate::model::Fleet;
pub use result::Side;
use result::{Plan, named};

/// `registration_tokens` says what the Secrets of stock releases hold.
pub fn compare(old: &Side<'_>, new: &Side<'_>, registration_tokens: bool) -> Plan {
    let budget = |side: &Side<'_>| {
        let jobs = |fleet: &Fleet| Some(fleet.concurrent()?.saturating_mul(fleet.replicas()));
        side.fleets.iter().try_fold(0_i64, |sum, fleet| Some(sum.saturating_add(jobs(fleet)?)))
    };
    let mut plan = Plan { budget: [budget(old), budget(new)], ..Plan::default() };
    runners::compare(&named(old.fleets), &named(new.fleets), registration_tokens, &mut plan);
    managers::compare(old, new, &mut plan);
    for release in old.fleets.iter().chain(new.fleets).filter_map(Fleet::release) {
        plan.notes.extend(release.unknown().iter().map(|unknown| format!("Not compared: {}.", unknown.what)));
    }
    plan
}
