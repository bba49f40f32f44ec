//! Workhorse, which stands before Rails and holds the requests for a job of a runner whose queue has
//! not changed. It compares the request's `last_update` with a key in Redis, and never checks the token.

use std::thread;
use std::time::{Duration, Instant};

use super::http::{Request, Response};
use super::state::State;

/// Workhorse's own default, so an unchanged queue is answered at once, and still without Rails.
pub const HOLD_BY_DEFAULT: Duration = Duration::from_nanos(50);
pub const HOLD_ON_GITLAB_COM: Duration = Duration::from_secs(50);

const LARGEST_BODY: usize = 32 * 1024;

/// What Workhorse does with a request that it does not pass on to Rails.
pub enum Interception {
    Refuse(Response),
    Hold(Hold),
}

pub struct Hold {
    pub token: String,
    last_update: String,
    end: Instant,
}

pub fn handles(state: &State, request: &Request) -> bool {
    !state.long_poll.is_zero() && request.is("POST", "/jobs/request")
}

pub fn intercept(state: &State, request: &Request) -> Option<Interception> {
    if !handles(state, request) {
        return None;
    }
    if request.bytes.len() > LARGEST_BODY {
        return Some(Interception::Refuse(Response::empty(413)));
    }
    request.header("content-type").filter(|kind| kind.starts_with("application/json"))?;
    let token = request.body["token"].as_str()?.to_owned();
    let last_update = request.body["last_update"].as_str()?.to_owned();
    if state.queue_value(&token)? != last_update {
        return None;
    }
    Some(Interception::Hold(Hold { token, last_update, end: Instant::now() + state.long_poll }))
}

impl Hold {
    /// Only a tick ends a hold early. Nobody tells Workhorse of a key that was deleted.
    pub fn was_woken(&self, state: &State) -> bool {
        state.queue_value(&self.token).is_some_and(|value| value != self.last_update)
    }

    /// Waits until time runs out or `ends_early` says so. The answer never has a job, nor the queue's value.
    pub fn wait(&self, pause: Duration, ends_early: impl Fn() -> bool) -> Response {
        while Instant::now() < self.end && !ends_early() {
            thread::park_timeout(pause.min(self.end.saturating_duration_since(Instant::now())));
        }
        Response::empty(204)
    }
}
