//! The manager's metrics listener, with the series that say how each runner is doing.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Mutex;

/// Values by series, which is a name with its labels.
static SERIES: Mutex<BTreeMap<String, i64>> = Mutex::new(BTreeMap::new());

/// One for each runner of the loaded file.
static LIMITS: Mutex<Vec<(String, i64)>> = Mutex::new(Vec::new());

/// The ids of the running jobs.
pub static JOBS: Mutex<Vec<u64>> = Mutex::new(Vec::new());

pub fn series(name: &str, labels: &[(&str, &str)]) -> String {
    let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let labels: Vec<String> =
        labels.iter().map(|(label, value)| format!("{label}=\"{}\"", escaped(value))).collect();
    let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
    format!("gitlab_runner_{name}{labels}")
}

pub fn add(name: &str, labels: &[(&str, &str)], amount: i64) {
    // `STANDIN_TURNS` plays a manager that has run for months.
    let turns = std::env::var("STANDIN_TURNS").ok().filter(|_| name == "worker_feeds_total");
    let start = turns.map_or(0, |turns| turns.parse().unwrap());
    *SERIES.lock().unwrap().entry(series(name, labels)).or_insert(start) += amount;
}

pub fn set_limits(limits: Vec<(String, i64)>) {
    *LIMITS.lock().unwrap() = limits;
}

fn answer() -> String {
    let mut all = SERIES.lock().unwrap().clone();
    for (series, limit) in LIMITS.lock().unwrap().iter() {
        if all.insert(series.clone(), *limit).is_some() {
            return "HTTP/1.0 500 Internal Server Error\r\n\r\na series was collected before\n".to_owned();
        }
    }
    let mut answer = String::from("HTTP/1.0 200 OK\r\n\r\n");
    for (series, value) in all {
        let value =
            if value < 1_000_000 { value.to_string() } else { format!("{value:e}").replace('e', "e+0") };
        answer += &format!("{series} {value}\n");
    }
    answer + "go_goroutines 1\n"
}

pub fn listen(address: &str) {
    // Whatever host is asked for, the stand-in listens on loopback alone.
    let port: u16 = address.rsplit_once(':').and_then(|(_, port)| port.parse().ok()).unwrap_or(9252);
    let listener = TcpListener::bind(("127.0.0.1", port)).unwrap_or_else(|error| {
        crate::fatal("FATAL", &format!("Failed to create listener for metrics server: {error}"))
    });
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let wants_jobs = head.first().is_some_and(|line| line.starts_with("GET /debug/jobs/list"));
            let text = if wants_jobs { crate::wire::job_list(&JOBS.lock().unwrap()) } else { answer() };
            drop(stream.write_all(text.as_bytes()));
        }
    });
}
