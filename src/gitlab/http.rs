//! One request to GitLab's API: retries, rate limits, and errors that are safe to show.

use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{HeaderMap, Method, Request};
use ureq::{Agent, Timeout};

use crate::base::secrets::{Redacted, quote};
use crate::base::url::GitLabUrl;

const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// A longer `Retry-After` fails the request: a pipeline should say so, not hang.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// After this many requests in a row have run out of attempts, we ask whether GitLab is down.
/// Otherwise each of hundreds of runners would wait out its own timeouts.
const OUTAGE: u32 = 8;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Error {
    pub kind: Kind,
    /// Free of tokens.
    message: String,
    /// How long GitLab asks us to wait.
    pause: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// GitLab's own answer, in JSON.
    Refused(u16),
    /// An error status that may come from a proxy, and so says nothing about a runner or a token.
    Foreign(u16),
    /// The request never left.
    Unsent,
    /// No usable reply. The request may have had its effect, or may yet have it.
    Lost,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), pause: None }
    }

    pub fn status(&self) -> Option<u16> {
        match self.kind {
            Kind::Refused(status) | Kind::Foreign(status) => Some(status),
            Kind::Unsent | Kind::Lost => None,
        }
    }

    pub fn may_have_had_effect(&self) -> bool {
        self.kind == Kind::Lost || self.status().is_some_and(|status| status >= 500)
    }

    fn is_transient(&self) -> bool {
        matches!(self.status(), None | Some(408 | 429 | 500 | 502..=504))
    }

    fn asks_for_too_long_a_pause(&self) -> bool {
        self.pause.is_some_and(|pause| pause > LONGEST_PAUSE)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.message
    }
}

pub(super) struct Call<'a> {
    pub method: Method,
    /// Below `/api/v4`, with the query.
    pub path: String,
    pub body: Option<Value>,
    /// For the runner API: the token in the body. The access token then stays at home.
    pub runner_token: Option<&'a Redacted>,
    /// Whether doing it twice is as good as doing it once.
    pub repeatable: bool,
}

impl Call<'_> {
    pub fn new(method: Method, path: String) -> Self {
        Self { method, path, body: None, runner_token: None, repeatable: true }
    }

    pub fn with(self, body: Value) -> Self {
        Self { body: Some(body), ..self }
    }

    /// The least scope that lets an access token make this call.
    fn token_scope(&self) -> &'static str {
        match self.path.as_str() {
            _ if self.method == Method::GET => "read_api",
            "/user/runners" => "create_runner",
            _ => "manage_runner",
        }
    }

    fn concerns_one_runner(&self) -> bool {
        let below_runners = self.path.strip_prefix("/runners/").unwrap_or_default();
        self.runner_token.is_some() || below_runners.starts_with(|first: char| first.is_ascii_digit())
    }
}

pub(super) struct Reply {
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim).filter(|value| !value.is_empty())
    }

    /// The parser's own error is dropped, since it quotes values.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(&self.body).map_err(|_| {
            Error::new(Kind::Lost, "the reply is not what GitLab's API sends; check --gitlab-url")
        })
    }

    fn retry_after(&self, now: Timestamp) -> Option<Duration> {
        let value = self.header("retry-after").or(self.header("ratelimit-resettime"))?;
        if let Ok(seconds) = value.parse() {
            return Some(Duration::from_secs(seconds));
        }
        let until = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        now.duration_until(until).try_into().ok()
    }
}

pub(crate) struct Client {
    agent: Agent,
    gitlab: GitLabUrl,
    access_token: Redacted,
    health: Mutex<Health>,
}

/// What one request learns for all.
#[derive(Default)]
struct Health {
    quiet_until: Option<Instant>,
    failures_in_a_row: u32,
    given_up: Option<String>,
}

impl Client {
    pub(crate) fn new(agent: Agent, gitlab: GitLabUrl, access_token: Redacted) -> Self {
        Self { agent, gitlab, access_token, health: Mutex::default() }
    }

    /// Why no more requests are made, if that is so.
    pub(crate) fn given_up(&self) -> Option<String> {
        self.health().given_up.clone()
    }

    fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn send(&self, call: &Call) -> Result<Reply, Error> {
        let mut attempt = 1;
        loop {
            self.wait_for_turn()?;
            let error = match self.send_once(call) {
                Ok(reply) => {
                    self.health().failures_in_a_row = 0;
                    return Ok(reply);
                }
                Err(error) => error,
            };
            let safe = call.repeatable || !error.may_have_had_effect();
            if attempt == ATTEMPTS || !safe || !error.is_transient() || error.asks_for_too_long_a_pause() {
                self.note_failure(call, &error);
                return Err(error);
            }
            // Jitter keeps the workers from coming back together.
            let jitter = Duration::from_millis(RandomState::new().hash_one(attempt) % 100);
            let backoff = FIRST_PAUSE * 2u32.pow(attempt - 1);
            thread::sleep(backoff.max(error.pause.unwrap_or_default()) + jitter);
            attempt += 1;
        }
    }

    fn wait_for_turn(&self) -> Result<(), Error> {
        loop {
            let health = self.health();
            if let Some(reason) = &health.given_up {
                return Err(Error::new(Kind::Unsent, reason));
            }
            let pause = health.quiet_until.and_then(|until| until.checked_duration_since(Instant::now()));
            drop(health);
            match pause {
                Some(pause) => thread::sleep(pause),
                None => return Ok(()),
            }
        }
    }

