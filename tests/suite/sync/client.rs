//! The HTTP client: certificates, limits, outages, redirects and proxies.

use std::net::Ipv4Addr;
use std::time::Duration;

use super::world::{DATA, WEB, WithSecret, World, assert_has, failed};
use crate::support::gitlab::{ACCESS_TOKEN, Fault, GitLab, Rule};

#[test]
#[ignore = "needs the API server and openssl"]
fn a_private_authority_is_trusted_only_when_named() {
    let world = World::offline();
    world.group_claim("web", WEB);
    let (url, authority) = world.gitlab.listen_with_tls(Ipv4Addr::LOCALHOST.into());
    world.files.write("ca.pem", authority).write("empty.pem", "");
    let url = format!("--gitlab-url={url}");
    let sync = |variable: &str, value: &str| {
        world.run(world.command("sync", &["--dry-run", &url]).env(variable, value))
    };

    assert_has(&failed(world.sync(&["--dry-run", &url])), &["cannot trust", "--ca-file"]);
    assert_has(&failed(sync("SSL_CERT_FILE", "empty.pem")), &["SSL_CERT_FILE", "holds no certificate"]);
    assert!(world.gitlab.requests().is_empty());
    world.sync(&["--dry-run", &url, "--ca-file=ca.pem"]).ok();
    sync("SSL_CERT_FILE", "ca.pem").ok();
    sync("CI_SERVER_TLS_CA_FILE", "ca.pem").ok();
    assert_eq!(world.gitlab.requests().len(), 3);
}

/// Its dry run makes one request, for the group's runners.
fn one_claim() -> World {
    let world = World::new();
    world.group_claim("web", WEB);
    world
}

#[test]
#[ignore = "needs the API server"]
fn retry_after_is_kept_unless_it_is_endless() {
    let world = one_claim();
    world.gitlab.inject(Rule::new(Fault::RateLimit(2)).times(1));
    world.sync(&["--dry-run"]).ok();
    let requests = world.gitlab.take_requests();
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(2));

    world.gitlab.inject(Rule::new(Fault::RateLimit(86_400)));
    assert_has(&failed(world.sync(&["--dry-run"])), &["429", "86400 seconds"]);
    assert_eq!(world.gitlab.requests().len(), 1);
}

#[test]
#[ignore = "needs the API server"]
fn an_outage_or_a_bad_access_token_ends_the_run_with_one_message() {
    let world = World::new();
    (0..100).for_each(|n| world.group_claim(&format!("team-{n}"), 100 + n));
    let message = failed(world.sync_with(&[], &[("GITLAB_TOKEN", "wrong-one")]));
    assert_eq!(message.lines().filter(|line| line.contains("401")).count(), 1, "{message}");
    assert!(world.gitlab.take_requests().len() <= 8);

    for status in [500, 503] {
        world.gitlab.inject(Rule::new(Fault::Status(status)));
        assert_has(&failed(world.sync(&[])), &["nothing was changed", &status.to_string()]);
        assert!(world.gitlab.take_requests().len() < 100);
        world.gitlab.heal();
    }

    world.gitlab.refuse_connections();
    assert_has(&failed(world.sync(&[])), &["cannot reach"]);
}

/// Ten runners that are in sync, and one that is yet to be created.
fn ten_synced_and_one_new() -> World {
    let world = World::new();
    for n in 0..10 {
        world.group_claim(&format!("team-{n}"), WEB);
    }
    world.sync(&[]).ok();
    world.group_claim("new", DATA);
    world
}

#[test]
#[ignore = "needs the API server"]
fn a_429_or_500_for_some_runners_holds_back_no_other() {
    for (fault, said) in [(Fault::RateLimit(600), "600 seconds"), (Fault::Status(500), "500")] {
        let world = ten_synced_and_one_new();
        // More of them than it takes to suspect an outage.
        for n in 1..10 {
            world.gitlab.inject(Rule::new(fault.clone()).token(&world.secret()[&format!("team-{n}")]));
        }
        let outcome = world.sync(&["--parallel=16"]);
        assert_has(&outcome.stdout, &["In sync: 2 of 11."]);
        assert_has(&failed(outcome), &["`team-1`", said]);
        assert_eq!(world.runner("new").description, "new");
    }
}

#[test]
#[ignore = "needs the API server"]
fn a_long_pause_ends_the_run_only_if_it_is_asked_of_every_request() {
    let world = ten_synced_and_one_new();
    let path = format!("/runners/{}", world.runner("team-0").id);
    world.gitlab.inject(Rule::new(Fault::RateLimit(600)).route("GET", &path));
    assert_has(&world.sync(&[]).stdout, &["In sync: 10 of 11."]);

    world.gitlab.inject(Rule::new(Fault::RateLimit(600)));
    assert_has(&failed(world.sync(&[])), &["nothing was changed", "600 seconds"]);
}

#[test]
#[ignore = "needs the API server"]
fn no_token_follows_a_redirect() {
    let (world, other) = (World::new(), GitLab::start());
    world.group_claim("web", WEB);
    world.sync(&[]).ok();
    for token in [ACCESS_TOKEN, &world.secret()["web"]] {
        world.gitlab.inject(Rule::new(Fault::Redirect(other.url())).token(token));
        assert_has(&failed(world.sync(&[])), &["redirect"]);
        world.gitlab.heal();
    }
    assert!(other.requests().is_empty());
}

#[test]
#[ignore = "needs the API server"]
fn the_proxy_of_the_urls_scheme_is_used_unless_the_host_is_exempt() {
    let (world, proxy) = (one_claim(), GitLab::start());
    proxy.add_group(WEB, "acme/web");
    let url = proxy.url();
    for (variables, proxied) in [
        (vec![("HTTP_PROXY", url.as_str())], true),
        (vec![("HTTP_PROXY", &url), ("NO_PROXY", "example.com, 127.0.0.0/8")], false),
        (vec![("HTTPS_PROXY", &url)], false),
    ] {
        world.sync_with(&["--dry-run"], &variables).ok();
        assert_eq!(proxy.take_requests().iter().any(|request| request.method == "CONNECT"), proxied);
        assert_eq!(world.gitlab.take_requests().is_empty(), proxied);
    }
}
