//! Who uses the budget and who waits for it, for `/metrics`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Dispatch, count};
use crate::broker::queue::{Queue, Word};
use crate::broker::settings::Runner;

pub struct Usage {
    pub tenant: Option<String>,
    pub running: usize,
    pub waits: bool,
    pub waited: Duration,
}

impl Dispatch {
    /// The names of the runners that may have work, and that the budget or their `limit` holds back.
    pub(super) fn waiting(&self, now: Instant) -> HashSet<String> {
        let running = self.running();
        let is_full = self.ledger.jobs.len() >= self.budget;
        let is_at_limit = |runner: &Runner| {
            runner
                .limit
                .is_some_and(|limit| running.get(runner.name.as_str()).is_some_and(|&own| own >= limit))
        };
        let waits = |queue: &&Queue| {
            queue.is_due(now) && queue.word == Word::Accepted && (is_full || is_at_limit(&queue.runner))
        };
        self.queues.values().filter(waits).map(|queue| queue.runner.name.clone()).collect()
    }

    fn running(&self) -> HashMap<&str, usize> {
        count(self.ledger.jobs.iter().filter_map(|job| Some(job.runner.as_ref()?.name.as_str())))
    }

    /// By runner name. A runner that was removed stays until its last job has ended.
    pub fn usage(&self, now: Instant) -> BTreeMap<String, Usage> {
        let (running, waiting) = (self.running(), self.waiting(now));
        let of_jobs = self.ledger.jobs.iter().filter_map(|job| job.runner.as_ref());
        let usage = |runner: &Arc<Runner>| Usage {
            tenant: runner.tenant.clone(),
            running: running.get(runner.name.as_str()).copied().unwrap_or(0),
            waits: waiting.contains(&runner.name),
            waited: self.waited.get(&runner.name).copied().unwrap_or_default(),
        };
        let runners = of_jobs.chain(self.queues.values().map(|queue| &queue.runner));
        runners.map(|runner| (runner.name.clone(), usage(runner))).collect()
    }
}