    /// Gives up on GitLab if this failure shows that every other request would fail too.
    fn note_failure(&self, call: &Call, error: &Error) {
        let failures_in_a_row = {
            let mut health = self.health();
            health.failures_in_a_row = if error.is_transient() { health.failures_in_a_row + 1 } else { 0 };
            health.failures_in_a_row
        };
        let fails_all = if error.asks_for_too_long_a_pause() {
            !call.concerns_one_runner() || self.is_down()
        } else if failures_in_a_row >= OUTAGE {
            self.is_down()
        } else {
            error.kind == Kind::Refused(401)
        };
        if fails_all {
            self.health().given_up.get_or_insert_with(|| error.message.clone());
        }
    }

    /// Asks something that concerns no runner, since a 500 or a 429 can be about one runner alone.
    fn is_down(&self) -> bool {
        if self.given_up().is_some() {
            return true;
        }
        let answer = self.send_once(&Call::new(Method::GET, "/version".into()));
        let is_down = answer.is_err_and(|error| error.is_transient());
        if !is_down {
            self.health().failures_in_a_row = 0;
        }
        is_down
    }

    fn send_once(&self, call: &Call) -> Result<Reply, Error> {
        let tokens: Vec<_> = call.runner_token.into_iter().chain([&self.access_token]).collect();
        let mut request =
            Request::builder().method(&call.method).uri(format!("{}/api/v4{}", self.gitlab, call.path));
        if call.runner_token.is_none() {
            request = request.header("PRIVATE-TOKEN", self.access_token.expose());
        }
        let response = match &call.body {
            Some(body) => {
                let request = request.header("Content-Type", "application/json").body(body.to_string());
                request.map(|request| self.agent.run(request))
            }
            None => request.body(()).map(|request| self.agent.run(request)),
        };
        let transport = |error| self.transport_error(&error, &tokens);
        let (head, mut body) =
            response.unwrap_or_else(|error| Err(error.into())).map_err(transport)?.into_parts();
        let reply = Reply { headers: head.headers, body: body.read_to_vec().map_err(transport)? };
        if head.status.is_success() {
            return Ok(reply);
        }
        let mut error = refusal(call, head.status.as_u16(), &reply, &tokens);
        error.pause = reply.retry_after(Timestamp::now()).filter(|_| error.is_transient());
        match error.pause {
            Some(pause) if pause > LONGEST_PAUSE => {
                error.message += &format!(", and asks for a pause of {} seconds", pause.as_secs());
            }
            // The limit is the user's, so every worker keeps it. One on a runner's token is that runner's.
            Some(pause) if call.runner_token.is_none() => {
                let mut health = self.health();
                health.quiet_until = health.quiet_until.max(Some(Instant::now() + pause));
            }
            _ => {}
        }
        Err(error)
    }

    fn transport_error(&self, error: &ureq::Error, tokens: &[&Redacted]) -> Error {
        let text = quote(&error.to_string(), tokens);
        let gitlab = &self.gitlab;
        if text.contains("certificate") {
            let message =
                format!("cannot trust {gitlab} ({text}); name its certificate authority with --ca-file");
            return Error::new(Kind::Unsent, message);
        }
        let unsent = match error {
            ureq::Error::Io(error) => error.kind() == ErrorKind::ConnectionRefused,
            ureq::Error::Timeout(step) => matches!(step, Timeout::Resolve | Timeout::Connect),
            ureq::Error::HostNotFound
            | ureq::Error::ConnectionFailed
            | ureq::Error::ConnectProxyFailed(_) => true,
            _ => false,
        };
        if unsent {
            Error::new(Kind::Unsent, format!("cannot reach {gitlab} ({text})"))
        } else {
            Error::new(Kind::Lost, format!("no reply from {gitlab} ({text})"))
        }
    }
}

/// Of a body, only GitLab's message is shown. A proxy's page could quote anything in any encoding.
fn refusal(call: &Call, status: u16, reply: &Reply, tokens: &[&Redacted]) -> Error {
    if (300..400).contains(&status) {
        let message = format!(
            "GitLab answered with a redirect ({status}), which no token follows; use the final URL or the new path"
        );
        return Error::new(Kind::Foreign(status), message);
    }
    let body: Value = reply.json().unwrap_or_default();
    let Some(said) = ["message", "error_description", "error"].iter().find_map(|key| body.get(key)) else {
        return Error::new(Kind::Foreign(status), format!("GitLab answered {status}"));
    };
    let said = quote(&said.as_str().map_or_else(|| said.to_string(), str::to_owned), tokens);
    let said = said.strip_prefix(&format!("{status} ")).unwrap_or(&said);
    let remedy = match status {
        401 => "; the access token is wrong, revoked or expired".to_owned(),
        403 if body["error"] == "insufficient_scope" => {
            format!("; the access token needs the scope `{}`", call.token_scope())
        }
        403 => "; the access token's user needs the right to manage runners there".to_owned(),
        _ => String::new(),
    };
    Error::new(Kind::Refused(status), format!("GitLab answered {status} ({said}){remedy}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_read_as_seconds_or_as_a_date() {
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        for (name, value, seconds) in [
            ("retry-after", "7", Some(7)),
            ("retry-after", "Thu, 01 Jan 2026 00:00:09 GMT", Some(9)),
            ("ratelimit-resettime", "Thu, 01 Jan 2026 00:01:00 GMT", Some(60)),
            ("retry-after", "Wed, 31 Dec 2025 00:00:00 GMT", None),
            ("retry-after", "soon", None),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert(name, value.parse().unwrap());
            let pause = Reply { headers, body: Vec::new() }.retry_after(now);
            assert_eq!(pause, seconds.map(Duration::from_secs), "{value}");
        }
    }
}
