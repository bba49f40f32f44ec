//! `run`: the manager. A job's script runs under `sh`, whatever the executor.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::api::Api;
use crate::config::{self, Config, text};
use crate::{fatal, log, time};

/// A request for a job takes a worker, just as a job does.
static WORKERS: AtomicU64 = AtomicU64::new(0);
static JOBS: AtomicU64 = AtomicU64::new(0);
/// The tokens with a request open.
static ASKING: LazyLock<Mutex<HashSet<String>>> = LazyLock::new(Mutex::default);

pub fn run(path: PathBuf) {
    let [drain, abort, hang_up] = [&[SIGQUIT][..], &[SIGTERM, SIGINT], &[SIGHUP]].map(|signals| {
        let flag = Arc::<AtomicBool>::default();
        for &signal in signals {
            signal_hook::flag::register(signal, flag.clone()).unwrap();
        }
        flag
    });
    let mut config = checked(Config::load(&path).unwrap_or_else(|error| fatal("FATAL", &error)));
    let (mut next_reload, mut next_poll, mut turn) = (Instant::now(), Instant::now(), 0);
    let drained = || drain.load(SeqCst) && JOBS.load(SeqCst) == 0;

    while !abort.load(SeqCst) && !drained() {
        let forced = hang_up.swap(false, SeqCst);
        if forced || Instant::now() >= next_reload {
            next_reload = Instant::now() + Duration::from_secs(3);
            if forced || config::modified(&path) > config.modified {
                reload(&mut config);
            }
            rotate(&mut config);
        }
        let free = WORKERS.load(SeqCst) < config.number("concurrent");
        if free && !drain.load(SeqCst) && Instant::now() >= next_poll {
            let count = config.runners.len().max(1);
            let interval = Some(config.number("check_interval")).filter(|&seconds| seconds > 0).unwrap_or(3);
            next_poll = Instant::now() + Duration::from_secs(interval) / count as u32;
            if let Some(runner) = config.runners.get(turn % count) {
                poll(Api::of(runner, &config));
            }
            turn = (turn + 1) % count;
        }
        let pause = next_poll.saturating_duration_since(Instant::now());
        sleep(pause.clamp(Duration::from_millis(if free { 1 } else { 10 }), Duration::from_millis(50)));
    }
    log("", "All workers stopped.");
}

fn checked(config: Config) -> Config {
    if config.number("concurrent") < 1 {
        fatal("FATAL", "Concurrent is less than 1 - no jobs will be processed");
    }
    log("", "Configuration loaded");
    config
}

fn reload(config: &mut Config) {
    match Config::load(&config.path) {
        Ok(loaded) => *config = checked(loaded),
        Err(error) => {
            log("ERROR", &format!("Failed to load config {error}"));
            config.modified = config::modified(&config.path);
        }
    }
}

/// At three quarters of a token's life, resets it and saves the file in place.
fn rotate(config: &mut Config) {
    let due = |runner: &toml::Table| {
        let date = |key| runner.get(key).and_then(time::seconds);
        let life = date("token_obtained_at").zip(date("token_expires_at"));
        life.is_some_and(|(from, to)| time::now() >= from + to.saturating_sub(from) * 3 / 4)
    };
    if !config.runners.iter().any(due) {
        return;
    }
    reload(config);
    let Some(at) = config.runners.iter().position(due) else { return };
    let reply =
        Api::of(&config.runners[at], config).call("POST", "runners/reset_authentication_token", json!({}));
    let Some(token) = reply.body["token"].as_str() else { return };
    let expiry = reply.body["token_expires_at"].as_str().unwrap_or(time::NEVER);
    let runner = &mut config.runners[at];
    runner.insert("token".into(), token.into());
    runner.insert("token_obtained_at".into(), time::today());
    runner.insert("token_expires_at".into(), time::date(expiry));
    log("", &format!("Reset the token of {:?}", text(runner, "name")));
    config.save();
}

fn poll(api: Api) {
    if !ASKING.lock().unwrap().insert(api.token.clone()) {
        return;
    }
    WORKERS.fetch_add(1, SeqCst);
    spawn(move || {
        let reply = api.call("POST", "jobs/request", json!({}));
        ASKING.lock().unwrap().remove(&api.token);
        match reply.code {
            201 => work(api, &reply.body),
            204 => {}
            403 => api.report("ERROR", "Checking for jobs... forbidden", &reply),
            _ => api.report("WARNING", "Checking for jobs... failed", &reply),
        }
        WORKERS.fetch_sub(1, SeqCst);
    });
}

fn work(mut api: Api, job: &serde_json::Value) {
    JOBS.fetch_add(1, SeqCst);
    let script = job["steps"][0]["script"][0].as_str().unwrap();
    let status = std::process::Command::new("sh").args(["-c", script]).status().unwrap();
    job["token"].as_str().unwrap().clone_into(&mut api.token);
    let state = if status.success() { "success" } else { "failed" };
    api.call("PUT", &format!("jobs/{}", job["id"]), json!({"state": state}));
    JOBS.fetch_sub(1, SeqCst);
}
