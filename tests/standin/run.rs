//! `run`: the manager. A job's script runs under `sh`, whatever the executor.

use std::collections::HashMap;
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

/// The busy workers, and how many there may be. A request for a job takes a worker, just as a job does.
static WORKERS: AtomicU64 = AtomicU64::new(0);
static CONCURRENT: AtomicU64 = AtomicU64::new(0);
static JOBS: AtomicU64 = AtomicU64::new(0);
static DRAINING: AtomicBool = AtomicBool::new(false);
static LOADED: Mutex<Option<Config>> = Mutex::new(None);
/// By token, its open requests, and those and its jobs together.
static ASKING: Counts = LazyLock::new(Mutex::default);
static BUILDS: Counts = LazyLock::new(Mutex::default);
type Counts = LazyLock<Mutex<HashMap<String, i64>>>;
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
    spawn(feed_runners);
    let mut next_reload = Instant::now();
    let drained = || DRAINING.load(SeqCst) && JOBS.load(SeqCst) == 0;
    while !abort.load(SeqCst) && !drained() {
        DRAINING.store(drain.load(SeqCst), SeqCst);
        sleep(Duration::from_millis(20));
        // After `concurrent` was lowered, nothing is loaded until enough workers are idle.
        if WORKERS.load(SeqCst) > CONCURRENT.load(SeqCst) {
            continue;
        }
        let forced = hang_up.swap(false, SeqCst);
        if forced || Instant::now() >= next_reload {
            next_reload = Instant::now() + Duration::from_secs(3);
            if forced || config::modified(&path) > config.modified {
                reload(&mut config);
            }
            rotate(&mut config);
        }
    }
    log("", "All workers stopped.");
}

/// Each round goes to its end with the runners that it began with, however long it waits for workers.
fn feed_runners() {
    loop {
        let config = LOADED.lock().unwrap().clone().unwrap();
        let seconds = Some(config.number("check_interval")).filter(|&seconds| seconds > 0).unwrap_or(3);
        let pause = Duration::from_secs(seconds) / config.runners.len().max(1) as u32;
        if config.runners.is_empty() {
            sleep(pause);
        }
        for runner in &config.runners {
            let api = Api::of(runner, &config);
            if rests(runner, &api) {
                count("worker_feed_failures_total", runner, &api, 1);
            } else {
                count("worker_feeds_total", runner, &api, 1);
                while !give_to_a_worker(runner, &api) {
                    sleep(Duration::from_millis(10));
                }
            }
            sleep(pause);
        }
    }
}

fn checked(config: Config) -> Config {
    if config.number("concurrent") < 1 {
        fatal("FATAL", "Concurrent is less than 1 - no jobs will be processed");
    }
    REFUSALS.lock().unwrap().clear();
    put_in_force(&config);
    metrics::add("configuration_loaded_total", &[], 1);
    log("", "Configuration loaded");
    config
}

fn put_in_force(config: &Config) {
    *LOADED.lock().unwrap() = Some(config.clone());
    CONCURRENT.store(config.number("concurrent"), SeqCst);
    let series = config.runners.iter().map(|runner| {
        let (short, name) = (Api::of(runner, config).short_token(), text(runner, "name"));
        let labels = [("runner", &*short), ("runner_name", &name), ("system_id", &config.system_id)];
        (metrics::series("limit", &labels), number(runner, "limit"))
    });
    metrics::set_limits(series.collect());
}

fn number(runner: &Table, key: &str) -> i64 {
    runner.get(key).and_then(toml::Value::as_integer).unwrap_or(0)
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
    put_in_force(config);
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

/// Fails if no worker is idle.
fn give_to_a_worker(runner: &Table, api: &Api) -> bool {
    let take = |busy| (busy < CONCURRENT.load(SeqCst) && !DRAINING.load(SeqCst)).then_some(busy + 1);
    if WORKERS.fetch_update(SeqCst, SeqCst, take).is_err() {
        return false;
    }
    let (runner, api) = (runner.clone(), api.clone());
    spawn(move || {
        let limit = Some(number(&runner, "limit")).filter(|&limit| limit > 0).unwrap_or(i64::MAX);
        within(&BUILDS, &api.token, limit, || {
            let requests = number(&runner, "request_concurrency").max(1);
            if let Some(Some(job)) = within(&ASKING, &api.token, requests, || ask(&runner, &api)) {
                work(&runner, api.clone(), &job);
            }
        });
        WORKERS.fetch_sub(1, SeqCst);
    });
    true
}

/// Does something in one of a token's places, unless all are taken.
fn within<T>(counts: &Counts, token: &str, places: i64, action: impl FnOnce() -> T) -> Option<T> {
    let mut all = counts.lock().unwrap();
    let taken = all.entry(token.to_owned()).or_default();
    if *taken >= places {
        return None;
    }
    *taken += 1;
    drop(all);
    let result = action();
    *counts.lock().unwrap().get_mut(token).unwrap() -= 1;
    Some(result)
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
    let (id, mut as_job) = (job["id"].as_u64().unwrap(), api.clone());
    job["token"].as_str().unwrap().clone_into(&mut as_job.token);
    as_job.call("PUT", &format!("jobs/{id}"), json!({"state": "running"}));
    metrics::JOBS.lock().unwrap().push(id);
    count("jobs", runner, &api, 1);
    // It asks again at once, with the settings that it had.
    if runner.get("strict_check_interval") != Some(&true.into()) {
        give_to_a_worker(runner, &api);
    }
    let mut command = std::process::Command::new("sh");
    command.args(["-ec", job["steps"][0]["script"][0].as_str().unwrap()]);
    for entry in runner.get("environment").and_then(toml::Value::as_array).into_iter().flatten() {
        let (name, value) = entry.as_str().unwrap().split_once('=').unwrap();
        command.env(name, value.replace("$$", "$"));
    }
    let state = if command.status().unwrap().success() { "success" } else { "failed" };
    for _ in 0..10 {
        if matches!(as_job.call("PUT", &format!("jobs/{id}"), json!({"state": state})).code, 200 | 403 | 404)
        {
            break;
        }
        sleep(Duration::from_secs(1));
    }
    metrics::JOBS.lock().unwrap().retain(|&running| running != id);
    count("jobs", runner, &api, -1);
    JOBS.fetch_sub(1, SeqCst);
}
