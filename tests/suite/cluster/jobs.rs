//! Giving a release jobs, and waiting for them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::release::{Release, token};
use crate::support::gitlab::Job;

/// A script that runs until `Release::finish` lets it end.
pub const UNTIL_TOLD: &str = "echo began; until [ -f /tmp/go-on ]; do sleep 1; done";

impl Release {
    pub fn queue(&self, runner: &str, script: &str) -> u64 {
        self.gitlab.queue_script(&token(runner), script)
    }

    #[track_caller]
    pub fn wait_for_end(&self, job: u64) -> Job {
        self.wait_until(&format!("the end of job {job}"), || self.gitlab.job(job).has_ended());
        self.gitlab.job(job)
    }

    /// Waits until the job has passed, and returns its log.
    #[track_caller]
    pub fn passes(&self, job: u64) -> String {
        let job = self.wait_for_end(job);
        assert_eq!(job.status, "success", "{}\n{}", job.log(), self.describe());
        job.log()
    }

    /// Starts a job that runs `script` and then goes on until `finish`.
    #[track_caller]
    pub fn start_long_job(&self, runner: &str, script: &str) -> u64 {
        self.start(runner, json!({"script": format!("{script}\n{UNTIL_TOLD}")}))
    }

    /// Starts a job whose script holds `UNTIL_TOLD`, and waits until it has got there.
    #[track_caller]
    pub fn start(&self, runner: &str, mut definition: Value) -> u64 {
        definition["variables"]["TEST_JOB"] = json!(format!("mark-{}", fastrand::u64(..)));
        let id = self.gitlab.queue(&token(runner), definition);
        self.wait_until(&format!("the start of job {id}"), || {
            let job = self.gitlab.job(id);
            assert!(!job.has_ended(), "{}", job.log());
            job.log().lines().any(|line| line.ends_with("began") && !line.contains("echo"))
        });
        id
    }

    /// The pod of a job from `start`.
    #[track_caller]
    pub fn pod_of(&self, job: u64) -> Value {
        let mark = self.gitlab.job(job).definition["variables"]["TEST_JOB"].to_string();
        let pods = self.get(&["pods", "--all-namespaces"]);
        let mut pods = pods["items"].as_array().unwrap().iter();
        pods.find(|pod| pod["spec"]["containers"].to_string().contains(&mark)).expect("no such pod").clone()
    }

    /// Lets a job from `start` end, and checks that it passes.
    #[track_caller]
    pub fn finish(&self, job: u64) -> String {
        let pod = self.pod_of(job);
        let [name, namespace] = ["name", "namespace"].map(|field| pod["metadata"][field].as_str().unwrap());
        self.kubectl(&[
            "exec",
            name,
            "--namespace",
            namespace,
            "--container=build",
            "--",
            "touch",
            "/tmp/go-on",
        ])
        .ok();
        self.passes(job)
    }

    /// Does something while a short job arrives every two seconds, for these runners in turn.
    /// Returns the jobs.
    pub fn with_jobs_arriving(&self, runners: &[&str], action: impl FnOnce()) -> Vec<u64> {
        struct Done<'a>(&'a AtomicBool);
        impl Drop for Done<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::SeqCst);
            }
        }
        let (gitlab, done) = (&self.gitlab, AtomicBool::new(false));
        std::thread::scope(|scope| {
            let arrivals = scope.spawn(|| {
                let mut jobs = Vec::new();
                for runner in runners.iter().cycle().take_while(|_| !done.load(Ordering::SeqCst)) {
                    jobs.push(gitlab.queue_script(&token(runner), "true"));
                    std::thread::sleep(Duration::from_secs(2));
                }
                jobs
            });
            // Also when the action panics.
            let done = Done(&done);
            action();
            drop(done);
            arrivals.join().unwrap()
        })
    }

    #[track_caller]
    pub fn wait_until_no_job_pod_is_left(&self, namespaces: &[&str]) {
        for namespace in namespaces {
            self.wait_until(&format!("the end of the job pods in {namespace}"), || {
                self.get(&["pods", "--selector=pod", "--namespace", namespace])["items"] == json!([])
            });
        }
    }
}
