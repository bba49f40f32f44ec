//! `pod`, `podPatches`, and `enforced` against them.

use serde_json::json;

use crate::support::fleet::*;
use crate::support::{Sandbox, golden, objects, repo};

#[test]
fn what_a_job_may_override_becomes_a_plain_key_and_the_rest_a_patch() {
    let rendered = render(
        "runners:
- name: gpu
  pod:
    metadata: {labels: {team: ml}}
    spec:
      serviceAccountName: trainer
      tolerations: [{key: gpu, operator: Exists, effect: NoSchedule}, {key: pool, value: ci}]
      containers:
      - {name: build, image: cuda, resources: {limits: {cpu: 2, nvidia.com/gpu: 1}}}
      - {name: helper, resources: {requests: {memory: 64Mi}}}",
    );
    let mut kubernetes = rendered.runner("gpu")["kubernetes"].clone();
    assert_eq!(kubernetes["pod_spec"].take()[0]["patch_type"], "strategic");
    assert_eq!(
        kubernetes,
        json!({
            "namespace": "ci", "image": "cuda", "cpu_limit": "2", "helper_memory_request": "64Mi", "service_account": "trainer",
            "pod_labels": {"team": "ml"}, "node_tolerations": {"gpu": "NoSchedule", "pool=ci": ""}, "pod_spec": null,
        })
    );
    assert_eq!(
        rendered.pod_patches("gpu"),
        [json!({"containers": [{"name": "build", "resources": {"limits": {"nvidia.com/gpu": 1}}}]})]
    );
    assert_eq!(
        rendered.runner("gpu")["feature_flags"],
        json!({"FF_USE_ADVANCED_POD_SPEC_CONFIGURATION": true})
    );
}

#[test]
fn pods_merge_by_kubernetes_rules_and_take_turns_with_plain_keys() {
    let rendered = render(
        "defaults:
  config: {kubernetes: {cpu_limit: '1'}}
  pod:
    spec:
      priorityClassName: low
      tolerations: [{key: a, operator: Exists}]
      containers: [{name: build, image: base, env: [{name: A, value: '1'}]}, {name: proxy, image: proxy}]
runners:
- name: a
  config: {kubernetes: {image: own, priority_class_name: high}}
  pod:
    spec:
      tolerations: [{key: b, operator: Exists}, {key: c, operator: Exists, effect: NoExecute, tolerationSeconds: 5}]
      containers: [{name: build, resources: {limits: {cpu: 4}}, env: [{name: B, value: '2'}]}, {name: proxy, $patch: delete}]
- {name: b, pod: null}",
    );
    let kubernetes = &rendered.runner("a")["kubernetes"];
    assert_eq!(
        [&kubernetes["image"], &kubernetes["cpu_limit"], &kubernetes["priority_class_name"]],
        ["own", "4", "high"]
    );
    assert_eq!(kubernetes["node_tolerations"], json!({"b": ""}));
    let tolerations = json!([{"key": "b", "operator": "Exists"}, {"key": "c", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5}]);
    let containers =
        json!([{"name": "build", "env": [{"name": "B", "value": "2"}, {"name": "A", "value": "1"}]}]);
    assert_eq!(rendered.pod_patches("a"), [json!({"tolerations": tolerations, "containers": containers})]);
    assert!(rendered.pod_patches("b").is_empty());
}

#[test]
fn mistakes_in_a_pod_are_refused_at_their_place() {
    let cases = [
        (
            "config: {kubernetes: {image: a}}\n  pod: {spec: {containers: [{name: build, image: b}]}}",
            "set both in `pod` and by a plain key",
        ),
        ("arch: arm64\n  pod: {spec: {nodeSelector: {kubernetes.io/arch: amd64}}}", "by its key"),
        ("pod: {spec: {containers: [{name: biuld}]}}", "did you mean `build`?"),
        ("pod: {spec: {containers: [{image: x}]}}", "needs `name`"),
        ("pod: {spec: {hostNetwork: 'true'}}", "`hostNetwork` must be true or false"),
        (
            "pod: {spec: {containers: [{name: build, volumeMounts: [{name: dta, mountPath: /d}]}], volumes: [{name: data, emptyDir: {}}]}}",
            "did you mean `data`?",
        ),
        ("pod: {spec: {volumes: [{name: data, hostPath: {type: Directory}}]}}", "needs `path`"),
        ("podPatches: [{name: p, patch: 'a: [b'}]", "invalid YAML"),
        ("podPatches: [{name: p, type: json, patch: {hostname: x}}]", "a list of operations"),
        ("podPatches: [{name: p, patch: {containers: [{name: side}]}}]", "needs an image"),
    ];
    for (fields, cause) in cases {
        let message = with_spec(&[], &format!("runners:\n- name: a\n  {fields}"), &chart()).refused();
        assert!(message.contains(cause) && message.contains("--> set.yaml:"), "{cause}:\n{message}");
    }
}

