//! The calls of GitLab's API that we use, and their replies.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::Method;

use super::http::{Call, Client, Error, Kind};
use super::settings::Settings;
use crate::base::secrets::Redacted;
use crate::model::Scope;
use crate::model::in_gitlab::JobFilter;

/// GitLab records a manager for whoever verifies a token. With one fixed ID that is one entry per
/// runner, however often and from wherever we ask.
const SYSTEM_ID: &str = "s_runnermuxCLI";
/// GitLab's own meaning of "online".
pub(super) const ONLINE_WITHIN: SignedDuration = SignedDuration::from_hours(2);
const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// A runner as GitLab has it.
#[derive(Clone)]
pub(super) struct Existing {
    pub id: u64,
    /// By their ids. A project runner can be assigned to further projects.
    pub scopes: Vec<Scope>,
    pub settings: Settings,
    /// Said by newer GitLabs only.
    pub is_busy: bool,
}

/// A row of a list, which has no note and so no mark.
#[derive(Deserialize)]
pub(super) struct Listed {
    pub id: u64,
    pub description: Option<String>,
}

/// A token that GitLab accepts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Verified {
    pub id: u64,
    pub expires_at: Option<Timestamp>,
}

/// A new token. No later call returns it.
pub(super) struct Issued {
    pub id: u64,
    pub token: Redacted,
    pub expires_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Id {
    id: u64,
}

#[derive(Deserialize)]
struct Contact {
    system_id: Option<String>,
    contacted_at: Option<String>,
}

#[derive(Deserialize)]
struct Credentials {
    id: Option<u64>,
    token: Option<String>,
    token_expires_at: Option<String>,
}

impl Credentials {
    fn verified(&self, id: Option<u64>) -> Result<Verified, Error> {
        let expires_at = self.token_expires_at.as_deref().map(str::parse).transpose();
        match (id.or(self.id), expires_at) {
            (Some(id), Ok(expires_at)) => Ok(Verified { id, expires_at }),
            _ => Err(Error::new(Kind::Lost, "GitLab's reply lacks the runner's id or a readable expiry")),
        }
    }

    fn issued(&self, id: Option<u64>) -> Result<Issued, Error> {
        let Verified { id, expires_at } = self.verified(id)?;
        let token = self.token.as_deref().and_then(Redacted::token);
        Ok(Issued {
            id,
            token: token.ok_or(Error::new(Kind::Lost, "GitLab's reply lacks the token"))?,
            expires_at,
        })
    }
}

#[derive(Deserialize)]
struct Details {
    id: u64,
    runner_type: String,
    description: Option<String>,
    maintenance_note: Option<String>,
    paused: bool,
    locked: bool,
    run_untagged: bool,
    tag_list: BTreeSet<String>,
    access_level: String,
    maximum_timeout: Option<u64>,
    job_execution_status: Option<String>,
    #[serde(default)]
    groups: Vec<Id>,
    #[serde(default)]
    projects: Vec<Id>,
}

impl From<Details> for Existing {
    fn from(details: Details) -> Self {
        Self {
            id: details.id,
            scopes: match details.runner_type.as_str() {
                "instance_type" => vec![Scope::Instance],
                "group_type" => {
                    details.groups.iter().map(|group| Scope::Group(group.id.to_string())).collect()
                }
                _ => details.projects.iter().map(|project| Scope::Project(project.id.to_string())).collect(),
            },
            is_busy: details.job_execution_status.is_some_and(|status| status != "idle"),
            settings: Settings {
                description: details.description.unwrap_or_default(),
                note: details.maintenance_note.unwrap_or_default(),
                filter: JobFilter {
                    tags: details.tag_list,
                    run_untagged: details.run_untagged,
                    protected: details.access_level == "ref_protected",
                    paused: details.paused,
                },
                locked: details.locked,
                maximum_timeout: details.maximum_timeout,
            },
        }
    }
}

/// Turns GitLab's own "no" of this status into `None`.
fn unless<T>(status: u16, result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.kind == Kind::Refused(status) => Ok(None),
        other => other.map(Some),
    }
}

impl Client {
    /// The same scope by its id.
    pub(super) fn resolve(&self, scope: &Scope) -> Result<Scope, Error> {
        let id = |kind: &str, name: &str, query: &str| {
            let id = name.parse().or_else(|_| {
                let path = format!("/{kind}/{}{query}", utf8_percent_encode(name, PATH_SEGMENT));
                Ok(self.send(&Call::new(Method::GET, path))?.json::<Id>()?.id)
            });
            id.map(|id: u64| id.to_string())
        };
        match scope {
            Scope::Instance => Ok(Scope::Instance),
            Scope::Group(name) => id("groups", name, "?with_projects=false").map(Scope::Group),
            Scope::Project(name) => id("projects", name, "").map(Scope::Project),
        }
    }

