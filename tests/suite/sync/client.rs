//! The HTTP client: limits, outages, redirects, proxies and certificates.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::world::{WEB, World, assert_has, failed};
use crate::support::gitlab::{ACCESS_TOKEN, Fault, GitLab, Rule};
use crate::support::run;

/// Its dry run makes one request, for the group's runners.
fn one_claim() -> World {
    let world = World::offline();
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
    let world = World::offline();
    (0..100).for_each(|n| world.group_claim(&format!("team-{n}"), 100 + n));
    let message = failed(world.run(world.command("sync", &[]).env("GITLAB_TOKEN", "wrong-one")));
    assert_eq!(message.lines().filter(|line| line.contains("401")).count(), 1, "{message}");
    assert!(world.gitlab.take_requests().len() <= 8);

    world.gitlab.inject(Rule::new(Fault::Status(503)));
    assert_has(&failed(world.sync(&[])), &["503"]);
    assert!(world.gitlab.requests().len() < 100);

    world.gitlab.refuse_connections();
    assert_has(&failed(world.sync(&[])), &["cannot reach"]);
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
        world.run(world.command("sync", &["--dry-run"]).envs(variables)).ok();
        assert_eq!(proxy.take_requests().iter().any(|request| request.method == "CONNECT"), proxied);
        assert_eq!(world.gitlab.take_requests().is_empty(), proxied);
    }
}

#[test]
#[ignore = "needs the API server and openssl"]
fn a_private_authority_is_trusted_only_when_named() {
    let world = Arc::new(one_claim());
    let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for rest in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=gitlab -keyout tls.key -out tls.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        run(world.files.command("openssl").args(common.split(' ')).args(rest.split_whitespace()), "").ok();
    }
    let chain = vec![CertificateDer::from_pem_file(world.files.path("tls.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(world.files.path("tls.key")).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let config = Arc::new(builder.with_no_client_auth().with_single_cert(chain, key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("--gitlab-url=https://{}", listener.local_addr().unwrap());
    let server = Arc::downgrade(&world);
    std::thread::spawn(move || {
        for (socket, world) in
            listener.incoming().flatten().map_while(|socket| Some((socket, server.upgrade()?)))
        {
            world.gitlab.serve(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket));
        }
    });
    let sync = |variable: &str, value: &str| {
        world.run(world.command("sync", &["--dry-run", &url]).env(variable, value))
    };

    assert_has(&failed(world.sync(&["--dry-run", &url])), &["cannot trust", "--ca-file"]);
    assert_has(&failed(sync("SSL_CERT_FILE", "ca.key")), &["SSL_CERT_FILE", "holds no certificate"]);
    assert!(world.gitlab.requests().is_empty());
    world.sync(&["--dry-run", &url, "--ca-file=ca.pem"]).ok();
    sync("SSL_CERT_FILE", "ca.pem").ok();
    sync("CI_SERVER_TLS_CA_FILE", "ca.pem").ok();
    assert_eq!(world.gitlab.requests().len(), 3);
}
