//! What a manager pod says of itself. `lib/pod/runnermux-status.sh` writes it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::finding::{Finding, Id};
use super::settings::{Key, Settings, unescape};
use crate::base::secrets::quote;

/// Prints the report. A pod of the first release has none, and one that is starting has none yet.
pub(super) const SCRIPT: &str = "cat /runnermux/state/run/report 2>/dev/null || \
    { echo check-ready; sh /runnermux/state/scripts/check-ready 2>/dev/null; true; }";
pub(super) const ON_EARLIER_VALUES: &str = "serves with its earlier values; ";

#[derive(Clone, Debug, Default)]
pub(crate) struct Report {
    /// The settings that every new job gets.
    pub revision: Option<String>,
    /// A lowered `concurrent`, while it waits for jobs to end.
    pub holding: Option<String>,
    /// Why the new global settings could not load.
    pub globals: Option<String>,
    /// By slug.
    pub runners: BTreeMap<String, State>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct State {
    /// Whether the pod's revision changed this runner. In a new pod, every runner has changed.
    pub changed: bool,
    pub outcome: Outcome,
    /// As `check-ready` prints it.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Ready,
    Pending,
    Failed,
}

impl Report {
    /// Reads what [`SCRIPT`] printed.
    pub(crate) fn parse(text: &str, settings: &Settings) -> Self {
        if let Some(states) = text.strip_prefix("check-ready\n") {
            return Self::from_check_ready(states, settings);
        }
        let mut report = Self::default();
        for (keyword, rest) in text.lines().filter_map(|line| line.split_once(' ')) {
            match keyword {
                "revision" if rest != "none" => report.revision = Some(rest.into()),
                "holding" => report.holding = Some(quote(rest, &[])),
                "globals" => report.globals = Some(quote(rest, &[])),
                "runner" => report.runners.extend(runner_line(rest)),
                _ => {}
            }
        }
        report
    }

    /// Its lines are `name: state`, and a name can hold a colon itself.
    fn from_check_ready(text: &str, settings: &Settings) -> Self {
        let mut report = Self::default();
        let has_started = !text.lines().any(|line| line == "the manager has not started");
        for line in text.lines().map(unescape) {
            let states = settings
                .runners
                .iter()
                .filter_map(|runner| Some((runner, line.strip_prefix(&runner.name)?.strip_prefix(": ")?)));
            let Some((runner, text)) = states.max_by_key(|(runner, _)| runner.name.len()) else { continue };
            let cause = text.strip_prefix(ON_EARLIER_VALUES).unwrap_or(text);
            let outcome = match cause.split([':', ';']).next() {
                Some("ready") if has_started => Outcome::Ready,
                Some("ready" | "registering" | "registered") => Outcome::Pending,
                _ => Outcome::Failed,
            };
            report
                .runners
                .insert(runner.slug.clone(), State { changed: true, outcome, text: quote(text, &[]) });
        }
        report
    }

    pub(super) fn holding_note(&self) -> Option<Finding> {
        let cause = format!(
            "`concurrent` was lowered, and no job starts until no more than {} run",
            self.holding.as_ref()?
        );
        Some(Finding::note(
            Id::Holding,
            cause,
            "let the running jobs end; the manager then goes on by itself",
        ))
    }

    pub(super) fn globals_fault(&self) -> Option<Finding> {
        let cause =
            format!("the new global settings cannot load, so the old ones stay: {}", self.globals.as_ref()?);
        Some(Finding::fault(
            Id::BadGlobals,
            cause,
            "correct `spec.global`, or the chart's value for that key",
        ))
    }
}

fn runner_line(line: &str) -> Option<(String, State)> {
    let mut words = line.splitn(4, ' ');
    let (slug, changed) = (words.next()?, words.next()? == "changed");
    let outcome = match words.next()? {
        "ready" => Outcome::Ready,
        "pending" => Outcome::Pending,
        _ => Outcome::Failed,
    };
    Some((slug.to_owned(), State { changed, outcome, text: quote(words.next().unwrap_or_default(), &[]) }))
}

impl State {
    /// The fault of a runner whose outcome is `Failed`.
    pub(super) fn fault(&self) -> Finding {
        let cause = self.text.strip_prefix(ON_EARLIER_VALUES).unwrap_or(&self.text);
        let (id, remedy) = match cause.split(':').next().unwrap_or_default() {
            "no token" | "no secret" => {
                (Id::MissingKey, "put the value there; for a managed runner's token, run `runnermux sync`")
            }
            "rejected" => (Id::TokenRejected, REJECTED_REMEDY),
            "GitLab unreachable" => (
                Id::GitlabUnreachable,
                "check the runner's `url` and `ca`, and the way from the pod to GitLab",
            ),
            "bad template" => (Id::BadTemplate, "correct that setting; `runnermux check` may show its place"),
            _ => (Id::RunnerFailed, "read the manager pod's log"),
        };
        // The pod knows a key only as a file.
        let words = self
            .text
            .split(' ')
            .map(|word| Key::at_path(word).map_or(word.to_owned(), |key| key.to_string()));
        Finding::fault(id, words.collect::<Vec<_>>().join(" "), remedy)
    }

    /// What `register` learned of the token's expiry, for a runner that registers.
    pub(super) fn expiry(&self) -> Option<jiff::Timestamp> {
        self.text.split_once("its token expires ")?.1.split(' ').next()?.parse().ok()
    }
}

pub(super) const REJECTED_REMEDY: &str =
    "get a new token in GitLab and store it there; for a managed runner, run `runnermux sync`";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_is_read_in_any_order_and_unknown_lines_are_passed_over() {
        let text = "runner a same ready ready: its token expires 2027-01-02T03:04:05Z\nlater 1\nrunner\nrunner x\n\
                    runner b changed failed no token: /runnermux/secrets/tokens/b is missing or empty\nrevision r1\nholding 2\n";
        let report = Report::parse(text, &Settings::default());
        assert_eq!((report.revision.as_deref(), report.holding.as_deref()), (Some("r1"), Some("2")));
        assert_eq!(report.runners.len(), 2);
        assert_eq!(report.runners["a"].expiry(), "2027-01-02T03:04:05Z".parse().ok());
        assert_eq!((report.runners["a"].changed, report.runners["b"].changed), (false, true));
        assert_eq!(
            report.runners["b"].fault().cause,
            "no token: the key `b` of the Secret `tokens` is missing or empty"
        );
        assert_eq!(Report::parse("revision none\n", &Settings::default()).revision, None);
    }

    #[test]
    fn a_pod_without_a_report_is_read_from_check_ready() {
        let settings = Settings::parse("runner a\nname a\nrunner a-b\nname a: b\nrunner c\n");
        let text = "check-ready\n1 of 3 runners serve; 1 needed\na: ready\na: b: rejected: GitLab refuses\nc: registering\n";
        let outcomes = |text: &str| {
            Vec::from_iter(Report::parse(text, &settings).runners.values().map(|state| state.outcome))
        };
        assert_eq!(outcomes(text), [Outcome::Ready, Outcome::Failed, Outcome::Pending]);
        assert_eq!(outcomes(&format!("{text}the manager has not started\n"))[0], Outcome::Pending);
    }
}
