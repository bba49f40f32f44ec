//! `runnermux.settings`: what the pod's scripts need to know, as lines of `keyword value`.
//! The scripts read it as data, and `lib/pod/runnermux-roster.sh` is its reader.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::base::node::Node;
use crate::base::units::{self, Version};
use crate::catalog::keys;
use crate::input::chart::{Release, StopHook};
use crate::resolve::{Destination, Plan, Runner, Token};

const MIB: f64 = 1024.0 * 1024.0;
const DEFAULT_PARALLEL: i64 = 4;
const DEFAULT_TIMEOUT: i64 = 30;
const DEFAULT_STARTUP_WAIT: i64 = 20;
/// What the manager itself is left, and what one `register` is given.
const MANAGER_MEMORY: f64 = 128.0 * MIB;
const REGISTER_MEMORY: f64 = 64.0 * MIB;

/// An older `register` reads the template only after it has called GitLab and checked the executor.
const FIRST_TO_READ_THE_TEMPLATE_FIRST: Version = Version(14, 8);
const NEEDED_BEFORE_THE_TEMPLATE: [&str; 6] =
    ["url", "tls-ca-file", "tls-cert-file", "tls-key-file", "executor", "docker.image"];

/// Each `gitlab` field, and the variable that gives it to a legacy registration.
const SERVER_SETTINGS: [(&str, &str); 7] = [
    ("tags", "RUNNER_TAG_LIST"),
    ("locked", "REGISTER_LOCKED"),
    ("runUntagged", "REGISTER_RUN_UNTAGGED"),
    ("protected", "REGISTER_ACCESS_LEVEL"),
    ("paused", "REGISTER_PAUSED"),
    ("maximumTimeout", "REGISTER_MAXIMUM_TIMEOUT"),
    ("note", "REGISTER_MAINTENANCE_NOTE"),
];

/// Text on one line, for `printf %b`.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, letter) in text.char_indices() {
        match letter {
            '\\' => escaped.push_str("\\\\"),
            ' ' if at > 0 && at + 1 < text.len() => escaped.push(' '),
            _ if letter == ' ' || letter.is_ascii_control() => {
                _ = write!(escaped, "\\0{:03o}", u32::from(letter))
            }
            _ => escaped.push(letter),
        }
    }
    escaped
}

fn line(out: &mut String, words: &[&str]) {
    out.push_str(words.join(" ").trim_end_matches(' '));
    out.push('\n');
}

pub fn write(plan: &Plan, release: &Release) -> String {
    let setting = |name: &str| plan.spec.get("registration").and_then(|registration| registration.get(name));
    let number =
        |name: &str, default: i64| setting(name).and_then(Node::as_int).unwrap_or(default).to_string();
    let all_ready = setting("minReady").is_some_and(|wanted| wanted.as_str().is_some());
    let mut out = String::new();
    line(&mut out, &["parallel", &number("parallel", default_parallel(plan))]);
    line(&mut out, &["timeout", &number("timeout", DEFAULT_TIMEOUT)]);
    line(&mut out, &["startup-wait", &number("startupWait", DEFAULT_STARTUP_WAIT)]);
    line(
        &mut out,
        &["min-ready", &number("minReady", if all_ready { plan.runners.len() as i64 } else { 1 })],
    );
    line(
        &mut out,
        &[
            "unregister",
            if plan.is_stock && matches!(release.stop_hook, StopHook::None) { "no" } else { "yes" },
        ],
    );
    let mut gitlabs: BTreeMap<String, usize> = BTreeMap::new();
    for each in &plan.runners {
        runner(&mut out, each, plan, release);
        let next = gitlabs.len();
        let gitlab = *gitlabs.entry(gitlab_of(each)).or_insert(next);
        if gitlab > 0 {
            line(&mut out, &["gitlab", &gitlab.to_string()]);
        }
    }
    out
}

