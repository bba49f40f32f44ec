//! The manager's memory and CPU for each running job, on the test cluster with the real gitlab-runner.
//! `.ci/cluster --bench sizing 20` runs it with up to 20 jobs, and docs/benchmarks.md has the method.

// Of the tests' helpers, only a few are needed here.
#![allow(dead_code, unused_imports, clippy::print_stdout)]

#[path = "../tests/suite/cluster/jobs.rs"]
mod jobs;
#[path = "../tests/suite/cluster/release.rs"]
mod release;
#[path = "../tests/suite/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use serde_json::json;

use release::Release;

/// About 1 KB of log a second.
const SCRIPT: &str = "echo began; while :; do printf '%0999d\\n' 0; sleep 1; done";
const MEASURED: Duration = Duration::from_secs(30);

/// The manager's most resident memory in MiB, and its CPU time in milliseconds.
fn usage(release: &Release, pod: &str) -> (f64, f64) {
    let script =
        "cd /proc/$(cat /runnermux/state/run/manager) && grep VmHWM status && cut -d ' ' -f 14,15 stat";
    let numbers: Vec<f64> =
        release.exec(pod, script).ok().split_whitespace().filter_map(|word| word.parse().ok()).collect();
    (numbers[0] / 1024.0, (numbers[1] + numbers[2]) * 10.0)
}

fn main() {
    let most: usize = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(20);
    let release = Release::new("sizing");
    release.add_runners(&["a"]);
    let runner = json!({"name": "a", "config": {"limit": most, "request_concurrency": 4}});
    let pod = release.deploy(json!({"global": {"concurrent": most}, "runners": [runner]}));
    println!("| Running jobs | Most memory, MiB | CPU, millicores |");
    let mut jobs: Vec<u64> = Vec::new();
    for count in [0, 1, most / 2, most] {
        while jobs.len() < count {
            jobs.push(release.queue("a", SCRIPT));
        }
        for job in &jobs {
            release.wait_until("the job's log", || release.gitlab.job(*job).log().contains("00000"));
        }
        let (start, (_, before)) = (Instant::now(), usage(&release, &pod));
        std::thread::sleep(MEASURED);
        let (memory, after) = usage(&release, &pod);
        println!("| {count} | {memory:.0} | {:.0} |", (after - before) / start.elapsed().as_secs_f64());
    }
}
