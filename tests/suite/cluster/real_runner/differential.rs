//! Gives each mutated configuration to the real gitlab-runner, with a job, and records what happens.
//!
//! The manager is a plain process beside the cluster, so runnermux has no part in the result.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Child;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::cluster::release::{Release, token};
use crate::differential::mutate::mutations;
use crate::differential::mutation::{CONFIGURATIONS, Mutation};
use crate::differential::record::{self, Outcome, Record};
use crate::support::gitlab::GitLab;
use crate::support::{Sandbox, golden};

const SEED: u64 = 1;
const COUNT: usize = 600;
const AT_ONCE: usize = 8;

/// Words of a failure that another cluster, node or image would not have.
const ELSEWHERE: [(&str, Outcome); 8] = [
    ("Unschedulable", Outcome::NoNodeFits),
    ("no PriorityClass with name", Outcome::ObjectMissing),
    ("error looking up service account", Outcome::ObjectMissing),
    ("pod rejected: RuntimeClass", Outcome::ObjectMissing),
    ("\" not found\x1b", Outcome::ObjectMissing),
    ("image will run as root", Outcome::ImageDecides),
    ("exit code 127", Outcome::ImageDecides),
    ("OOMKilled", Outcome::NodeDecides),
];

struct Manager(Child);

impl Drop for Manager {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Runs one job. If it does not pass, returns what the job and the manager logged.
fn run_job(mutation: &Mutation, number: usize) -> Result<(), String> {
    let (gitlab, sandbox, token) = (GitLab::start(), Sandbox::new(), token(&format!("m{number}")));
    gitlab.add_runner(&token);
    let job = gitlab.queue_script(&token, "echo done");
    let text = mutation
        .text()
        .replace("https://gitlab.example.com", &gitlab.url())
        .replace("TOKEN\"", &format!("{token}\""));
    sandbox.write("config.toml", text);
    let log = File::create(sandbox.path("log")).unwrap();
    let mut command = sandbox.in_cluster(&std::env::var("GITLAB_RUNNER").unwrap());
    command.args(["run", "--config=config.toml"]).stdout(log.try_clone().unwrap()).stderr(log);
    let mut manager = Manager(command.spawn().unwrap());

    let start = Instant::now();
    let job = loop {
        let job = gitlab.job(job);
        let patience = Duration::from_secs(if job.status == "pending" { 30 } else { 150 });
        let is_stuck = start.elapsed() > patience || job.log().contains("Unschedulable");
        if job.has_ended() || is_stuck || manager.0.try_wait().unwrap().is_some() {
            break job;
        }
        std::thread::sleep(Duration::from_millis(200));
    };
    if job.status == "success" {
        return Ok(());
    }
    Err(format!("{}\n{}", job.log(), std::fs::read_to_string(sandbox.path("log")).unwrap()))
}

fn outcome(result: &Result<(), String>) -> Outcome {
    let Err(log) = result else { return Outcome::Passes };
    ELSEWHERE.iter().find(|(words, _)| log.contains(words)).map_or(Outcome::Fails, |(_, outcome)| *outcome)
}

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn the_recorded_outcomes_are_those_of_the_real_runner() {
    let release = Release::alone("helm4", "mutants");
    release.kubectl(&["create", "serviceaccount", "jobs"]).ok();
    release.kubectl(&["create", "secret", "generic", "files", "--from-literal=note=text"]).ok();
    release.kubectl(&["create", "configmap", "settings", "--from-literal=note=text"]).ok();
    release.kubectl(&["create", "priorityclass", "low", "--value=-1"]).ok();
    std::thread::scope(|scope| {
        for (number, name) in CONFIGURATIONS.into_iter().enumerate() {
            scope.spawn(move || {
                run_job(&Mutation::none(name), number).unwrap_or_else(|log| panic!("{name}: {log}"))
            });
        }
    });

    let seed = std::env::var("RUNNERMUX_SEED").map_or(SEED, |seed| seed.parse().unwrap());
    let waiting = Mutex::new(mutations(seed, COUNT).into_iter().enumerate());
    let results = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                while let Some((number, mutation)) = { waiting.lock().unwrap().next() } {
                    let result = run_job(&mutation, number);
                    results.lock().unwrap().push((number, mutation, result));
                }
            });
        }
    });

    let mut logs = File::create(Path::new(env!("CARGO_TARGET_TMPDIR")).join("differential.log")).unwrap();
    let mut records = Vec::new();
    for (number, mutation, mut result) in results.into_inner().unwrap() {
        // The jobs beside it may have taken the room, so it gets a second try on an empty node.
        if result.as_ref().is_err_and(|log| log.contains("Insufficient")) {
            release.kubectl(&["delete", "pods", "--all", "--now"]).ok();
            result = run_job(&mutation, number);
        }
        if let Err(log) = &result {
            writeln!(logs, "{mutation:?}\n{log}").unwrap();
        }
        records.push(Record { job: outcome(&result), mutation });
    }
    records.sort_by_key(|record| record.mutation.clone());
    let lines: String = records.iter().map(|record| serde_json::to_string(record).unwrap() + "\n").collect();
    golden(&record::path(), &lines);
}
