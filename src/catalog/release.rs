//! What one release of the GitLab Runner chart says. `input::chart` reads it, and a fleet carries it.

use crate::base::node::{Node, Text};
use crate::base::secrets;
use crate::base::source::{ObjectId, SourceId, Span};
use crate::base::units::Version;

use super::keys::{self, Key};
use super::server_settings::ServerSetting;

/// On the pod template of a release that runnermux has rendered.
pub const CHECKSUM_ANNOTATION: &str = "checksum/runnermux";
/// The keys that the chart projects from its token Secret.
pub const TOKEN_KEY: &str = "runner-token";
pub const REGISTRATION_TOKEN_KEY: &str = "runner-registration-token";

pub const CHARTS_GRACE_PERIOD: i64 = 3600;

/// Earlier versions of gitlab-runner kept a job's scripts in a ConfigMap.
pub const FIRST_WITHOUT_CONFIG_MAPS: Version = Version(15, 8);

#[derive(Clone, Default)]
pub struct Release {
    /// The Deployment's name, and the one that the chart gave it if Kustomize has renamed it.
    /// Values do not tell either.
    pub name: Option<Text>,
    pub written_name: Option<Text>,
    pub namespace: Option<Text>,
    pub span: Span,
    pub version: Option<Version>,
    /// The manager's container, of which we read `image`, `env`, `envFrom` and `resources`.
    pub container: Node,
    pub grace_period: Option<Node>,
    /// The most manager pods that can run, by `replicas` or by an autoscaler.
    pub replicas: Option<Node>,
    /// The top-level keys of `config.toml`.
    pub global: Node,
    /// The text of `runners.config`.
    pub template: Option<SourceId>,
    /// The text of `runners.configOverride`.
    pub config_override: Option<SourceId>,
    pub register: RegisterCall,
    pub token_secret: Option<Node>,
    /// If the chart makes that Secret itself, the key that holds a token.
    pub own_token_key: Option<&'static str>,
    /// The kind of that token, and where it is written.
    pub own_token: Option<(TokenKind, Span)>,
    pub pre_entrypoint_script: Option<Node>,
    pub stop_hook: StopHook,
    pub rbac: Rbac,
    /// `None` for a release that is known only by its values.
    pub objects: Option<Objects>,
    /// `None` for a release that is known only by its manifests.
    pub values: Option<Node>,
    /// Whether the values stand under an alias, so that an umbrella chart may add to them.
    pub is_subchart: bool,
    /// What to call a release that is known by its values: its own name, its alias, or its file.
    pub title: Option<Text>,
    /// `None` unless the values were found in the document of a tool, such as a HelmRelease.
    pub deployed: Option<Deployed>,
}

