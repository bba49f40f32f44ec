//! What a tool fills in before Helm runs, and what Helm fills in after. We evaluate neither.

use std::borrow::Cow;

use crate::base::context::Context;
use crate::base::node::Node;
use crate::catalog::keys::{self, Kind, Scalar};
use crate::model::release::Unknown;
use crate::syntax::toml::{self, scan};

/// How SOPS begins a value.
const ENCRYPTED: &str = "ENC[";
/// The values that become something other than free text, where an expression would be a false error.
const TYPED: [&str; 14] = [
    "concurrent",
    "checkInterval",
    "shutdown_timeout",
    "logLevel",
    "logFormat",
    "connectionMaxAge",
    "replicas",
    "hpa.maxReplicas",
    "terminationGracePeriodSeconds",
    "runners.maximumTimeout",
    "runners.protected",
    "runners.runUntagged",
    "runners.locked",
    "runners",
];
const CONFIGS: [&str; 2] = ["runners.config", "runners.configOverride"];

/// YAML with quotes around each value that begins with `{{`, which would otherwise begin a table.
pub fn quoted_in_yaml(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len());
    // The indentation of the line that began a block of text.
    let mut block: Option<usize> = None;
    for line in text.split_inclusive('\n') {
        let body = line.trim_end();
        let indent = line.len() - line.trim_start().len();
        block = block.filter(|outer| body.is_empty() || indent > *outer);
        let value = body.find("{{").filter(|at| body[..*at].ends_with(": ") || body[..*at].ends_with("- "));
        let is_quoted_already = |at: &usize| body[..*at].contains(['"', '\'', '#']);
        match value.filter(|at| block.is_none() && !is_quoted_already(at)) {
            Some(at) => quoted.extend([&body[..at], "'", &body[at..].replace('\'', "''"), "'\n"]),
            None => quoted.push_str(line),
        }
        if block.is_none() && body.trim_end_matches(['-', '+']).ends_with(['|', '>']) {
            block = Some(indent);
        }
    }
    quoted
}

pub fn holds_one(text: &str, markers: &[&str]) -> bool {
    text.starts_with(ENCRYPTED) || markers.iter().any(|marker| text.contains(marker))
}

/// Lists the expressions in the values, and takes out those that cannot stand as text.
pub fn take_out(values: &mut Node, markers: &[&str], unknown: &mut Vec<Unknown>, context: &Context) {
    let is_expression = |node: &Node| node.as_str().is_some_and(|text| holds_one(text, markers));
    let mut rest = values.clone();
    for path in CONFIGS {
        if let Some(config) = rest.remove(path) {
            config_text(values, path, &config, markers, unknown);
        }
    }
    // A script has `${...}` of its own.
    rest.take("preEntrypointScript");
    rest.walk("", &mut |key, node| {
        if is_expression(node) {
            let name =
                if key == "value" { context.sources.setting_name(node.key) } else { format!("`{key}`") };
            let path =
                TYPED.into_iter().find(|path| values.at(path).is_some_and(|typed| typed.span == node.span));
            unknown.push(Unknown { what: name, span: node.span, path: Some(path.unwrap_or(key).to_owned()) });
        }
    });
    for path in TYPED {
        if values.at(path).is_some_and(is_expression) {
            values.remove(path);
        }
    }
    let is_typed =
        |name: &str| keys::by_variable(name).is_some_and(|key| key.kind != Kind::One(Scalar::String));
    if let Some(listed) = values.at_mut("envVars").filter(|listed| listed.is_list()) {
        listed.list_mut().retain(|variable| {
            !(variable.str_at("name").is_some_and(is_typed)
                && variable.get("value").is_some_and(is_expression))
        });
    }
    if let Some(mapped) = values.at_mut("extraEnv").filter(|mapped| mapped.is_map()) {
        mapped.map_mut().retain(|name, value| !(is_typed(name) && is_expression(value)));
    }
}

/// The `${NAME}` in a text that are not escaped as `$${NAME}`.
pub fn substitutions(config: &Node) -> Option<Unknown> {
    let text = config.as_str()?.replace("$${", "");
    let mut names: Vec<String> = text
        .split("${")
        .skip(1)
        .filter_map(|rest| Some(format!("${{{}}}", rest.split_once('}')?.0)))
        .collect();
    names.sort();
    names.dedup();
    let what = format!("{} in `runners.config`", crate::base::diagnostic::quoted_list(&names));
    (!names.is_empty()).then(|| Unknown { what, span: config.key_place(), path: Some(String::new()) })
}

fn config_text(values: &mut Node, path: &str, config: &Node, markers: &[&str], unknown: &mut Vec<Unknown>) {
    let Some(text) = config.as_str() else { return };
    let mut note = |what: String, path: String| {
        unknown.push(Unknown { what, span: config.key_place(), path: Some(path) })
    };
    match without_expressions(text, markers) {
        Some((Cow::Borrowed(_), _)) => {}
        Some((known, keys)) => {
            values.set(path, config.derive(&*known));
            keys.into_iter().for_each(|key| note(format!("`{key}`"), key));
        }
        None => {
            values.set(path, config.derive(""));
            note(format!("`{path}`, which an expression shapes"), path.to_owned());
        }
    }
}

/// TOML without the lines that set a key to an expression, and those keys. An expression inside a string
/// stays as text. `None` if one does more than give a value.
fn without_expressions<'a>(text: &'a str, markers: &[&str]) -> Option<(Cow<'a, str>, Vec<String>)> {
    if text.starts_with(ENCRYPTED) {
        return None;
    }
    let mut starts: Vec<usize> = Vec::new();
    scan::walk(text, |at, within| {
        let rest = text.get(at..)?;
        let is_start = rest.starts_with("{{") || markers.iter().any(|marker| rest.starts_with(marker));
        if is_start && within == scan::Within::Code {
            starts.push(at);
            return Some(rest.find('\n').unwrap_or(rest.len()));
        }
        // Quotes inside a Helm expression end no string.
        rest.strip_prefix("{{")?.lines().next()?.find("}}").map(|end| end + 4)
    });
    if starts.is_empty() {
        return Some((text.into(), Vec::new()));
    }
    let (mut known, mut keys, mut from) = (String::new(), Vec::new(), 0);
    for at in starts {
        let line = text[..at].rfind('\n').map_or(0, |end| end + 1);
        let (key, _) = text[line..at].split_once('=')?;
        keys.push(key.trim().to_owned());
        known.push_str(&text[from..line]);
        from = text[at..].find('\n').map_or(text.len(), |end| at + end);
    }
    known.push_str(&text[from..]);
    // What is left of a value that went on for more lines does not parse.
    let mut scratch = Context::default();
    let source = scratch.sources.add("", known.clone());
    (known.contains("{{") || toml::read(source, &mut scratch).is_ok()).then_some((known.into(), keys))
}
