//! Counts the slots of this pod and of the others, for `model::turn` to decide on.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use super::{Dispatch, HOPELESS, PATIENCE};
use crate::broker::board::{Use, Uses};
use crate::broker::queue::{Queue, Word};
use crate::broker::settings::{HttpOrigin, Runner};
use crate::model::turn::{Seat, Slots, Terms, Want};

/// What a slot is wanted for.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    /// A request to this GitLab.
    Request(&'a HttpOrigin),
    /// A job that came late. Others like it must not count, or each would wait for the other.
    LateJob,
    /// Only to show who waits.
    Display,
}

/// The slots, with each seat's name.
pub(super) struct Seating<'a> {
    pub slots: Slots,
    pub names: Vec<&'a str>,
}

impl Seating<'_> {
    pub fn seat_of(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|own| *own == name)
    }
}

fn use_of<'a>(uses: &'a mut Uses, runner: Option<&Runner>) -> &'a mut Use {
    let name = runner.map(|runner| runner.name.clone()).unwrap_or_default();
    let tenant = runner.and_then(|runner| runner.tenant.clone());
    uses.entry(name).or_insert_with(|| Use { tenant, ..Use::default() })
}

impl Dispatch {
    /// Whether a slot is kept for a runner until the manager asks for it.
    fn claims_a_slot(&self, queue: &Queue, now: Instant) -> bool {
        queue.is_due(now)
            && !queue.is_absent
            && !self.is_draining
            && queue.word == Word::Accepted
            && !self.is_slow(&queue.runner.route.origin)
    }

    /// What this pod has and wants. The runner of `asker` wants a slot in any case.
    pub(super) fn own_uses(&self, asker: Option<&str>, now: Instant) -> Uses {
        let mut uses = Uses::new();
        for job in &self.ledger.jobs {
            let own = use_of(&mut uses, job.runner.as_deref());
            *(if job.has_slot { &mut own.slots } else { &mut own.late }) += 1;
        }
        for errand in self.errands.values().filter(|errand| errand.is_ask && now < errand.start + HOPELESS) {
            let own = use_of(&mut uses, Some(&errand.runner));
            *(if now < errand.start + PATIENCE { &mut own.slots } else { &mut own.overdue }) += 1;
        }
        for (token, queue) in &self.queues {
            if asker == Some(token) || self.claims_a_slot(queue, now) {
                let own = use_of(&mut uses, Some(&queue.runner));
                own.want = own.want.max(if queue.has_backlog { Want::Many } else { Want::One });
                own.since = own.since.max(self.clock.micros(queue.waits_since));
            }
        }
        uses
    }

    /// Every pod arrives at the same order, so that no two leave a slot to each other.
    pub(super) fn seating<'a>(&'a self, own: &'a Uses, purpose: Purpose<'_>, now: Instant) -> Seating<'a> {
        let mut tenants: Vec<Terms> = self.tenants.values().copied().collect();
        let mut tenant_at: HashMap<&str, usize> = self.tenants.keys().map(String::as_str).zip(0..).collect();
        let mut seat_of = |name: &str, tenant: Option<&'a str>| Seat {
            terms: self.runners.get(name).map(|runner| runner.terms).unwrap_or_default(),
            tenant: tenant.map(|tenant| {
                *tenant_at.entry(tenant).or_insert_with(|| {
                    tenants.push(Terms::default());
                    tenants.len() - 1
                })
            }),
            ..Seat::default()
        };

        let mut seats: BTreeMap<&str, (u64, Seat)> = BTreeMap::new();
        for runner in self.runners.values().filter(|runner| runner.terms.reserve > 0) {
            seats.insert(&runner.name, (0, seat_of(&runner.name, runner.tenant.as_deref())));
        }
        let of_peers = self.peers.iter().flat_map(|peers| peers.uses(now));
        for (uses, is_awake) in [(own, true)].into_iter().chain(of_peers) {
            for (name, used) in uses {
                let (since, seat) =
                    seats.entry(name).or_insert_with(|| (0, seat_of(name, used.tenant.as_deref())));
                seat.running += self.counted(name, used, purpose);
                if is_awake && used.want != Want::Nothing {
                    // We cannot tell the `limit` of a runner that only another pod has.
                    let most = if self.runners.contains_key(name) { Want::Many } else { Want::One };
                    (*since, seat.want) = (used.since.max(*since), seat.want.max(used.want.min(most)));
                }
            }
        }
        let mut seats = Vec::from_iter(seats);
        seats.sort_by_key(|(_, (since, _))| *since);
        let (names, seats) = seats.into_iter().map(|(name, (_, seat))| (name, seat)).unzip();
        Seating { slots: Slots { budget: self.budget, tenants, seats }, names }
    }

    fn counted(&self, name: &str, used: &Use, purpose: Purpose<'_>) -> usize {
        let calls =
            |origin: &HttpOrigin| self.runners.get(name).is_none_or(|own| own.route.origin == *origin);
        match purpose {
            Purpose::LateJob => used.slots,
            Purpose::Request(origin) if calls(origin) => used.slots + used.late + used.overdue,
            Purpose::Request(_) | Purpose::Display => used.slots + used.late,
        }
    }

    pub(super) fn is_turn(&self, token: &str, now: Instant) -> bool {
        let Some(Queue { runner, .. }) = self.queues.get(token) else { return false };
        // This spares the counting while the budget is full, when most runners ask.
        let of_peers = self.peers.as_ref().map_or(0, |peers| peers.slots());
        if self.ledger.jobs.len() + of_peers >= self.budget {
            return false;
        }
        let own = self.own_uses(Some(token), now);
        let seating = self.seating(&own, Purpose::Request(&runner.route.origin), now);
        seating.seat_of(&runner.name).is_some_and(|seat| seating.slots.comes_to(seat))
    }

    /// Gives slots to the jobs that came late, as far as there is room. Returns their places in the ledger.
    pub(super) fn seat_late_jobs(&mut self, now: Instant) -> Vec<usize> {
        let mut seated: Vec<usize> = Vec::new();
        for index in 0..self.ledger.jobs.len() {
            let job = &self.ledger.jobs[index];
            let Some(runner) = job.runner.as_ref().filter(|_| !job.has_slot) else { continue };
            let own = self.own_uses(None, now);
            let seating = self.seating(&own, Purpose::LateJob, now);
            if seating.seat_of(&runner.name).is_some_and(|seat| seating.slots.tally().has_room(seat)) {
                self.ledger.jobs[index].has_slot = true;
                seated.push(index);
            }
        }
        seated
    }
}
