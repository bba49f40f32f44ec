//! Just enough HTTP/1.1.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::time::Instant;

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    pub at: Instant,
    pub method: String,
    /// As sent: the prefix, the path and the query.
    pub target: String,
    /// Without `/api/v4` and the query, and still percent-encoded.
    pub path: String,
    pub query: BTreeMap<String, String>,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    /// A JSON or form body; `null` for anything else.
    pub body: Value,
    /// The body as it was sent.
    pub bytes: Vec<u8>,
}

impl Request {
    pub fn is(&self, method: &str, path: &str) -> bool {
        self.method == method && self.path == path
    }

    /// The runner's token from the body, else the access token.
    pub fn token(&self) -> Option<&str> {
        self.body["token"].as_str().or(self.header("private-token"))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub(super) fn read(stream: &mut impl BufRead) -> Option<Self> {
        let first = line(stream)?;
        let mut words = first.split(' ');
        let (method, target) = (words.next()?.to_owned(), words.next()?.to_owned());
        let mut headers = BTreeMap::new();
        while let Some((name, value)) = line(stream)?.split_once(':') {
            headers.insert(name.to_lowercase(), value.trim().to_owned());
        }
        let bytes = read_body(stream, &headers)?;
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let body = match headers.get("content-type") {
            Some(kind) if kind.starts_with("application/json") => {
                serde_json::from_str(&text).unwrap_or_default()
            }
            Some(kind) if kind.starts_with("application/x-www-form-urlencoded") => json!(pairs(&text)),
            _ => Value::Null,
        };
        let (path, query) = target.split_once('?').unwrap_or((&target, ""));
        Some(Self {
            at: Instant::now(),
            method,
            path: path.strip_prefix("/api/v4").unwrap_or(path).to_owned(),
            query: pairs(query),
            target,
            headers,
            body,
            bytes,
        })
    }
}

fn line(stream: &mut impl BufRead) -> Option<String> {
    let mut line = String::new();
    (stream.read_line(&mut line).ok()? > 0).then(|| line.trim_end().to_owned())
}

fn read_body(stream: &mut impl BufRead, headers: &BTreeMap<String, String>) -> Option<Vec<u8>> {
    if !headers.contains_key("transfer-encoding") {
        let mut body = vec![0; headers.get("content-length").map_or(Ok(0), |n| n.parse()).ok()?];
        return stream.read_exact(&mut body).ok().map(|()| body);
    }
    let mut body = Vec::new();
    loop {
        let mut chunk = vec![0; usize::from_str_radix(&line(stream)?, 16).ok()?];
        stream.read_exact(&mut chunk).ok()?;
        line(stream)?;
        if chunk.is_empty() {
            return Some(body);
        }
        body.extend(chunk);
    }
}

fn pairs(text: &str) -> BTreeMap<String, String> {
    text.split('&')
        .filter_map(|pair| pair.split_once('='))
        .map(|(key, value)| (decode(key), decode(&value.replace('+', " "))))
        .collect()
}

pub(super) fn decode(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        bytes.extend(part.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok()));
        bytes.extend(part.get(2..).unwrap_or_default().bytes());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

pub(super) struct Response {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
}

impl Response {
    pub fn empty(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Vec::new() }
    }

    pub fn text(status: u16, body: &str) -> Self {
        Self::bytes(status, "text/plain", body.into())
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::bytes(status, "application/json", body.to_string().into())
    }

    pub fn bytes(status: u16, kind: &str, body: Vec<u8>) -> Self {
        Self { status, headers: vec![("Content-Type", kind.to_owned())], body }
    }

    /// GitLab's usual error: `{"message": "403 Forbidden"}`.
    pub fn error(status: u16) -> Self {
        Self::json(status, json!({"message": format!("{status} {}", reason(status))}))
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn write(&self, stream: &mut impl Write) -> io::Result<()> {
        let mut text = format!("HTTP/1.1 {} {}\r\n", self.status, reason(self.status));
        for (name, value) in &self.headers {
            text += &format!("{name}: {value}\r\n");
        }
        text += &format!("Content-Length: {}\r\n\r\n", self.body.len());
        stream.write_all(&[text.as_bytes(), &self.body].concat())?;
        stream.flush()
    }
}

fn reason(status: u16) -> &'static str {
    match status {
        200 => "OK",
        201 => "Created",
        202 => "Accepted",
        204 => "No Content",
        307 => "Temporary Redirect",
        400 => "Bad Request",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "Not Found",
        410 => "Gone",
        413 => "Request Entity Too Large",
        429 => "Too Many Requests",
        500 => "Internal Server Error",
        502 => "Bad Gateway",
        503 => "Service Unavailable",
        _ => "Error",
    }
}
