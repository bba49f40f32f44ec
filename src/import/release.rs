//! An old release of the chart as a set: its runners as they ran, each with its own token.

use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id, Report};
use crate::base::node::{Node, table};
use crate::base::url::GitLabUrl;
use crate::catalog::flags::parse_bool;
use crate::catalog::keys;
use crate::catalog::release::{REGISTRATION_TOKEN_KEY, Release, TOKEN_KEY};
use crate::catalog::server_settings::{Names, ServerSetting};
use crate::input::Input;
use crate::input::config::{Kind, Set};
use crate::model::{Fleet, Runner, Store, Stored, TokenSource};
use crate::resolve::{self, Options, merge};

/// The values that become part of a runner, or of `global`.
const CARRIED: [&str; 16] = [
    "gitlabUrl",
    "runnerToken",
    "runnerRegistrationToken",
    "runners",
    "certsSecretName",
    "envVars",
    "extraEnv",
    "extraEnvFrom",
    "concurrent",
    "checkInterval",
    "shutdown_timeout",
    "logLevel",
    "logFormat",
    "sentryDsn",
    "connectionMaxAge",
    "unregisterRunners",
];
const CARRIED_OF_RUNNERS: [&str; 7] =
    ["config", "configOverride", "name", "secret", "executor", "cache", "jobNamespace"];
/// The keys that the chart's entrypoint reads from `runners.cache.secretName`, by the cache's type.
const CACHE_KEYS: [(&str, &str, &str); 6] = [
    ("s3", "cache.s3.AccessKey", "accesskey"),
    ("s3", "cache.s3.SecretKey", "secretkey"),
    ("gcs", "cache.gcs.AccessID", "gcs-access-id"),
    ("gcs", "cache.gcs.PrivateKey", "gcs-private-key"),
    ("azure", "cache.azure.AccountName", "azure-account-name"),
    ("azure", "cache.azure.AccountKey", "azure-account-key"),
];

/// The chart's own expressions for `namespace`, less their spaces.
const OWN_NAMESPACE: [&str; 2] =
    ["{{.Release.Namespace}}", "{{default.Release.Namespace.Values.runners.jobNamespace}}"];

fn lost(node: &Node, message: String, help: &str, report: &mut Report) {
    report.push(Diagnostic::new(Id::NotCarriedOver, node.key_place(), message, help).masked());
}

/// The release's runners, merged as they ran.
pub fn set(mut input: Input, context: &mut Context) -> Option<Set> {
    let file = input.values_name.take();
    input.sets.retain(|set| matches!(set.kind, Kind::Toml(_)));
    let fleet = resolve::fleet(&input, &Options::default(), context);
    let release = fleet.release()?;
    let mut global = fleet.global.clone().placed(release.span);
    // The chart works the address out anew for the release that it is part of.
    global.take("session_server");
    let runners: Vec<Node> = fleet
        .runners
        .iter()
        .map(|each| runner(each, &fleet, release, file.as_deref(), &mut context.report))
        .collect();
    if let Some(values) = &release.values {
        report_the_rest(values, &runners, &mut context.report);
    }
    Some(Set::new(Kind::Release, table! { "global" => global, "runners" => runners }, release.span))
}

/// Puts the sections of a release that runnermux renders already under the layers of its spec.
pub fn put_under(sections: &[Node], spec: &mut Node) {
    for section in sections {
        let slot = match section.get("name") {
            None => spec.slot("defaults"),
            Some(name) => {
                let runners = spec.slot("runners").list_mut();
                let index = runners
                    .iter()
                    .position(|runner| runner.get("name") == Some(name))
                    .unwrap_or(runners.len());
                runners.resize_with(runners.len().max(index + 1), Node::default);
                &mut runners[index]
            }
        };
        let stronger = std::mem::replace(slot, section.clone());
        if !stronger.is_null() {
            merge::join(slot, &stronger, merge::Rule::Fields, &mut |_, _| {});
        }
    }
}

fn reference(stored: &Stored) -> Node {
    let store = if stored.store == Store::ConfigMap { "configMap" } else { "secret" };
    let reference = match &stored.literal {
        Some(text) => table! { "value" => text.expose() },
        None => table! { store => stored.name.clone(), "key" => stored.key.clone() },
    };
    reference.placed(stored.span)
}