#[test]
fn pod_patches_of_each_type_follow_the_pod_and_merge_by_name() {
    let rendered = render(
        "defaults:
  podPatches: [{name: one, patch: {hostname: a}}, {name: two, patch: 'subdomain: b'}]
runners:
- name: a
  podPatches:
  - {name: one, type: merge, patch: {hostIPC: false}}
  - {name: two, $patch: delete}
  - {name: three, type: json, patch: [{op: add, path: /hostPID, value: false}]}",
    );
    assert_eq!(
        rendered.pod_patches("a"),
        [json!({"hostIPC": false}), json!([{"op": "add", "path": "/hostPID", "value": false}])]
    );
    assert_eq!(rendered.runner("a")["kubernetes"]["pod_spec"][0]["patch_type"], "merge");
}

#[test]
fn nothing_gets_round_an_enforced_setting() {
    let enforced = "enforced:\n  config:\n    kubernetes: {privileged: false, service_account: jobs, cpu_limit: '2', volumes: {host_path: null}}\nrunners:\n- name: a\n  ";
    let privileged = "securityContext: {privileged: true}";
    let ways = [
        format!("pod: {{spec: {{containers: [{{name: build, {privileged}}}]}}}}"),
        format!("pod: {{spec: {{initContainers: [{{name: x, image: x, {privileged}}}]}}}}"),
        format!("podPatches: [{{name: p, patch: {{containers: [{{name: svc-3, {privileged}}}]}}}}]"),
        format!("podPatches: [{{name: p, type: merge, patch: {{containers: [{{name: build, image: x, {privileged}}}]}}}}]"),
        "podPatches: [{name: p, type: json, patch: [{op: add, path: /containers/7/securityContext/privileged, value: true}]}]".to_owned(),
        "podPatches: [{name: p, type: json, patch: [{op: add, path: /hostPID, value: true}, {op: move, from: /hostPID, path: /containers/0/securityContext/privileged}]}]".to_owned(),
        "config: {kubernetes: {pod_spec: [{patch: 'containers: [{name: helper, SecurityContext: {PRIVILEGED: true}}]'}]}}".to_owned(),
        "config: {kubernetes: {pod_spec: [{patch_path: /patch.yaml}]}}".to_owned(),
        "template: kubernetes.service_container_security_context.privileged = true".to_owned(),
        "secrets: {kubernetes.build_container_security_context.privileged: {secret: s, key: k}}".to_owned(),
        "podPatches: [{name: p, patch: {serviceAccountName: admin}}]".to_owned(),
        "podPatches: [{name: p, patch: {containers: [{name: build, resources: null}]}}]".to_owned(),
        "pod: {spec: {volumes: [{name: root, hostPath: {path: /}}]}}".to_owned(),
        "config: {kubernetes: {service_account_overwrite_allowed: '.*'}}".to_owned(),
        "config: {kubernetes: {cpu_limit_overwrite_max_allowed: '8'}}".to_owned(),
    ];
    let others = [
        (
            "config: {kubernetes: {cap_add: []}}",
            "pod: {spec: {containers: [{name: x, image: x, securityContext: {capabilities: {add: [SYS_ADMIN]}}}]}}",
        ),
        (
            "config: {kubernetes: {cap_add: [CHOWN]}}",
            "config: {kubernetes: {build_container_security_context: {capabilities: {add: [CHOWN, SYS_ADMIN]}}}}",
        ),
        (
            "config: {kubernetes: {cap_drop: [ALL]}}",
            "config: {kubernetes: {service_container_security_context: {capabilities: {drop: [NET_RAW]}}}}",
        ),
        (
            "config: {kubernetes: {service_cpu_limit: '1'}}",
            "podPatches: [{name: p, patch: {containers: [{name: svc-1, resources: {limits: {cpu: 64}}}]}}]",
        ),
        (
            "config: {kubernetes: {priority_class_name: null}}",
            "pod: {spec: {priorityClassName: system-node-critical}}",
        ),
        (
            "config: {kubernetes: {node_tolerations: null}}",
            "podPatches: [{name: p, patch: {tolerations: [{operator: Exists}]}}]",
        ),
        (
            "config: {kubernetes: {volumes: {host_path: []}}}",
            "pod: {spec: {volumes: [{name: root, hostPath: {path: /}}]}}",
        ),
        // A service with an alias takes no number.
        (
            "config: {kubernetes: {service_cpu_limit: '1'}}",
            "config: {kubernetes: {services: [{name: redis, alias: cache}]}}, \
             podPatches: [{name: p, patch: {containers: [{name: svc-0, resources: {limits: {cpu: 64}}}]}}]",
        ),
        // By index: `scripts` and `logs` are mounted first, and host paths before other volumes.
        (
            "config: {kubernetes: {volumes: {secret: [{name: ca, mount_path: /ca, read_only: true}]}}}",
            "podPatches: [{name: p, type: json, patch: [{op: remove, path: /containers/0/volumeMounts/2}]}]",
        ),
        (
            "config: {kubernetes: {volumes: {host_path: [{name: b, mount_path: /b, read_only: true}]}}}",
            "config: {kubernetes: {volumes: {empty_dir: [{name: a, mount_path: /a}]}}}, \
             podPatches: [{name: p, type: json, patch: [{op: replace, path: /volumes/0, value: {name: b, hostPath: {path: /}}}]}]",
        ),
        ("config: {kubernetes: {pod_spec: null}}", "podPatches: [{name: p, patch: {hostname: x}}]"),
        ("pod: {spec: {hostNetwork: null}}", "podPatches: [{name: p, patch: {hostNetwork: true}}]"),
    ];
    for (enforced, way) in others {
        let message =
            with_spec(&[], &format!("enforced: {{{enforced}}}\nrunners: [{{name: a, {way}}}]"), &chart())
                .stderr;
        assert!(message.contains("error[enforced-bypass]"), "{way}:\n{message}");
        assert_eq!(
            render(&format!(
                "enforced: {{{enforced}}}\nrunners: [{{name: a, pod: {{spec: {{hostname: x}}}}}}]"
            ))
            .stderr,
            ""
        );
    }
    for way in ways {
        assert!(
            with_spec(&[], &format!("{enforced}{way}"), &chart())
                .refused()
                .contains("error[enforced-bypass]"),
            "{way}"
        );
    }
    for plain in [
        "template: kubernetes.privileged = true",
        "secrets: {kubernetes.privileged: {secret: s, key: k}}",
        "pod: {spec: {serviceAccountName: admin}}",
    ] {
        let rendered = render(&format!("{enforced}{plain}"));
        assert_eq!(
            (
                &rendered.runner("a")["kubernetes"]["privileged"],
                &rendered.runner("a")["kubernetes"]["service_account"]
            ),
            (&json!(false), &json!("jobs"))
        );
        assert!(
            rendered.stderr.contains("warning[enforced-override]")
                && !rendered.settings("a").iter().any(|line| line.starts_with("secret")),
            "{plain}"
        );
    }
}

