//! Whatever goes wrong in one run, the next ends with one working runner per claim.

use super::support::gitlab::{Fault, Rule, Scope};
use super::world::{DATA, SECRET, WEB, WithSecret, World, assert_has, failed};

/// One request at a time, so that the Nth is always the same one.
const ARGS: [&str; 2] = ["--prune", "--parallel=1"];

/// A fleet whose next sync takes every kind of step: create, update, renew and delete.
fn scenario() -> World {
    let world = World::new();
    world.edit_secret(SECRET, world.with_every_kind_of_step());
    world
}

/// One fault never costs a run: the client retries, or finds what it created.
fn fail_each_request(fault: Fault) {
    let clean = scenario();
    clean.sync(&ARGS).ok();
    let requests = clean.gitlab.requests().len();
    assert!(requests >= 15, "only {requests} requests");
    // All at once, since they mostly sleep.
    std::thread::scope(|scope| {
        for n in 1..=requests {
            let rule = Rule::new(fault.clone()).nth(n);
            scope.spawn(move || {
                let world = scenario();
                world.gitlab.inject(rule);
                let outcome = world.sync(&ARGS);
                assert!(!outcome.failed, "request {n}: {}", outcome.stderr);
                world.assert_settled(world.secret());
                world.unchanged_by(|| world.sync(&ARGS).ok());
            });
        }
    });
}

#[test]
fn any_request_may_get_429() {
    fail_each_request(Fault::RateLimit(0));
}

#[test]
fn any_request_may_get_500() {
    fail_each_request(Fault::Status(500));
}

#[test]
fn any_reply_may_be_lost() {
    fail_each_request(Fault::LostReply);
}

#[test]
fn a_create_is_not_repeated_while_it_may_have_worked() {
    for (fault, fails, runners) in
        [(Fault::StatusAfter(500), false, 1), (Fault::Status(504), true, 0), (Fault::Hang, true, 0)]
    {
        let world = World::new();
        world.group_claim("web", WEB);
        world.gitlab.inject(Rule::new(fault).route("POST", "/user/runners").times(1));
        assert_eq!((world.sync(&["--request-timeout=3"]).failed, world.names().len()), (fails, runners));
        assert_eq!(
            world.gitlab.requests().iter().filter(|request| request.is("POST", "/user/runners")).count(),
            1
        );
        world.sync(&[]).ok();
        world.assert_serves(&["web"]);
    }
}

#[test]
fn one_teams_403_or_missing_group_stops_no_other() {
    let world = World::new();
    world.group_claim("data", DATA);
    world.group_claim("typo", 404);
    world.group_claim("web", WEB);
    world.gitlab.state().forbidden.insert(Scope::Group(DATA));
    assert_has(&failed(world.sync(&[])), &["`data`", "group 12", "403", "`typo`", "cannot find group 404"]);
    world.assert_serves(&["web"]);

    // Losing the right later costs that team neither its runner nor its token.
    world.unclaim("typo");
    world.gitlab.state().forbidden.clear();
    world.sync(&[]).ok();
    world.gitlab.state().forbidden.insert(Scope::Group(DATA));
    world.group_claim("more", WEB);
    assert_has(&failed(world.sync(&["--prune"])), &["`data`", "403"]);
    world.assert_serves(&["data", "more", "web"]);
}
