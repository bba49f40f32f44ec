//! A stateful mock GitLab: the runner API with its jobs, the user API, and faults to order.

mod faults;
mod http;
mod jobs;
mod project;
mod runner_api;
mod server;
mod state;
mod tls;
mod user_api;
mod workhorse;

use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub use faults::{Fault, Rule};
pub use http::Request;
pub use jobs::Job;
pub use state::{Runner, Scope, State};
pub use tls::{Authority, Identity};
#[allow(unused_imports, reason = "the tests in `src` hold no request")]
pub use workhorse::{HOLD_BY_DEFAULT, HOLD_ON_GITLAB_COM};

/// The access token that the user API accepts.
pub const ACCESS_TOKEN: &str = "glpat-mockAccess0123456789";

pub struct GitLab {
    server: server::Server,
    shared: Arc<server::Shared>,
}

impl GitLab {
    pub fn start() -> Self {
        Self::start_at(Ipv4Addr::LOCALHOST.into())
    }

    /// On an address of the test cluster's own network, where pods can reach it.
    pub fn start_at(host: IpAddr) -> Self {
        let shared = Arc::<server::Shared>::default();
        Self { server: server::Server::start(host, shared.clone()), shared }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    /// Everything GitLab knows, to read or to edit. No request is answered while this is held.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state()
    }

    /// An instance runner that somebody made by hand. Returns its id.
    pub fn add_runner(&self, token: &str) -> u64 {
        let mut state = self.state();
        let runner = state.add_runner(Scope::Instance);
        runner.token = token.to_owned();
        runner.id
    }

    /// The same, with a token that stops working after `lifetime`.
    pub fn add_expiring_runner(&self, token: &str, lifetime: Duration) -> u64 {
        let id = self.add_runner(token);
        self.state().runners.get_mut(&id).unwrap().expires_at = Some(state::now() + lifetime.as_secs());
        id
    }

    /// A legacy registration token: each `POST /runners` with it makes a new runner.
    pub fn add_registration_token(&self, token: &str) {
        self.state().registration_tokens.push(token.to_owned());
    }

    pub fn add_group(&self, id: u64, path: &str) {
        self.state().paths.insert(Scope::Group(id), path.to_owned());
    }

    pub fn add_project(&self, id: u64, path: &str) {
        self.state().paths.insert(Scope::Project(id), path.to_owned());
    }

    /// Makes a runner's token or a registration token invalid. The runner itself stays, and Workhorse
    /// goes on holding the old token's requests.
    pub fn revoke(&self, token: &str) {
        let mut state = self.state();
        state.registration_tokens.retain(|known| known != token);
        if let Some(id) = state.runner_by_token(token).map(|runner| runner.id) {
            state.reset_token(id);
        }
    }

    pub fn runners(&self) -> Vec<Runner> {
        self.state().runners.values().cloned().collect()
    }

    /// The runner that this token works for.
    pub fn runner(&self, token: &str) -> Option<Runner> {
        self.state().runner_by_token(token).cloned()
    }

    /// How long Workhorse holds a request for a job while the runner's queue stays as it is.
    /// With zero, as at the start, every request reaches Rails.
    pub fn hold_requests(&self, duration: Duration) {
        self.state().long_poll = duration;
    }

    /// Delays every reply.
    #[allow(dead_code, reason = "only the benchmark uses it")]
    pub fn set_latency(&self, latency: Duration) {
        self.state().latency = latency;
    }

    /// Adds a fault. Of several that match a request, the first added applies.
    pub fn inject(&self, rule: Rule) {
        self.state().rules.push(rule);
    }

    /// Removes every fault, and hangs up on the requests that were left hanging.
    pub fn heal(&self) {
        let mut state = self.state();
        state.rules.clear();
        state.healings += 1;
    }

    pub fn refuse_connections(&self) {
        self.server.close();
    }

    /// Comes back on the same port.
    pub fn accept_connections(&self) {
        self.server.reopen(self.shared.clone());
    }

    /// Every request so far, in order of arrival, those that met a fault included.
    pub fn requests(&self) -> Vec<Request> {
        self.state().log.clone()
    }

    /// The same, emptying the log.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state().log)
    }

    /// When this token asked for a job and Rails accepted it. A held request does not count.
    pub fn polls(&self, token: &str) -> Vec<Instant> {
        let state = self.state();
        let polls = state.polls.iter().filter(|(polled, _)| polled == token);
        polls.map(|&(_, at)| at).collect()
    }

    /// Queues a job for the runner with this token, and returns the job's id.
    pub fn queue_job(&self, token: &str) -> u64 {
        self.queue_script(token, "true")
    }

    /// The same, with the job's one line of script.
    pub fn queue_script(&self, token: &str, script: &str) -> u64 {
        self.queue(token, json!({"script": script}))
    }

    /// The same for a job as a pipeline writes it: `script`, `after_script`, `variables`, `services`.
    /// `clone: true` fetches the repository, `cache` and `artifacts` each name a path, and `needs` names a job.
    pub fn queue(&self, token: &str, definition: Value) -> u64 {
        let mut state = self.state();
        let runner = state.runner_by_token(token).expect("no runner has this token").id;
        let id = state.jobs.len() as u64 + 1;
        state.jobs.push(Job::pending(id, runner, definition));
        state.tick(runner);
        id
    }

    pub fn job(&self, id: u64) -> Job {
        self.state().job(id).unwrap().clone()
    }

    pub fn cancel_job(&self, id: u64) {
        jobs::cancel(&mut self.state(), id);
    }

    /// `pending`, `running`, `canceling`, or what ended it: `success`, `failed` or `canceled`.
    pub fn job_status(&self, id: u64) -> String {
        self.state().job(id).unwrap().status.clone()
    }

    /// Sets a job's status from GitLab's side, as a runner does with `PUT /jobs/:id`.
    pub fn set_job_status(&self, id: u64, status: &str) {
        self.state().job(id).unwrap().status = status.to_owned();
    }

    pub fn finish_job(&self, id: u64) {
        self.set_job_status(id, "success");
    }
}

impl Drop for GitLab {
    fn drop(&mut self) {
        self.heal();
        self.refuse_connections();
    }
}
