//! config.toml: decoded as a whole, and saved whole and in place.

use std::fmt::Write as _;
use std::io::Write as _;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use toml::{Table, Value};

use crate::keys::{KEYS, Kind};

pub fn text(table: &Table, key: &str) -> String {
    table.get(key).and_then(Value::as_str).unwrap_or_default().to_owned()
}

#[derive(Clone)]
pub struct Config {
    pub path: PathBuf,
    pub globals: Table,
    pub runners: Vec<Table>,
    pub system_id: String,
    pub modified: Option<SystemTime>,
}

impl Config {
    /// A missing file is an empty one.
    pub fn load(path: &Path) -> Result<Self, String> {
        let modified = modified(path);
        let source = String::from_utf8(std::fs::read(path).unwrap_or_default());
        let (mut globals, runners) = decode(&source.map_err(|_| "toml: invalid UTF-8 byte")?)?;
        globals.entry("concurrent").or_insert(1.into());
        globals.entry("check_interval").or_insert(0.into());
        globals.entry("session_server").or_insert(toml::toml! { session_timeout = 1800 }.into());
        Ok(Self { path: path.to_owned(), globals, runners, system_id: system_id(path), modified })
    }

    pub fn number(&self, key: &str) -> u64 {
        self.globals[key].as_integer().unwrap_or(0) as u64
    }

    pub fn save(&self) {
        let mut all = self.globals.clone();
        if !self.runners.is_empty() {
            all.insert("runners".into(), self.runners.clone().into());
        }
        // These follow the runners.
        for key in ["machine", "experimental"] {
            let table = all.remove(key);
            all.extend(table.map(|table| (key.to_owned(), table)));
        }
        let mut out = String::new();
        encode(&mut out, &all, &[]);
        let file =
            std::fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(&self.path);
        if let Err(error) = file.and_then(|mut file| file.write_all(out.as_bytes())) {
            crate::fatal("PANIC", &format!("saving {}: {error}", self.path.display()));
        }
    }
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

/// Read, or made up without a lock.
fn system_id(config: &Path) -> String {
    let path = config.with_file_name(".runner_system_id");
    let id = std::fs::read_to_string(&path).unwrap_or_default().trim().to_owned();
    let digits = id.strip_prefix("r_").or(id.strip_prefix("s_")).unwrap_or_default();
    if digits.len() == 12 && digits.chars().all(|c| c.is_ascii_alphanumeric()) {
        return id;
    }
    let id = format!("r_{}", (0..12).map(|_| fastrand::alphanumeric()).collect::<String>());
    drop(std::fs::write(path, &id));
    id
}

pub fn decode(source: &str) -> Result<(Table, Vec<Table>), String> {
    // Like the real reader, this quotes the text at fault.
    let mut globals: Table = source.parse().map_err(|error| format!("toml: {error}"))?;
    check_types(&globals, "")?;
    let runners = globals.remove("runners");
    let runners = runners.iter().filter_map(Value::as_array).flatten().filter_map(Value::as_table);
    Ok((globals, runners.cloned().collect()))
}

/// One wrong type fails the whole file.
fn check_types(table: &Table, prefix: &str) -> Result<(), String> {
    for (name, value) in table {
        let path = format!("{prefix}{name}");
        if let Some(key) = KEYS.iter().find(|key| key.path == path) {
            let fits = match key.kind {
                Kind::Text => value.is_str(),
                Kind::Integer => value.is_integer(),
                Kind::Boolean => value.is_bool(),
                Kind::List => value.is_array(),
                Kind::Map => value.is_table(),
            };
            if !fits {
                return Err(format!("toml: line 1 (last key {path:?}): incompatible types"));
            }
        }
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        for inner in items.iter().filter_map(Value::as_table) {
            check_types(inner, &format!("{path}."))?;
        }
    }
    Ok(())
}

fn encode(out: &mut String, table: &Table, path: &[String]) {
    let tables =
        |value: &Value| value.as_array().is_some_and(|items| items.first().is_some_and(Value::is_table));
    let indent = "  ".repeat(path.len());
    for (key, value) in table.iter().filter(|(_, value)| !value.is_table() && !tables(value)) {
        writeln!(out, "{indent}{} = {}", encode_key(key), encode_value(value)).unwrap();
    }
    for (key, value) in table {
        let (open, close, items) = match value {
            Value::Table(_) => ("[", "]", std::slice::from_ref(value)),
            Value::Array(items) if tables(value) => ("[[", "]]", items.as_slice()),
            _ => continue,
        };
        let inner = [path, &[encode_key(key)]].concat();
        for item in items {
            let gap = if path.is_empty() || open == "[[" { "\n" } else { "" };
            writeln!(out, "{gap}{indent}{open}{}{close}", inner.join(".")).unwrap();
            encode(out, item.as_table().unwrap(), &inner);
        }
    }
}

fn encode_key(key: &str) -> String {
    let bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if bare { key.to_owned() } else { encode_value(&key.into()) }
}

/// Every string on one line.
fn encode_value(value: &Value) -> String {
    match value {
        Value::String(text) => serde_json::to_string(text).unwrap().replace('\x7f', "\\u007f"),
        Value::Array(items) => format!("[{}]", items.iter().map(encode_value).collect::<Vec<_>>().join(", ")),
        Value::Datetime(date) => date.to_string(),
        other => other.to_string(),
    }
}
