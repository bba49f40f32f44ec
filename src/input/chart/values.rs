//! Reads a release from the chart's `values.yaml`, for `check` and `import`, which run without Helm.

use super::recognise;
use crate::base::context::Context;
use crate::base::node::{Node, table};
use crate::base::source::SourceId;
use crate::catalog::release::{RegisterCall, Release, StopHook};
use crate::catalog::server_settings::ServerSetting;

/// Chart values that become top-level keys of `config.toml`.
const GLOBALS: [(&str, &str); 7] = [
    ("concurrent", "concurrent"),
    ("checkInterval", "check_interval"),
    ("shutdown_timeout", "shutdown_timeout"),
    ("logLevel", "log_level"),
    ("logFormat", "log_format"),
    ("sentryDsn", "sentry_dsn"),
    ("connectionMaxAge", "connection_max_age"),
];
const DEFAULT_CONCURRENT: i64 = 10;
/// How far down an umbrella chart's values we look for the runner's.
const DEEPEST_ALIAS: usize = 3;

fn is_runner_values(node: &Node) -> bool {
    let runners = ["config", "configOverride", "secret", "name", "executor", "tags", "cache"];
    runners.iter().any(|key| node.get("runners").is_some_and(|runners| runners.entry(key).is_some()))
        || ["gitlabUrl", "runnerToken", "runnerRegistrationToken"].iter().any(|key| node.entry(key).is_some())
}

/// The runner chart's values in a document: the document itself, or the tables under its aliases.
pub fn find(document: &Node) -> Vec<(&str, &Node)> {
    fn search<'a>(alias: &'a str, node: &'a Node, depth: usize, found: &mut Vec<(&'a str, &'a Node)>) {
        if is_runner_values(node) {
            found.push((alias, node));
        } else if depth < DEEPEST_ALIAS {
            node.entries().for_each(|(key, child)| search(key, child, depth + 1, found));
        }
    }
    let mut found: Vec<(&str, &Node)> = Vec::new();
    search("", document, 0, &mut found);
    if found.is_empty() && ["concurrent", "checkInterval"].iter().any(|key| document.entry(key).is_some()) {
        found.push(("", document));
    }
    found
}

/// Puts `later` over `values` as Helm would, unless it has a token and so is a release of its own.
/// Returns whether it did.
pub fn overlay(values: &mut Node, later: &Node) -> bool {
    let has_token = |values: &Node| {
        ["runners.secret", "runnerToken", "runnerRegistrationToken"]
            .iter()
            .any(|path| values.at(path).is_some())
    };
    let is_overlay = !(has_token(values) && has_token(later)) && values.span.source != later.span.source;
    if is_overlay {
        *values = crate::syntax::patch::merge(values, later);
    }
    is_overlay
}

pub fn release(values: &Node, context: &mut Context) -> Release {
    let mut text = |path: &str| -> Option<SourceId> {
        let node = values.at(path).filter(|node| !node.is_empty())?;
        Some(context.sources.add_embedded(node.span, node.as_str()?))
    };
    let mut global = table! { "concurrent" => DEFAULT_CONCURRENT };
    for (value, key) in GLOBALS {
        if let Some(node) = values.get(value).filter(|node| !node.is_empty()) {
            global.set(key, node.clone());
        }
    }
    if values.is_true("sessionServer.enabled") && values.int_at("replicas").unwrap_or(1) == 1 {
        global.set("session_server.listen_address", "0.0.0.0:8093");
    }
    let inline_token =
        values.get("runnerToken").or(values.get("runnerRegistrationToken")).filter(|token| !token.is_empty());
    Release {
        name: values.str_at("fullnameOverride").map(Into::into),
        written_name: values.str_at("fullnameOverride").map(Into::into),
        namespace: values.str_at("namespace").filter(|name| !name.is_empty()).map(Into::into),
        span: values.key_place(),
        container: container(values),
        grace_period: values.get("terminationGracePeriodSeconds").cloned(),
        replicas: values.at("hpa.maxReplicas").or(values.get("replicas")).cloned(),
        global,
        template: text("runners.config"),
        config_override: text("runners.configOverride"),
        register: RegisterCall {
            name: values.at("runners.name").filter(|name| !name.is_empty()).cloned(),
            server: server_settings(values),
            config: Vec::new(),
        },
        token_secret: (values.at("runners.secret").filter(|name| !name.is_empty()).cloned())
            .or_else(|| inline_token.map(|token| Node::from("(the chart's Secret)").placed(token.key))),
        pre_entrypoint_script: values.get("preEntrypointScript").cloned(),
        stop_hook: match values.at("deploymentLifecycle.preStop") {
            None => StopHook::Chart,
            own => recognise::stop_hook(own),
        },
        values: Some(values.clone()),
        ..Release::default()
    }
}

/// The parts of the manager's container that the values decide.
fn container(values: &Node) -> Node {
    let variable = |name: &str, value: &Node| {
        table! { "name" => name, "value" => value.derive(&*value.scalar_text().unwrap_or_default()) }
    };
    let mut env: Vec<Node> =
        vec![variable("RUNNER_EXECUTOR", values.at("runners.executor").unwrap_or(&"kubernetes".into()))];
    env.extend(values.get("gitlabUrl").map(|url| variable("CI_SERVER_URL", url)));
    let listed =
        values.items_at("envVars").iter().filter_map(|item| Some((item.str_at("name")?, item.get("value")?)));
    let mapped = values.entries_at("extraEnv").map(|(name, value)| (&**name, value));
    env.extend(listed.chain(mapped).map(|(name, value)| variable(name, value)));
    env.extend(
        values
            .entries_at("extraEnvFrom")
            .map(|(name, from)| table! { "name" => name.clone(), "valueFrom" => from.clone() }),
    );

    let mut container = table! { "env" => env };
    let tagged = values
        .at("image.tag")
        .and_then(|tag| Some(tag.derive(format!("gitlab-runner:{}", tag.scalar_text()?))));
    container.set("image", tagged.or_else(|| values.get("image").cloned()).unwrap_or_default());
    container.set("resources", values.get("resources").cloned().unwrap_or_default());
    container.set("envFrom", values.get("extraEnvFromRefs").cloned().unwrap_or_default());
    container
}

/// The values under `runners` that the chart passes to `register` for GitLab, as it passes them.
fn server_settings(values: &Node) -> Vec<(ServerSetting, Node)> {
    let mut settings = Vec::new();
    for setting in ServerSetting::ALL.into_iter().filter(|setting| setting.names().is_chart_value) {
        let Some(value) = values.get("runners").and_then(|runners| runners.get(setting.names().field)) else {
            continue;
        };
        let text = match (setting, value.as_bool()) {
            (ServerSetting::Protected, Some(true)) => "ref_protected".into(),
            (ServerSetting::Protected, _) => continue,
            (_, Some(flag)) => flag.to_string().into(),
            _ => value.scalar_text().unwrap_or_default(),
        };
        if !text.is_empty() {
            settings.push((setting, value.derive(&*text)));
        }
    }
    settings
}
