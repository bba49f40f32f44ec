//! The calls that a user makes, with `PRIVATE-TOKEN`.

use serde_json::{Value, json};

use super::http::{Request, Response, decode};
use super::state::{Runner, Scope, State, now, timestamp};
use super::{ACCESS_TOKEN, runner_api};

const SETTINGS: [&str; 8] = [
    "description",
    "maintenance_note",
    "paused",
    "locked",
    "run_untagged",
    "tag_list",
    "access_level",
    "maximum_timeout",
];

pub fn route(state: &mut State, request: &Request, path: &[&str]) -> Response {
    let Some(scopes) = request.header("private-token").and_then(scopes_of) else {
        return Response::error(401);
    };
    if !scopes.iter().any(|scope| permits(scope, &request.method, path)) {
        let description = "The request requires higher privileges than provided by the access token.";
        return Response::json(403, json!({"error": "insufficient_scope", "error_description": description}));
    }
    let allowed = |scope: Scope| !state.forbidden.contains(&scope);
    match (request.method.as_str(), path) {
        ("GET", ["version"]) => Response::json(200, json!({"version": "19.3.0"})),
        ("POST", ["user", "runners"]) => create(state, &request.body),
        ("GET", ["runners"]) => list(state, request, |scope| scope != Scope::Instance && allowed(scope)),
        ("GET", ["runners", "all"]) if allowed(Scope::Instance) => list(state, request, |_| true),
        ("GET", ["runners", "all"]) => Response::error(403),
        (_, ["runners", id, rest @ ..]) => match id.parse().ok().and_then(|id| state.runners.get(&id)) {
            None => Response::json(404, json!({"message": "404 Runner Not Found"})),
            Some(runner) if !allowed(runner.scope) => Response::error(403),
            Some(runner) => one_runner(state, runner.id, request, rest),
        },
        ("GET", [kind @ ("groups" | "projects"), name, rest @ ..]) => {
            match (find(state, kind, &decode(name)), rest) {
                (Some(scope), []) => Response::json(200, place(state, scope)),
                (Some(scope), ["runners"]) if !allowed(scope) => Response::error(403),
                (Some(scope), ["runners"]) => list(state, request, |other| related(state, scope, other)),
                _ if *kind == "groups" => Response::json(404, json!({"message": "404 Group Not Found"})),
                _ => Response::json(404, json!({"message": "404 Project Not Found"})),
            }
        }
        _ => Response::json(404, json!({"error": "404 Not Found"})),
    }
}

/// `ACCESS_TOKEN` has the scopes that the manual asks for. `ACCESS_TOKEN.a.b` has the scopes `a` and `b`.
fn scopes_of(token: &str) -> Option<Vec<&str>> {
    match token.strip_prefix(ACCESS_TOKEN)? {
        "" => Some(vec!["read_api", "create_runner", "manage_runner"]),
        scopes => Some(scopes.strip_prefix('.')?.split('.').collect()),
    }
}

fn permits(scope: &str, method: &str, path: &[&str]) -> bool {
    match scope {
        "api" => true,
        "read_api" => method == "GET",
        "create_runner" => (method, path) == ("POST", &["user", "runners"]),
        "manage_runner" => matches!(path, ["runners", _, ..]),
        _ => false,
    }
}

fn find(state: &State, kind: &str, name: &str) -> Option<Scope> {
    let found = state.paths.iter().find(|(scope, path)| match (kind, scope) {
        ("groups", Scope::Group(id)) | ("projects", Scope::Project(id)) => {
            id.to_string() == name || path.eq_ignore_ascii_case(name)
        }
        _ => false,
    });
    found.map(|(scope, _)| *scope)
}

/// A place lists the runners that it inherits, and a group also those beneath it.
fn related(state: &State, listed: Scope, other: Scope) -> bool {
    let above = |upper: Scope, lower: Scope| match (upper, state.paths.get(&upper), state.paths.get(&lower)) {
        (Scope::Group(_), Some(upper), Some(lower)) => lower.starts_with(&format!("{upper}/")),
        _ => false,
    };
    other == listed || other == Scope::Instance || above(other, listed) || above(listed, other)
}

fn place(state: &State, scope: Scope) -> Value {
    let path = state.paths.get(&scope);
    match scope {
        Scope::Group(id) => json!({"id": id, "full_path": path}),
        Scope::Project(id) => json!({"id": id, "path_with_namespace": path}),
        Scope::Instance => Value::Null,
    }
}

fn create(state: &mut State, body: &Value) -> Response {
    let (key, scope) = match body["runner_type"].as_str() {
        Some("instance_type") => ("", Some(Scope::Instance)),
        Some("group_type") => ("group_id", body["group_id"].as_u64().map(Scope::Group)),
        Some("project_type") => ("project_id", body["project_id"].as_u64().map(Scope::Project)),
        _ => ("runner_type", None),
    };
    let Some(scope) = scope else {
        return Response::json(400, json!({"error": format!("{key} is invalid")}));
    };
    if scope != Scope::Instance && !state.paths.contains_key(&scope) {
        return Response::json(400, json!({"message": "400 Bad request - Missing/invalid scope"}));
    }
    if state.forbidden.contains(&scope) {
        return Response::error(403);
    }
    match state.create(scope, body) {
        Ok(runner) => Response::json(201, runner.credentials()),
        Err((setting, problem)) => Response::json(400, json!({"message": format!("{setting} {problem}")})),
    }
}

