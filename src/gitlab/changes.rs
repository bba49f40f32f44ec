//! From what is wanted and what exists to what must change. Pure: `--dry-run` prints the result.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

use super::api::{Runner, Verified};
use super::fleet::{Fleet, Place, Scope, Settings, Wanted};
use super::http::{Error, Kind};
use super::mark::Mark;
use super::observe::Actual;
use super::secret::{Contents, Record};

pub(crate) struct Changes<'a> {
    /// One for each wanted runner that is not among the failures.
    pub steps: Vec<Step<'a>>,
    /// Runners that nothing can safely be done for.
    pub failures: Vec<Failure>,
    pub surplus: Vec<Surplus>,
    /// Slugs whose keys in the Secret serve nothing once their surplus runners are gone.
    pub leftovers: Vec<String>,
    /// Why there may be more to prune than `surplus`.
    pub gaps: Vec<Failure>,
}

pub(crate) struct Step<'a> {
    pub wanted: &'a Wanted,
    /// `None` if it has to be created.
    pub id: Option<u64>,
    /// The settings to update.
    pub differences: Vec<&'static str>,
    pub renewal: Option<Renewal>,
    /// Whether the Secret's record must be written even though the token stays.
    pub record_is_stale: bool,
    pub(super) scope: Scope,
    pub(super) settings: Settings,
    pub(super) record: Record,
}

impl Step<'_> {
    pub(crate) fn needs_token(&self) -> bool {
        self.id.is_none() || self.renewal.is_some()
    }

    pub(crate) fn is_idle(&self) -> bool {
        !self.needs_token() && !self.record_is_stale && self.differences.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Renewal {
    Lost,
    Rejected,
    /// It works, but for another runner.
    Mismatched,
    Expiring(Timestamp),
}

impl fmt::Display for Renewal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lost => f.write_str("the Secret has no token"),
            Self::Rejected => f.write_str("GitLab rejects the token"),
            Self::Mismatched => f.write_str("the token is another runner's"),
            Self::Expiring(at) => write!(f, "the token expires at {at:.0}"),
        }
    }
}

/// A runner with the fleet's mark that the fleet no longer uses.
#[derive(Debug, PartialEq)]
pub(crate) struct Surplus {
    pub slug: String,
    pub id: u64,
    /// Whether the name is still wanted, and another runner serves it.
    pub replaced: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    /// Empty if no one runner is concerned.
    pub slug: String,
    /// Free of tokens.
    pub message: String,
}

impl Failure {
    pub(super) fn new(slug: &str, message: impl ToString) -> Self {
        Self { slug: slug.to_owned(), message: message.to_string() }
    }
}

/// Everything that the changes are worked out from. They borrow only the fleet, so that the Secret
/// can be written while they are carried out.
pub(crate) struct Situation<'a, 'seen> {
    pub fleet: &'a Fleet,
    pub secret: &'seen Contents,
    pub actual: &'seen Actual,
    pub now: Timestamp,
    pub renew_before: Duration,
}

