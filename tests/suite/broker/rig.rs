//! The broker's process with the pod's files, and the manager's side of the wire.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::wire::{self, Way};
use crate::support::gitlab::{GitLab, HOLD_ON_GITLAB_COM, Request};
use crate::support::{BINARY, Sandbox};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub fn token(runner: &str) -> String {
    format!("glrt-{runner:_<9}Hidden")
}

/// A GitLab that holds requests, with these runners.
pub fn gitlab_with(runners: &[&str]) -> GitLab {
    let gitlab = GitLab::start();
    gitlab.hold_requests(HOLD_ON_GITLAB_COM);
    for runner in runners {
        gitlab.add_runner(&token(runner));
    }
    gitlab
}

pub fn queue(gitlab: &GitLab, runner: &str, count: usize) {
    for _ in 0..count {
        gitlab.queue_script(&token(runner), "echo TopSecretScript");
    }
}

pub fn is_watch(request: &Request) -> bool {
    request.body["session"] == "watch"
}

#[derive(Clone, Debug)]
pub struct Job {
    pub id: u64,
    pub runner: String,
    url: String,
    token: String,
}

pub struct Broker {
    pub files: Sandbox,
    /// Its variables, which a test may edit before `start`.
    pub variables: Vec<(&'static str, String)>,
    /// Each runner's section of config.toml.
    pub sections: Vec<toml::Table>,
    /// What the manager runs.
    pub jobs: Arc<Mutex<Vec<Job>>>,
    process: Option<Child>,
    revision: u32,
}

impl Broker {
    /// Not yet started.
    pub fn new(url: &str, runners: &[&str]) -> Self {
        let jobs = Arc::<Mutex<Vec<Job>>>::default();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let variables = vec![("LISTEN_ADDRESS", listener.local_addr().unwrap().to_string())];
        let listed = jobs.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                let ids: Vec<u64> = listed.lock().unwrap().iter().map(|job| job.id).collect();
                drop(stream.write_all(wire::job_list(&ids).as_bytes()));
            }
        });
        let mut broker =
            Self { files: Sandbox::new(), variables, sections: Vec::new(), jobs, process: None, revision: 0 };
        runners.iter().for_each(|runner| broker.add_runner(url, runner));
        broker
    }

    pub fn started(gitlab: &GitLab, budget: usize, runners: &[&str]) -> Self {
        let mut broker = Self::new(&gitlab.url(), runners);
        broker.start(budget);
        broker
    }

    /// As the pod writes a runner that has no `ca`.
    pub fn add_runner(&mut self, url: &str, name: &str) {
        let ca = self.files.path("run/broker/gitlab-1.crt");
        let section = json!({"name": name, "url": url, "token": token(name), "tls-ca-file": ca});
        self.sections.push(toml::Table::try_from(section).unwrap());
    }

    pub fn set(&mut self, runner: &str, key: &str, value: impl Into<toml::Value>) {
        let section = self.sections.iter_mut().find(|section| section["name"].as_str() == Some(runner));
        section.unwrap().insert(key.to_owned(), value.into());
    }

    /// Writes the pod's files, as the loop does after a change.
    pub fn publish(&mut self, budget: usize) {
        self.revision += 1;
        let settings = format!("budget {budget}\ncheck-interval 1\nrunner a\nname a\ntenant web\n");
        let config = toml::to_string(&json!({"runners": self.sections})).unwrap();
        self.files.write(&format!("settings/{}/runnermux.settings", self.revision), settings);
        self.files.write("run/config-path", self.files.path("config.toml").to_str().unwrap());
        for (file, text) in [("revision", self.revision.to_string()), ("config.toml", config)] {
            self.files.write("new", text);
            std::fs::File::open(self.files.path("new"))
                .unwrap()
                .set_modified(std::time::SystemTime::now())
                .unwrap();
            std::fs::rename(self.files.path("new"), self.files.path(file)).unwrap();
        }
    }

    pub fn start(&mut self, budget: usize) {
        self.publish(budget);
        let log = std::fs::File::options().create(true).append(true).open(self.files.path("log")).unwrap();
        let mut command: Command = self.files.command(BINARY);
        command
            .arg("broker")
            .arg("--state")
            .arg(self.files.path(""))
            .arg("--certs")
            .arg(self.files.path("certs"));
        command.envs(self.variables.clone()).stdout(log.try_clone().unwrap()).stderr(log);
        self.process = Some(command.spawn().unwrap());
        self.wait_until("the broker", || self.metrics().contains("runnermux_budget_jobs"));
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.files.path(file)).unwrap_or_default()
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.read("run/broker/address").trim())
    }

    pub fn metrics(&self) -> String {
        Way::default().send(&self.url(), "GET", "/metrics", "").unwrap_or_default()
    }

    /// The manager's way to GitLab.
    pub fn way(&self) -> Way {
        Way {
            proxy: Some(self.url()),
            roots: vec![self.files.path("run/broker/trust/broker.crt")],
            ..Way::default()
        }
    }

    /// The status, or 0 for no answer, and the body.
    pub fn call(&self, url: &str, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let answer = self.way().send(url, method, &format!("/api/v4/{path}"), &body.to_string());
        let answer = answer.unwrap_or_default();
        let Some((head, body)) = answer.split_once("\r\n\r\n") else { return (0, Value::Null) };
        (head[9..12].parse().unwrap(), serde_json::from_str(body).unwrap_or_default())
    }

    /// Asks for a job as the manager does, and begins one that comes. Returns the status and the message.
    pub fn ask(&self, runner: &str) -> (u16, String) {
        let section = self.sections.iter().find(|section| section["name"].as_str() == Some(runner)).unwrap();
        let [url, token] = ["url", "token"].map(|key| section[key].as_str().unwrap());
        let request =
            json!({"token": token, "system_id": "r_test", "last_update": "stale", "info": {"name": "test"}});
        let (status, body) = self.call(url, "POST", "jobs/request", &request);
        if status == 201 {
            let token = body["token"].as_str().unwrap().to_owned();
            let job = Job { id: body["id"].as_u64().unwrap(), runner: runner.into(), url: url.into(), token };
            self.update(&job, "running");
            self.jobs.lock().unwrap().push(job);
        }
        (status, body["message"].as_str().unwrap_or_default().to_owned())
    }

    fn update(&self, job: &Job, state: &str) -> u16 {
        self.call(&job.url, "PUT", &format!("jobs/{}", job.id), &json!({"token": job.token, "state": state}))
            .0
    }

    /// Asks once for each runner.
    pub fn round(&self) {
        self.sections.iter().for_each(|section| drop(self.ask(section["name"].as_str().unwrap())));
    }

    pub fn running(&self) -> Vec<Job> {
        self.jobs.lock().unwrap().clone()
    }

    pub fn count(&self, runner: &str) -> usize {
        self.running().iter().filter(|job| job.runner == runner).count()
    }

    /// Goes on asking until so many jobs run, and sees that no more come.
    #[track_caller]
    pub fn fill_to(&self, count: usize) {
        self.ask_until(&format!("{count} jobs"), || self.running().len() >= count);
        (0..5).for_each(|_| self.round());
        assert_eq!(self.running().len(), count, "{}", self.metrics());
    }

    #[track_caller]
    pub fn finish(&self, job: &Job) {
        self.wait_until("GitLab to take the result", || self.update(job, "success") == 200);
        self.jobs.lock().unwrap().retain(|other| other.token != job.token || other.url != job.url);
    }

    /// Runs every job of this GitLab's, and checks that each passed.
    #[track_caller]
    pub fn work_off(&self, gitlab: &GitLab) {
        self.ask_until("the end of every job", || {
            self.running().iter().for_each(|job| self.finish(job));
            gitlab.state().jobs.iter().all(|job| job.has_ended())
        });
        assert!(gitlab.state().jobs.iter().all(|job| job.status == "success"));
    }

    /// Waits until the broker says this to a runner, and returns the message.
    #[track_caller]
    pub fn wait_for_status(&self, runner: &str, status: u16) -> String {
        let mut answer = (0, String::new());
        self.wait_until(&format!("{status} for {runner}"), || {
            answer = self.ask(runner);
            answer.0 == status
        });
        answer.1
    }

    #[track_caller]
    pub fn ask_until(&self, what: &str, mut condition: impl FnMut() -> bool) {
        self.wait_until(what, || {
            self.round();
            condition()
        });
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, mut condition: impl FnMut() -> bool) {
        let start = Instant::now();
        while !condition() {
            assert!(
                start.elapsed() < PATIENCE,
                "gave up waiting for {what}\n{}\n{}",
                self.read("log"),
                self.metrics()
            );
            std::thread::sleep(Duration::from_millis(30));
        }
    }
}

impl Drop for Broker {
    /// Whatever a test did, the log and the metrics hold no token and nothing of a job.
    fn drop(&mut self) {
        let public = self.read("log") + &self.metrics();
        self.kill();
        let leaks = ["Hidden", "mockJobToken", "TopSecret", "p%40ss", "panicked"]
            .iter()
            .any(|word| public.contains(word));
        assert!(!leaks || std::thread::panicking(), "{public}");
    }
}
