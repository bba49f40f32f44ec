//! No token in any output, argument or annotation. `World::run` checks the output of every run.

use serde_json::json;

use super::world::{SECRET, WEB, WithSecret, World, assert_has, assert_no_token, failed};
use crate::support::gitlab::{ACCESS_TOKEN, Fault, Rule};

#[test]
#[ignore = "needs the API server"]
fn tokens_reach_kubectl_on_stdin_and_no_annotation() {
    let world = World::new();
    // `kubectl replace` would refresh the annotation that this leaves, tokens included.
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": SECRET}});
    world.kubectl(&["apply", "--validate=false", "--filename=-"], &secret.to_string());
    let annotations = world.secret_object()["metadata"]["annotations"].clone();
    world.group_claim("web", WEB);
    world.wrap_kubectl(r#"echo "$*" >>calls; real "$@""#);
    world.sync(&[]).ok();

    world.assert_serves(&["web"]);
    assert_eq!(world.secret_object()["metadata"]["annotations"], annotations);
    let calls = std::fs::read_to_string(world.files.path("calls")).unwrap();
    assert_has(&calls, &[" patch "]);
    assert_no_token(&calls);
    for request in world.gitlab.requests() {
        assert_no_token(&request.target);
        assert_eq!(request.header("private-token").is_some(), request.path != "/runners/verify");
    }
}

#[test]
#[ignore = "needs the API server"]
fn kubectls_own_errors_cannot_show_a_token() {
    let world = World::new();
    world.group_claim("web", WEB);
    world.wrap_kubectl(r#"echo "error: plugin failed with $GITLAB_TOKEN" >&2; exit 1"#);
    assert_has(&failed(world.sync(&[])), &["cannot read Secret", "plugin failed with [hidden]"]);

    world.wrap_kubectl(
        r#"input=$(cat)
        case $input in *'"web":'*) echo "error: cannot apply $input" >&2; exit 1 ;; esac
        printf %s "$input" | real "$@""#,
    );
    assert_has(&failed(world.sync(&[])), &["the new token is lost", "withheld"]);
    world.unwrap_kubectl();
    world.sync(&[]).ok();
    world.assert_serves(&["web"]);
}

#[test]
#[ignore = "needs the API server"]
fn a_reply_that_echoes_a_token_is_shown_without_it() {
    let world = World::new();
    world.group_claim("web", WEB);
    world.sync(&[]).ok();
    let token = world.secret()["web"].clone();
    for rule in [Rule::new(Fault::Echo(400)).token(ACCESS_TOKEN), Rule::new(Fault::Echo(400)).token(&token)] {
        world.gitlab.inject(rule);
        assert_has(&failed(world.sync(&[])), &["you sent", "[hidden]"]);
        for format in ["--format=text", "--format=json"] {
            assert_has(&world.status(&[format]).stdout, &["you sent", "[hidden]"]);
        }
        world.gitlab.heal();
    }

    // A token that the request did not carry, a proxy's page, and a value of the wrong type.
    for (route, status, body) in [
        (("GET", "/runners/1"), 400, json!({"message": {"token": [token]}}).to_string()),
        (("POST", "/runners/verify"), 403, format!("<html>{token}</html>")),
        (("POST", "/runners/verify"), 200, json!({"id": token}).to_string()),
        (("POST", "/runners/verify"), 200, json!({"id": 1, "token_expires_at": token}).to_string()),
    ] {
        world.gitlab.inject(Rule::new(Fault::Reply(status, body)).route(route.0, route.1));
        world.unchanged_by(|| failed(world.sync(&[])));
        world.gitlab.heal();
    }
}
