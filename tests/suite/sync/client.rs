//! Certificates, which the process's own variables can name.

use std::net::Ipv4Addr;

use super::world::{WEB, World, assert_has, failed};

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
