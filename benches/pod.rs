//! How soon many runners poll, and what the idle loop costs. docs/operating.md has the method.
//!
//! Arguments: the number of runners (100), of repeats (5), and `check_interval` (3, as in the chart).
//! With 0 repeats it measures the idle pod alone. `GITLAB_RUNNER` names a real gitlab-runner, whose
//! `register` costs far more CPU than the stand-in's.

// Of the tests' helpers, only a few are needed here.
#![allow(dead_code, unused_imports, clippy::print_stdout)]

#[path = "../tests/suite/pod/rig/mod.rs"]
mod rig;
#[path = "../tests/suite/support/mod.rs"]
mod support;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::json;

use rig::Pod;
use support::gitlab::GitLab;
use support::{Sandbox, corpus};

/// The plain alternative: the chart's `register` call, once per runner.
const SEQUENTIAL: &str = r#"
unset REGISTER_LOCKED RUNNER_TAG_LIST
for file in /runnermux/secrets/runner-tokens/*; do
  CI_SERVER_TOKEN=$(cat "$file") /entrypoint register --non-interactive --name "${file##*/}" \
    --template-config "/configmaps/config.template.${file##*/}.toml"
done
"#;

#[derive(Clone, Copy)]
enum Case {
    Sequential,
    Parallel(u32),
    OneRevoked,
}

fn token(number: usize) -> String {
    format!("glrt-{number:09}benchmark")
}

/// Starts a pod, and returns when every runner with a good token has polled, with the times
/// of the last poll and the first.
fn start(count: usize, interval: usize, case: Case) -> (Pod, GitLab, [Duration; 2]) {
    let gitlab = GitLab::start();
    let good = usize::from(matches!(case, Case::OneRevoked))..count;
    for number in good.clone() {
        gitlab.add_runner(&token(number));
    }
    gitlab.set_latency(Duration::from_millis(200));

    let runners: Vec<_> = (0..count).map(|number| json!({"name": format!("r{number:04}")})).collect();
    let mut spec = json!({"runners": runners, "global": {"concurrent": count, "check_interval": interval}});
    if let Case::Parallel(parallel) = case {
        spec["registration"] = json!({"parallel": parallel});
    }
    let set =
        json!({"apiVersion": "runnermux/v1", "kind": "RunnerSet", "metadata": {"name": "ci"}, "spec": spec});
    let chart = corpus("chart-0.90.1-default.yaml");
    let rendered =
        Sandbox::new().write("set.json", set.to_string()).runnermux(&["-f", "set.json"], chart).ok();

    let mut pod = Pod::new(&rendered, &gitlab);
    for number in 0..count {
        pod.set_secret("runner-tokens", &format!("r{number:04}"), &token(number));
    }
    if let Case::Sequential = case {
        pod.set("ConfigMap", "runner-gitlab-runner", "register-the-runner", Some(SEQUENTIAL));
    }
    let began = Instant::now();
    pod.start();
    let (mut polled, mut seen) = (HashSet::new(), 0);
    while polled.len() < good.len() {
        let news = gitlab.state().polls[seen..].to_vec();
        seen += news.len();
        polled.extend(news.into_iter().map(|(token, _)| token));
        assert_eq!(pod.exit_code(), None, "{}", pod.log());
        std::thread::sleep(Duration::from_millis(20));
    }
    let first = gitlab.state().polls[0].1 - began;
    (pod, gitlab, [began.elapsed(), first])
}

fn main() {
    let numbers: Vec<usize> = std::env::args().filter_map(|arg| arg.parse().ok()).collect();
    let [count, repeats, interval] =
        [(0, 100), (1, 5), (2, 3)].map(|(at, usual)| *numbers.get(at).unwrap_or(&usual));

    let cases = [
        ("parallel 4", Case::Parallel(4)),
        ("parallel 4, one token revoked", Case::OneRevoked),
        ("parallel 8", Case::Parallel(8)),
        ("sequential loop", Case::Sequential),
    ];
    if repeats > 0 {
        // The cases take turns, so that a change in the machine's speed reaches all of them.
        let rounds: Vec<[[Duration; 2]; 4]> =
            (0..repeats).map(|_| cases.map(|(_, case)| start(count, interval, case).2)).collect();
        let [usual, revoked, _, sequential] = std::array::from_fn(|at| {
            let mut times: Vec<[Duration; 2]> = rounds.iter().map(|round| round[at]).collect();
            times.sort();
            let ([all, first], least, most) = (times[repeats / 2], times[0][0], times[repeats - 1][0]);
            let name = cases[at].0;
            println!(
                "{name}: first poll {first:.2?}, all {count} poll {all:.2?} ({least:.2?} to {most:.2?})"
            );
            all.as_secs_f64()
        });
        println!("parallel 4 is {:.2} times sooner than the loop (target: 3)", sequential / usual);
        println!("a revoked token adds {:.1}% (target: under 10)", (revoked / usual - 1.0) * 100.0);
    }

    let (pod, _gitlab, [all, _]) = start(count, interval, Case::Parallel(4));
    println!("idle pod: all {count} polled after {all:.2?}");
    let cpu = || -> u64 {
        let ours = pod.processes().into_iter().filter(|process| process.command.contains("runnermux-loop"));
        ours.map(|process| process.cpu).sum()
    };
    let (before, seconds) = (cpu(), 60);
    std::thread::sleep(Duration::from_secs(seconds));
    println!("idle loop: {:.2}% of a core (target: under 1)", (cpu() - before) as f64 / seconds as f64);
    let began = Instant::now();
    pod.readiness().ok();
    println!("readiness probe: {:.0?}", began.elapsed());
}
