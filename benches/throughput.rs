//! Jobs a minute through one manager with 50 runners, on the test cluster with the real gitlab-runner.
//! `.ci/cluster --bench throughput` runs it, and docs/benchmarks.md has the method.
//!
//! Argument: the number of rounds for each way (3).

// Of the tests' helpers, only a few are needed here.
#![allow(dead_code, unused_imports, clippy::print_stdout)]

mod bare;
#[path = "../tests/suite/cluster/jobs.rs"]
mod jobs;
#[path = "../tests/suite/cluster/release.rs"]
mod release;
#[path = "../tests/suite/support/mod.rs"]
mod support;

use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use release::{Release, TOKENS, token};

const RUNNERS: usize = 50;
/// Enough to keep two cores busy.
const JOBS_AT_ONCE: usize = 8;

#[derive(Clone, Copy, Debug)]
enum Way {
    Bare,
    Runnermux,
}

fn deploy(release: &mut Release, way: Way, names: &[String]) {
    release.values["concurrent"] = json!(2 * RUNNERS);
    release.values["checkInterval"] = json!(3);
    let tokens: Value = names.iter().map(|name| (name.clone(), token(name))).collect();
    release.apply(
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": TOKENS}, "stringData": tokens}),
    );
    release.add_the_charts_token_keys();
    for name in names {
        release.gitlab.add_runner(&token(name));
    }
    match way {
        Way::Bare => {
            let runners: Vec<(&str, String)> =
                names.iter().map(|name| (name.as_str(), "limit = 4".to_owned())).collect();
            release.upgrade_bare(&runners, &[]);
        }
        Way::Runnermux => {
            let runners: Value = names.iter().map(|name| json!({"name": name})).collect();
            release.deploy(json!({"rollout": "live", "runners": runners}));
        }
    }
    release.wait_until("every runner's first request", || {
        names.iter().all(|name| !release.gitlab.polls(&token(name)).is_empty())
    });
}

/// Gives each runner one job, a few at a time.
fn jobs_a_minute(way: Way, round: usize) -> f64 {
    let mut release = Release::new(&format!("{way:?}-{round}").to_lowercase());
    let names: Vec<String> = (0..RUNNERS).map(|number| format!("r{number}")).collect();
    deploy(&mut release, way, &names);

    let (gitlab, waiting, began) = (&release.gitlab, Mutex::new(names.iter()), Instant::now());
    let next = || waiting.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..JOBS_AT_ONCE {
            scope.spawn(|| {
                while let Some(name) = next() {
                    let job = gitlab.queue_script(&token(name), "true");
                    while !gitlab.job(job).has_ended() {
                        assert!(began.elapsed() < Duration::from_secs(900), "{name}'s job does not end");
                        std::thread::sleep(Duration::from_millis(50));
                    }
                    assert_eq!(gitlab.job_status(job), "success", "{}", gitlab.job(job).log());
                }
            });
        }
    });
    RUNNERS as f64 * 60.0 / began.elapsed().as_secs_f64()
}

fn main() {
    let rounds: usize = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(3);
    let ways = [Way::Bare, Way::Runnermux];
    // The ways take turns, so that a change in the machine's speed reaches both.
    let rates: Vec<[f64; 2]> = (0..rounds).map(|round| ways.map(|way| jobs_a_minute(way, round))).collect();
    for (at, way) in ways.iter().enumerate() {
        let each: Vec<String> = rates.iter().map(|round| format!("{:.1}", round[at])).collect();
        println!("{way:?}: {} jobs a minute", each.join(", "));
    }
}