fn one_runner(state: &mut State, id: u64, request: &Request, rest: &[&str]) -> Response {
    let runner = state.runners.get_mut(&id).unwrap();
    match (request.method.as_str(), rest) {
        ("GET", []) => Response::json(200, details(state, id)),
        ("PUT", []) if SETTINGS.iter().all(|key| request.body.get(key).is_none()) => {
            Response::json(400, json!({"error": "at least one parameter must be provided"}))
        }
        ("PUT", []) => match runner.update(&request.body) {
            Ok(()) => {
                state.tick(id);
                Response::json(200, details(state, id))
            }
            Err((setting, problem)) => Response::json(400, json!({"message": {setting: [problem]}})),
        },
        ("DELETE", []) => {
            state.runners.remove(&id);
            Response::empty(204)
        }
        ("POST", ["reset_authentication_token"]) => runner_api::reset_token(state, id),
        ("GET", ["managers"]) => {
            let manager = |system_id: &String| {
                let contacted_at = state.manager_contacts.get(&(id, system_id.clone())).copied();
                json!({"system_id": system_id, "version": null, "contacted_at": contacted_at.map(timestamp)})
            };
            Response::json(200, state.runners[&id].managers.iter().map(manager).collect())
        }
        ("GET", ["jobs"]) => {
            // A job has no runner until one takes it.
            let jobs = state.jobs.iter().filter(|job| job.runner == id && job.status != "pending");
            let jobs =
                jobs.filter(|job| request.query.get("status").is_none_or(|status| *status == job.status));
            page(request, jobs.map(|job| json!({"id": job.id, "status": job.status})).collect())
        }
        _ => Response::json(404, json!({"error": "404 Not Found"})),
    }
}

fn status(runner: &Runner) -> &'static str {
    match runner.contacted_at.map(|at| now().saturating_sub(at) / 3600) {
        Some(hours) if hours >= 7 * 24 => "stale",
        None => "never_contacted",
        _ if runner.paused => "paused",
        Some(0..2) => "online",
        Some(_) => "offline",
    }
}

fn runner_type(scope: Scope) -> &'static str {
    match scope {
        Scope::Instance => "instance_type",
        Scope::Group(_) => "group_type",
        Scope::Project(_) => "project_type",
    }
}

fn summary(runner: &Runner) -> Value {
    json!({
        "id": runner.id,
        "description": runner.description,
        "paused": runner.paused,
        "active": !runner.paused,
        "is_shared": runner.scope == Scope::Instance,
        "runner_type": runner_type(runner.scope),
        "status": status(runner),
    })
}

fn details(state: &State, id: u64) -> Value {
    let runner = &state.runners[&id];
    let mut value = summary(runner);
    // Not in the order that they were sent.
    value["tag_list"] = runner.tags.iter().rev().cloned().collect();
    value["run_untagged"] = json!(runner.run_untagged);
    value["locked"] = json!(runner.locked);
    value["access_level"] = json!(runner.access_level);
    value["maximum_timeout"] = json!(runner.maximum_timeout);
    value["maintenance_note"] = json!(runner.note);
    value["contacted_at"] = json!(runner.contacted_at.map(timestamp));
    (value["groups"], value["projects"]) = match runner.scope {
        Scope::Instance => (json!([]), json!([])),
        Scope::Group(id) => (json!([{"id": id}]), json!([])),
        Scope::Project(_) => (json!([]), json!([place(state, runner.scope)])),
    };
    value
}

fn list(state: &State, request: &Request, includes: impl Fn(Scope) -> bool) -> Response {
    let filter = |key: &str, value: &str| request.query.get(key).is_none_or(|wanted| wanted == value);
    let tagged = |runner: &Runner| {
        let mut wanted = request.query.get("tag_list").into_iter().flat_map(|tags| tags.split(','));
        wanted.all(|tag| runner.tags.iter().any(|own| own == tag))
    };
    let runners = state.runners.values().filter(|runner| {
        includes(runner.scope)
            && filter("type", runner_type(runner.scope))
            && filter("status", status(runner))
            && filter("paused", &runner.paused.to_string())
            && tagged(runner)
    });
    page(request, runners.map(summary).collect())
}

/// No totals, as above 10,000 rows: a client must follow `X-Next-Page`.
fn page(request: &Request, rows: Vec<Value>) -> Response {
    let number =
        |key: &str, default: usize| request.query.get(key).and_then(|n| n.parse().ok()).unwrap_or(default);
    let (page, size) = (number("page", 1).max(1), number("per_page", 20).clamp(1, 100));
    let next = (page * size < rows.len()).then(|| (page + 1).to_string());
    Response::json(200, rows.into_iter().skip((page - 1) * size).take(size).collect())
        .header("X-Page", page)
        .header("X-Next-Page", next.unwrap_or_default())
}
