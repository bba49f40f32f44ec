//! How soon many runners ask for jobs, and what the idle loop costs. docs/benchmarks.md has the method.
//!
//! Arguments: the number of runners (100) and of starts (5). `GITLAB_RUNNER` names a real gitlab-runner.

// Of the tests' helpers, only a few are needed here.
#![allow(dead_code, unused_imports, clippy::print_stdout)]

#[path = "../tests/suite/pod/rig/mod.rs"]
mod rig;
#[path = "../tests/suite/support/mod.rs"]
mod support;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::json;

use rig::{Chart, Pod};
use support::Sandbox;
use support::gitlab::GitLab;

#[derive(Clone, Copy, Debug)]
enum Case {
    /// The chart's pod, given the finished config.toml.
    Bare,
    Filled,
    /// Each runner has to register.
    Registered,
}

fn token(number: usize) -> String {
    format!("glrt-{number:09}benchmark")
}

fn pod(count: usize, case: Case, gitlab: &GitLab) -> Pod {
    let chart = Chart::Default.with(gitlab);
    let runners: Vec<_> = (0..count).map(|number| json!({"name": format!("r{number:04}")})).collect();
    let spec = json!({"rollout": "live", "runners": runners, "global": {"concurrent": count + 10}});
    let set = json!({"apiVersion": "runnermux/v1", "kind": "RunnerSet", "spec": spec});
    let files = Sandbox::new();
    files.write("set.json", set.to_string());

    if let Case::Bare = case {
        let mut config =
            files.runnermux(&["export", "--format=toml", "--file=set.json", "--manifests=-"], &chart).ok();
        for number in 0..count {
            config = config.replace(&format!("${{RUNNERMUX_TOKEN_R{number:04}}}"), &token(number));
        }
        let mut pod = Pod::new(&chart);
        pod.set_secret("runner-tokens", "runner-token", "").set_secret(
            "runner-tokens",
            "runner-registration-token",
            "",
        );
        pod.set("ConfigMap", "runner-gitlab-runner", "register-the-runner", Some(""));
        pod.set("ConfigMap", "runner-gitlab-runner", "config.toml", Some(&config));
        return pod;
    }
    let mut pod = Pod::new(&files.runnermux(&["--file=set.json"], chart).ok());
    for number in 0..count {
        pod.set_secret("runner-tokens", &format!("r{number:04}"), &token(number));
    }
    if let Case::Registered = case {
        pod.set_env("RUNNER_OUTPUT_LIMIT", "0");
    }
    pod
}

/// Starts a pod, and returns when every runner has asked for a job, with the time that took.
fn start(count: usize, case: Case) -> (Pod, GitLab, Duration) {
    let gitlab = GitLab::start();
    for number in 0..count {
        gitlab.add_runner(&token(number));
    }
    gitlab.set_latency(Duration::from_millis(200));
    gitlab.hold_requests(Duration::from_secs(50));
    let mut pod = pod(count, case, &gitlab);
    pod.prepare();

    let began = Instant::now();
    pod.start();
    let (mut asked, mut seen) = (HashSet::new(), 0);
    while asked.len() < count {
        let news = gitlab.state().polls[seen..].to_vec();
        seen += news.len();
        asked.extend(news.into_iter().map(|(token, _)| token));
        assert_eq!(pod.exit_code(), None, "{}", pod.log());
        std::thread::sleep(Duration::from_millis(20));
    }
    let elapsed = began.elapsed();
    (pod, gitlab, elapsed)
}

fn main() {
    let numbers: Vec<usize> = std::env::args().filter_map(|arg| arg.parse().ok()).collect();
    let [count, starts] = [(0, 100), (1, 5)].map(|(at, usual)| *numbers.get(at).unwrap_or(&usual));
    // Registering a thousand runners takes minutes.
    let cases = if count > 100 {
        &[Case::Bare, Case::Filled][..]
    } else {
        &[Case::Bare, Case::Filled, Case::Registered]
    };

    // The cases take turns, so that a change in the machine's speed reaches all of them.
    let rounds: Vec<Vec<Duration>> =
        (0..starts).map(|_| cases.iter().map(|case| start(count, *case).2).collect()).collect();
    let mut medians: Vec<f64> = Vec::new();
    for (at, case) in cases.iter().enumerate() {
        let mut times: Vec<Duration> = rounds.iter().map(|round| round[at]).collect();
        times.sort();
        println!(
            "{case:?}: all {count} ask after {:.2?} ({:.2?} to {:.2?})",
            times[starts / 2],
            times[0],
            times[starts - 1]
        );
        medians.push(times[starts / 2].as_secs_f64());
    }
    println!("Filled takes {:.2} times as long as Bare (target: 1.5)", medians[1] / medians[0]);

    let (pod, gitlab, _) = start(count, Case::Filled);
    // The worst case for the loop: each runner's counters move between any two readings.
    gitlab.hold_requests(Duration::from_secs(10));
    pod.wait_for_states(&[&format!("{count} of {count} ")]);
    std::thread::sleep(Duration::from_secs(20));
    let cpu = || -> u64 { pod.process("runnermux-loop").unwrap().cpu };
    let (before, seconds) = (cpu(), 60);
    std::thread::sleep(Duration::from_secs(seconds));
    let share = (cpu() - before) as f64 / seconds as f64;
    println!("idle loop: {share:.2}% of a core (target: under 1 at 100 runners, and 3 at 1,000)");
    let began = Instant::now();
    pod.readiness().ok();
    println!("readiness probe: {:.0?}", began.elapsed());
}
