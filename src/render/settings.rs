//! `runnermux.settings`: what the pod's scripts need to know, as lines of `keyword value`.
//! The scripts read it as data, and `lib/pod/runnermux-runners.sh` gives each runner its lines.

use std::fmt::Write;

use sha2::{Digest, Sha256};

use super::{template, variables};
use crate::base::node::Node;
use crate::base::units::{self, Version};
use crate::catalog::keys;
use crate::catalog::release::{Release, StopHook};
use crate::model::{Destination, Fleet, MinReady, Runner, SettingOrigin, TokenSource};

pub const KEY: &str = "runnermux.settings";

const MIB: f64 = 1024.0 * 1024.0;
const DEFAULT_PARALLEL: i64 = 4;
const DEFAULT_TIMEOUT: i64 = 30;
const DEFAULT_STARTUP_WAIT: i64 = 20;
/// What the manager itself is left, and what one `register` is given.
const MANAGER_MEMORY: f64 = 128.0 * MIB;
const REGISTER_MEMORY: f64 = 64.0 * MIB;

/// An older `register` reads the template only after it has called GitLab and checked the executor.
const FIRST_TO_READ_THE_TEMPLATE_FIRST: Version = Version(14, 8);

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

/// `spec.registration` with its defaults, under the keywords of the settings.
pub fn registration(fleet: &Fleet) -> [(&'static str, i64); 4] {
    let registration = &fleet.spec.registration;
    let min_ready = match registration.min_ready.as_deref() {
        Some(MinReady::Count(count)) => *count,
        Some(MinReady::All) => fleet.runners.len() as i64,
        None => 1,
    };
    [
        ("parallel", registration.parallel.unwrap_or_else(|| default_parallel(fleet))),
        ("timeout", registration.timeout.unwrap_or(DEFAULT_TIMEOUT)),
        ("startup-wait", registration.startup_wait.unwrap_or(DEFAULT_STARTUP_WAIT)),
        ("min-ready", min_ready),
    ]
}

pub fn write(fleet: &Fleet, release: &Release) -> String {
    let mut out = String::new();
    for (keyword, number) in registration(fleet) {
        line(&mut out, &[keyword, &number.to_string()]);
    }
    line(
        &mut out,
        &[
            "unregister",
            if fleet.is_stock && matches!(release.stop_hook, StopHook::None) { "no" } else { "yes" },
        ],
    );
    line(&mut out, &["stock", if fleet.is_stock { "yes" } else { "no" }]);
    line(&mut out, &["listener", if has_own_listener(fleet, release) { "own" } else { "none" }]);
    if let Some(digest) = variables::digest(fleet) {
        line(&mut out, &["variables", &digest]);
    }
    for each in &fleet.runners {
        runner(&mut out, each, fleet);
    }
    out
}

/// Says which pod template the settings were made for, and which version of them this is.
pub fn name_their_pod(config_map: &mut Node, pod_template: &str, revision: &str) {
    let settings = config_map.child("data").child(KEY);
    *settings =
        format!("pod-template {pod_template}\nrevision {revision}\n{}", settings.as_str().unwrap_or(""))
            .into();
}

/// Whether the user has given the manager a metrics listener, which ours must not replace.
fn has_own_listener(fleet: &Fleet, release: &Release) -> bool {
    let script = release.pre_entrypoint_script.as_ref().and_then(Node::as_str).unwrap_or("");
    fleet.global.get("listen_address").is_some_and(|address| !address.is_empty())
        || script.contains("listen_address")
}

/// What runners have in common if they call the same GitLab.
fn gitlab_of(runner: &Runner) -> String {
    let secret_url = runner.secrets.iter().find(
        |secret| matches!(&secret.destination, Destination::Key(key) if key.variable == "CI_SERVER_URL"),
    );
    match (secret_url, &runner.url) {
        (Some(secret), _) => secret.stored.path(),
        (None, Some(url)) => url.to_string(),
        (None, None) => runner.config.str_at("url").unwrap_or("").to_owned(),
    }
}

fn default_parallel(fleet: &Fleet) -> i64 {
    let limit = fleet
        .container
        .at("resources.limits.memory")
        .and_then(|limit| units::quantity(&limit.scalar_text()?));
    limit.map_or(DEFAULT_PARALLEL, |limit| {
        (((limit - MANAGER_MEMORY) / REGISTER_MEMORY) as i64).clamp(1, DEFAULT_PARALLEL)
    })
}

fn runner(out: &mut String, runner: &Runner, fleet: &Fleet) {
    line(out, &["runner", &runner.slug]);
    if let Some(name) = &runner.registered_name {
        line(out, &["name", &escape(name)]);
    }
    match &*runner.token {
        TokenSource::Chart => line(out, &["chart-token"]),
        TokenSource::Secret(stored) | TokenSource::Managed(_, stored) => {
            line(out, &["token", &stored.path()])
        }
        TokenSource::Registration(stored) => line(out, &["registration-token", &stored.path()]),
        TokenSource::Variable(name) => line(out, &["token-variable", name]),
    }
    if template::needs_register(runner, fleet) {
        line(out, &["register"]);
    }
    // The rest is for `register`, on which any runner may have to fall back.
    line(out, &["gitlab", &units::hex(&Sha256::digest(gitlab_of(runner))[..4])]);
    if let Some((name, value)) = variables::left_out(fleet).filter(|(name, _)| !runner.unset.contains(name)) {
        line(out, &["default", name, &escape(value)]);
    }
    if !runner.unset.is_empty() {
        line(out, &std::iter::once("unset").chain(runner.unset.iter().copied()).collect::<Vec<&str>>());
    }
    if fleet.runner_version.is_some_and(|version| version < FIRST_TO_READ_THE_TEMPLATE_FIRST) {
        early_settings(out, runner);
    }
    if runner.token.may_register() {
        server_settings(out, runner);
    }
    for secret in &runner.secrets {
        if let Some(key) = template::as_variable(secret) {
            line(out, &["secret", key.variable, &secret.stored.path()]);
        }
    }
}

fn early_settings(out: &mut String, runner: &Runner) {
    for path in keys::NEEDED_BEFORE_THE_TEMPLATE {
        let text = runner.template.str_at(path).filter(|text| !text.is_empty());
        if let Some((key, text)) = keys::runner().at(path).zip(text) {
            line(out, &["default", key.variable, &escape(text)]);
        }
    }
}

/// What a registration tells GitLab, beyond the pod's own variables. An empty value unsets the variable.
fn server_settings(out: &mut String, runner: &Runner) {
    for given in runner.register_settings.iter().filter(|given| given.origin != SettingOrigin::PodVariable) {
        line(out, &["server", given.setting.names().variable, &escape(&given.value)]);
    }
    if let Some(description) = runner.gitlab.description.as_deref().filter(|text| !text.is_empty()) {
        line(out, &["description", &escape(description)]);
    }
}
