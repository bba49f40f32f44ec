//! Reads the runners back from a deployed ConfigMap and Deployment. These have what the files alone
//! cannot tell, such as a namespace or an image from the chart's values.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::base::context::Context;
use crate::base::node::Node;
use crate::base::units;
use crate::catalog::kubernetes::PatchKind;
use crate::catalog::release::{REGISTRATION_TOKEN_KEY, Release, TOKEN_KEY};
use crate::catalog::server_settings::ServerSetting;
use crate::catalog::{flags, keys};
use crate::cluster::doctor::facts::{Deployed, JobPod, Jobs, Token};
use crate::cluster::json::{items, text};
use crate::cluster::manager::Manager;
use crate::cluster::questions::Right;
use crate::cluster::settings::{Key, RunnerSettings};
use crate::model::in_gitlab::{JobFilter, split_tags};
use crate::model::{is_flag_on, job_pod};
use crate::resolve::merge::{self, Rule};
use crate::syntax::{patch, toml};
use crate::{explain, resolve};

/// The lines of `runnermux.settings` that end with a secret's file. All but `secret` are the first release's.
const SECRET_LINES: [&str; 4] = ["secret", "secret-default", "job-secret", "file"];
/// A job's pod needs none of these, so their values may stay unknown.
const NOT_IN_THE_POD: [&str; 5] = ["bearer_token", "cert_file", "key_file", "ca_file", "poll_timeout"];

pub fn runners(manager: &Manager) -> Vec<Deployed> {
    manager.settings.runners.iter().map(|settings| Reader::new(manager, settings).runner()).collect()
}

struct Reader<'a> {
    manager: &'a Manager,
    settings: &'a RunnerSettings,
    template: &'a str,
    /// The container's variables as this runner's `register` would get them.
    variables: Vec<Value>,
}

impl<'a> Reader<'a> {
    fn new(manager: &'a Manager, settings: &'a RunnerSettings) -> Self {
        let variable = |(name, value)| json!({"name": name, "value": value});
        let unset: BTreeSet<&str> = settings.all("unset").flat_map(|names| names.split(' ')).collect();
        let of_pod =
            items(&manager.container()["env"]).iter().filter(|it| !unset.contains(text(&it["name"])));
        // Of a repeated name the last counts.
        let mut variables: Vec<Value> = settings.variables("default").map(variable).collect();
        variables.extend(of_pod.cloned());
        variables.extend(settings.variables("server").map(variable));
        let template = text(&manager.config_map["data"][format!("config.template.{}.toml", settings.slug)]);
        Self { manager, settings, template, variables }
    }

    fn runner(&self) -> Deployed {
        let mut context = Context::default();
        let config = self.config(&mut context);
        let url = config.as_ref().and_then(|config| config.str_at("url"));
        Deployed {
            slug: self.settings.slug.clone(),
            name: self.settings.name.clone(),
            url: url
                .filter(|url| !units::is_opaque(url) && !self.hidden_keys().contains("url"))
                .map(str::to_owned),
            token: self.token(),
            keys: self
                .secrets()
                .filter_map(|(_, file)| Key::at_path(file))
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect(),
            registers_as: self.registers_as(),
            jobs: match &config {
                Some(config) => self.jobs(config, &mut context),
                None => Jobs::Unforeseeable("its template in the ConfigMap cannot be read".into()),
            },
        }
    }

    /// The runner's `[[runners]]` table. A variable beats the template, as it does in `register`.
    fn config(&self, context: &mut Context) -> Option<Node> {
        let source = context.sources.add("the template", self.template.to_owned());
        let mut config = Node::map();
        merge::merge(
            &mut config,
            toml::read(source, context).ok()?.items_at("runners").first()?,
            Rule::config(),
        );
        let release = Release {
            container: json!({"env": self.variables}).into(),
            namespace: Some(self.manager.namespace().into()),
            ..Release::default()
        };
        merge::merge(&mut config, &resolve::settings_of_variables(&release), Rule::Data);
        Some(config)
    }

    /// The name and the file of each secret setting. The name is a variable's, or a key's without its table.
    fn secrets(&self) -> impl Iterator<Item = (&str, &str)> {
        let in_settings = SECRET_LINES.iter().flat_map(|keyword| self.settings.all(keyword));
        let markers =
            self.template.lines().filter_map(|line| line.trim_start().strip_prefix(toml::OUR_COMMENT));
        let in_template = markers.filter_map(|marker| Some(marker.trim().split_once(' ')?.1));
        in_settings.chain(in_template).map(|line| line.split_once(' ').unwrap_or(("", line)))
    }