/// What a tool's document says of a release, beside its values.
#[derive(Clone)]
pub struct Deployed {
    pub title: Text,
    /// Helm's name for the release.
    pub name: Option<Text>,
    /// The chart's name, or its alias in an umbrella chart.
    pub chart: Text,
    pub version: Option<Version>,
    pub namespace: Option<Text>,
    /// `None` for the cluster that the tool runs in.
    pub cluster: Option<Text>,
    pub span: Span,
    /// If a Secret gives `runnerToken` or `runnerRegistrationToken`: that value, and the Secret's name and key.
    pub token: Option<(&'static str, Text, Text)>,
    pub unknown: Vec<Unknown>,
    /// Whether we made the values up, from a document that does not use the chart.
    pub is_stand_in: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TokenKind {
    Authentication,
    Registration,
    /// A registration token where `register` expects the runner's own.
    RegistrationAsAuthentication,
}

impl TokenKind {
    /// Older registration tokens have no prefix, and so do not tell.
    pub fn is_registration(token: &str) -> bool {
        token.starts_with("GR1348941")
    }

    /// The kind of a token that the chart's Secret holds under this key.
    pub fn of(key: &str, token: &str) -> Self {
        match key {
            TOKEN_KEY if Self::is_registration(token) => Self::RegistrationAsAuthentication,
            REGISTRATION_TOKEN_KEY if !token.starts_with("glrt-") => Self::Registration,
            _ => Self::Authentication,
        }
    }
}

/// A part of the values that only the tool can tell.
#[derive(Clone)]
pub struct Unknown {
    pub what: String,
    pub span: Span,
    /// The value that it gives. `None` if it may give any.
    pub path: Option<String>,
}

#[derive(Clone, Default)]
pub enum StopHook {
    #[default]
    None,
    /// The chart's own, which unregisters every runner.
    Chart,
    Own(Node),
}

/// The two objects that we patch.
#[derive(Clone)]
pub struct Objects {
    pub deployment: (ObjectId, Node),
    pub config_map: (ObjectId, Node),
    /// The manager's place among the pod's containers.
    pub container: usize,
    /// The volume, and the place in its sources, of the chart's token Secret.
    pub token_source: Option<(usize, usize)>,
}

impl Release {
    /// The values, if the user wrote them for the chart.
    pub fn own_values(&self) -> Option<&Node> {
        self.values.as_ref().filter(|_| !self.deployed.as_ref().is_some_and(|deployed| deployed.is_stand_in))
    }

    pub fn unknown(&self) -> &[Unknown] {
        self.deployed.as_ref().map_or(&[], |deployed| &deployed.unknown)
    }

    /// The container's variable of this name. Of several, the last counts.
    pub fn variable(&self, name: &str) -> Option<&Node> {
        self.container.items_at("env").iter().rfind(|variable| variable.str_at("name") == Some(name))
    }

    /// Whether `preEntrypointScript` names config.toml outside a comment.
    pub fn script_names_config(&self) -> bool {
        let script = self.pre_entrypoint_script.as_ref().and_then(Node::as_str).unwrap_or("");
        let mut commands = script.lines().filter(|line| !line.trim_start().starts_with('#'));
        commands.any(|line| line.contains("config.toml") || line.contains("CONFIG_FILE"))
    }

    /// Whether the pod may have variables that we cannot see.
    pub fn has_unseen_variables(&self) -> bool {
        !self.container.items_at("envFrom").is_empty()
    }

    /// Whether a variable of the pod holds one of gitlab-runner's credentials as plain text.
    pub fn is_literal_credential(variable: &Node, not_secret: &[Text]) -> bool {
        let (name, value) = (variable.str_at("name").unwrap_or(""), variable.str_at("value").unwrap_or(""));
        let key = keys::by_variable(name);
        let is_credential = name == "REGISTRATION_TOKEN" || key.is_some_and(Key::is_credential);
        let holds_one = match key {
            _ if not_secret.iter().any(|listed| &**listed == name) => false,
            Some(key) if key.name == "environment" => {
                value.split(',').any(|entry| secrets::secret_variable(entry, not_secret).is_some())
            }
            Some(key) => secrets::is_credential_text(key.name, value, not_secret),
            None => false,
        };
        // Kubernetes fills in `$(NAME)` only in a value that stands in the pod.
        !value.is_empty() && !value.contains("$(") && (is_credential || holds_one || secrets::is_token(value))
    }

    pub fn describe(&self) -> String {
        let parts = [self.namespace.as_deref(), self.name.as_deref()];
        parts.into_iter().flatten().collect::<Vec<&str>>().join("/")
    }
}

/// What the chart's script passes to `register`.
#[derive(Clone, Default)]
pub struct RegisterCall {
    pub name: Option<Node>,
    /// Settings that live in GitLab, in the script's order. An empty value is one that it unsets.
    pub server: Vec<(ServerSetting, Node)>,
    /// One item or entry each for a list or a map of `config.toml`.
    pub config: Vec<(&'static Key, Node)>,
}

/// Where the chart lets the manager run jobs.
#[derive(Clone, Default)]
pub struct Rbac {
    /// The manager's service account, under the name that it will have.
    pub account: Text,
    /// The bindings that let the account make pods.
    pub grants: Vec<Grant>,
    /// All of its bindings.
    pub bindings: Vec<Grant>,
}

/// A binding of the account.
#[derive(Clone)]
pub struct Grant {
    /// `None` for a ClusterRoleBinding.
    pub namespace: Option<Text>,
    /// `None` if the role is not in the stream.
    pub role: Option<Node>,
}

impl Rbac {
    /// Whether the chart creates RBAC at all. If not, someone else is in charge of it.
    pub fn is_created(&self) -> bool {
        !self.grants.is_empty()
    }

    pub fn is_cluster_wide(&self) -> bool {
        self.grants.iter().any(|grant| grant.namespace.is_none())
    }

    fn grants_in(&self, namespace: &str) -> impl Iterator<Item = &Grant> {
        self.grants.iter().filter(move |grant| grant.namespace.as_deref().is_none_or(|own| own == namespace))
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.grants_in(namespace).next().is_some()
    }

    /// Whether the chart lets the manager create such a resource in a namespace that it covers.
    pub fn may_create(&self, namespace: &str, group: &str, resource: &str) -> bool {
        self.grants_in(namespace)
            .any(|grant| grant.role.as_ref().is_none_or(|role| may_create(role, group, resource)))
    }
}

/// Whether a Role or ClusterRole allows creating such a resource.
pub fn may_create(role: &Node, group: &str, resource: &str) -> bool {
    allows(role, "create", group, resource)
}

pub fn allows(role: &Node, verb: &str, group: &str, resource: &str) -> bool {
    let names = |rule: &Node, list: &str, wanted: &str| {
        // `*/exec` stands for that part of any resource.
        let is_its_part =
            |name: &str| name.strip_prefix("*/").is_some_and(|part| wanted.split('/').nth(1) == Some(part));
        let mut names = rule.items_at(list).iter().filter_map(Node::as_str);
        names.any(|name| name == wanted || name == "*" || is_its_part(name))
    };
    let is_enough = |rule: &Node| {
        names(rule, "apiGroups", group) && names(rule, "resources", resource) && names(rule, "verbs", verb)
    };
    role.items_at("rules").iter().any(is_enough)
}
