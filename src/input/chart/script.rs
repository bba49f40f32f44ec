//! Reads what the chart's `register-the-runner` passes to `register`.
//!
//! Some chart values exist nowhere but in that script, and we replace it. So each argument is
//! either understood and carried over, or refused.

use std::collections::HashMap;
use std::ops::Range;

use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id};
use crate::base::node::{Node, Value};
use crate::base::source::{SourceId, Span};
use crate::catalog::keys;
use crate::catalog::server_settings::ServerSetting;
use crate::model::release::RegisterCall;

/// The flags for `config.toml` keys that some version of the chart writes.
const CONFIG_FLAGS: [(&str, &str); 7] = [
    ("env", "environment"),
    ("kubernetes-image-pull-secrets", "kubernetes.image_pull_secrets"),
    ("kubernetes-node-selector", "kubernetes.node_selector"),
    ("kubernetes-node-tolerations", "kubernetes.node_tolerations"),
    ("kubernetes-pod-labels", "kubernetes.pod_labels"),
    ("kubernetes-pod-annotations", "kubernetes.pod_annotations"),
    (
        "kubernetes-pod-security-context-supplemental-groups",
        "kubernetes.pod_security_context.supplemental_groups",
    ),
];
const OWN_TEMPLATES: [&str; 2] = ["/configmaps/config.template.toml", "/scripts/config.template.toml"];

/// One shell word, with its quotes removed and known variables filled in.
struct Word {
    text: String,
    range: Range<usize>,
    /// Whether part of it is only known when the script runs.
    dynamic: bool,
}

/// Reads the simple command that starts at `at`, and moves `at` past it.
fn command(script: &str, at: &mut usize, variables: &HashMap<String, String>) -> Vec<Word> {
    let mut words: Vec<Word> = Vec::new();
    let mut word: Option<Word> = None;
    let mut quote: Option<char> = None;
    while let Some(letter) = script[*at..].chars().next() {
        let start = *at;
        *at += letter.len_utf8();
        let rest = &script[*at..];
        match (quote, letter) {
            (None | Some('"'), '\\') if rest.starts_with('\n') => *at += 1,
            (None, '#') if word.is_none() => *at += rest.find('\n').unwrap_or(rest.len()),
            (None, ' ' | '\t' | '\r') => words.extend(word.take()),
            (None, '\n' | ';' | '&' | '|') => break,
            _ => {
                let word =
                    word.get_or_insert(Word { text: String::new(), range: start..start, dynamic: false });
                match (quote, letter, rest.chars().next()) {
                    (None, '"' | '\'', _) => quote = Some(letter),
                    (Some(open), _, _) if open == letter => quote = None,
                    (None, '\\', Some(next)) | (Some('"'), '\\', Some(next @ ('"' | '\\' | '$' | '`'))) => {
                        word.text.push(next);
                        *at += next.len_utf8();
                    }
                    (None | Some('"'), '`', _) => word.dynamic = true,
                    (None | Some('"'), '$', Some(next)) if !matches!(next, '"' | ' ' | '/' | '\n') => {
                        let (name, length) = variable_name(rest);
                        word.text.push_str(variables.get(name).map_or("", String::as_str));
                        word.dynamic |= !variables.contains_key(name);
                        *at += length;
                    }
                    _ => word.text.push(letter),
                }
                word.range.end = *at;
            }
        }
    }
    words.extend(word);
    words
}

/// The name after a `$`, and how many bytes it takes with its braces.
fn variable_name(text: &str) -> (&str, usize) {
    if let Some((name, _)) = text.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
        return (name, name.len() + 2);
    }
    let length =
        text.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').unwrap_or(text.len());
    (&text[..length], length)
}

pub fn read(source: SourceId, context: &mut Context) -> RegisterCall {
    let script = context.sources.text(source);
    let mut call = RegisterCall::default();
    let mut variables: HashMap<String, String> = HashMap::new();
    // What stands inside an `if` only drops settings that a `glrt-` token forbids, as our script does.
    let mut conditions: usize = 0;
    let mut at: usize = 0;
    while at < script.len() {
        let words = command(&script, &mut at, &variables);
        let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        match texts.as_slice() {
            ["if", ..] => conditions += 1,
            ["fi"] => conditions = conditions.saturating_sub(1),
            ["/entrypoint" | "gitlab-runner", "register", ..] => {
                arguments(&words[2..], source, &mut call, context);
                return call;
            }
            _ if conditions > 0 => {}
            ["unset", ..] => {
                for word in &words[1..] {
                    if let Some(setting) = ServerSetting::by_variable(&word.text) {
                        call.server
                            .push((setting, Node::from("").placed(Span::new(source, word.range.clone()))));
                    }
                }
            }
            [assignment] if !words[0].dynamic => {
                variables.extend(
                    assignment.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())),
                );
            }
            _ => {}
        }
    }
    let help =
        "remove the `configMaps` entry that replaces the chart's script, and say its settings in a RunnerSet";
    context.report.add(
        Id::RegisterFlag,
        Span::new(source, 0..0),
        "`register-the-runner` does not call `register` as the chart does",
        help,
    );
    call
}

fn arguments(words: &[Word], source: SourceId, call: &mut RegisterCall, context: &mut Context) {
    let mut words = words.iter().filter(|word| word.dynamic || !word.text.is_empty()).peekable();
    while let Some(word) = words.next() {
        let (flag, value) =
            word.text.split_once('=').map_or((word.text.as_str(), None), |(flag, value)| (flag, Some(value)));
        let next = words.next_if(|next| value.is_none() && !next.text.starts_with("--"));
        let value = value.or(next.map(|next| next.text.as_str())).unwrap_or("true");
        let span = Span::new(source, word.range.start..next.unwrap_or(word).range.end);
        let node = Node::new(Value::Str(value.into()), span);
        context.secrets.learn(&node);
        let name = flag.strip_prefix("--").unwrap_or("");
        let refuse =
            |message: String, help: &str| Diagnostic::new(Id::RegisterFlag, span, message, help).masked();

        if word.dynamic || next.is_some_and(|next| next.dynamic) {
            let help =
                "write the value without `$` or backticks, or move it to `runners.config` or a RunnerSet";
            context.report.push(refuse(
                format!("the value of `--{name}` in the chart's script is computed by the shell"),
                help,
            ));
        } else if name == "name" {
            call.name = Some(node);
        } else if let Some(setting) = ServerSetting::by_flag(name) {
            call.server.push((setting, node));
        } else if let Some((_, path)) = CONFIG_FLAGS.iter().find(|(known, _)| *known == name) {
            call.config.extend(keys::runner().at(path).map(|key| (key, node)));
        } else if name == "template-config" && !OWN_TEMPLATES.contains(&value) {
            let help = "move the template into `runners.config`, or pass it with `-f`, and unset `runners.configPath`";
            context.report.add(Id::ConfigPath, span, "the release uses `runners.configPath`", help);
        } else if !matches!(name, "template-config" | "non-interactive") {
            let help = "unset the chart value that adds it and say the same in a RunnerSet, or use a newer runnermux";
            context.report.push(refuse(
                format!("the chart's script passes `--{name}` to `register`, which runnermux does not know"),
                help,
            ));
        }
    }
}
