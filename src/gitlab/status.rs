//! Each runner's phase and conditions, in the shape of a Kubernetes status.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::api::{Runner, Verified};
use super::changes::{Renewal, Situation, Step};
use super::http::Client;
use crate::base::secrets::Redacted;
use crate::base::workers::Workers;

/// GitLab's own meaning of "online".
const ONLINE_WITHIN: SignedDuration = SignedDuration::from_hours(2);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Status {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    pub managed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<u64>,
    pub phase: Phase,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_expires_at: Option<String>,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) enum Phase {
    Ready,
    Pending,
    Unknown,
}

#[derive(Serialize)]
pub(crate) struct Condition {
    #[serde(rename = "type")]
    pub kind: Aspect,
    pub status: Truth,
    pub reason: &'static str,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) enum Aspect {
    Registered,
    TokenValid,
    Synced,
    Online,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) enum Truth {
    True,
    False,
    Unknown,
}

/// A claim that is not deployed because of a fault. GitLab is not asked about it.
pub(crate) fn of_left_out(name: &str, tenant: &str, file: &str) -> Status {
    let message = format!("the claim in {file} is left out; `runnermux check` says why");
    let conditions = vec![condition(Aspect::Synced, Truth::False, "LeftOut", message)];
    Status { tenant: Some(tenant.to_owned()), ..Status::new(name, true, conditions) }
}

fn condition(kind: Aspect, status: Truth, reason: &'static str, message: impl ToString) -> Condition {
    Condition { kind, status, reason, message: message.to_string() }
}

impl Status {
    fn new(name: &str, managed: bool, conditions: Vec<Condition>) -> Self {
        // `Online` lags by hours, so the phase does not rest on it.
        let any = |truth| conditions.iter().any(|it| it.kind != Aspect::Online && it.status == truth);
        let phase = match (any(Truth::False), any(Truth::Unknown)) {
            (true, _) => Phase::Pending,
            (false, true) => Phase::Unknown,
            (false, false) => Phase::Ready,
        };
        Self {
            name: name.to_owned(),
            tenant: None,
            managed,
            id: None,
            phase,
            token_expires_at: None,
            conditions,
        }
    }

    fn about(self, id: u64, token: Option<Verified>) -> Self {
        let expiry = token.filter(|token| token.id == id).and_then(|token| token.expires_at);
        Self { id: Some(id), token_expires_at: expiry.map(|at| format!("{at:.0}")), ..self }
    }
}

/// The managed runners. What `sync` would do is exactly what is not yet true of them.
pub(crate) fn of_managed(client: &Client, workers: &Workers, situation: &Situation) -> Vec<Status> {
    let changes = situation.changes();
    let mut all = workers.map("Reading managers", &changes.steps, |step| of_step(client, situation, step));
    for failure in &changes.failures {
        let wanted = situation.fleet.runners.iter().find(|runner| runner.slug == failure.slug);
        let unknown = condition(Aspect::Registered, Truth::Unknown, "CannotSync", &failure.message);
        all.push(Status::new(wanted.map_or(&failure.slug, |runner| &runner.name), true, vec![unknown]));
    }
    all
}

fn of_step(client: &Client, situation: &Situation, step: &Step) -> Status {
    let (name, place) = (&step.wanted.name, &step.wanted.place);
    let Some(runner) = step.id.and_then(|id| situation.actual.runners.get(&id)) else {
        let missing =
            condition(Aspect::Registered, Truth::False, "NotCreated", format!("not in {place} yet"));
        return Status::new(name, true, vec![missing]);
    };
    let registered = condition(Aspect::Registered, Truth::True, "Created", format!("in {place}"));
    let token = match step.renewal {
        None => accepted(),
        Some(why @ Renewal::Lost) => condition(Aspect::TokenValid, Truth::False, "Missing", why),
        Some(why @ Renewal::Rejected) => condition(Aspect::TokenValid, Truth::False, "Rejected", why),
        Some(why @ Renewal::Mismatched) => condition(Aspect::TokenValid, Truth::False, "WrongRunner", why),
        Some(why @ Renewal::Expiring(_)) => condition(Aspect::TokenValid, Truth::True, "Expiring", why),
    };
    let synced = match step.differences.join(", ").as_str() {
        "" => condition(Aspect::Synced, Truth::True, "UpToDate", "GitLab has the declared settings"),
        names => {
            condition(Aspect::Synced, Truth::False, "SettingsDiffer", format!("GitLab differs in {names}"))
        }
    };
    let verified = situation.actual.tokens.get(&step.wanted.slug).and_then(|answer| answer.clone().ok()?);
    Status::new(name, true, vec![registered, token, synced, online(client, runner, situation.now)])
        .about(runner.id, verified)
}

fn accepted() -> Condition {
    condition(Aspect::TokenValid, Truth::True, "Accepted", "GitLab accepts the token")
}

fn online(client: &Client, runner: &Runner, now: Timestamp) -> Condition {
    let at = match client.last_contact(runner.id) {
        Ok(Some(at)) => at,
        Ok(None) => {
            return condition(
                Aspect::Online,
                Truth::False,
                "NeverContacted",
                "no manager has asked for a job",
            );
        }
        Err(error) => {
            return condition(
                Aspect::Online,
                Truth::Unknown,
                "NoAnswer",
                format!("cannot list its managers: {error}"),
            );
        }
    };
    let (status, reason) = match (now.duration_since(at) < ONLINE_WITHIN, runner.settings.paused) {
        (false, _) => (Truth::False, "Offline"),
        (true, true) => (Truth::False, "Paused"),
        (true, false) => (Truth::True, "Contacted"),
    };
    let paused = if runner.settings.paused { "paused; " } else { "" };
    condition(Aspect::Online, status, reason, format!("{paused}last contact at {at:.0}"))
}

/// A runner that brings its own token, and what the cluster says of that.
pub(crate) struct Unmanaged {
    pub name: String,
    pub token: Supplied,
}

pub(crate) enum Supplied {
    /// A token that is known to be for the chosen GitLab.
    Present(Redacted),
    Missing(String),
    /// Why it is not sent to GitLab.
    Unchecked(String),
}

pub(crate) fn of_unmanaged(
    client: &Client,
    workers: &Workers,
    runners: &[Unmanaged],
    now: Timestamp,
) -> Vec<Status> {
    workers.map("Checking supplied tokens", runners, |Unmanaged { name, token }| {
        let only = |status, reason, message: &dyn std::fmt::Display| {
            Status::new(name, false, vec![condition(Aspect::TokenValid, status, reason, message)])
        };
        let verified = match token {
            Supplied::Missing(message) => return only(Truth::False, "Missing", message),
            Supplied::Unchecked(message) => return only(Truth::Unknown, "NotChecked", message),
            Supplied::Present(token) => match client.verify(token) {
                Ok(Some(verified)) => verified,
                Ok(None) => return only(Truth::False, "Rejected", &Renewal::Rejected),
                Err(error) => return only(Truth::Unknown, "NoAnswer", &error),
            },
        };
        // The access token need not have a right to somebody else's runner.
        let online = client.runner(verified.id).ok().flatten().map(|runner| online(client, &runner, now));
        Status::new(name, false, [accepted()].into_iter().chain(online).collect())
            .about(verified.id, Some(verified))
    })
}
