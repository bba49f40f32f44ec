//! The manager's metrics listener, with the series that say how each runner is doing.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Mutex;

/// Values by series, which is a name with its labels.
static SERIES: Mutex<BTreeMap<String, i64>> = Mutex::new(BTreeMap::new());

pub fn add(name: &str, labels: &[(&str, &str)], amount: i64) {
    let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let labels: Vec<String> =
        labels.iter().map(|(label, value)| format!("{label}=\"{}\"", escaped(value))).collect();
    let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
    *SERIES.lock().unwrap().entry(format!("gitlab_runner_{name}{labels}")).or_default() += amount;
}

pub fn listen(address: &str) {
    // Whatever host is asked for, the stand-in listens on loopback alone.
    let port: u16 = address.rsplit_once(':').and_then(|(_, port)| port.parse().ok()).unwrap_or(9252);
    let listener = TcpListener::bind(("127.0.0.1", port)).unwrap_or_else(|error| {
        crate::fatal("FATAL", &format!("Failed to create listener for metrics server: {error}"))
    });
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let mut answer = String::from("HTTP/1.0 200 OK\r\n\r\n");
            for (series, value) in SERIES.lock().unwrap().iter() {
                answer += &format!("{series} {value}\n");
            }
            drop(stream.write_all((answer + "go_goroutines 1\n").as_bytes()));
        }
    });
}
