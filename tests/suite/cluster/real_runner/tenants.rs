//! Two tenants on one manager, with real jobs.

use serde_json::{Value, json};

use crate::cluster::jobs::UNTIL_TOLD;
use crate::cluster::release::Release;
use crate::cluster::tenants::tenant;

fn deploy(release: &Release, spec: Value, runners: &[&str], pipelines: &Value) {
    release.add_runners(runners);
    for runner in runners {
        release.claim(runner, &json!({"gitlab": {"groupId": 1}, "pipelines": pipelines}));
    }
    release.deploy_with_claims(spec);
}

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn each_tenant_has_its_own_namespace_account_and_directory() {
    let release = Release::new("apart");
    // Both volumes are one directory of the node, as two claims on one file server would be.
    for name in ["apart-a", "apart-b"] {
        release.apply(json!({
            "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
            "spec": {
                "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteMany"], "storageClassName": "apart",
                "hostPath": {"path": "/run/apart", "type": "DirectoryOrCreate"},
            },
        }));
    }
    let spec = json!({
        "storage": {"size": "1Gi", "storageClass": "apart"},
        "tenants": {"web": tenant("apart-web", 2, Value::Null), "data": tenant("apart-data", 2, Value::Null)},
    });
    deploy(&release, spec, &["web-a", "data-a"], &json!({"sharedPersistentMountPoints": ["/cache"]}));

    for tenant in ["web", "data"] {
        let script = format!(
            "test -z \"$(ls -A /cache)\"\ntouch /cache/{tenant}\ntest ! -e /var/run/secrets/kubernetes.io"
        );
        let job = release.start_long_job(&format!("{tenant}-a"), &script);
        let (pod, namespace) = (release.pod_of(job), format!("apart-{tenant}"));
        assert_eq!(
            [&pod["metadata"]["namespace"], &pod["spec"]["serviceAccountName"]],
            [namespace.as_str(), "runnermux-jobs"]
        );
        release.finish(job);

        // It may do only what any account may, such as ask who it is.
        let rights = |account: &str, within: &str| {
            let listed = release
                .kubectl(&[
                    "auth",
                    "can-i",
                    "--list",
                    "--as",
                    &format!("system:serviceaccount:{account}"),
                    "--namespace",
                    within,
                ])
                .ok();
            listed.lines().map(str::to_owned).collect::<std::collections::BTreeSet<String>>()
        };
        for within in ["apart", "apart-web", "apart-data"] {
            assert_eq!(
                rights(&format!("{namespace}:runnermux-jobs"), within),
                rights("nowhere:nobody", within)
            );
        }
        let secrets = [
            "auth",
            "can-i",
            "get",
            "secrets",
            "--as",
            &format!("system:serviceaccount:{namespace}:runnermux-jobs"),
        ];
        assert_eq!(release.kubectl(&secrets).stdout.trim(), "no");
    }
    release.passes(release.queue("web-a", "test \"$(ls -A /cache)\" = web"));

    release.helm(&["uninstall", "runner"]).ok();
    assert_eq!(release.get(&["namespace", "apart-web"])["status"]["phase"], "Active");
}

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn a_job_over_the_quota_waits_and_then_passes() {
    let release = Release::alone("helm4", "quota");
    // Room for one pod, whose two containers get the default request.
    let spec = json!({"tenants": {"web": tenant("quota-web", 2, json!({"requests.cpu": "300m"}))}});
    deploy(&release, spec, &["web-a"], &json!({}));

    let first = release.start_long_job("web-a", "true");
    let second = release.queue("web-a", "true");
    release.wait_until("the second job to be taken", || release.gitlab.job(second).status != "pending");
    // Without the retries it fails at once, and with gitlab-runner's own after five refusals.
    let refusals = || {
        let metrics = release.kubectl(&["get", "--raw=/metrics"]).ok();
        let parts =
            ["apiserver_request_total{code=\"403\"", "dry_run=\"\"", "resource=\"pods\"", "verb=\"POST\""];
        let series = metrics.lines().filter(|line| parts.iter().all(|part| line.contains(part)));
        series.map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap()).sum::<u64>()
    };
    let before = refusals();
    release
        .wait_until("eight refusals", || refusals() >= before + 8 || release.gitlab.job(second).has_ended());
    let waiting = release.gitlab.job(second);
    assert_eq!(waiting.status, "running", "{}", waiting.log());
    assert_eq!(release.get(&["pods", "--namespace=quota-web"])["items"].as_array().unwrap().len(), 1);

    release.finish(first);
    release.passes(second);
}

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn a_tenant_that_floods_its_runners_leaves_the_other_its_share() {
    let release = Release::new("flood");
    let spec = json!({
        "global": {"concurrent": 4},
        "allow": ["long-polling"],
        "tenants": {"web": tenant("flood-web", 2, Value::Null), "data": tenant("flood-data", 2, Value::Null)},
    });
    deploy(&release, spec, &["web-a", "web-b", "data-a"], &json!({}));

    let flood: Vec<u64> =
        ["web-a", "web-b"].repeat(10).iter().map(|runner| release.queue(runner, UNTIL_TOLD)).collect();
    let taken = || flood.iter().filter(|job| release.gitlab.job(**job).status != "pending").count();
    release.wait_until("the flood", || taken() >= 2);

    let own = [release.start_long_job("data-a", "true"), release.start_long_job("data-a", "true")];
    assert_eq!(taken(), 2);
    for job in own {
        release.finish(job);
    }
    assert_eq!(taken(), 2);
    release.gitlab.state().jobs.clear();
    release.kubectl(&[
        "delete",
        "pods",
        "--all",
        "--grace-period=1",
        "--wait=false",
        "--namespace=flood-web",
    ]);
}
