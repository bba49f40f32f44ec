//! `run`: the manager. A job's script runs under `sh`, whatever the executor.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use toml::Table;

use crate::api::Api;
use crate::config::{self, Config, text};
use crate::{fatal, log, metrics, time};

/// A request for a job takes a worker, just as a job does.
static WORKERS: AtomicU64 = AtomicU64::new(0);
static JOBS: AtomicU64 = AtomicU64::new(0);
/// The tokens with a request open.
static ASKING: LazyLock<Mutex<HashSet<String>>> = LazyLock::new(Mutex::default);
/// By token, the version of its queue that GitLab last named.
static LAST_UPDATES: LazyLock<Mutex<HashMap<String, String>>> = LazyLock::new(Mutex::default);
/// By short token, the refusals in a row and since when.
static REFUSALS: LazyLock<Mutex<HashMap<String, (i64, Instant)>>> = LazyLock::new(Mutex::default);

pub fn run(path: PathBuf) {
    let [drain, abort, hang_up] = [&[SIGQUIT][..], &[SIGTERM, SIGINT], &[SIGHUP]].map(|signals| {
        let flag = Arc::<AtomicBool>::default();
        for &signal in signals {
            signal_hook::flag::register(signal, flag.clone()).unwrap();
        }
        flag
    });
    let mut config = checked(Config::load(&path).unwrap_or_else(|error| fatal("FATAL", &error)));
    let address = std::env::var("LISTEN_ADDRESS").unwrap_or_else(|_| text(&config.globals, "listen_address"));
    if !address.is_empty() {
        metrics::listen(&address);
    }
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
                feed(runner, Api::of(runner, &config));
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
    REFUSALS.lock().unwrap().clear();
    metrics::add("configuration_loaded_total", &[], 1);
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
    let due = |runner: &Table| {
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

/// Counts in a series that has the runner's name among its labels.
fn count(series: &str, runner: &Table, api: &Api, amount: i64) {
    let (short, name) = (api.short_token(), text(runner, "name"));
    metrics::add(
        series,
        &[("runner", &short), ("runner_name", &name), ("system_id", &api.system_id)],
        amount,
    );
}

/// After some refusals in a row a runner rests, and with it every other that has the same short token.
fn rests(runner: &Table, api: &Api) -> bool {
    let limit = runner.get("unhealthy_requests_limit").and_then(toml::Value::as_integer).unwrap_or(3);
    let rest = Duration::from_secs(if text(runner, "unhealthy_interval") == "1m" { 60 } else { 3600 });
    let mut refusals = REFUSALS.lock().unwrap();
    let (count, since) = refusals.entry(api.short_token()).or_insert((0, Instant::now()));
    if *count >= limit && since.elapsed() > rest {
        (*count, *since) = (0, Instant::now());
    }
    *count >= limit
}

fn feed(runner: &Table, api: Api) {
    if rests(runner, &api) {
        return;
    }
    count("worker_feeds_total", runner, &api, 1);
    if !ASKING.lock().unwrap().insert(api.token.clone()) {
        return;
    }
    WORKERS.fetch_add(1, SeqCst);
    let runner = runner.clone();
    spawn(move || {
        let job = ask(&runner, &api);
        ASKING.lock().unwrap().remove(&api.token);
        if let Some(job) = job {
            work(&runner, api, &job);
        }
        WORKERS.fetch_sub(1, SeqCst);
    });
}

fn ask(runner: &Table, api: &Api) -> Option<serde_json::Value> {
    let short = api.short_token();
    let open = [("runner", short.as_str()), ("system_id", &api.system_id)];
    let last_update = LAST_UPDATES.lock().unwrap().get(&api.token).cloned();
    metrics::add("request_concurrency", &open, 1);
    let reply = api.call("POST", "jobs/request", json!({"last_update": last_update}));
    metrics::add("request_concurrency", &open, -1);
    LAST_UPDATES
        .lock()
        .unwrap()
        .extend(reply.last_update.clone().map(|version| (api.token.clone(), version)));

    let status = if reply.code == 0 { "-1".to_owned() } else { reply.code.to_string() };
    let labels = [("endpoint", "request_job"), ("method", "post"), open[0], ("status", &status), open[1]];
    metrics::add("api_request_statuses_total", &labels, 1);
    if reply.code == 403 {
        count("worker_health_check_failures_total", runner, api, 1);
        REFUSALS.lock().unwrap().entry(short.clone()).or_insert((0, Instant::now())).0 += 1;
    } else {
        REFUSALS.lock().unwrap().remove(&short);
    }
    match reply.code {
        201 => return Some(reply.body),
        204 => {}
        403 => api.report("ERROR", "Checking for jobs... forbidden", &reply),
        _ => api.report("WARNING", "Checking for jobs... failed", &reply),
    }
    None
}

fn work(runner: &Table, api: Api, job: &serde_json::Value) {
    JOBS.fetch_add(1, SeqCst);
    count("jobs", runner, &api, 1);
    let mut command = std::process::Command::new("sh");
    command.args(["-ec", job["steps"][0]["script"][0].as_str().unwrap()]);
    for entry in runner.get("environment").and_then(toml::Value::as_array).into_iter().flatten() {
        let (name, value) = entry.as_str().unwrap().split_once('=').unwrap();
        command.env(name, value.replace("$$", "$"));
    }
    let state = if command.status().unwrap().success() { "success" } else { "failed" };
    let mut as_job = api.clone();
    job["token"].as_str().unwrap().clone_into(&mut as_job.token);
    as_job.call("PUT", &format!("jobs/{}", job["id"]), json!({"state": state}));
    count("jobs", runner, &api, -1);
    JOBS.fetch_sub(1, SeqCst);
}
