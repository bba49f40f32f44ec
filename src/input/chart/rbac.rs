//! Where the chart already lets the manager run jobs.

use crate::base::context::Context;
use crate::base::diagnostic::Result;
use crate::base::node::{Node, Text};
use crate::input::manifest::{self, Stream};

#[derive(Default)]
pub struct Rbac {
    /// The manager's service account, under the name that it will have.
    pub account: Text,
    grants: Vec<Grant>,
}

/// A binding that lets the account make pods.
struct Grant {
    /// `None` for a ClusterRoleBinding.
    namespace: Option<Text>,
    /// `None` if the role is not in the stream.
    role: Option<Node>,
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

fn may_create(role: &Node, group: &str, resource: &str) -> bool {
    let names = |rule: &Node, list: &str, wanted: &str| {
        rule.items_at(list).iter().filter_map(Node::as_str).any(|name| name == wanted || name == "*")
    };
    let allows = |rule: &Node| {
        names(rule, "apiGroups", group)
            && names(rule, "resources", resource)
            && names(rule, "verbs", "create")
    };
    role.items_at("rules").iter().any(allows)
}

/// Reads the bindings of the pod's service account. Charts up to 0.41 name the release's
/// namespace nowhere else, so this fills `namespace` in if it is unknown.
pub fn read(
    pod: &Node,
    namespace: &mut Option<Text>,
    stream: &mut Stream,
    context: &mut Context,
) -> Result<Rbac> {
    let written = pod.str_at("serviceAccountName").filter(|name| !name.is_empty()).unwrap_or("default");
    let account = stream.find("ServiceAccount", written, namespace.as_deref(), context)?;
    let account: Text = account.as_ref().map_or(written, |(_, account)| manifest::name(account)).into();
    let mut grants: Vec<Grant> = Vec::new();
    for kind in ["RoleBinding", "ClusterRoleBinding"] {
        for (_, binding) in stream.select(kind, written, context)? {
            // Kustomize moves a binding before it calls us, and its subjects afterwards.
            let is_moved = binding
                .entries_at("metadata.annotations")
                .any(|(key, _)| key.ends_with("/previousNamespaces"));
            let is_ours = |subject: &&Node| {
                let is_here = is_moved
                    || namespace.is_none()
                    || subject.str_at("namespace").is_none_or(|own| Some(own) == namespace.as_deref());
                subject.str_at("kind") == Some("ServiceAccount")
                    && subject.str_at("name").is_some_and(|name| name == written || name == &*account)
                    && is_here
            };
            let Some(subject) = binding.items_at("subjects").iter().find(is_ours) else { continue };
            *namespace = namespace.take().or_else(|| subject.str_at("namespace").map(Into::into));

            let place = manifest::namespace(&binding).or(namespace.as_deref());
            let (role_kind, role_name) =
                (binding.str_at("roleRef.kind").unwrap_or(""), binding.str_at("roleRef.name").unwrap_or(""));
            let role = stream.find(role_kind, role_name, place, context)?.map(|(_, role)| role);
            if role.as_ref().is_none_or(|role| may_create(role, "", "pods")) {
                grants.push(Grant {
                    namespace: (kind == "RoleBinding").then(|| place.unwrap_or("").into()),
                    role,
                });
            }
        }
    }
    Ok(Rbac { account, grants })
}
