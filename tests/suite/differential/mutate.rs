//! Seeded mutations: the slips that people make in a file, and keys that they try.
//!
//! Nothing here knows what `check` looks for. The values are chosen by a key's type alone.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::mutation::{CONFIGURATIONS, Mutation, is_header, lines_of};
use crate::support::repo;

const NUMBERS: [&str; 6] = ["-1", "0", "1", "101", "70000", "3000000000"];
const WORDS: [&str; 14] = [
    "",
    "default",
    "Two Words",
    "build",
    "repo",
    "1",
    "true",
    "/builds",
    "../up",
    "100m",
    "2GB",
    "a_b.c",
    "*",
    "None",
];

/// Keys that would send a call elsewhere, reach beyond one job, or need a program that the test does not have.
const NEVER_ADDED: [&str; 22] = [
    "host",
    "url",
    "token",
    "context",
    "_file",
    "image",
    "namespace_per_job",
    "autoscaler",
    "address",
    "sentry",
    "session_server",
    "experimental",
    "machine",
    "docker",
    "ssh",
    "parallels",
    "virtualbox",
    "custom.",
    "instance",
    "referees",
    "proxy_exec",
    "monitoring",
];
const FLAGS_NEVER_SET: [&str; 4] = ["CONCRETE", "STEP", "ROUTER", "SUSPENDABLE"];

/// `count` mutations, of which no two give the same text.
pub fn mutations(seed: u64, count: usize) -> Vec<Mutation> {
    let mut rng = Rng::with_seed(seed);
    let (mut texts, mut mutations) = (BTreeSet::new(), Vec::new());
    texts.extend(CONFIGURATIONS.map(|name| Mutation::none(name).text()));
    while mutations.len() < count {
        let of = rng.choice(CONFIGURATIONS).unwrap();
        let lines = lines_of(of);
        let at = rng.usize(..lines.len());
        let change = match rng.u8(..20) {
            0..=9 => changed_value(&lines[at], &mut rng).map(|line| (at, 1, vec![line])),
            10..=11 => misspelt_key(&lines[at], &mut rng).map(|line| (at, 1, vec![line])),
            12..=13 => Some((at, 1, Vec::new())),
            14 => repeated_table(&lines, at),
            15 => added_flag(&lines, &mut rng),
            _ => added_key(&lines, &mut rng),
        };
        let Some((at, removes, inserts)) = change else { continue };
        if lines[at..at + removes].iter().any(|line| line.is_empty() || line.ends_with("# fixed")) {
            continue;
        }
        let mutation = Mutation { of: of.to_owned(), line: at + 1, removes, inserts };
        if texts.insert(mutation.text()) {
            mutations.push(mutation);
        }
    }
    mutations.sort();
    mutations
}

/// A line of TOML or of a YAML patch, as all up to its value, and the value.
fn setting(line: &str) -> Option<(&str, &str)> {
    let start = line.find(" = ").map(|at| at + 3).or(line.find(": ").map(|at| at + 2))?;
    Some(line.split_at(start))
}

fn misspelt(word: &str, rng: &mut Rng) -> String {
    let mut letters: Vec<char> = word.chars().collect();
    let places: Vec<usize> = (0..letters.len()).filter(|at| letters[*at].is_alphanumeric()).collect();
    let Some(at) = rng.choice(places) else { return format!("{word}x") };
    match rng.u8(..3) {
        0 => drop(letters.remove(at)),
        1 => letters.insert(at, letters[at]),
        _ => letters[at] = letters[at].to_ascii_uppercase(),
    }
    letters.into_iter().collect()
}

fn misspelt_key(line: &str, rng: &mut Rng) -> Option<String> {
    if is_header(line) {
        let (outer, last) = line.rsplit_once('.')?;
        return Some(format!("{outer}.{}", misspelt(last, rng)));
    }
    let (key, value) = setting(line)?;
    Some(misspelt(key, rng) + value)
}

fn changed_value(line: &str, rng: &mut Rng) -> Option<String> {
    let (key, value) = setting(line)?;
    // An image would be pulled, and a directory made on the node.
    if value.contains("localhost/") || value.contains("/run/") || value == "'''" {
        return None;
    }
    let value = match value.strip_prefix('[').and_then(|items| items.strip_suffix(']')) {
        Some(items) => {
            let (first, rest) = items.split_at(items.find(',').unwrap_or(items.len()));
            match rng.u8(..6) {
                0 => "[]".to_owned(),
                1 => first.to_owned(),
                _ => format!("[{}{rest}]", changed_scalar(first, rng)),
            }
        }
        None => changed_scalar(value, rng),
    };
    Some(format!("{key}{value}"))
}

