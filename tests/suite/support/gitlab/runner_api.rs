//! The calls that gitlab-runner makes, with a token in the body.

use serde_json::{Value, json};

use super::http::{Request, Response};
use super::state::{Scope, State};
use super::{jobs, project};

/// `None` if the call is not part of this API.
pub fn route(state: &mut State, request: &Request, path: &[&str]) -> Option<Response> {
    let token = request.body["token"].as_str().unwrap_or_default();
    let system_id = request.body["system_id"].as_str();
    let response = match (request.method.as_str(), path) {
        ("POST", ["runners"]) => register(state, token, &request.body),
        // GitLab records a manager even for a caller that names none.
        ("POST", ["runners", "verify"]) => state
            .contact(token, system_id.unwrap_or("<legacy>"))
            .map(|runner| Response::json(200, runner.credentials())),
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
        ("POST", ["jobs", "request"]) => jobs::request(state, request),
        ("PUT", ["jobs", id]) => jobs::update(state, id, request),
        ("PATCH", ["jobs", id, "trace"]) => jobs::append_log(state, id, request),
        ("POST", ["jobs", id, "artifacts"]) => project::take_artifacts(state, id, request),
        ("GET", ["jobs", id, "artifacts"]) => project::give_artifacts(state, id, request),
        _ => return None,
    };
    Some(response.unwrap_or_else(|| Response::error(403)))
}

fn id_of(state: &mut State, token: &str) -> Option<u64> {
    state.runner_by_token(token).map(|runner| runner.id)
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
