//! Whether the chart's own RBAC lets the manager make the Kubernetes executor's calls.
//!
//! These are warnings, since a binding that we do not see may grant the rest.

use serde_json::json;

use crate::base::diagnostic::{Diagnostic, Id, Report, quoted_list};
use crate::base::node::{Node, table};
use crate::base::source::Span;
use crate::base::units::{self, Version};
use crate::catalog::chart_values::{self, NEWEST};
use crate::catalog::flags;
use crate::catalog::release::{FIRST_WITHOUT_CONFIG_MAPS, Release, allows};
use crate::model::{Fleet, Runner};

/// Of the chart.
const FIRST_WITH_SERVICE_ACCOUNT_TABLE: Version = Version(0, 66);
/// Of gitlab-runner.
const FIRST_THAT_ATTACHES: Version = Version(14, 2);

/// Calls that the executor makes on one resource, and what it makes them for.
struct Need {
    group: &'static str,
    resource: &'static str,
    verbs: &'static [&'static str],
    purpose: &'static str,
}

pub fn runner(runner: &Runner, fleet: &Fleet, report: &mut Report) {
    let Some(release) = fleet.release().filter(|release| uses_the_pods_account(runner, release)) else {
        return;
    };
    let roles = match release.objects {
        Some(_) => rendered_roles(runner, release, report),
        None => roles_of_values(runner, fleet, release, report),
    };
    let Some(first) = roles.first() else { return };
    for Need { group, resource, verbs, purpose } in needs(runner, fleet, release) {
        let is_missing = |verb: &&str| !roles.iter().any(|role| allows(role, verb, group, resource));
        let missing: Vec<&str> = verbs.iter().copied().filter(is_missing).collect();
        if missing.is_empty() {
            continue;
        }
        let message = format!(
            "the chart's Role does not allow {} on `{resource}`, which the executor needs {purpose}",
            quoted_list(&missing)
        );
        let group = if group.is_empty() { String::new() } else { format!("apiGroups: [{group}], ") };
        let help = format!(
            "grant that to the manager, by adding `{{{group}resources: [{resource}], verbs: [{}]}}` to the chart's `rbac.rules`",
            missing.join(", ")
        );
        report.add(Id::RbacGap, first.entry("rules").unwrap_or(first).key_place(), message, help);
    }
}

/// The executor can also reach a cluster with credentials of its own.
fn uses_the_pods_account(runner: &Runner, release: &Release) -> bool {
    let is_set = |key: &str| {
        let path = format!("kubernetes.{key}");
        runner.config.at(&path).is_some_and(|value| !value.is_empty() && value.as_bool() != Some(false))
            || runner.secrets.iter().any(|secret| secret.destination.to_string() == path)
    };
    let variables = ["KUBECONFIG", "KUBERNETES_HOST", "KUBERNETES_BEARER_TOKEN"];
    runner.executor() == "kubernetes"
        && !["host", "context", "bearer_token", "bearer_token_overwrite_allowed"].into_iter().any(is_set)
        && !variables.iter().any(|name| release.variable(name).is_some())
}

fn no_rbac(release: &Release, place: Span, message: &str) -> Diagnostic {
    let is_old = release.version.is_some_and(|version| version < FIRST_WITH_SERVICE_ACCOUNT_TABLE);
    let help = format!(
        "set the chart's `rbac.create: true`, which lets the manager run pods and read Secrets in its namespace, or name an account that has those rights in `{}`",
        if is_old { "rbac.serviceAccountName" } else { "serviceAccount.name" }
    );
    Diagnostic::new(Id::NoRbac, place, message, help)
}

/// The roles that count in the runner's namespace. None if one of them is not in the stream, or if
/// `render` generates the one that counts.
fn rendered_roles(runner: &Runner, release: &Release, report: &mut Report) -> Vec<Node> {
    let rbac = &release.rbac;
    // The chart always writes that field, if only empty. Without it, the stream is not all of its output.
    let pod = release.objects.as_ref().and_then(|objects| objects.deployment.1.at("spec.template.spec"));
    let is_default =
        &*rbac.account == "default" && pod.is_some_and(|pod| pod.entry("serviceAccountName").is_some());
    if rbac.bindings.is_empty() && (is_default || release.name.as_ref() == Some(&rbac.account)) {
        let message =
            format!("nothing in the manifests gives rights to the manager's account, `{}`", rbac.account);
        report.push(no_rbac(release, release.span, &message));
    }
    let namespace = runner.local_namespace();
    if rbac.is_created() && namespace.is_some_and(|namespace| !rbac.covers(namespace)) {
        return Vec::new();
    }
    let counts = |own: Option<&str>| own.is_none() || own == namespace;
    let bindings = rbac.bindings.iter().filter(|binding| counts(binding.namespace.as_deref()));
    let mut roles =
        bindings.map(|binding| binding.role.clone()).collect::<Option<Vec<Node>>>().unwrap_or_default();
    // The session server's Role alone says that someone else is in charge of the rest.
    let is_main =
        |role: &Node| !role.str_at("metadata.name").is_some_and(|name| name.ends_with("-session-server"));
    roles.sort_by_key(|role| !is_main(role));
    if roles.first().is_some_and(is_main) { roles } else { Vec::new() }
}

