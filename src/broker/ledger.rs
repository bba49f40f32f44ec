//! The jobs that count against the budget: from GitLab's 201 to the answer to the job's last update.
//!
//! Some jobs never send that update, so the manager's own list of jobs corrects the count.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::call::Payload;
use super::settings::{HttpOrigin, Runner};

/// The manager lists a job once GitLab has answered its first update, which it sends at once.
const UNTIL_LISTED: Duration = Duration::from_secs(10);
/// How long the manager waits for an answer, and how long a job waits for the manager.
pub const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// GitLab can tell the manager to send a job's log only every 15 minutes.
const LONGEST_SILENCE: Duration = Duration::from_secs(1200);

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub id: u64,
    /// Unknown for a job that only the manager's list told us of.
    pub runner: Option<Arc<Runner>>,
    /// Until the manager has it.
    pub parked: Option<Payload>,
    /// False for a parked job that came when no slot was reserved for it.
    pub has_slot: bool,
    /// The manager has called GitLab about it.
    pub has_begun: bool,
    was_listed: bool,
    #[serde(skip, default = "Instant::now")]
    last_seen: Instant,
    /// How long after `last_seen` it may still be missing from the manager's list.
    grace: Duration,
}

impl Job {
    pub fn belongs_to(&self, name: &str) -> bool {
        self.runner.as_ref().is_some_and(|runner| runner.name == name)
    }

    /// Each GitLab numbers its own jobs.
    pub fn is(&self, origin: &HttpOrigin, id: u64) -> bool {
        self.id == id && self.runner.as_ref().is_none_or(|runner| runner.route.origin == *origin)
    }

    /// Whether it is on its way to the manager, which a stop signal would cut off.
    pub fn is_in_transit(&self, now: Instant) -> bool {
        self.parked.is_some() || (!self.has_begun && now < self.last_seen + UNTIL_LISTED)
    }
}

#[derive(Default)]
pub struct Ledger {
    pub jobs: Vec<Job>,
    /// Jobs that have just ended, which a list from a moment before still has.
    ended: Vec<(u64, Instant)>,
    pub is_unsaved: bool,
}

impl Ledger {
    pub fn resume(jobs: Vec<Job>) -> Self {
        Self { jobs, ..Self::default() }
    }

    pub fn park(&mut self, payload: Payload, runner: Arc<Runner>, has_slot: bool, now: Instant) {
        self.jobs.push(Job {
            id: payload.id,
            runner: Some(runner),
            parked: Some(payload),
            has_slot,
            has_begun: false,
            was_listed: false,
            last_seen: now,
            grace: UNTIL_LISTED,
        });
        self.is_unsaved = true;
    }

    /// A parked job of this runner's that has a slot.
    pub fn hand_over(&mut self, name: &str, now: Instant) -> Option<Payload> {
        let job =
            self.jobs.iter_mut().find(|job| job.parked.is_some() && job.has_slot && job.belongs_to(name))?;
        (job.last_seen, self.is_unsaved) = (now, true);
        job.parked.take()
    }

    /// Takes out the parked jobs that the manager will never ask for.
    pub fn give_up(&mut self, is_hopeless: impl Fn(&Runner, Duration) -> bool, now: Instant) -> Vec<Job> {
        let is_lost = |job: &mut Job| {
            job.parked.is_some()
                && job.runner.as_ref().is_some_and(|runner| is_hopeless(runner, now - job.last_seen))
        };
        let lost: Vec<Job> = self.jobs.extract_if(.., is_lost).collect();
        self.is_unsaved |= !lost.is_empty();
        lost
    }

    /// Notes a call about a job, after which the manager may be silent for `pause`. Returns its runner.
    pub fn note_call(
        &mut self,
        origin: &HttpOrigin,
        id: u64,
        pause: Duration,
        now: Instant,
    ) -> Option<Arc<Runner>> {
        let job = self.jobs.iter_mut().find(|job| job.is(origin, id))?;
        // After a restart, the saved ledger may be a moment behind.
        self.is_unsaved |= job.parked.take().is_some();
        (job.has_begun, job.has_slot) = (true, true);
        (job.last_seen, job.grace) = (now, pause + UNTIL_LISTED);
        job.runner.clone()
    }

    pub fn end(&mut self, origin: &HttpOrigin, id: u64, now: Instant) {
        self.jobs.retain(|job| !job.is(origin, id));
        self.ended.retain(|(_, at)| now < *at + LONGEST_WAIT / 10);
        self.ended.push((id, now));
        self.is_unsaved = true;
    }

    /// `listed` is what the manager said that it runs, when it was asked at `asked`.
    pub fn correct(&mut self, listed: &HashSet<u64>, asked: Instant) {
        let before = self.jobs.len();
        self.jobs.retain_mut(|job| {
            if job.parked.is_some() || job.last_seen > asked {
                return true;
            }
            let is_listed = listed.contains(&job.id);
            job.was_listed |= is_listed;
            is_listed || (!job.was_listed && asked < job.last_seen + job.grace)
        });
        self.is_unsaved |= self.jobs.len() != before;
        let known: HashSet<u64> =
            self.jobs.iter().map(|job| job.id).chain(self.ended.iter().map(|(id, _)| *id)).collect();
        for &id in listed.difference(&known) {
            self.jobs.push(Job {
                id,
                runner: None,
                parked: None,
                has_slot: true,
                has_begun: true,
                was_listed: true,
                last_seen: asked,
                grace: Duration::ZERO,
            });
        }
    }

    /// For when the manager's list cannot be read.
    pub fn forget_silent_jobs(&mut self, now: Instant) {
        self.jobs.retain(|job| job.parked.is_some() || now < job.last_seen + LONGEST_SILENCE);
    }
}
