//! What a job can reach of the manager: its service account, and its namespace.

use crate::base::diagnostic::{Id, Report};
use crate::base::node::Node;
use crate::model::{Fleet, Runner};

fn runs_beside_the_manager(runner: &Runner, fleet: &Fleet) -> bool {
    let Some(kubernetes) = runner.kubernetes() else { return false };
    let is_templated = kubernetes.str_at("namespace").is_some_and(|name| name.contains(".Release.Namespace"));
    is_templated || fleet.namespace.is_some() && runner.local_namespace() == fleet.namespace.as_deref()
}

/// The manager's service account. Values tell it only if they name it, or the release.
fn managers_account(fleet: &Fleet) -> Option<&str> {
    let release = fleet.release()?;
    let Some(values) = release.values.as_ref().filter(|_| release.objects.is_none()) else {
        return Some(&release.rbac.account);
    };
    let named = ["serviceAccount.name", "rbac.serviceAccountName"]
        .iter()
        .find_map(|path| values.str_at(path).filter(|name| !name.is_empty()));
    let is_created = values.is_true("rbac.create") || values.is_true("serviceAccount.create");
    named.or(release.name.as_deref().filter(|_| is_created))
}

pub fn runner(runner: &Runner, fleet: &Fleet, report: &mut Report) {
    let Some(kubernetes) = runner.kubernetes() else { return };
    let patched = |field: &str| runner.patch_bodies().filter_map(|(_, body)| body.get(field)).last();
    let Some(account) = patched("serviceAccountName").or(kubernetes.get("service_account")) else { return };
    let mounts_token =
        patched("automountServiceAccountToken").or(kubernetes.get("automount_service_account_token"));
    if account.as_str().is_some_and(|name| !name.is_empty() && Some(name) == managers_account(fleet))
        && mounts_token.and_then(Node::as_bool) != Some(false)
        && runs_beside_the_manager(runner, fleet)
    {
        let help = "give jobs a service account of their own, or remove this line";
        report.add(Id::ManagerAccount, account.place(), "jobs run as the manager's service account", help);
    }
}

pub fn fleet(fleet: &Fleet, report: &mut Report) {
    // What we cannot see of the chart's values may name another namespace.
    if fleet.release().is_none_or(|release| !release.unknown().is_empty()) {
        return;
    }
    let mut beside = fleet.runners.iter().filter(|runner| runs_beside_the_manager(runner, fleet));
    let Some(first) = beside.next() else { return };
    let message = match beside.count() {
        0 => format!("the jobs of `{}` run in the manager's namespace", first.name.value),
        others => {
            format!("the jobs of `{}` and {others} more run in the manager's namespace", first.name.value)
        }
    };
    let help = "create a namespace for jobs, and name it in `kubernetes.namespace`";
    report.add(Id::ManagerNamespace, first.name.span, message, help);
}