fn runner(
    runner: &Runner,
    fleet: &Fleet,
    release: &Release,
    file: Option<&str>,
    report: &mut Report,
) -> Node {
    let named = release
        .register
        .name
        .as_ref()
        .and_then(Node::scalar_text)
        .filter(|name| fleet.is_stock && !name.contains("{{"));
    let fallback: &str = match (file, &release.name) {
        (Some(file), _) if fleet.is_stock => file,
        (_, Some(name)) if runner.is_anonymous => name,
        _ => &runner.name,
    };
    let mut config = runner.standalone_config();
    fill_helm_expressions(&mut config, release, report);
    let mut fields = table! { "name" => named.as_deref().unwrap_or(fallback), "config" => config };

    match &*runner.token {
        TokenSource::Chart => chart_token(release, &mut fields, report),
        TokenSource::Secret(stored)
            if crate::base::units::is_dns_name(&stored.name) || stored.literal.is_some() =>
        {
            fields.set("token", reference(stored))
        }
        TokenSource::Secret(stored) => fields.set("token.key", stored.key.clone()),
        TokenSource::Registration(stored) => fields.set("registrationToken", reference(stored)),
        TokenSource::Variable(name) => fields.set("config.token", format!("${{{name}}}")),
        TokenSource::Managed(..) => {}
    }
    if let Some(gitlab) = runner.gitlab.as_table() {
        fields.set("gitlab", gitlab.clone());
    }
    if let Some(ca) = &runner.ca {
        fields.remove("config.tls-ca-file");
        fields.set("ca", reference(ca));
    }
    for secret in &runner.secrets {
        *fields.child("secrets").child(&secret.destination.to_string()) = reference(&secret.stored);
    }
    secrets_of_the_chart(release, &mut fields);
    fields.placed(runner.name.span.or(release.span))
}

fn chart_token(release: &Release, fields: &mut Node, report: &mut Report) {
    let value = |name: &str| release.values.as_ref()?.get(name).filter(|token| !token.is_empty());
    let is_legacy = value("runnerToken").is_none()
        && value("runnerRegistrationToken")
            .is_some_and(|token| !token.as_str().unwrap_or("").starts_with("glrt-"));
    let is_legacy = is_legacy || release.own_token_key == Some(REGISTRATION_TOKEN_KEY);
    if let Some(secret) = &release.token_secret
        && release.own_token_key.is_some()
    {
        lost(
            secret,
            "the token is in the old release's own Secret, which `helm uninstall` deletes".to_owned(),
            "copy it to a Secret of your own first, and name that",
            report,
        );
    }
    let (field, key) =
        if is_legacy { ("registrationToken", REGISTRATION_TOKEN_KEY) } else { ("token", TOKEN_KEY) };
    let secret = release
        .token_secret
        .as_ref()
        .filter(|name| name.as_str().is_some_and(crate::base::units::is_dns_name));
    match (secret, value("runnerToken").or(value("runnerRegistrationToken"))) {
        (Some(secret), _) => fields.set(field, table! { "secret" => secret.clone(), "key" => key }),
        (None, Some(literal)) => fields.set(&format!("{field}.value"), literal.clone()),
        (None, None) => {
            let place = release.token_secret.clone().unwrap_or(Node::default().placed(release.span));
            lost(
                &place,
                "the release does not say which Secret holds its token".to_owned(),
                "add `token: {secret: NAME, key: KEY}` to its runner",
                report,
            );
        }
    }

    for setting in ServerSetting::ALL.into_iter().filter(|setting| setting.names().is_chart_value) {
        let Some(value) = server_value(setting, release).filter(|value| !value.is_empty()) else { continue };
        let field = setting.names().field;
        if is_legacy {
            *fields.child("gitlab").child(field) = value.derive(as_field(setting, &value));
        } else {
            let help = format!(
                "with an authentication token GitLab holds it; if the Secret has a registration token, write `registrationToken` for `token`, and `gitlab.{field}`"
            );
            lost(&value, format!("`runners.{field}` is left out"), &help, report);
        }
    }
}

/// A setting that lives in GitLab, from the release's values, its script or its pod.
fn server_value(setting: ServerSetting, release: &Release) -> Option<Node> {
    let Names { field, variable, .. } = setting.names();
    if let Some(value) = release.values.as_ref().and_then(|values| values.get("runners")?.get(field)) {
        return Some(value.clone());
    }
    if let Some((_, flag)) = release.register.server.iter().rfind(|(given, _)| *given == setting) {
        return Some(flag.clone());
    }
    // The chart always sets this variable, so it tells nothing about the user's wishes.
    if setting == ServerSetting::Locked {
        return None;
    }
    release.variable(variable)?.get("value").cloned()
}

/// Such a value with the type that our field has.
fn as_field(setting: ServerSetting, value: &Node) -> Node {
    let text = value.scalar_text().unwrap_or_default();
    match setting {
        ServerSetting::Tags if value.is_list() => value.clone(),
        ServerSetting::Tags => {
            let tags = text.split(',').map(str::trim).filter(|tag| !tag.is_empty());
            tags.map(Node::from).collect::<Vec<Node>>().into()
        }
        ServerSetting::MaximumTimeout => text.parse::<i64>().unwrap_or(0).into(),
        ServerSetting::Note => Node::from(&*text),
        ServerSetting::Locked
        | ServerSetting::RunUntagged
        | ServerSetting::Protected
        | ServerSetting::Paused => {
            value.as_bool().or(parse_bool(&text)).unwrap_or(text == "ref_protected").into()
        }
    }
}