fn changed_scalar(value: &str, rng: &mut Rng) -> String {
    let text = value.trim_matches('"');
    let is_text = text != value || (value.parse::<i64>().is_err() && value.parse::<bool>().is_err());
    match (rng.u8(..12), is_text) {
        (0, true) => rng.choice(["1", "true"]).unwrap().to_owned(),
        (0, false) => format!("{value:?}"),
        (1..=3, true) => format!("{:?}", misspelt(text, rng)),
        (4, true) => format!(
            "{:?}",
            if text == text.to_lowercase() { text.to_uppercase() } else { text.to_lowercase() }
        ),
        (5, true) => format!(
            "\"{}\"",
            rng.choice([format!("{text} "), format!("{text}B"), format!("9{text}")]).unwrap()
        ),
        (6, true) => format!("{:?}", value_from_elsewhere(rng)),
        (_, true) => format!("{:?}", rng.choice(WORDS).unwrap()),
        (_, false) => match value.parse::<bool>() {
            Ok(flag) => (!flag).to_string(),
            Err(_) => rng.choice(NUMBERS).unwrap().to_owned(),
        },
    }
}

/// What a slip of copy and paste gives.
fn value_from_elsewhere(rng: &mut Rng) -> String {
    let lines = lines_of(rng.choice(CONFIGURATIONS).unwrap());
    let values = lines.iter().filter_map(|line| setting(line)?.1.strip_prefix('"')?.strip_suffix('"'));
    rng.choice(values.collect::<Vec<_>>()).unwrap().to_owned()
}

fn repeated_table(lines: &[String], at: usize) -> Option<(usize, usize, Vec<String>)> {
    let length = lines[at + 1..].iter().position(|line| is_header(line)).unwrap_or(lines.len() - at - 1) + 1;
    let table = lines[at..at + length].to_vec();
    let can_repeat = is_header(&lines[at]) && !lines[at].ends_with("# fixed");
    if can_repeat { Some((at + length, 0, table)) } else { None }
}

fn rows(file: &str) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(repo(file)).unwrap();
    text.lines().skip(1).map(|row| row.split('\t').map(str::to_owned).collect()).collect()
}

/// Puts a setting below its table's header. A table that is not there yet goes to the end.
fn insertion(lines: &[String], table: &str, key: &str, value: &str) -> Option<(usize, usize, Vec<String>)> {
    let line = format!("{key} = {value}");
    let is_its_header =
        |line: &String| line.trim_end_matches("# fixed").trim_matches(['[', ']', ' ']) == table;
    let start = match lines.iter().position(is_its_header) {
        _ if table.is_empty() => 0,
        Some(header) => header + 1,
        None => return Some((lines.len(), 0, vec![format!("[{table}]"), line])),
    };
    let mut present = lines[start..].iter().take_while(|line| !is_header(line));
    if present.any(|line| line.trim_start().starts_with(&format!("{key} ="))) {
        return None;
    }
    Some((start, 0, vec![line]))
}

fn added_flag(lines: &[String], rng: &mut Rng) -> Option<(usize, usize, Vec<String>)> {
    let row = rng.choice(rows("lib/runner-feature-flags.tsv"))?;
    if FLAGS_NEVER_SET.iter().any(|part| row[0].contains(part)) {
        return None;
    }
    insertion(lines, "runners.feature_flags", &row[0], &(row[1] != "true").to_string())
}

fn added_key(lines: &[String], rng: &mut Rng) -> Option<(usize, usize, Vec<String>)> {
    let rows = rows("lib/runner-config-keys.tsv");
    let row = rng.choice(&rows)?;
    let (table, key) = row[0].rsplit_once('.').unwrap_or(("", &row[0]));
    let is_in_a_missing_list = rows.iter().any(|outer| {
        outer[1] == "array-of-tables"
            && outer[0] != "runners"
            && row[0].starts_with(&format!("{}.", outer[0]))
            && !lines.iter().any(|line| line.trim() == format!("[[{}]]", outer[0]))
    });
    if is_in_a_missing_list || row[0] == "user" || NEVER_ADDED.iter().any(|part| row[0].contains(part)) {
        return None;
    }
    let word = format!(
        "{:?}",
        if rng.u8(..4) == 0 { value_from_elsewhere(rng) } else { rng.choice(WORDS)?.to_owned() }
    );
    let value = match row[1].as_str() {
        "boolean" => rng.bool().to_string(),
        "integer" => rng.choice(NUMBERS)?.to_owned(),
        "duration" => rng.choice(["\"90s\"", "\"1d\"", "90", "\"90\""])?.to_owned(),
        "string" => word,
        "array-of-string" | "string-or-array-of-string" => format!("[{word}]"),
        "array-of-integer" => format!("[{}]", rng.choice(NUMBERS)?),
        "map-of-string" => format!("{{ {word} = {:?} }}", rng.choice(WORDS)?),
        _ => return None,
    };
    insertion(lines, table, key, &value)
}
