//! The calls that gitlab-runner makes, with a token in the body.

use std::time::Instant;

use serde_json::{Value, json};

use super::http::{Request, Response};
use super::state::{Job, Scope, State, now};

/// `None` if the call is not part of this API.
pub fn route(state: &mut State, request: &Request, path: &[&str]) -> Option<Response> {
    let token = request.body["token"].as_str().unwrap_or_default();
    let system_id = request.body["system_id"].as_str();
    let response = match (request.method.as_str(), path) {
        ("POST", ["runners"]) => register(state, token, &request.body),
        ("POST", ["runners", "verify"]) => state.runner_by_token(token).map(|runner| {
            // GitLab records a manager even for a caller that names none.
            runner.managers.insert(system_id.unwrap_or("<legacy>").to_owned());
            Response::json(200, runner.credentials())
        }),
        ("DELETE", ["runners"]) => id_of(state, token).map(|id| {
            state.runners.remove(&id);
            Response::empty(204)
        }),
        ("DELETE", ["runners", "managers"]) => state.runner_by_token(token).map(|runner| match system_id {
            None => Response::json(400, json!({"error": "system_id is missing"})),
            Some(id) if runner.managers.remove(id) => Response::empty(204),
            Some(_) => Response::error(404),
        }),
        ("POST", ["runners", "reset_authentication_token"]) => {
            id_of(state, token).map(|id| reset_token(state, id))
        }
        ("POST", ["jobs", "request"]) => request_job(state, token, system_id),
        ("PUT", ["jobs", id]) => running_job(state, id).map(|job| {
            job.status = request.body["state"].as_str().unwrap_or("running").to_owned();
            Response::json(200, json!(true)).header("Job-Status", &job.status)
        }),
        ("PATCH", ["jobs", id, "trace"]) => {
            running_job(state, id).map(|job| Response::empty(202).header("Job-Status", &job.status))
        }
        _ => return None,
    };
    Some(response.unwrap_or_else(|| Response::error(403)))
}

fn id_of(state: &mut State, token: &str) -> Option<u64> {
    state.runner_by_token(token).map(|runner| runner.id)
}

fn running_job<'a>(state: &'a mut State, id: &str) -> Option<&'a mut Job> {
    state.job(id.parse().ok()?).filter(|job| job.status == "running")
}

pub fn reset_token(state: &mut State, id: u64) -> Response {
    let runner = state.reset_token(id);
    Response::json(201, json!({"token": runner.token, "token_expires_at": runner.expiry()}))
}

fn register(state: &mut State, token: &str, body: &Value) -> Option<Response> {
    state.registration_tokens.iter().find(|known| *known == token)?;
    if state.registration_disabled {
        return Some(Response::error(410));
    }
    Some(match state.create(Scope::Instance, body) {
        Ok(runner) => {
            runner.token = runner.token.replace("glrt-", "glrtr-");
            Response::json(201, runner.credentials())
        }
        Err((setting, problem)) => Response::json(400, json!({"message": {setting: [problem]}})),
    })
}

fn request_job(state: &mut State, token: &str, system_id: Option<&str>) -> Option<Response> {
    let runner = state.runner_by_token(token)?;
    runner.managers.insert(system_id.unwrap_or("<legacy>").to_owned());
    runner.contacted_at = Some(now());
    let (id, paused) = (runner.id, runner.paused);
    state.polls.push((token.to_owned(), Instant::now()));
    let waiting = |job: &&mut Job| !paused && job.runner == id && job.status == "pending";
    let Some(job) = state.jobs.iter_mut().find(waiting) else {
        return Some(Response::empty(204).header("X-GitLab-Last-Update", "0"));
    };
    job.status = "running".to_owned();
    let payload = json!({
        "id": job.id,
        "token": format!("glcbt-{:06}mockJobToken", job.id),
        "allow_git_fetch": false,
        "job_info": {"name": "test", "stage": "test", "project_id": 1, "project_name": "project"},
        "git_info": {"repo_url": "", "ref": "main", "sha": "0".repeat(40), "ref_type": "branch"},
        "runner_info": {"timeout": 3600},
        "variables": [{"key": "GIT_STRATEGY", "value": "none", "public": true}],
        "steps": [{"name": "script", "script": [job.script], "timeout": 3600, "when": "on_success"}],
    });
    Some(Response::json(201, payload))
}