/// The old pod's own Secrets become the runner's, since the new pod serves other runners too.
fn secrets_of_the_chart(release: &Release, fields: &mut Node) {
    for variable in release.container.items_at("env") {
        let key = variable
            .str_at("name")
            .and_then(keys::by_variable)
            .filter(|key| !matches!(key.short_path(), "token" | "name" | "environment"));
        if let Some((key, source)) = key.zip(variable.at("valueFrom.secretKeyRef")) {
            let [name, field] = ["name", "key"].map(|field| source.get(field).cloned().unwrap_or_default());
            *fields.child("secrets").child(key.short_path()) = table! { "secret" => name, "key" => field };
        }
    }
    // In manifests, the cache's Secret is the first that is projected whole.
    let volumes = || {
        release.objects.iter().flat_map(|objects| objects.deployment.1.items_at("spec.template.spec.volumes"))
    };
    let projected = volumes().find_map(|volume| {
        volume
            .items_at("projected.sources")
            .first()?
            .get("secret")
            .filter(|secret| secret.get("items").is_none())?
            .get("name")
    });
    let mounted = volumes()
        .find(|volume| volume.str_at("name") == Some("custom-certs"))
        .and_then(|volume| volume.at("secret.secretName"));
    let value = |path: &str| release.values.as_ref()?.at(path);
    let cache_type = fields.str_at("config.cache.Type").unwrap_or("").trim_end_matches("v2").to_owned();
    if let Some(secret) = value("runners.cache.secretName").or(projected) {
        for (_, path, key) in CACHE_KEYS.iter().filter(|(of, ..)| *of == cache_type) {
            *fields.child("secrets").child(path) = table! { "secret" => secret.clone(), "key" => *key };
        }
    }
    let host = fields.str_at("config.url").and_then(|url| GitLabUrl::parse(url).ok()).map(|url| url.host);
    if let Some((secret, host)) = value("certsSecretName").or(mounted).zip(host) {
        fields.remove("config.tls-ca-file");
        fields.set("ca", table! { "secret" => secret.clone(), "key" => format!("{host}.crt") });
    }
}

/// The chart's default `namespace` is an expression that we can follow. Any other needs Helm.
pub fn fill_helm_expressions(config: &mut Node, release: &Release, report: &mut Report) {
    let Some(values) = &release.values else { return };
    if let Some(text) = config
        .str_at("kubernetes.namespace")
        .filter(|text| OWN_NAMESPACE.contains(&text.split_whitespace().collect::<String>().as_str()))
    {
        match values
            .at("runners.jobNamespace")
            .filter(|name| text.contains("jobNamespace") && !name.is_empty())
        {
            Some(namespace) => config.set("kubernetes.namespace", namespace.clone()),
            None => _ = config.prune("kubernetes.namespace"),
        }
    }
    config.walk("", &mut |key, node| {
        if node.as_str().is_some_and(|text| text.contains("{{")) {
            let help = "write the value out, or import the rendered chart: `helm template ... | runnermux import --manifests -`";
            report.add(Id::HelmExpression, node.place(), format!("`{key}` holds a Helm expression, which a RunnerSet would take as text"), help);
        }
    });
}

fn report_the_rest(values: &Node, runners: &[Node], report: &mut Report) {
    for (name, value) in
        values.entries().filter(|(name, value)| !CARRIED.contains(&&***name) && !value.is_empty())
    {
        lost(
            value,
            format!("`{name}` is about the release, not its runner"),
            "keep it in the values of the one release that remains",
            report,
        );
    }
    let is_carried = |name: &str| {
        CARRIED_OF_RUNNERS.contains(&name)
            || ServerSetting::ALL
                .map(ServerSetting::names)
                .iter()
                .any(|names| names.is_chart_value && names.field == name)
    };
    let of_cache = values.entries_at("runners.cache").filter(|(name, _)| {
        &***name != "secretName" || runners.iter().all(|runner| runner.get("secrets").is_none())
    });
    for (name, value) in values
        .entries_at("runners")
        .filter(|(name, _)| !is_carried(name))
        .chain(of_cache)
        .filter(|(_, value)| !value.is_empty())
    {
        lost(
            value,
            format!("`{name}` of `runners` is left out"),
            "say it in the runner's `config`, or import the rendered chart with `--manifests`",
            report,
        );
    }
    let listed = values
        .items_at("envVars")
        .iter()
        .filter_map(|variable| Some((variable.str_at("name")?, variable.get("name")?)));
    let mapped = ["extraEnv", "extraEnvFrom"]
        .into_iter()
        .flat_map(|field| values.entries_at(field))
        .map(|(name, value)| (&**name, value));
    let is_setting = |name: &str, value: &Node| {
        keys::by_variable(name).is_some_and(|key| !matches!(key.short_path(), "token" | "name"))
            && (!value.is_map() || value.get("secretKeyRef").is_some())
    };
    for (name, value) in listed.chain(mapped).filter(|(name, value)| !is_setting(name, value)) {
        lost(
            value,
            format!("the variable `{name}` is the manager's, not its runner's"),
            "keep it in the values of the one release that remains",
            report,
        );
    }
}