    /// The keys of the runner, or of its `kubernetes` table, whose values only the pod has.
    fn hidden_keys(&self) -> BTreeSet<&'static str> {
        let is_hidden = |variable: &&Value| {
            variable["valueFrom"].is_object()
                && variable["valueFrom"]["fieldRef"]["fieldPath"] != "metadata.namespace"
        };
        let variables = self.variables.iter().filter(is_hidden).map(|variable| text(&variable["name"]));
        let names = variables.chain(self.secrets().map(|(name, _)| name));
        let key =
            |name| keys::by_variable(name).or(keys::kubernetes().child(name)).or(keys::runner().child(name));
        names.filter_map(key).map(|key| key.short_path()).collect()
    }

    fn variable(&self, name: &str) -> &Value {
        self.variables.iter().rfind(|variable| variable["name"] == name).unwrap_or(&Value::Null)
    }

    fn token(&self) -> Token {
        let line = |keyword| self.settings.all(keyword).next();
        let in_variable = |name: &str| {
            let reference = &self.variable(name)["valueFrom"]["secretKeyRef"];
            Some(Key::in_secret(reference["name"].as_str()?, reference["key"].as_str()?))
        };
        let token = if let Some(file) = line("token") {
            Key::at_path(file).map(Token::Key)
        } else if let Some(file) = line("registration-token") {
            Key::at_path(file).map(Token::Registration)
        } else if let Some(name) = line("token-variable") {
            in_variable(name).map(Token::Key)
        } else if let Some(secret) = self.manager.chart_secret(TOKEN_KEY) {
            let [token, registration] =
                [TOKEN_KEY, REGISTRATION_TOKEN_KEY].map(|key| Key::in_secret(secret, key));
            Some(Token::Chart { token, registration })
        } else {
            in_variable("CI_SERVER_TOKEN").map(Token::Key)
        };
        token.unwrap_or(Token::Unseen)
    }

    fn registers_as(&self) -> JobFilter {
        let value = |setting: ServerSetting| text(&self.variable(setting.names().variable)["value"]);
        let is_on = |setting| flags::parse_bool(value(setting)) == Some(true);
        let tags = split_tags([value(ServerSetting::Tags)]);
        JobFilter {
            run_untagged: tags.is_empty() || is_on(ServerSetting::RunUntagged),
            protected: value(ServerSetting::Protected) == "ref_protected",
            paused: is_on(ServerSetting::Paused),
            tags,
        }
    }

    fn jobs(&self, config: &Node, context: &mut Context) -> Jobs {
        if config.str_at("executor").is_some_and(|executor| !matches!(executor, "" | "kubernetes")) {
            return Jobs::NoPods;
        }
        let mut kubernetes = config.get("kubernetes").cloned().unwrap_or_else(Node::map);
        let hidden = self.hidden_keys();
        if let Some(reason) = self.why_unforeseeable(&kubernetes, &hidden) {
            return Jobs::Unforeseeable(reason);
        }
        let namespace =
            kubernetes.str_at("namespace").filter(|name| !name.is_empty()).unwrap_or("default").to_owned();
        kubernetes.set("namespace", namespace.as_str());
        // With a token of its own, the runner does not act as the manager's service account.
        let has_own_identity = hidden.contains("kubernetes.bearer_token")
            || kubernetes.get("bearer_token").is_some_and(|token| !token.is_empty());
        let mut retried = kubernetes.entries_at("retry_limits").map(|(error, _)| error);
        Jobs::Pods(JobPod {
            namespace,
            pod: pod(config, &kubernetes, context),
            rights: if has_own_identity { Vec::new() } else { rights(config) },
            waits_for_quota: retried.any(|error| error.contains("quota")),
        })
    }

    fn why_unforeseeable(&self, kubernetes: &Node, hidden: &BTreeSet<&str>) -> Option<String> {
        let mut in_the_pod = hidden.iter().filter_map(|path| path.strip_prefix("kubernetes."));
        let namespace = kubernetes.str_at("namespace").unwrap_or_default();
        if kubernetes.get("host").is_some_and(|host| !host.is_empty()) {
            Some("they run in the cluster of `kubernetes.host`".into())
        } else if kubernetes.is_true("namespace_per_job") {
            Some("each has a namespace of its own".into())
        } else if let Some(key) = in_the_pod.find(|key| !NOT_IN_THE_POD.contains(key)) {
            Some(format!("only the manager's pod knows `kubernetes.{key}`"))
        } else if units::is_opaque(namespace) {
            Some("a variable decides their namespace".into())
        } else if namespace.is_empty() && !items(&self.manager.container()["envFrom"]).is_empty() {
            Some("their namespace may come from the manager's `envFrom`".into())
        } else {
            None
        }
    }
}

fn pod(config: &Node, kubernetes: &Node, context: &mut Context) -> Result<Value, String> {
    let mut patches = Vec::new();
    if is_flag_on(config, flags::POD_SPEC) {
        for entry in kubernetes.items_at("pod_spec") {
            let text = entry.get("patch").filter(|text| !text.is_empty());
            let body = patch::parse(text.ok_or("it is in a file of the manager's pod")?, context);
            patches.push((PatchKind::named(entry.str_at("patch_type")), body.ok_or("it is not YAML")?));
        }
    }
    let mut pod = job_pod::complete(&explain::with_stand_ins(kubernetes, ""), 0);
    job_pod::apply_runner_settings(&mut pod, config);
    // gitlab-runner makes a label's value valid, and adds labels of its own.
    if let Some(labels) = pod.at_mut("metadata.labels") {
        labels.map_mut().retain(|_, value| value.as_str().is_some_and(units::is_label_value));
    }
    if !patches.is_empty() {
        pod = patch::pod::apply_in_turn(pod, patches.iter().map(|(kind, body)| (*kind, body)))
            .map_err(|(_, reason)| reason)?;
    }
    Ok(pod.to_json())
}

/// The rights without which this runner's jobs fail. A generated Role has more, for what only some jobs do.
fn rights(config: &Node) -> Vec<Right> {
    let mut needs: Vec<(&str, &str, &[&str])> = vec![
        ("", "pods", &["create", "delete", "get"]),
        ("", "pods/exec", &["create"]),
        ("", "secrets", &["create", "delete", "update"]),
    ];
    if !is_flag_on(config, flags::LEGACY_EXECUTION) {
        needs.push(("", "pods/attach", &["create"]));
    }
    if config.is_true("kubernetes.pod_disruption_budget") {
        needs.push(("policy", "poddisruptionbudgets", &["create"]));
    }
    let mut rights = Vec::new();
    for (group, resource, verbs) in needs {
        rights.extend(verbs.iter().map(|verb| Right { verb, group, resource }));
    }
    rights
}

#[cfg(test)]
mod tests;
