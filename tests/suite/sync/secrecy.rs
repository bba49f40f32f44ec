//! No token in any output, argument or annotation. `World::run` checks the output of every run.

use serde_json::json;

use super::world::{SECRET, WEB, WithSecret, World, assert_has, assert_no_token, failed};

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
