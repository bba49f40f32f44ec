//! What one release of the GitLab Runner chart says, read from its manifests or from its values.

mod rbac;
mod recognise;
pub mod script;
pub mod values;

use crate::base::node::{Node, Text};
use crate::base::secrets;
use crate::base::source::{SourceId, Span};
use crate::base::units::Version;
use crate::catalog::keys::{self, Key};
use crate::input::manifest::ObjectId;

pub use rbac::Rbac;
pub use recognise::{CHECKSUM_ANNOTATION, releases};
pub use script::RegisterCall;

/// The keys that the chart projects from its token Secret.
pub const TOKEN_KEY: &str = "runner-token";
pub const REGISTRATION_TOKEN_KEY: &str = "runner-registration-token";

#[derive(Default)]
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
    pub pre_entrypoint_script: Option<Node>,
    pub stop_hook: StopHook,
    pub rbac: Rbac,
    /// `None` for a release that is known only by its values.
    pub objects: Option<Objects>,
    /// `None` for a release that is known only by its manifests.
    pub values: Option<Node>,
}

#[derive(Default)]
pub enum StopHook {
    #[default]
    None,
    /// The chart's own, which unregisters every runner.
    Chart,
    Own(Node),
}

/// The two objects that we patch.
pub struct Objects {
    pub deployment: (ObjectId, Node),
    pub config_map: (ObjectId, Node),
    /// The manager's place among the pod's containers.
    pub container: usize,
    /// The volume, and the place in its sources, of the chart's token Secret.
    pub token_source: Option<(usize, usize)>,
}

impl Release {
    /// The container's variable of this name. Of several, the last counts.
    pub fn variable(&self, name: &str) -> Option<&Node> {
        self.container.items_at("env").iter().rfind(|variable| variable.str_at("name") == Some(name))
    }

    /// Whether the pod may have variables that we cannot see.
    pub fn has_unseen_variables(&self) -> bool {
        !self.container.items_at("envFrom").is_empty()
    }

    /// Whether a variable of the pod holds one of gitlab-runner's credentials as plain text.
    pub fn is_literal_credential(variable: &Node) -> bool {
        let (name, value) = (variable.str_at("name").unwrap_or(""), variable.str_at("value").unwrap_or(""));
        let is_credential =
            name == "REGISTRATION_TOKEN" || keys::by_variable(name).is_some_and(Key::is_credential);
        let holds_one =
            name == "RUNNER_ENV" && value.split(',').any(|entry| secrets::secret_variable(entry).is_some());
        // Kubernetes fills in `$(NAME)` only in a value that stands in the pod.
        !value.is_empty() && !value.contains("$(") && (is_credential || holds_one || secrets::is_token(value))
    }

    pub fn describe(&self) -> String {
        let parts = [self.namespace.as_deref(), self.name.as_deref()];
        parts.into_iter().flatten().collect::<Vec<&str>>().join("/")
    }
}
