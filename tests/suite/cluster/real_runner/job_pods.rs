//! What a runner's fields promise, proved by a job from inside its pod.

use serde_json::{Value, json};

use crate::cluster::jobs::UNTIL_TOLD;
use crate::cluster::release::{Release, chart, node_address, token};
use crate::support::objects;

/// Lists where the real pod is not as the model says. The API server and the job may add fields.
fn differences(path: &str, model: &Value, real: &Value, found: &mut Vec<String>) {
    match (model, real) {
        (Value::Object(fields), _) => {
            for (name, value) in fields.iter().filter(|(name, _)| *name != "generateName") {
                differences(&format!("{path}.{name}"), value, &real[name], found);
            }
        }
        (Value::Array(items), _) => {
            // Admission adds the service account's token and two tolerations, and a job its variables.
            let is_added = |item: &&Value| {
                item["name"].as_str().is_some_and(|name| name.starts_with("kube-api-access"))
                    || item["key"].as_str().is_some_and(|key| key.starts_with("node.kubernetes.io/"))
                    || path.ends_with(".env") && !items.iter().any(|known| known["name"] == item["name"])
            };
            let real: Vec<&Value> =
                real.as_array().into_iter().flatten().filter(|item| !is_added(item)).collect();
            if real.len() != items.len() {
                found.push(format!("{path}: {model} is really {}", json!(real)));
            }
            for (index, (model, real)) in items.iter().zip(real).enumerate() {
                differences(&format!("{path}[{index}]"), model, real, found);
            }
        }
        (Value::String(text), Value::String(_)) if text.contains("job-variable") => {}
        _ if model != real => found.push(format!("{path}: {model} is really {real}")),
        _ => {}
    }
}