impl<'a> Situation<'a, '_> {
    pub(crate) fn changes(&self) -> Changes<'a> {
        let records = self.secret.records(self.fleet);
        let recorded: BTreeSet<_> = records.values().flat_map(Record::ids).collect();
        let (mut steps, mut failures) = (Vec::new(), Vec::new());
        for wanted in &self.fleet.runners {
            match self.step(wanted, &recorded) {
                Ok(step) => steps.push(step),
                Err(message) => failures.push(Failure::new(&wanted.slug, message)),
            }
        }

        // While a name is in doubt, any runner of that name may be the one in use.
        let spared: BTreeSet<_> =
            failures.iter().map(|failure| &failure.slug).chain(&self.fleet.borrowed).collect();
        let serving: BTreeMap<_, _> = steps.iter().map(|step| (&step.wanted.slug, step.id)).collect();
        let mut surplus = Vec::new();
        for (slug, ids) in self.actual.marked.iter().filter(|(slug, _)| !spared.contains(slug)) {
            let unused = ids.iter().filter(|id| serving.get(slug) != Some(&Some(**id)));
            surplus.extend(unused.map(|&id| Surplus {
                slug: slug.clone(),
                id,
                replaced: serving.contains_key(slug),
            }));
        }

        let (mut leftovers, mut gaps) = (Vec::new(), self.gaps_in_sweep(&recorded));
        for (slug, record) in records.iter().filter(|(slug, _)| !spared.contains(slug)) {
            match record.ids().find_map(|id| Some((id, self.actual.unreadable.get(&id)?))) {
                Some((id, error)) => {
                    gaps.push(Failure::new(slug, format!("cannot read runner #{id}: {error}")))
                }
                None if serving.contains_key(slug) => {}
                None => leftovers.push(slug.clone()),
            }
        }
        Changes { steps, failures, surplus, leftovers, gaps }
    }

    fn step(&self, wanted: &'a Wanted, recorded: &BTreeSet<u64>) -> Result<Step<'a>, String> {
        let Self { fleet, secret, actual, .. } = self;
        let (slug, place) = (&wanted.slug, &wanted.place);
        if wanted.url.as_ref().is_some_and(|url| !fleet.is_gitlab(url)) {
            return Err(format!(
                "its `url` is not {}, so it would send its token elsewhere; \
                 if both lead to one GitLab, pass the runner's with --gitlab-alias",
                fleet.gitlab
            ));
        }
        let stored = secret.record(fleet, slug)?;
        let scope = match actual.scopes.get(place) {
            Some(Ok(scope)) => *scope,
            Some(Err(error)) => return Err(not_found(place, error)),
            None => return Err(format!("{place} was not looked up")),
        };
        let token = actual.tokens.get(slug).cloned().transpose();
        let token = token.map_err(|error| format!("cannot check the token: {error}"))?;
        let verified = token.flatten();

        let runner = self.choose(slug, scope, stored.as_ref(), verified)?;
        if runner.is_none() {
            if let Some(Err(error)) = actual.searches.get(&scope)
                && error.kind == Kind::Refused(404)
            {
                return Err(not_found(place, error));
            }
            self.ensure_absent(scope, stored.as_ref(), recorded)
                .map_err(|error| format!("cannot tell whether {place} has this runner: {error}"))?;
        }
        let id = runner.map(|runner| runner.id);
        let works_for_another = verified.is_some_and(|token| Some(token.id) != id);
        if stored.is_none() && secret.token(slug).is_some() && (id.is_none() || works_for_another) {
            return Err(format!(
                "key `{slug}` of the Secret holds a value that sync did not store; remove it, or rename the runner"
            ));
        }

        let lifetime = stored.as_ref().and_then(|record| record.lifetime);
        let renewal = id.and_then(|_| match token {
            None => Some(Renewal::Lost),
            Some(None) => Some(Renewal::Rejected),
            Some(Some(_)) if works_for_another => Some(Renewal::Mismatched),
            Some(Some(token)) => {
                token.expires_at.filter(|at| self.is_near(*at, lifetime)).map(Renewal::Expiring)
            }
        });
        let unreadable = stored.iter().flat_map(Record::ids).filter(|id| actual.unreadable.contains_key(id));
        let namesakes = actual.marked.get(slug).into_iter().flatten().copied();
        let mut record = Record::new(fleet);
        (record.id, record.lifetime) = (id, lifetime);
        record.former = namesakes.chain(unreadable).filter(|other| Some(*other) != id).collect();
        let settings = fleet.settings(wanted);
        Ok(Step {
            wanted,
            id,
            differences: runner.map(|runner| settings.differences(&runner.settings)).unwrap_or_default(),
            renewal,
            record_is_stale: stored.is_none_or(|stored| (stored.id, &stored.gitlab) != (id, &record.gitlab)),
            scope,
            settings,
            record,
        })
    }

    /// The existing runner that serves a slug: the one whose token the pod has, if possible.
    fn choose(
        &self,
        slug: &str,
        scope: Scope,
        stored: Option<&Record>,
        verified: Option<Verified>,
    ) -> Result<Option<&Runner>, String> {
        let actual = self.actual;
        let candidate = |id: Option<u64>| actual.candidates(slug, scope).find(|runner| Some(runner.id) == id);
        let (holder, recorded) = (verified.map(|token| token.id), stored.and_then(|record| record.id));
        if let Some(runner) = candidate(holder) {
            return Ok(Some(runner));
        }
        // Somebody edited the note. The record and the token together prove whose runner it is;
        // an id alone does not, since a restored GitLab gives ids out again.
        let proven = holder.filter(|_| holder == recorded).and_then(|id| actual.runners.get(&id));
        match proven.filter(|runner| runner.scopes.contains(&scope)) {
            Some(runner) if Mark::is_present(&runner.settings.maintenance_note) => Err(format!(
                "runner #{} now carries another mark; remove keys `{slug}` and `{slug}.runnermux` \
                 from the Secret to get a new runner",
                runner.id
            )),
            Some(runner) => Ok(Some(runner)),
            None => Ok(candidate(recorded).or_else(|| actual.candidates(slug, scope).next())),
        }
    }

    /// A runner is created only if none in its scope can be it.
    fn ensure_absent(
        &self,
        scope: Scope,
        stored: Option<&Record>,
        recorded: &BTreeSet<u64>,
    ) -> Result<(), String> {
        let listed = self.actual.searches.get(&scope).ok_or("it was not searched")?;
        for id in listed.as_ref().map_err(ToString::to_string)? {
            let own = stored.is_some_and(|record| record.ids().any(|known| known == *id));
            match self.actual.unreadable.get(id) {
                // Lists include inherited runners, which are not ours to read.
                Some(error) if own || (!recorded.contains(id) && error.kind != Kind::Refused(403)) => {
                    return Err(format!("runner #{id}: {error}"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A short-lived token is renewed halfway, or else every run would renew it.
    fn is_near(&self, expiry: Timestamp, lifetime: Option<u64>) -> bool {
        let margin =
            self.renew_before.min(lifetime.map_or(Duration::MAX, |seconds| Duration::from_secs(seconds / 2)));
        Duration::try_from(self.now.duration_until(expiry)).unwrap_or_default() <= margin
    }

    fn gaps_in_sweep(&self, recorded: &BTreeSet<u64>) -> Vec<Failure> {
        let errors = match &self.actual.sweep {
            None => Vec::new(),
            Some(Err(error)) => vec![error],
            Some(Ok(ids)) => {
                let unread = ids
                    .iter()
                    .filter(|id| !recorded.contains(id))
                    .filter_map(|id| self.actual.unreadable.get(id));
                unread.filter(|error| error.kind != Kind::Refused(403)).collect()
            }
        };
        errors
            .iter()
            .map(|error| Failure::new("", format!("the search for runners to prune is incomplete: {error}")))
            .collect()
    }
}

/// GitLab gives one answer for what does not exist and for what the user may not see.
fn not_found(place: &Place, error: &Error) -> String {
    let remedy = match error.kind {
        Kind::Refused(404) => "; check the id or path, and that the access token's user is a member",
        _ => "",
    };
    format!("cannot find {place}: {error}{remedy}")
}

#[cfg(test)]
mod tests;
