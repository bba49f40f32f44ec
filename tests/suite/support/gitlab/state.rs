//! What the mock GitLab knows.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use super::faults::Rule;
use super::http::Request;
use super::jobs::Job;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Instance,
    Group(u64),
    Project(u64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Runner {
    pub id: u64,
    pub scope: Scope,
    pub token: String,
    /// Seconds since 1970.
    pub expires_at: Option<u64>,
    pub description: String,
    pub note: Option<String>,
    pub paused: bool,
    pub locked: bool,
    pub run_untagged: bool,
    pub tags: Vec<String>,
    pub access_level: String,
    pub maximum_timeout: Option<u64>,
    /// System IDs.
    pub managers: BTreeSet<String>,
    /// The last call of any manager, `verify` included, in seconds since 1970.
    pub contacted_at: Option<u64>,
}

#[derive(Default)]
pub struct State {
    pub runners: BTreeMap<u64, Runner>,
    pub registration_tokens: Vec<String>,
    /// Makes `POST /runners` answer 410.
    pub registration_disabled: bool,
    /// The groups and projects, with their full paths.
    pub paths: BTreeMap<Scope, String>,
    /// Where the user has no right to see or manage runners. With `Instance`, they are no admin.
    pub forbidden: BTreeSet<Scope>,
    /// How long the tokens made from now on last.
    pub token_lifetime: Option<Duration>,
    pub jobs: Vec<Job>,
    /// The requests for a job that Rails accepted: the token, and when.
    pub polls: Vec<(String, Instant)>,
    /// Each manager's last call, by runner and system ID, in seconds since 1970.
    pub manager_contacts: BTreeMap<(u64, String), u64>,
    pub(super) log: Vec<Request>,
    pub(super) rules: Vec<Rule>,
    pub(super) latency: Duration,
    pub(super) healings: u64,
    pub(super) long_poll: Duration,
    /// By token, the thread of its latest held request, which a tick wakes at once.
    pub(super) sleepers: BTreeMap<String, std::thread::Thread>,
    pub(super) repository: Option<super::project::Repository>,
    /// The most jobs that ever ran at once.
    pub peak_jobs: usize,
    /// Plays a Rails that takes any `session`, so that a watch can bring a job.
    pub ignores_session: bool,
    /// By token.
    queue_keys: BTreeMap<String, QueueKey>,
    ticks: u64,
    last_id: u64,
    tokens_made: u64,
}

/// The key in Redis whose value changes when a runner should ask for a job again.
struct QueueKey {
    value: String,
    set_at: Instant,
    /// The runner whose deletion removes the key. The key of a token that was reset has none.
    runner: Option<u64>,
}

const QUEUE_KEY_LIFETIME: Duration = Duration::from_secs(3600);

impl State {
    pub fn add_runner(&mut self, scope: Scope) -> &mut Runner {
        self.last_id += 1;
        let id = self.last_id;
        let runner = Runner {
            id,
            scope,
            token: String::new(),
            expires_at: None,
            description: String::new(),
            note: None,
            paused: false,
            locked: false,
            run_untagged: true,
            tags: Vec::new(),
            access_level: "not_protected".to_owned(),
            maximum_timeout: None,
            managers: BTreeSet::new(),
            contacted_at: None,
        };
        self.runners.insert(id, runner);
        self.reset_token(id)
    }

    pub fn reset_token(&mut self, id: u64) -> &mut Runner {
        self.tokens_made += 1;
        let runner = self.runners.get_mut(&id).unwrap();
        if let Some(key) = self.queue_keys.get_mut(&runner.token) {
            key.runner = None;
        }
        // gitlab-runner tells runners apart by the first characters after the prefix.
        let prefix = if runner.token.starts_with("glrtr-") { "glrtr" } else { "glrt" };
        runner.token = format!("{prefix}-{:06}mockRunnerToken", self.tokens_made);
        runner.expires_at = self.token_lifetime.map(|lifetime| now() + lifetime.as_secs());
        runner
    }

    pub fn runner_by_token(&mut self, token: &str) -> Option<&mut Runner> {
        let valid = |runner: &Runner| runner.token == token && runner.expires_at.is_none_or(|at| at > now());
        self.runners.values_mut().find(|runner| valid(runner))
    }

    /// The runner of a token that a manager calls with. GitLab records both the manager and the time.
    pub fn contact(&mut self, token: &str, system_id: &str) -> Option<&mut Runner> {
        let id = self.runner_by_token(token)?.id;
        self.manager_contacts.insert((id, system_id.to_owned()), now());
        let runner = self.runners.get_mut(&id)?;
        runner.managers.insert(system_id.to_owned());
        runner.contacted_at = Some(now());
        Some(runner)
    }

    /// Gives a runner's queue a new value, as a new job does, or a change of the runner's settings.
    pub fn tick(&mut self, id: u64) -> String {
        self.ticks += 1;
        let value = format!("{:032x}", self.ticks);
        let key = QueueKey { value: value.clone(), set_at: Instant::now(), runner: Some(id) };
        self.queue_keys.insert(self.runners[&id].token.clone(), key);
        self.sleepers.remove(&self.runners[&id].token).inspect(std::thread::Thread::unpark);
        value
    }

    /// The value under this token, whether or not the token still works.
    pub(super) fn queue_value(&self, token: &str) -> Option<&str> {
        let key = self.queue_keys.get(token)?;
        let was_deleted = key.runner.is_some_and(|id| !self.runners.contains_key(&id));
        (!was_deleted && key.set_at.elapsed() < QUEUE_KEY_LIFETIME).then_some(&key.value)
    }

    pub(super) fn ensure_queue_value(&mut self, id: u64) -> String {
        let value = self.queue_value(&self.runners[&id].token).map(str::to_owned);
        value.unwrap_or_else(|| self.tick(id))
    }

    pub fn job(&mut self, id: u64) -> Option<&mut Job> {
        self.jobs.iter_mut().find(|job| job.id == id)
    }

    /// Makes a runner from a request's settings, or nothing if one is invalid.
    pub fn create(&mut self, scope: Scope, body: &Value) -> Result<&mut Runner, Invalid> {
        let runner = self.add_runner(scope);
        let (id, result) = (runner.id, runner.update(body));
        if result.is_err() {
            self.runners.remove(&id);
        }
        result.map(|()| self.runners.get_mut(&id).unwrap())
    }
}

/// A setting, and what is wrong with it.
pub type Invalid = (&'static str, &'static str);

impl Runner {
    /// Applies all of a request's settings, or none.
    pub(super) fn update(&mut self, body: &Value) -> Result<(), Invalid> {
        let mut new = self.clone();
        for (key, value) in body.as_object().into_iter().flatten() {
            let text = value.as_str().unwrap_or_default();
            let flag = value == true || text == "true";
            match key.as_str() {
                "description" => new.description = text.to_owned(),
                "maintenance_note" => new.note = value.as_str().map(str::to_owned),
                "paused" => new.paused = flag,
                "locked" => new.locked = flag,
                "run_untagged" => new.run_untagged = flag,
                "access_level" if !text.is_empty() => new.access_level = text.to_owned(),
                "maximum_timeout" => new.maximum_timeout = value.as_u64().or(text.parse().ok()),
                "tag_list" => {
                    let items = value.as_array().into_iter().flatten().filter_map(Value::as_str);
                    let tags = items.chain([text]).flat_map(|item| item.split(',')).map(str::trim);
                    new.tags = tags.filter(|tag| !tag.is_empty()).map(str::to_owned).collect();
                }
                _ => {}
            }
        }
        new.validate()?;
        *self = new;
        Ok(())
    }

    fn validate(&self) -> Result<(), Invalid> {
        let too_long = |text: &str| text.chars().count() > 1024;
        if too_long(&self.description) {
            Err(("description", "is too long (maximum is 1024 characters)"))
        } else if self.note.as_deref().is_some_and(too_long) {
            Err(("maintenance_note", "is too long (maximum is 1024 characters)"))
        } else if self.tags.len() > 50 {
            Err(("tags_list", "has too many tags (maximum is 50)"))
        } else if self.tags.is_empty() && !self.run_untagged {
            Err(("tags_list", "can not be empty when runner is not allowed to pick untagged jobs"))
        } else if self.maximum_timeout.is_some_and(|seconds| seconds < 600) {
            Err(("maximum_timeout", "needs to be at least 10 minutes"))
        } else if !["not_protected", "ref_protected"].contains(&self.access_level.as_str()) {
            Err(("access_level", "does not have a valid value"))
        } else {
            Ok(())
        }
    }

    /// The token's expiry as GitLab writes it.
    pub fn expiry(&self) -> Option<String> {
        self.expires_at.map(timestamp)
    }

    pub(super) fn credentials(&self) -> Value {
        json!({"id": self.id, "token": self.token, "token_expires_at": self.expiry()})
    }
}

pub(super) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

pub(super) fn timestamp(seconds: u64) -> String {
    let (mut year, mut month, mut day) = (1970, 0, seconds / 86400);
    loop {
        let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let length = [31, 28 + u64::from(leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month];
        if day < length {
            break;
        }
        day -= length;
        month = (month + 1) % 12;
        year += u64::from(month == 0);
    }
    let (hour, minute, second) = (seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    format!("{year}-{:02}-{:02}T{hour:02}:{minute:02}:{second:02}.000Z", month + 1, day + 1)
}