/// Runs a job that must pass, and holds its pod to `explain --pod`. Returns the pod and the log.
#[track_caller]
fn prove(release: &Release, runner: &str, script: &str) -> (Value, String) {
    let job = release.start_long_job(runner, script);
    let real = release.pod_of(job);
    let manifests = release.helm(&["template", "runner", &chart(), "--values=values.json"]).ok();
    let arguments = ["explain", runner, "--pod", "--file=set.json", "--manifests=-"];
    let model = objects(&release.host.0.runnermux(&arguments, manifests).ok()).remove(0);

    let mut found = Vec::new();
    differences("pod", &model, &real, &mut found);
    assert_eq!(found, [""; 0], "explain --pod is wrong about {runner}");
    (real, release.finish(job))
}

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn a_generated_role_serves_jobs_whatever_flags_they_set() {
    let release = Release::new("role");
    let jobs = release.create_namespace("role-jobs");
    release.add_runners(&["away"]);
    release.deploy(json!({"runners": [{"name": "away", "config": {"kubernetes": {"namespace": jobs}}}]}));

    prove(&release, "away", "grep -x role-jobs /var/run/secrets/kubernetes.io/serviceaccount/namespace");
    let flags = [
        "FF_PRINT_POD_EVENTS",
        "FF_USE_LEGACY_KUBERNETES_EXECUTION_STRATEGY",
        "FF_KUBERNETES_HONOR_ENTRYPOINT",
    ];
    let jobs = flags.map(|flag| {
        release.gitlab.queue(&token("away"), json!({"script": "true", "variables": {flag: "true"}}))
    });
    for job in jobs {
        let log = release.passes(job);
        assert!(!log.contains("forbidden"), "{log}");
    }
    release.wait_until_no_job_pod_is_left(&["role-jobs"]);
}

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn pod_and_pod_patches_shape_the_jobs_pod() {
    let release = Release::new("shaped");
    release.add_runners(&["shaped"]);
    let mount = json!([{"name": "notes", "mountPath": "/notes"}]);
    let labels = json!({"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]});
    let pod = json!({
        "metadata": {"labels": {"team": "ml"}},
        "spec": {
            "containers": [
                {
                    "name": "build",
                    "resources": {"limits": {"memory": "96Mi"}},
                    "volumeMounts": [mount[0], {"name": "own", "mountPath": "/own"}],
                },
                {
                    "name": "sidecar",
                    "image": "localhost/job:1",
                    "command": ["sh", "-c", "echo from-the-sidecar >/notes/note; trap exit TERM; sleep 600 & wait"],
                    "volumeMounts": mount,
                },
            ],
            "tolerations": [{"key": "spot", "operator": "Exists", "effect": "NoSchedule"}],
            "volumes": [{"name": "notes", "emptyDir": {}}, {"name": "own", "downwardAPI": labels}],
        },
    });
    let alias = json!([{"ip": "192.0.2.7", "hostnames": ["patched.invalid"]}]);
    let patches = json!([
        {"name": "alias", "type": "merge", "patch": {"hostAliases": alias}},
        {"name": "host", "type": "json", "patch": [{"op": "add", "path": "/hostname", "value": "named"}]},
    ]);
    release.deploy(json!({"runners": [{"name": "shaped", "pod": pod, "podPatches": patches}]}));

    let script = "grep from-the-sidecar /notes/note\n\
                  grep 'team=\"ml\"' /own/labels\n\
                  grep -x 100663296 /sys/fs/cgroup/memory/memory.limit_in_bytes\n\
                  grep patched.invalid /etc/hosts\n\
                  test $(hostname) = named";
    prove(&release, "shaped", script);
}

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn a_secret_reaches_the_job_as_text() {
    let release = Release::new("secrets");
    release.add_runners(&["a"]);
    let text = "it's \"$HOME\" ${CI} $$ $(id) `id` \\n\\ é\nsecond line";
    release.set_secret("jobs", "deploy", text);
    let secrets = json!({"environment.DEPLOY": {"secret": "jobs", "key": "deploy"}});
    release.deploy(json!({"runners": [{"name": "a", "secrets": secrets}]}));

    let (_, log) = prove(&release, "a", "printf %s \"$DEPLOY\" | od -An -v -tx1 | tr -d ' \\n'; echo");
    let hex: String = text.bytes().map(|byte| format!("{byte:02x}")).collect();
    assert!(log.lines().any(|line| line.ends_with(&hex)), "no {hex} in\n{log}");
}

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn a_runner_with_the_ca_reaches_a_gitlab_behind_tls_and_one_without_does_not() {
    let release = Release::new("tls");
    release.add_runners(&["trusts", "doubts"]);
    let (url, ca) = release.gitlab.listen_with_tls(node_address());
    release.apply(
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "ca"}, "data": {"ca.crt": ca}}),
    );
    let pod = release.deploy(json!({
        "defaults": {"config": {"url": url}},
        "runners": [{"name": "trusts", "ca": {"configMap": "ca"}}, {"name": "doubts"}],
    }));

    prove(&release, "trusts", "grep 'BEGIN CERTIFICATE' \"$CI_SERVER_TLS_CA_FILE\"");
    release.wait_for_states(&pod, &["doubts: GitLab unreachable"]);
}

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn directories_are_shared_and_kept_and_limits_dropped() {
    let release = Release::new("dirs");
    release.add_runners(&["writer", "reader"]);
    release.apply(json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "dirs"},
        "spec": {
            "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteMany"], "storageClassName": "dirs",
            "hostPath": {"path": "/run/dirs", "type": "DirectoryOrCreate"},
        },
    }));
    let jobs = json!({"persistentDirs": ["/kept"], "sharedDirs": ["/shared"], "dropLimits": true});
    release.deploy(json!({
        "storage": {"size": "1Gi", "storageClass": "dirs"},
        "defaults": {"config": {"kubernetes": {"memory_limit": "96Mi"}}},
        "runners": [{"name": "writer", "jobs": jobs}, {"name": "reader", "jobs": jobs}],
    }));

    let unlimited = "test $(cat /sys/fs/cgroup/memory/memory.limit_in_bytes) -gt 100663296";
    prove(&release, "writer", &format!("{unlimited}\necho one >/kept/file\necho one >/shared/file"));
    prove(&release, "reader", "grep one /kept/file\ntest -d /shared\ntest ! -e /shared/file");

    let service = json!({"name": "localhost/job:1", "alias": "db", "command": ["sh", "-c", "touch /shared/up; sleep 600"]});
    let script = "for _ in 1 2 3 4 5; do [ -f /shared/up ] || sleep 1; done; test -f /shared/up";
    release.passes(release.gitlab.queue(&token("reader"), json!({"script": script, "services": [service]})));
}

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn only_a_job_with_services_waits_for_them() {
    let release = Release::new("delay");
    release.add_runners(&["a"]);
    let config = json!({"pre_build_script": "touch /tmp/before"});
    release.deploy(json!({"runners": [{"name": "a", "jobs": {"serviceDelay": 3600}, "config": config}]}));
    prove(&release, "a", "test -f /tmp/before");

    release
        .change(json!({"runners": [{"name": "a", "jobs": {"serviceDelay": 20, "sharedDirs": ["/shared"]}}]}));
    let command = ["sh", "-c", "date +%s >/shared/started; sleep 600"];
    let service = json!({"name": "localhost/job:1", "alias": "db", "command": command});
    let script = "test $(($(date +%s) - $(cat /shared/started))) -ge 20";
    release.passes(release.gitlab.queue(&token("a"), json!({"script": script, "services": [service]})));
}

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn the_timeout_ends_a_job_whatever_the_pipeline_says() {
    let release = Release::new("timeout");
    release.add_runners(&["a"]);
    release.deploy(json!({"runners": [{"name": "a", "jobs": {"timeout": 45}}]}));
    let (pod, _) = prove(&release, "a", "true");
    assert_eq!(pod["spec"]["activeDeadlineSeconds"], 45);

    let endless = release.start("a", json!({"script": UNTIL_TOLD}));
    assert_eq!(release.wait_for_end(endless).status, "failed");
}
