//! Who starts next. A free slot goes to the waiting runner with the fewest running jobs.

/// A runner that may have work.
#[derive(Clone, Debug)]
pub struct Claim {
    pub running: usize,
    pub limit: Option<usize>,
    /// Its last request brought a job, so more are likely. Otherwise it claims only one slot: a new job
    /// wakes every runner that matches it, and most of them will find nothing.
    pub has_backlog: bool,
}

/// The index of the claim that gets each free slot, in order. `claims` has the longest wait first.
pub fn allot(claims: &[Claim], free: usize) -> impl Iterator<Item = usize> {
    let mut given: Vec<usize> = vec![0; claims.len()];
    let next = move || {
        let wants_more = |&index: &usize| {
            let claim = &claims[index];
            (claim.has_backlog || given[index] == 0)
                && claim.limit.is_none_or(|limit| claim.running + given[index] < limit)
        };
        let chosen =
            (0..claims.len()).filter(wants_more).min_by_key(|&index| claims[index].running + given[index])?;
        given[chosen] += 1;
        Some(chosen)
    };
    std::iter::from_fn(next).take(free)
}

/// Whether the claim at `asker` may take a slot now. The others' slots are kept until they ask.
///
/// Equals without a backlog stand in for each other. The manager asks for each runner once a second,
/// so a strict order would keep one slot idle for a minute while a hundred runners find nothing.
pub fn is_turn(claims: &[Claim], free: usize, asker: usize) -> bool {
    let own = &claims[asker];
    let is_equal = |other: &Claim| !own.has_backlog && !other.has_backlog && other.running == own.running;
    own.limit.is_none_or(|limit| own.running < limit)
        && allot(claims, free).any(|index| index == asker || is_equal(&claims[index]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn backlog(running: usize) -> Claim {
        Claim { running, limit: None, has_backlog: true }
    }

    fn for_random_claims(check: impl Fn(&[Claim], usize, &mut fastrand::Rng)) {
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let claim = |_| Claim {
                running: random.usize(..6),
                limit: Some(random.usize(1..8)).filter(|_| random.bool()),
                has_backlog: random.bool(),
            };
            let claims: Vec<Claim> = (0..seed % 9).map(claim).collect();
            check(&claims, random.usize(..15), &mut random);
        }
    }

    fn room(claim: &Claim) -> usize {
        let below_limit = claim.limit.map_or(100, |limit| limit.saturating_sub(claim.running));
        below_limit.min(if claim.has_backlog { 100 } else { 1 })
    }

    #[test]
    fn ten_free_slots_are_shared_among_three_that_wait() {
        let given: Vec<usize> = allot(&[backlog(0), backlog(0), backlog(2)], 10).collect();
        assert_eq!(given, [0, 1, 0, 1, 0, 1, 2, 0, 1, 2]);
    }

    #[test]
    fn every_usable_slot_is_given_and_no_more() {
        for_random_claims(|claims, free, _| {
            let given: Vec<usize> = allot(claims, free).collect();
            assert_eq!(given.len(), free.min(claims.iter().map(room).sum()), "{claims:?}");
            for (index, claim) in claims.iter().enumerate() {
                assert!(given.iter().filter(|&&to| to == index).count() <= room(claim), "{claims:?}");
            }
        });
    }

    #[test]
    fn nobody_gets_a_slot_while_one_with_fewer_jobs_wants_it() {
        for_random_claims(|claims, free, _| {
            let mut given = vec![0; claims.len()];
            for winner in allot(claims, free) {
                for (other, claim) in claims.iter().enumerate().filter(|(at, claim)| given[*at] < room(claim))
                {
                    let (own, others) =
                        (claims[winner].running + given[winner], claim.running + given[other]);
                    assert!((own, winner) <= (others, other), "{claims:?}");
                }
                given[winner] += 1;
            }
        });
    }

    #[test]
    fn in_whatever_order_they_ask_the_budget_is_filled_and_never_passed() {
        for_random_claims(|claims, free, random| {
            let usable = free.min(claims.iter().map(room).sum());
            let (mut claims, mut started) = (claims.to_vec(), 0);
            loop {
                let turns: Vec<usize> =
                    (0..claims.len()).filter(|&asker| is_turn(&claims, free - started, asker)).collect();
                let Some(&asker) = random.choice(&turns) else { break };
                assert!(room(&claims[asker]) > 0);
                claims[asker].running += 1;
                started += 1;
                if !claims[asker].has_backlog {
                    claims.remove(asker);
                }
            }
            assert_eq!(started, usable);
        });
    }

    #[test]
    fn a_busy_runner_leaves_one_slot_to_a_runner_that_was_woken() {
        let claims = [backlog(5), Claim { running: 0, limit: None, has_backlog: false }];
        assert!(!is_turn(&claims, 1, 0) && is_turn(&claims, 1, 1));
        assert!(is_turn(&claims, 2, 0));
    }
}