/// The role that the chart would make of its values, if we can tell and if it counts for the runner.
fn roles_of_values(runner: &Runner, fleet: &Fleet, release: &Release, report: &mut Report) -> Vec<Node> {
    let Some(values) = release.own_values() else { return Vec::new() };
    let is_about_rbac = |path: &str| {
        ["rbac", "serviceAccount"].iter().any(|table| path.starts_with(table))
            || matches!(path, "create" | "rules")
    };
    let has_own_binding = values.items_at("extraObjects").iter().any(|object| {
        object.str_at("kind").or(object.as_str()).is_some_and(|text| text.contains("RoleBinding"))
    });
    if has_own_binding
        || release.unknown().iter().any(|unknown| unknown.path.as_deref().is_none_or(is_about_rbac))
    {
        return Vec::new();
    }
    let is_on = |path: &str| values.at(path).is_some_and(chart_values::is_on);
    if !is_on("rbac.create") {
        // An umbrella chart has defaults of its own, and a file without a URL is not all of the values.
        let is_whole = !release.is_subchart && is_on("gitlabUrl");
        let place =
            values.at("rbac.create").or(values.get("rbac").or(values.get("gitlabUrl")).filter(|_| is_whole));
        if let Some(place) =
            place.filter(|_| !is_on("serviceAccount.name") && !is_on("rbac.serviceAccountName"))
        {
            let message = "the chart creates no RBAC, and the values name no account that has rights";
            report.push(no_rbac(release, place.key_place(), message));
        }
        return Vec::new();
    }
    let home = ["runners.jobNamespace", "namespace"].iter().find_map(|path| values.str_at(path));
    let home = home.filter(|name| !name.is_empty()).or(fleet.namespace.as_deref());
    let is_elsewhere =
        runner.local_namespace().is_some_and(|own| home.map_or(!fleet.is_stock, |home| home != own));
    if is_elsewhere && !is_on("rbac.clusterWideAccess") {
        return Vec::new();
    }

    let mut written = values.items_at("rbac.rules").to_vec();
    let version = release.version.unwrap_or(NEWEST);
    let reads_one_rule = chart_values::row("rbac.verbs").is_some_and(|row| row.is_read_by(version));
    if reads_one_rule && (is_on("rbac.resources") || is_on("rbac.verbs")) {
        written.extend(values.get("rbac").cloned());
    } else if written.is_empty() {
        written.push(Node::map());
    }
    let mut is_opaque = false;
    let mut rules = Vec::new();
    for rule in &written {
        let list = |name: &str, default: &str| {
            rule.get(name).filter(|list| !list.is_empty()).cloned().unwrap_or(json!([default]).into())
        };
        rule.walk("", &mut |_, node| is_opaque |= node.as_str().is_some_and(units::is_opaque));
        rules.push(table! {
            "apiGroups" => list("apiGroups", ""),
            "resources" => list("resources", "*"),
            "verbs" => list("verbs", "*"),
        });
    }
    let place = ["rbac.rules", "rbac.resources", "rbac.create"].iter().find_map(|path| values.at(path));
    let role = table! { "rules" => place.cloned().unwrap_or_default().derive(rules) };
    if is_opaque { Vec::new() } else { vec![role] }
}

/// Only the calls whose refusal fails a job or leaves something behind. Without the right to watch
/// pods or to list events, for example, the executor only says less.
fn needs(runner: &Runner, fleet: &Fleet, release: &Release) -> Vec<Need> {
    let setting = |key: &str| runner.kubernetes().and_then(|kubernetes| kubernetes.get(key));
    let is_on = |key: &str| setting(key).is_some_and(chart_values::is_on);
    let is_before = |first: Version| fleet.runner_version.is_some_and(|version| version < first);
    let attaches = !runner.flag(flags::LEGACY_EXECUTION) && !is_before(FIRST_THAT_ATTACHES);
    let reads_logs = runner.flag(flags::HONOR_ENTRYPOINT) || runner.flag(flags::WAIT_FOR_POD);
    let waits_for = |key: &str| is_on("resource_availability_check_max_attempts") && is_on(key);
    let is_cluster_wide = release.rbac.is_cluster_wide()
        || release.values.as_ref().is_some_and(|values| values.is_true("rbac.clusterWideAccess"));
    // With manifests, the check of namespaces speaks of these.
    let of_values = |key: &str| release.objects.is_none() && is_on(key);

    let mut needs = Vec::new();
    let mut need = |is_needed: bool, group, resource, verbs, purpose| {
        if is_needed {
            needs.push(Need { group, resource, verbs, purpose });
        }
    };
    need(true, "", "pods", &["create", "get", "delete"], "for every job");
    need(true, "", "pods/exec", &["create"], "for every job");
    need(attaches, "", "pods/attach", &["create"], "for every job");
    need(true, "", "secrets", &["create", "update", "delete"], "for a job with registry credentials");
    let keeps_scripts = attaches && is_before(FIRST_WITHOUT_CONFIG_MAPS);
    need(keeps_scripts, "", "configmaps", &["create", "update", "delete"], "for every job in this version");
    need(reads_logs, "", "pods/log", &["get"], "under this runner's feature flags");
    need(runner.flag(flags::PRINT_POD_EVENTS), "", "events", &["watch"], "under `FF_PRINT_POD_EVENTS`");
    need(waits_for("service_account"), "", "serviceaccounts", &["get"], "to wait for `service_account`");
    need(waits_for("image_pull_secrets"), "", "secrets", &["get"], "to wait for `image_pull_secrets`");
    let makes_namespaces = is_cluster_wide && is_on("namespace_per_job");
    need(makes_namespaces, "", "namespaces", &["create", "delete"], "for `namespace_per_job`");
    let budgets = of_values("pod_disruption_budget");
    need(budgets, "policy", "poddisruptionbudgets", &["create"], "for `pod_disruption_budget`");
    need(of_values("autoscaler"), "apps", "deployments", &["create", "get", "update"], "for `autoscaler`");
    needs
}