    /// The runners of a resolved scope, among others of their type that it inherits.
    pub(super) fn list(&self, scope: &Scope) -> Result<Vec<Listed>, Error> {
        self.pages(&match scope {
            Scope::Instance => "/runners/all?type=instance_type&".to_owned(),
            Scope::Group(id) => format!("/groups/{id}/runners?type=group_type&"),
            Scope::Project(id) => format!("/projects/{id}/runners?type=project_type&"),
        })
    }

    /// Every runner that the access token could delete.
    pub(super) fn list_all(&self) -> Result<Vec<Listed>, Error> {
        unless(403, self.pages("/runners/all?"))?.map_or_else(|| self.pages("/runners?"), Ok)
    }

    /// Counts pages itself. The URL in `Link` is never followed, as it could name another host.
    fn pages(&self, path: &str) -> Result<Vec<Listed>, Error> {
        let (mut rows, mut seen) = (Vec::new(), BTreeSet::new());
        for page in 1.. {
            let reply = self.send(&Call::new(Method::GET, format!("{path}per_page=100&page={page}")))?;
            let before = rows.len();
            rows.extend(reply.json::<Vec<Listed>>()?.into_iter().filter(|row| seen.insert(row.id)));
            let linked = reply.header("link").is_some_and(|link| link.contains("rel=\"next\""));
            if !linked && reply.header("x-next-page").is_none() {
                break;
            }
            if rows.len() == before {
                return Err(Error::new(Kind::Lost, "GitLab's list of runners repeats itself"));
            }
        }
        Ok(rows)
    }

    pub(super) fn runner(&self, id: u64) -> Result<Option<Existing>, Error> {
        let reply = unless(404, self.send(&Call::new(Method::GET, format!("/runners/{id}"))))?;
        reply.map(|reply| reply.json::<Details>().map(Existing::from)).transpose()
    }

    /// When a manager of this runner last called. The runner's own `contacted_at` would not do, because
    /// our `verify` sets it too.
    pub(super) fn last_contact(&self, id: u64) -> Result<Option<Timestamp>, Error> {
        let managers: Vec<Contact> =
            self.send(&Call::new(Method::GET, format!("/runners/{id}/managers")))?.json()?;
        let others = managers.iter().filter(|manager| manager.system_id.as_deref() != Some(SYSTEM_ID));
        Ok(others.filter_map(|manager| manager.contacted_at.as_ref()?.parse().ok()).max())
    }

    /// `None` if GitLab rejects the token.
    pub(super) fn verify(&self, token: &Redacted) -> Result<Option<Verified>, Error> {
        let body = json!({"token": token.expose(), "system_id": SYSTEM_ID});
        let call = Call {
            runner_token: Some(token),
            ..Call::new(Method::POST, "/runners/verify".into()).with(body)
        };
        unless(403, self.send(&call))?.map(|reply| reply.json::<Credentials>()?.verified(None)).transpose()
    }

    /// Repeated only when GitLab certainly did nothing. See `Error::may_have_had_effect`.
    pub(super) fn create(&self, scope: &Scope, settings: &Settings) -> Result<Issued, Error> {
        let mut body = Value::Object(settings.body(None));
        let (kind, id) = match scope {
            Scope::Instance => ("instance", None),
            Scope::Group(id) => ("group", id.parse::<u64>().ok()),
            Scope::Project(id) => ("project", id.parse().ok()),
        };
        body["runner_type"] = json!(format!("{kind}_type"));
        if let Some(id) = id {
            body[format!("{kind}_id")] = json!(id);
        }
        let call = Call { repeatable: false, ..Call::new(Method::POST, "/user/runners".into()).with(body) };
        self.send(&call)?.json::<Credentials>()?.issued(None)
    }

    /// Sends the settings that differ, if any do.
    pub(super) fn update(&self, runner: &Existing, settings: &Settings) -> Result<(), Error> {
        let body = settings.body(Some(&runner.settings));
        if body.is_empty() {
            return Ok(());
        }
        let call = Call::new(Method::PUT, format!("/runners/{}", runner.id)).with(Value::Object(body));
        self.send(&call)?.json::<Id>().map(drop)
    }

    pub(super) fn reset_token(&self, id: u64) -> Result<Issued, Error> {
        let call =
            Call::new(Method::POST, format!("/runners/{id}/reset_authentication_token")).with(json!({}));
        self.send(&call)?.json::<Credentials>()?.issued(Some(id))
    }

    pub(super) fn has_running_jobs(&self, id: u64) -> Result<bool, Error> {
        let call = Call::new(Method::GET, format!("/runners/{id}/jobs?status=running&per_page=1"));
        Ok(!self.send(&call)?.json::<Vec<Id>>()?.is_empty())
    }

    /// A runner that is already gone counts as deleted: the first reply may have been lost.
    pub(super) fn delete(&self, id: u64) -> Result<(), Error> {
        unless(404, self.send(&Call::new(Method::DELETE, format!("/runners/{id}")))).map(drop)
    }
}