/// What runners have in common if they call the same GitLab.
fn gitlab_of(runner: &Runner) -> String {
    let secret_url = runner.secrets.iter().find(
        |secret| matches!(&secret.destination, Destination::Key(key) if key.variable == "CI_SERVER_URL"),
    );
    match secret_url {
        Some(secret) => secret.stored.path(),
        None => runner.config.str_at("url").unwrap_or("").trim_end_matches('/').to_ascii_lowercase(),
    }
}

fn default_parallel(plan: &Plan) -> i64 {
    let limit = plan
        .manager_container()
        .at("resources.limits.memory")
        .and_then(|limit| units::quantity(&limit.scalar_text()?));
    limit.map_or(DEFAULT_PARALLEL, |limit| {
        (((limit - MANAGER_MEMORY) / REGISTER_MEMORY) as i64).clamp(1, DEFAULT_PARALLEL)
    })
}

fn runner(out: &mut String, runner: &Runner, plan: &Plan, release: &Release) {
    line(out, &["runner", &runner.slug]);
    plan.registered_name(runner).into_iter().for_each(|name| line(out, &["name", &escape(name)]));
    match &runner.token {
        Token::Chart => line(out, &["chart-token"]),
        Token::Supplied(stored) | Token::Managed(stored) => line(out, &["token", &stored.path()]),
        Token::Registration(stored) => line(out, &["registration-token", &stored.path()]),
        Token::Variable(name) => line(out, &["token-variable", name.as_str().unwrap_or("")]),
    }
    if !runner.unset.is_empty() {
        line(out, &std::iter::once("unset").chain(runner.unset.iter().copied()).collect::<Vec<&str>>());
    }
    if plan.runner_version.is_some_and(|version| version < FIRST_TO_READ_THE_TEMPLATE_FIRST) {
        early_settings(out, runner);
    }
    if matches!(runner.token, Token::Chart | Token::Registration(_)) {
        server_settings(out, runner, plan, release);
    }
    for secret in &runner.secrets {
        let (keyword, name) = match &secret.destination {
            Destination::Key(key) if runner.unset.contains(key.variable) => ("secret", key.variable),
            Destination::Key(key) => ("secret-default", key.variable),
            Destination::JobVariable(name) => ("job-secret", &**name),
        };
        line(out, &[keyword, name, &secret.stored.path()]);
    }
    runner.ca.iter().for_each(|ca| line(out, &["file", &ca.path()]));
}

fn early_settings(out: &mut String, runner: &Runner) {
    for path in NEEDED_BEFORE_THE_TEMPLATE {
        let text = runner.template.str_at(path).filter(|text| !text.is_empty());
        if let Some((key, text)) = keys::runner().at(path).zip(text) {
            line(out, &["default", key.variable, &escape(text)]);
        }
    }
}

/// The chart's flags, and over them the runner's `gitlab` field. An empty value unsets the variable.
fn server_settings(out: &mut String, runner: &Runner, plan: &Plan, release: &Release) {
    // The chart's script unsets variables on a guess about its own token.
    let flags = release.register.server.iter().filter(|(_, value)| plan.is_stock || !value.is_empty());
    let mut settings: BTreeMap<&str, String> = flags.cloned().collect();
    let gitlab = runner.fields.get("gitlab").cloned().unwrap_or_default();
    for (field, variable, value) in
        SERVER_SETTINGS.iter().filter_map(|(field, variable)| Some((*field, *variable, gitlab.get(field)?)))
    {
        let text = match field {
            "tags" => value.items().iter().filter_map(Node::as_str).collect::<Vec<&str>>().join(","),
            "protected" => {
                (if value.as_bool() == Some(true) { "ref_protected" } else { "not_protected" }).to_owned()
            }
            _ => value.scalar_text().unwrap_or_default().into_owned(),
        };
        settings.insert(variable, text);
    }
    settings.iter().for_each(|(variable, value)| line(out, &["server", variable, &escape(value)]));
    gitlab
        .str_at("description")
        .filter(|text| !text.is_empty())
        .into_iter()
        .for_each(|text| line(out, &["description", &escape(text)]));
}