/// Each verdict is that of gitlab-runner 19.3's own executor.
#[test]
fn a_json_patch_applies_to_the_model_where_it_applies_to_the_real_pod() {
    let cases = [
        ("/containers/0/env/-", "{name: A, value: b}", true),
        ("/containers/1/env/-", "{name: A, value: b}", false),
        ("/containers/0/securityContext/capabilities/add", "[CHOWN]", true),
        ("/securityContext/runAsUser", "5", true),
        ("/affinity/podAffinity", "{}", true),
    ];
    for (path, value, applies) in cases {
        let patch = format!("{{name: p, type: json, patch: [{{op: add, path: {path}, value: {value}}}]}}");
        let enforced = "enforced: {config: {kubernetes: {privileged: false, cap_drop: []}}}";
        let output =
            with_spec(&[], &format!("{enforced}\nrunners: [{{name: a, podPatches: [{patch}]}}]"), &chart());
        assert_eq!(output.code == 0, applies, "{path}:\n{}", output.stderr);
    }
}

fn explained(arguments: &[String]) -> String {
    Sandbox::new()
        .runnermux(&[&["explain", "--pod", "--manifests=-"], &strs(arguments)[..]].concat(), chart())
        .ok()
}

#[test]
fn explain_prints_the_pod_and_what_only_a_job_decides() {
    let (_, arguments) = examples().into_iter().find(|(name, _)| *name == "gpu-sidecar").unwrap();
    golden(&repo("tests/goldens/gpu-sidecar/pod.yaml"), &explained(&arguments));
}

