//! No token in any output. `World::run` checks the output of every run.

use serde_json::json;

use super::support::gitlab::{ACCESS_TOKEN, Fault, Rule};
use super::world::{WEB, WithSecret, World, assert_has, failed};

#[test]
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
