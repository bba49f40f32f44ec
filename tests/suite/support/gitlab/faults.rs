//! Which requests go wrong, and how.

use std::time::Duration;

use super::http::Request;

#[derive(Clone, Debug)]
pub enum Fault {
    /// Answers with this status and does nothing.
    Status(u16),
    /// Does the work, then answers with this status, like a proxy that gave up waiting.
    StatusAfter(u16),
    /// 429 in plain text, with `Retry-After` in seconds.
    RateLimit(u64),
    /// Does nothing and stays silent until `heal`.
    Hang,
    /// Does the work, then stays silent until `heal`.
    HangAfter,
    /// Does the work, then closes the connection without a reply.
    LostReply,
    /// Answers with this status and a message that quotes the request's headers and body.
    Echo(u16),
    /// Answers with this status and body, and does nothing.
    Reply(u16, String),
    /// 307 to the same path under this base URL.
    Redirect(String),
    /// Answers as usual, this much later.
    Delay(Duration),
}

/// A fault for every request, until narrowed: `Rule::new(Fault::Hang).token("glrt-a").times(1)`.
#[derive(Clone, Debug)]
pub struct Rule {
    fault: Fault,
    token: Option<String>,
    route: Option<(String, String)>,
    skip: usize,
    times: usize,
}

impl Rule {
    pub fn new(fault: Fault) -> Self {
        Self { fault, token: None, route: None, skip: 0, times: usize::MAX }
    }

    /// Only requests that carry this token, in the body or as `PRIVATE-TOKEN`.
    pub fn token(mut self, token: &str) -> Self {
        self.token = Some(token.to_owned());
        self
    }

    /// Only this method on this path, which is given without `/api/v4` and the query.
    pub fn route(mut self, method: &str, path: &str) -> Self {
        self.route = Some((method.to_owned(), path.to_owned()));
        self
    }

    /// Only the first `times` of the matching requests.
    pub fn times(mut self, times: usize) -> Self {
        self.times = times;
        self
    }

    /// Only the `n`th matching request from now on, counting from 1.
    pub fn nth(mut self, n: usize) -> Self {
        self.skip = n - 1;
        self.times(1)
    }

    pub(super) fn apply(&mut self, request: &Request) -> Option<Fault> {
        let token = self.token.as_deref().is_none_or(|token| request.token() == Some(token));
        let route = self.route.as_ref().is_none_or(|(method, path)| request.is(method, path));
        if !token || !route || self.times == 0 {
            return None;
        }
        if self.skip > 0 {
            self.skip -= 1;
            return None;
        }
        self.times -= 1;
        Some(self.fault.clone())
    }
}
