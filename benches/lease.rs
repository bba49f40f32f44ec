//! How many jobs a second the Lease admits, and how often idle pods write it. docs/benchmarks.md has the method.
//!
//! Run it through `.ci/api-server`. The arguments are numbers of pods.

// Of the tests' helpers, only a few are needed here.
#![allow(dead_code, unused_imports, clippy::print_stdout)]

#[path = "../tests/suite/pod/rig/mod.rs"]
mod rig;
#[path = "../tests/suite/support/mod.rs"]
mod support;
#[path = "../tests/standin/wire.rs"]
mod wire;

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use rig::{Chart, Namespace, Pod};
use support::Sandbox;
use support::gitlab::{GitLab, HOLD_ON_GITLAB_COM};

const RUNNERS: usize = 4;
const IDLE: Duration = Duration::from_secs(30);
const BUSY: Duration = Duration::from_secs(10);

fn token(number: usize) -> String {
    format!("glrt-{number:09}benchmark")
}

fn writes(namespace: &Namespace) -> u64 {
    let path = "--output=jsonpath={.items[0].metadata.annotations.runnermux/board}";
    let board: Value = serde_json::from_str(&namespace.kubectl(&["get", "leases", path], "")).unwrap();
    board.as_object().unwrap().values().filter_map(|entry| entry["beat"].as_u64()).sum()
}

/// Plays a worker whose jobs take no time, so that only the broker and the Lease do.
fn take_jobs(broker: String, url: &str, token: &str, until: Instant) {
    let way = wire::Way { proxy: Some(format!("http://{}", broker.trim())), ..wire::Way::default() };
    while Instant::now() < until {
        let request = json!({"token": token, "system_id": "r_benchmark"}).to_string();
        let answer = way.send(url, "POST", "/api/v4/jobs/request", &request).unwrap_or_default();
        let job: Value =
            serde_json::from_str(answer.split_once("\r\n\r\n").unwrap_or_default().1).unwrap_or_default();
        match job["id"].as_u64() {
            Some(id) => {
                let result = json!({"token": job["token"], "state": "success"}).to_string();
                drop(way.send(url, "PUT", &format!("/api/v4/jobs/{id}"), &result));
            }
            None => sleep(Duration::from_millis(20)),
        }
    }
}

fn measure(count: usize) -> String {
    let gitlab = GitLab::start();
    gitlab.hold_requests(HOLD_ON_GITLAB_COM);
    let url = gitlab.url().replace("127.0.0.1", "gitlab.test");
    let runners = Vec::from_iter((0..RUNNERS).map(|number| json!({"name": format!("r{number}")})));
    let spec = json!({
        "budget": {"jobs": 100, "image": "runnermux"}, "allow": ["shell-executor"],
        "defaults": {"config": {"url": url, "executor": "shell"}}, "runners": runners,
    });
    let files = Sandbox::new();
    files.write(
        "set.json",
        json!({"apiVersion": "runnermux/v1", "kind": "RunnerSet", "spec": spec}).to_string(),
    );
    let manifests = files.runnermux(&["--file=set.json"], Chart::Default.with(&gitlab)).ok();
    let namespace = Namespace::new(&manifests, |_| true);
    (0..RUNNERS).for_each(|number| _ = gitlab.add_runner(&token(number)));
    let start = |index: usize| {
        let mut pod = Pod::new(&manifests);
        (0..RUNNERS)
            .for_each(|number| _ = pod.set_secret("runner-tokens", &format!("r{number}"), &token(number)));
        namespace.admit(pod.without_su(), &format!("manager-{index}"));
        pod.start().wait_for_states(&[&format!("{RUNNERS} of {RUNNERS} ")]);
        pod
    };
    let pods = Vec::from_iter((0..count).map(start));

    sleep(Duration::from_secs(5));
    let before = writes(&namespace);
    sleep(IDLE);
    let between_writes = IDLE.as_secs_f64() * count as f64 / (writes(&namespace) - before) as f64;

    for pod in &pods {
        pod.exec(&["bash", "-c", "kill -STOP $(cat /runnermux/state/run/manager)"]).ok();
    }
    (0..6000).for_each(|job| _ = gitlab.queue_script(&token(job % RUNNERS), "true"));
    let (before, until, url) = (writes(&namespace), Instant::now() + BUSY, &url);
    std::thread::scope(|scope| {
        for (pod, number) in pods.iter().flat_map(|pod| (0..RUNNERS).map(move |number| (pod, number))) {
            let broker = std::fs::read_to_string(pod.path("/runnermux/state/run/broker/address")).unwrap();
            scope.spawn(move || take_jobs(broker, url, &token(number), until));
        }
    });
    let a_second = |count: u64| count / BUSY.as_secs();
    let admitted = gitlab.state().jobs.iter().filter(|job| job.started.is_some()).count() as u64;
    format!(
        "| {count} | {between_writes:.1} s | {} | {} |",
        a_second(admitted),
        a_second(writes(&namespace) - before)
    )
}

fn main() {
    println!("| Pods | Between an idle pod's writes | Jobs a second | Writes a second |");
    for count in std::env::args().skip(1).filter_map(|word| word.parse().ok()) {
        println!("{}", measure(count));
    }
}
