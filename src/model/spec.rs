//! The fields of `spec` that concern the whole fleet.

use crate::base::node::{Node, Text};

use super::record::{FromNode, record};
use super::{Budget, Sourced};

record! {
    /// The `spec` of all sets with the environment applied, less the layers of runners.
    pub struct Spec {
        "target" => target: Target,
        /// As written, with its removals. [`Fleet::global`](super::Fleet::global) is the result.
        "global" => global: Option<Node>,
        "budget" => budget: Budget,
        "allowedNamespaces" => allowed_namespaces: Option<Sourced<Vec<Text>>>,
        "faultyClaims" => faulty_claims: Option<Text>,
        "manager" => manager: ManagerSettings,
        "rollout" => rollout: Option<Sourced<Rollout>>,
        "registration" => registration: Registration,
        "storage" => storage: Storage,
        "rbac" => rbac: Roles,
        "patches" => patches: Option<Sourced<Vec<ManifestPatch>>>,
        "notSecret" => not_secret: Option<Vec<Text>>,
        "allow" => allow: Option<Vec<Text>>,
        "ignore" => ignore: Option<Vec<Text>>,
        "managed" => managed: Managed,
    }
}

record! {
    pub struct Target {
        "name" => name: Option<Text>,
        "namespace" => namespace: Option<Text>,
    }
}

record! {
    /// [`Fleet::container`](super::Fleet::container) has these merged over the chart's.
    pub struct ManagerSettings {
        "image" => image: Option<Text>,
        "imagePullPolicy" => _image_pull_policy: Option<Text>,
        "resources" => resources: Option<Node>,
        "securityContext" => security_context: Option<Node>,
        "terminationGracePeriodSeconds" => grace_period: Option<Sourced<i64>>,
    }
}

record! {
    pub struct Registration {
        "parallel" => parallel: Option<i64>,
        "timeout" => timeout: Option<i64>,
        "startupWait" => startup_wait: Option<i64>,
        "minReady" => min_ready: Option<Sourced<MinReady>>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rollout {
    Restart,
    Live,
}

impl FromNode for Rollout {
    fn from_node(node: &Node) -> Option<Self> {
        Some(if node.as_str()? == "live" { Self::Live } else { Self::Restart })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MinReady {
    Count(i64),
    All,
}

impl FromNode for MinReady {
    fn from_node(node: &Node) -> Option<Self> {
        Some(node.as_int().map_or(Self::All, Self::Count))
    }
}

record! {
    pub struct Storage {
        "claimName" => claim_name: Option<Text>,
        "size" => size: Option<Text>,
        "storageClass" => storage_class: Option<Text>,
    }
}

record! {
    pub struct Roles {
        "keep" => keep: Option<bool>,
    }
}

record! {
    pub struct Managed {
        "secret" => secret: Option<Text>,
        "owner" => owner: Option<Text>,
    }
}

record! {
    /// Has either `jsonnet`, or `target` and `patch`.
    pub struct ManifestPatch {
        "target" => target: PatchTarget,
        "type" => kind: Option<Text>,
        /// Data, or YAML text.
        "patch" => patch: Option<Node>,
        /// The file's path, from the working directory.
        "jsonnet" => jsonnet: Option<Sourced<Text>>,
    }
}

impl FromNode for ManifestPatch {
    fn from_node(node: &Node) -> Option<Self> {
        Some(Self::read(Some(node)))
    }
}

record! {
    pub struct PatchTarget {
        "kind" => kind: Option<Text>,
        "name" => name: Option<Text>,
        "namespace" => namespace: Option<Text>,
    }
}
