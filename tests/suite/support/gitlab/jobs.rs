//! Handing out jobs, and taking their logs and results.

use std::time::Instant;

use serde_json::{Value, json};

use super::http::{Request, Response};
use super::state::State;

#[derive(Clone, Debug)]
pub struct Job {
    pub id: u64,
    pub runner: u64,
    pub status: String,
    /// The system ID of the manager that took it.
    pub manager: Option<String>,
    pub definition: Value,
    #[allow(dead_code, reason = "only the benchmark uses it")]
    pub queued: Instant,
    pub started: Option<Instant>,
    /// The archive that it uploaded.
    pub artifacts: Vec<u8>,
    log: Vec<u8>,
}

impl Job {
    pub(super) fn pending(id: u64, runner: u64, definition: Value) -> Self {
        Self {
            id,
            runner,
            status: "pending".to_owned(),
            manager: None,
            definition,
            queued: Instant::now(),
            started: None,
            artifacts: Vec::new(),
            log: Vec::new(),
        }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&self.log).into_owned()
    }

    pub fn has_ended(&self) -> bool {
        ["success", "failed", "canceled"].contains(&self.status.as_str())
    }

    pub(super) fn token(&self) -> String {
        format!("glcbt-{:06}mockJobToken", self.id)
    }

    fn payload(&self, state: &State) -> Value {
        let repository = state.repository.as_ref().filter(|_| self.definition["clone"] == true);
        let strategy = if repository.is_some() { "clone" } else { "none" };
        let mut variables = vec![json!({"key": "GIT_STRATEGY", "value": strategy, "public": true})];
        for (key, value) in self.definition["variables"].as_object().into_iter().flatten() {
            variables.push(json!({"key": key, "value": value, "public": true}));
        }
        let mut steps = Vec::new();
        for (name, when) in [("script", "on_success"), ("after_script", "always")] {
            if let Some(line) = self.definition.get(name) {
                steps.push(json!({"name": name, "script": [line], "timeout": 3600, "when": when}));
            }
        }
        let mut payload = json!({
            "id": self.id,
            "token": self.token(),
            "allow_git_fetch": false,
            "job_info": {"name": "test", "stage": "test", "project_id": 1, "project_name": "project"},
            "git_info": {
                "repo_url": "http://gitlab.invalid/group/project.git",
                "ref": "main", "sha": "0".repeat(40), "ref_type": "branch",
            },
            "runner_info": {"timeout": 3600},
            "variables": variables,
            "steps": steps,
            "services": self.definition["services"],
        });
        if let Some(repository) = repository {
            let git = &mut payload["git_info"];
            git["repo_url"] =
                json!(repository.url.replace("://", &format!("://gitlab-ci-token:{}@", self.token())));
            git["sha"] = json!(repository.commit);
            git["refspecs"] = json!(["+refs/heads/main:refs/remotes/origin/main"]);
        }
        if let Some(path) = self.definition.get("cache") {
            payload["cache"] =
                json!([{"key": "default", "paths": [path], "policy": "pull-push", "when": "on_success"}]);
        }
        if let Some(path) = self.definition.get("artifacts") {
            let archive = json!({"paths": [path], "artifact_type": "archive", "artifact_format": "zip"});
            payload["artifacts"] = json!([archive]);
        }
        if let Some(needed) = state.jobs.iter().find(|job| self.definition["needs"] == job.id) {
            let file = json!({"filename": "artifacts.zip", "size": needed.artifacts.len()});
            let dependency =
                json!({"id": needed.id, "name": "test", "token": self.token(), "artifacts_file": file});
            payload["dependencies"] = json!([dependency]);
        }
        payload
    }
}

/// What Rails does with a request for a job that Workhorse has passed on.
pub(super) fn request(state: &mut State, request: &Request) -> Option<Response> {
    // The types of the parameters are checked before the token is.
    if !state.ignores_session && !request.body["session"].is_null() && !request.body["session"].is_object() {
        return Some(Response::json(400, json!({"error": "session is invalid"})));
    }
    let token = request.token()?;
    let manager = request.body["system_id"].as_str().unwrap_or("<legacy>").to_owned();
    let runner = state.contact(token, &manager)?;
    let (id, paused) = (runner.id, runner.paused);
    state.polls.push((token.to_owned(), Instant::now()));

    let value = state.ensure_queue_value(id);
    let searches = !paused && request.body["last_update"] != value;
    let waiting = state.jobs.iter_mut().find(|job| searches && job.runner == id && job.status == "pending");
    let Some(job) = waiting else {
        return Some(Response::empty(204).header("X-GitLab-Last-Update", value));
    };
    job.status = "running".to_owned();
    job.manager = Some(manager);
    job.started = Some(Instant::now());
    let job = job.clone();
    state.peak_jobs = state.peak_jobs.max(state.jobs.iter().filter(|job| job.status == "running").count());
    Some(Response::json(201, job.payload(state)))
}

/// The job that a request may write to: one that runs, named with its own token.
pub(super) fn own_job<'a>(state: &'a mut State, id: &str, request: &Request) -> Option<&'a mut Job> {
    let job = state.job(id.parse().ok()?)?;
    let token = request.header("job-token").or(request.token())?;
    (token == job.token() && job.status != "pending" && !job.has_ended()).then_some(job)
}

pub(super) fn update(state: &mut State, id: &str, request: &Request) -> Option<Response> {
    let job = own_job(state, id, request)?;
    let before = job.status.clone();
    if let Some(result @ ("success" | "failed")) = request.body["state"].as_str() {
        job.status = if before == "canceling" { "canceled" } else { result }.to_owned();
    }
    Some(Response::json(200, json!(true)).header("Job-Status", before))
}

pub(super) fn append_log(state: &mut State, id: &str, request: &Request) -> Option<Response> {
    let job = own_job(state, id, request)?;
    let start: usize = request.header("content-range")?.split('-').next()?.parse().ok()?;
    let status = if start == job.log.len() { 202 } else { 416 };
    if status == 202 {
        job.log.extend(&request.bytes);
    }
    let response = Response::empty(status).header("Job-Status", &job.status);
    Some(response.header("Range", format!("0-{}", job.log.len())).header("X-GitLab-Trace-Update-Interval", 1))
}

/// GitLab lets a cancelled job run its `after_script` only while it has the record of the job's manager.
pub(super) fn cancel(state: &mut State, id: u64) {
    let job = state.job(id).unwrap().clone();
    let runner = state.runners.get(&job.runner);
    let is_known =
        runner.zip(job.manager).is_some_and(|(runner, manager)| runner.managers.contains(&manager));
    state.job(id).unwrap().status = if is_known { "canceling" } else { "canceled" }.to_owned();
}