#[test]
#[ignore = "needs the API server"]
fn the_pod_of_every_example_passes_a_server_side_dry_run() {
    let sandbox = Sandbox::new();
    let everything =
        vec!["-f".to_owned(), repo("tests/goldens/oddities/every-pod-key.toml").to_str().unwrap().to_owned()];
    let all: String = examples()
        .into_iter()
        .map(|(_, arguments)| arguments)
        .chain([everything])
        .map(|arguments| explained(&arguments))
        .collect();
    let pods = objects(&all);
    for pod in &pods {
        let (namespace, account) = (
            pod["metadata"]["namespace"].as_str().unwrap(),
            pod["spec"]["serviceAccountName"].as_str().unwrap_or("default"),
        );
        let needs = format!(
            "apiVersion: v1\nkind: Namespace\nmetadata: {{name: {namespace}}}\n---\napiVersion: v1\nkind: ServiceAccount\nmetadata: {{name: {account}, namespace: {namespace}}}"
        );
        sandbox.kubectl(&["apply", "--server-side", "-f", "-"], &needs).ok();
    }
    let accepted =
        sandbox.kubectl(&["create", "--dry-run=server", "--validate=strict", "-f", "-"], &all).ok();
    assert!(pods.len() > examples().len() && accepted.lines().count() == pods.len(), "{accepted}");
}

#[test]
fn a_removal_reaches_what_gitlab_runner_itself_puts_in_the_pod() {
    let change = "{volumes: [{name: repo, emptyDir: null, hostPath: {path: /fast}}], initContainers: [{name: init-permissions, $patch: delete}]}";
    for field in [format!("pod: {{spec: {change}}}"), format!("podPatches: [{{name: p, patch: {change}}}]")] {
        assert_eq!(
            render(&format!("runners: [{{name: a, {field}}}]")).pod_patches("a"),
            objects(change),
            "{field}"
        );
    }
}

#[test]
fn the_stronger_layer_wins_whether_it_writes_a_pod_or_a_plain_key() {
    let spec = |defaults: &str, runner: &str| {
        let text = with_spec(
            &["explain", "a", "--pod"],
            &format!("defaults: {{{defaults}}}\nrunners: [{{name: a, {runner}}}]"),
            &chart(),
        )
        .ok();
        objects(&text)[0]["spec"].clone()
    };
    assert!(spec("pod: {spec: {priorityClassName: low}}", "config: {kubernetes: {priority_class_name: null}}")["priorityClassName"].is_null());
    assert!(spec("config: {kubernetes: {priority_class_name: low}}", "pod: {spec: {priorityClassName: null}}")["priorityClassName"].is_null());
    let searches = spec(
        "pod: {spec: {dnsConfig: {searches: [weak]}}}",
        "config: {kubernetes: {dns_config: {searches: [strong]}}}",
    );
    assert_eq!(searches["dnsConfig"]["searches"], json!(["strong"]));
    assert_eq!(
        spec("jobs: {timeout: 3600}", "pod: {spec: {activeDeadlineSeconds: 60}}")["activeDeadlineSeconds"],
        60
    );
}
