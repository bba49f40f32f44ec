//! The broker verifies GitLab as the manager would have, and jobs get a CA file for the real GitLab.

use std::net::{IpAddr, Ipv4Addr};

use super::rig::{Broker, gitlab_with, queue};
use super::wire::Way;
use crate::support::gitlab::{Authority, GitLab, Identity};
use crate::support::proxy::CompanyProxy;

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const HOST: &str = "127.0.0.1";
const CA_FOR_JOBS: &str = "run/broker/gitlab-1.crt";

/// A broker that is not yet started, in an image whose one root has nothing to do with this GitLab.
fn behind_tls(host: &str, identity: &Identity, clients: Option<&Authority>) -> (GitLab, Broker) {
    let gitlab = gitlab_with(&["a"]);
    let port = gitlab.listen_as(LOOPBACK, identity, clients);
    let mut broker = Broker::new(&format!("https://{host}:{port}"), &["a"]);
    broker.files.write("roots/other.crt", Authority::new().pem());
    for (variable, path) in [("SSL_CERT_FILE", "roots.pem"), ("SSL_CERT_DIR", "roots")] {
        broker.variables.push((variable, broker.files.path(path).display().to_string()));
    }
    queue(&gitlab, "a", 2);
    (gitlab, broker)
}

fn name_file(broker: &mut Broker, key: &str, text: &str) {
    broker.files.write(key, text);
    broker.set("a", key, broker.files.path(key).to_str().unwrap());
}

#[test]
fn by_the_images_roots_and_a_job_gets_just_that_root() {
    let authority = Authority::new();
    let (gitlab, mut broker) = behind_tls(HOST, &authority.issue(HOST), None);
    broker.files.write("roots.pem", Authority::new().pem() + &authority.pem());
    broker.start(1);
    // The manager has not read the file yet, so this request must not bring a job.
    assert_eq!(broker.ask("a").0, 204);
    assert_eq!(broker.read(CA_FOR_JOBS), authority.pem());
    broker.fill_to(1);

    let trusted_by_the_manager = broker.read("run/broker/trust/broker.crt");
    broker.kill();
    broker.start(1);
    assert_eq!(broker.read("run/broker/trust/broker.crt"), trusted_by_the_manager);
    broker.work_off(&gitlab);
}

#[test]
fn by_the_charts_certificates_which_a_job_gets_too() {
    let authority = Authority::new();
    let (gitlab, mut broker) = behind_tls(HOST, &authority.issue(HOST), None);
    let both = authority.pem() + &Authority::new().pem();
    broker.files.write("certs/127.0.0.1.crt", &both);
    broker.start(1);
    broker.work_off(&gitlab);
    assert_eq!(broker.read(CA_FOR_JOBS), both);
}

#[test]
fn by_a_runners_own_ca_which_serves_no_other_runner_and_is_read_again() {
    let authority = Authority::new();
    let (gitlab, mut broker) = behind_tls(HOST, &authority.issue(HOST), None);
    let url = broker.sections[0]["url"].as_str().unwrap().to_owned();
    broker.add_runner(&url, "b");
    name_file(&mut broker, "tls-ca-file", &Authority::new().pem());
    broker.start(1);
    assert_eq!(broker.ask("a").0, 424);
    broker.files.write("tls-ca-file", authority.pem());
    broker.work_off(&gitlab);
    assert!(broker.wait_for_status("b", 424).contains("certificate"));
}

#[test]
fn a_server_may_present_the_very_certificate_that_is_trusted() {
    for identity in [Authority::named(HOST, |_| ()).itself(), Authority::new().issue(HOST)] {
        let (gitlab, mut broker) = behind_tls(HOST, &identity, None);
        name_file(&mut broker, "tls-ca-file", &identity.certificate);
        broker.start(1);
        broker.work_off(&gitlab);
    }
}

