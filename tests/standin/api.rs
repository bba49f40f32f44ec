//! Calls to GitLab, with gitlab-runner's retries and log lines.

use std::time::Duration;

use serde_json::{Value, json};
use toml::Table;

use crate::config::{Config, text};
use crate::log;
use crate::wire::Way;

#[derive(Clone)]
pub struct Api {
    url: String,
    way: Way,
    pub token: String,
    pub system_id: String,
}

pub struct Reply {
    /// 0 if GitLab did not answer.
    pub code: u16,
    status: String,
    pub body: Value,
    /// The version of the queue that GitLab answered from.
    pub last_update: Option<String>,
}

impl Api {
    pub fn of(runner: &Table, config: &Config) -> Self {
        let url = text(runner, "url");
        let way = Way::of(&url, |key| text(runner, key), &crate::default_directory().join("certs"));
        Self { url, way, token: text(runner, "token"), system_id: config.system_id.clone() }
    }

    pub fn is_glrt(&self) -> bool {
        self.token.starts_with("glrt-")
    }

    /// What the log and the metrics call the runner. `STANDIN_LABELS=19.5` asks for that version's rule.
    pub fn short_token(&self) -> String {
        let is_19_5 = std::env::var("STANDIN_LABELS").is_ok_and(|version| version == "19.5");
        let token = &self.token[self.token.find("glrt-").filter(|_| is_19_5).unwrap_or(0)..];
        let prefixes = ["glrt-t1_", "glrt-t2_", "glrt-t3_", "glrt-", "glrtr-", "t1_", "t2_", "t3_"];
        let rest = prefixes.iter().find_map(|prefix| token.strip_prefix(prefix)).unwrap_or(token);
        let before = if is_19_5 && rest.starts_with(['-', '_']) { "r" } else { "" };
        let mut short: String = before.chars().chain(rest.chars()).take(9).collect();
        if is_19_5 && short.ends_with(['-', '_']) {
            short.replace_range(short.len() - 1.., "r");
        }
        short
    }

    pub fn call(&self, method: &str, path: &str, mut body: Value) -> Reply {
        body["token"] = json!(self.token);
        body["system_id"] = json!(self.system_id);
        let mut attempt = 0;
        loop {
            let reply = self.send(method, path, &body.to_string()).unwrap_or_else(|error| Reply {
                code: 0,
                status: format!("couldn't execute {method} against {}: {error}", self.url).to_lowercase(),
                body: Value::Null,
                last_update: None,
            });
            attempt += 1;
            if attempt == 5 || !matches!(reply.code, 408 | 429 | 500 | 502..=504 | 512..) {
                return reply;
            }
            std::thread::sleep(Duration::from_millis(50 << attempt));
        }
    }

    fn send(&self, method: &str, path: &str, body: &str) -> std::io::Result<Reply> {
        let answer = self.way.send(&self.url, method, &format!("/api/v4/{path}"), body)?;
        let (head, body) = answer.split_once("\r\n\r\n").ok_or(std::io::Error::other("EOF"))?;
        let code = head[9..12].parse().map_err(std::io::Error::other)?;
        let reason = match code {
            400 => "Bad Request",
            410 => "Gone",
            503 => "Service Unavailable",
            _ => "",
        };
        // The real status quotes GitLab's message, whatever it holds.
        let status = format!("{method} {}/api/v4/{path}: {code} {reason} ({body})", self.url);
        let last_update = head.lines().find_map(|line| line.strip_prefix("X-GitLab-Last-Update: "));
        let body = serde_json::from_str(body).unwrap_or_default();
        Ok(Reply { code, status, body, last_update: last_update.map(str::to_owned) })
    }

    pub fn report(&self, level: &str, message: &str, reply: &Reply) {
        let short = self.short_token();
        let status = if level.is_empty() { String::new() } else { format!(" status={}", reply.status) };
        log(level, &format!("{message:<50}\x1b[0;m  runner\x1b[0;m={short}{status}"));
    }

    /// `None` only for 403: an outage gives an empty answer.
    pub fn verify(&self) -> Option<Value> {
        let mut reply = self.call("POST", "runners/verify", json!({}));
        if reply.code == 0 {
            reply = self.call("POST", "runners/verify", json!({}));
        }
        let (level, verdict) = match (reply.code, self.is_glrt()) {
            (200, true) => ("", "is valid"),
            (200, false) => ("", "is alive"),
            (403, true) => ("", "is not valid"),
            (403, false) => ("ERROR", "is removed"),
            _ => ("ERROR", "failed"),
        };
        self.report(level, &format!("Verifying runner... {verdict}"), &reply);
        match reply.code {
            200 => Some(reply.body),
            403 => None,
            _ => Some(Value::Null),
        }
    }

    /// Without `glrt-`, this deletes the runner.
    pub fn unregister(&self) -> bool {
        let path = if self.is_glrt() { "runners/managers" } else { "runners" };
        self.call("DELETE", path, json!({})).code == 204
    }
}
