//! Who uses the budget and who waits for it, for `/metrics`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Dispatch;
use super::slots::Purpose;
use crate::broker::settings::Runner;
use crate::model::turn::Want;

pub struct Usage {
    pub tenant: Option<String>,
    pub running: usize,
    /// Since its last turn, if it waits.
    pub current_wait: Option<Duration>,
    pub waited: Duration,
}

impl Dispatch {
    /// The names of the runners that may have work, and for which there is no room.
    pub(super) fn waiting(&self, now: Instant) -> HashSet<String> {
        let own = self.own_uses(None, now);
        let seating = self.seating(&own, Purpose::Display, now);
        let tally = seating.slots.tally();
        let is_held_back = |&(seat, name): &(usize, &&str)| {
            own.get(*name).is_some_and(|used| used.want != Want::Nothing) && !tally.has_room(seat)
        };
        seating.names.iter().enumerate().filter(is_held_back).map(|(_, name)| (*name).to_owned()).collect()
    }

    fn running(&self) -> HashMap<&str, usize> {
        let mut counts: HashMap<&str, usize> = HashMap::new();
        for runner in self.ledger.jobs.iter().filter_map(|job| job.runner.as_ref()) {
            *counts.entry(&runner.name).or_default() += 1;
        }
        counts
    }

    /// By runner name. A runner that was removed stays until its last job has ended.
    pub fn usage(&self, now: Instant) -> BTreeMap<String, Usage> {
        let (running, waiting) = (self.running(), self.waiting(now));
        let queues = self.queues.values().filter(|queue| waiting.contains(&queue.runner.name));
        let since: HashMap<&String, Instant> =
            queues.map(|queue| (&queue.runner.name, queue.waits_since)).collect();
        let of_jobs = self.ledger.jobs.iter().filter_map(|job| job.runner.as_ref());
        let usage = |runner: &Arc<Runner>| Usage {
            tenant: runner.tenant.clone(),
            running: running.get(runner.name.as_str()).copied().unwrap_or(0),
            current_wait: since.get(&runner.name).map(|since| now.saturating_duration_since(*since)),
            waited: self.waited.get(&runner.name).copied().unwrap_or_default(),
        };
        let runners = of_jobs.chain(self.queues.values().map(|queue| &queue.runner));
        runners.map(|runner| (runner.name.clone(), usage(runner))).collect()
    }
}