#[test]
fn a_wrong_certificate_is_refused_and_gitlab_sees_no_token() {
    let authority = Authority::new();
    let expire = |params: &mut rcgen::CertificateParams| params.not_after = rcgen::date_time_ymd(2020, 1, 1);
    let trusting_itself = |identity: Identity| (identity.certificate.clone(), identity);
    for (trusted, identity) in [
        (authority.pem(), Authority::new().issue(HOST)),
        (authority.pem(), Authority::named(HOST, |_| ()).itself()),
        (authority.pem(), authority.issue("other.test")),
        (authority.pem(), authority.issue_with(HOST, expire)),
        trusting_itself(Authority::named("other.test", |_| ()).itself()),
        trusting_itself(Authority::named(HOST, expire).itself()),
        trusting_itself(authority.issue_with(HOST, expire)),
    ] {
        let (gitlab, mut broker) = behind_tls(HOST, &identity, None);
        name_file(&mut broker, "tls-ca-file", &trusted);
        broker.start(1);
        let (status, message) = broker.ask("a");
        assert!(status == 424 && message.contains("certificate"), "{status} {message}");
        assert!(broker.read("log").contains("certificate") && gitlab.requests().is_empty());
    }
}

#[test]
fn a_runner_whose_jobs_would_get_no_ca_file_takes_none() {
    let authority = Authority::new();
    let (gitlab, mut broker) = behind_tls(HOST, &authority.issue(HOST), None);
    broker.files.write("roots.pem", authority.pem());
    name_file(&mut broker, "tls-ca-file", "");
    broker.start(1);
    assert!(broker.wait_for_status("a", 424).contains("tls-ca-file holds no certificate"));
    assert!(gitlab.requests().is_empty());
}

#[test]
fn with_a_client_certificate_by_key_or_by_host() {
    let (authority, clients) = (Authority::new(), Authority::new());
    let client = clients.issue("runner.test");
    for is_named in [true, false] {
        let (gitlab, mut broker) = behind_tls(HOST, &authority.issue(HOST), Some(&clients));
        broker.files.write("roots.pem", authority.pem());
        broker.start(1);
        broker.wait_for_status("a", 424);
        if is_named {
            name_file(&mut broker, "tls-cert-file", &client.certificate);
            name_file(&mut broker, "tls-key-file", &client.key);
            broker.publish(1);
        } else {
            broker.files.write("certs/127.0.0.1.auth.crt", &client.certificate);
            broker.files.write("certs/127.0.0.1.auth.key", &client.key);
        }
        broker.work_off(&gitlab);
    }
}

#[test]
fn behind_a_company_proxy_but_for_what_no_proxy_names() {
    let (authority, proxy) = (Authority::new(), CompanyProxy::start_at(LOOPBACK));
    let (gitlab, mut broker) = behind_tls("gitlab.test", &authority.issue("gitlab.test"), None);
    let [plain, direct] = [gitlab_with(&["b"]), gitlab_with(&["c"])];
    broker.add_runner(&plain.url().replace(HOST, "plain.test"), "b");
    broker.add_runner(&direct.url(), "c");
    broker.files.write("roots.pem", authority.pem());
    broker.variables.extend([("HTTPS_PROXY", proxy.url.clone()), ("http_proxy", proxy.url.clone())]);
    broker.variables.push(("NO_PROXY", "example.test, 127.0.0.0/8".to_owned()));
    broker.start(1);
    queue(&plain, "b", 1);
    queue(&direct, "c", 1);
    [&gitlab, &plain, &direct].into_iter().for_each(|gitlab| broker.work_off(gitlab));

    let mut hosts: Vec<String> =
        proxy.targets().iter().map(|target| target.split(':').next().unwrap().into()).collect();
    hosts.sort();
    hosts.dedup();
    assert_eq!(hosts, ["gitlab.test", "plain.test"]);
    assert!(gitlab.requests().iter().all(|request| request.header("proxy-authorization").is_none()));
}

#[test]
fn other_servers_and_other_programs_meet_the_real_certificate() {
    let authority = Authority::new();
    let (_gitlab, mut broker) = behind_tls(HOST, &authority.issue(HOST), None);
    let other = GitLab::start();
    let other_url = format!("https://{HOST}:{}", other.listen_as(LOOPBACK, &authority.issue(HOST), None));
    broker.files.write("real.pem", authority.pem());
    broker.start(1);
    let url = broker.sections[0]["url"].as_str().unwrap();
    let manager = Way { roots: vec![broker.files.path("real.pem")], ..broker.way() };
    let curl = Way { is_curl: true, ..manager.clone() };

    assert!(manager.send(url, "GET", "/", "").is_err());
    for (way, url) in [(&curl, url), (&manager, &other_url), (&manager, &other.url())] {
        assert!(way.send(url, "GET", "/", "").unwrap().starts_with("HTTP/1.1 404"));
    }
}
