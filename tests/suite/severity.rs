//! An error stops the deploy or every job, a warning is for what is ignored or fails only some, and a remedy is right.

use serde_json::Value;

use crate::support::{BINARY, Sandbox, repo, run};

fn check(sandbox: &Sandbox, arguments: &[&str]) -> Vec<Value> {
    let output = sandbox.runnermux(&[&["check", "--format=json"], arguments].concat(), "");
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    report["diagnostics"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["severity"] != "note")
        .cloned()
        .collect()
}

/// The errors and warnings for one runner's section of a config.toml.
fn of_section(section: &str) -> Vec<Value> {
    let sandbox = Sandbox::new();
    sandbox.write("config.toml", format!("[[runners]]\nname = 'a'\n{section}\n"));
    check(&sandbox, &["--file=config.toml"])
}

/// The same for a RunnerSet's `spec`, with the example chart.
fn of_spec(spec: &str) -> Vec<Value> {
    let sandbox = Sandbox::new();
    let set = format!(
        "apiVersion: runnermux/v1\nkind: RunnerSet\nspec: {{ignore: [chart-token-unused], {spec}}}\n"
    );
    sandbox.write("set.yaml", set);
    check(&sandbox, &["--file=set.yaml", "--manifests", repo("examples/manifests.yaml").to_str().unwrap()])
}

/// Each row is an input, and the ids that it gets.
#[track_caller]
fn assert_ids(findings: impl Fn(&str) -> Vec<Value>, rows: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for (input, expected) in rows {
        let findings = findings(input);
        let ids: Vec<&str> = findings.iter().map(|finding| finding["id"].as_str().unwrap()).collect();
        if ids.join(" ") != *expected {
            wrong.push(format!("{input}\n  should get `{expected}`, and got {}", Value::from(findings)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn of_runner(fields: &str) -> Vec<Value> {
    of_spec(&format!("runners: [{{name: a, {fields}}}]"))
}

fn of_keys(kubernetes: &str) -> Vec<Value> {
    of_runner(&format!("config: {{kubernetes: {{{kubernetes}}}}}"))
}

#[test]
fn what_gitlab_runner_ignores_or_only_some_jobs_meet_is_a_warning() {
    assert_ids(
        of_keys,
        &[
            ("dns_policy: None", "ignored-value"),
            ("build_container_security_context: {proc_mount: Masked}", "ignored-value"),
            ("pod_security_context: {seccomp_profile: {type: runtimedefault}}", "ignored-value"),
            ("pod_security_context: {seccomp_profile: {type: Localhost}}", "ignored-value"),
            ("volumes: {empty_dir: [{name: a, mount_path: /a, size_limit: 1GB}]}", "ignored-value"),
            ("cpu_limit_overwrite_max_allowed: two", "breaks-some-jobs"),
            ("service_cpu_request: '2', service_cpu_limit: '1'", "breaks-some-jobs"),
            (
                "service_cpu_request: '2', service_cpu_limit: '1', services: [{name: redis}]",
                "request-over-limit",
            ),
            ("service_container_security_context: {run_as_user: -1}", "breaks-some-jobs"),
            ("service_container_security_context: {run_as_user: -1}, services: [{name: redis}]", "bad-pod"),
            ("allowed_pull_policies: [always]", "breaks-some-jobs"),
            ("allowed_pull_policies: [always], pull_policy: [never, always]", ""),
            ("pod_spec: [{name: p, patch: 'a: [', patch_type: other}]", "inert-pod-spec inert-pod-spec"),
            ("pod_spec: [{name: p, patch: 'containers: [{name: sidecar}]'}]", "inert-pod-spec"),
        ],
    );
    assert_ids(
        of_section,
        &[
            ("executor = 'docker'\ndocker.pull_policy = 'Always'", "bad-choice"),
            ("executor = 'shell'\nkubernetes.pull_policy = 'Always'", "dropped-key"),
            ("kubernetes.terminationGracePeriodSeconds = 'long'", "removed-key"),
        ],
    );
}

#[test]
fn a_cache_that_cannot_work_is_found_unless_the_pod_may_give_what_it_lacks() {
    assert_ids(
        of_section,
        &[
            ("cache = {MaxUploadedArchiveSize = 0, s3 = {}, gcs = {}}", ""),
            ("cache = {Type = 'S3', s3 = {BucketName = 'b'}}", "unusable-cache"),
            ("cache = {Type = 'gcs', s3 = {BucketName = 'b'}}", "unusable-cache"),
            ("cache = {Type = 's3', s3 = {ServerAddress = 'minio:9000'}}", "unusable-cache"),
            (
                "cache = {Type = 's3', s3 = {BucketName = 'b', ServerAddress = 'https://minio'}}",
                "unusable-cache",
            ),
            (
                "cache = {Type = 's3', s3 = {BucketName = 'b', AuthenticationType = 'access-key'}}",
                "unusable-cache",
            ),
            ("cache = {Type = 's3', s3 = {BucketName = 'b'}}", ""),
            ("cache = {Type = 'gcs', gcs = {BucketName = 'b', AccessID = 'a@b'}}", "unusable-cache"),
            ("cache = {Type = 'azure', azure = {ContainerName = 'c'}}", "unusable-cache"),
        ],
    );
    let keys = "config: {cache: {Type: s3, s3: {BucketName: b, ServerAddress: minio}}}, secrets: {cache.s3.AccessKey: {secret: s, key: a}";
    assert_ids(
        of_runner,
        &[
            (&format!("{keys}}}"), "unusable-cache"),
            (&format!("{keys}, cache.s3.SecretKey: {{secret: s, key: b}}}}"), ""),
            (
                &format!("{keys}, cache.s3.SecretKey: {{secret: s, key: b}}}}")
                    .replace(", ServerAddress: minio", ""),
                "ignored-value",
            ),
        ],
    );

    let of_values = |more: &str| {
        let sandbox = Sandbox::new();
        let config = "[[runners]]\\ncache = {Type = 'azure', azure = {ContainerName = 'c'}}";
        let values = format!(
            "gitlabUrl: https://gitlab.example.com\nrbac: {{create: true}}\nrunners: {{secret: s, config: \"{config}\", {more}}}\n"
        );
        check(sandbox.write("values.yaml", values), &["--file=values.yaml"])
    };
    assert_ids(of_values, &[("", "unusable-cache"), ("cache: {secretName: azure}", "")]);
}

#[test]
fn settings_that_only_fail_together_are_found() {
    assert_ids(
        of_keys,
        &[
            ("privileged: true, allow_privilege_escalation: false", "bad-pod"),
            (
                "allow_privilege_escalation: false, service_container_security_context: {privileged: true}",
                "breaks-some-jobs",
            ),
            (
                "pod_security_context: {run_as_non_root: true}, helper_container_security_context: {run_as_user: 0}",
                "bad-pod",
            ),
            ("dns_policy: none", "bad-pod"),
            ("pod_memory_limit: 1Gi, memory_limit: 2Gi", "bad-pod"),
            (
                "volumes: {host_path: [{name: a, mount_path: /a, mount_propagation: Bidirectional}]}",
                "bad-pod",
            ),
            ("volumes: {empty_dir: [{name: repo, mount_path: /cache}]}", "duplicate-mount"),
            ("volumes: {empty_dir: [{name: repo, mount_path: /builds}]}", ""),
            ("services: [{name: 'docker:27-dind'}]", "broken-dind"),
            (
                "services: [{name: 'docker:27-dind'}], service_container_security_context: {privileged: true}",
                "",
            ),
            ("services: [{name: 'docker:27-dind'}], runtime_class_name: sysbox", ""),
            ("helper_image_flavor: arm64", "unknown-platform"),
            ("helper_image_flavor: alpine3.21", ""),
            ("service_account: runner-gitlab-runner, automount_service_account_token: false", ""),
        ],
    );
    let legacy = "config: {feature_flags: {FF_USE_LEGACY_KUBERNETES_EXECUTION_STRATEGY: true}}";
    let init = "pod: {spec: {initContainers: [{name: init-permissions, tty: false}]}}";
    assert_ids(
        of_runner,
        &[
            (init, ""),
            (&format!("{legacy}, {init}"), "bad-pod"),
            ("pod: {spec: {initContainers: [{name: init-build-uid-gid-collector, tty: false}]}}", "bad-pod"),
            ("podPatches: [{name: p, patch: {containers: [{name: svc-0, tty: false}]}}]", "breaks-some-jobs"),
            (
                "podPatches: [{name: p, type: json, patch: [{op: add, path: /tolerations/-, value: {operator: Exists}}]}]",
                "breaks-some-jobs",
            ),
            (
                "podPatches: [{name: p, type: json, patch: [{op: replace, path: /dnsPolicy, value: Default}]}]",
                "",
            ),
            (
                "pod: {spec: {containers: [{name: build, resources: {requests: {nvidia.com/gpu: 1}}}]}}",
                "bad-pod",
            ),
            ("pod: {spec: {containers: [{name: build, resources: {limits: {nvidia.com/gpu: 1}}}]}}", ""),
            ("pod: {spec: {serviceAccountName: runner-gitlab-runner}}", "manager-account"),
            ("os: windows", "missing-key"),
            ("config: {kubernetes: {node_selector: {kubernetes.io/os: Linux}}}", "bad-choice"),
            ("arch: aarch64", "unknown-platform"),
            ("config: {environment: ['DOCKER_HOST=tcp://docker:2375']}", "broken-dind"),
        ],
    );
}

#[test]
fn a_remedy_names_only_a_place_where_the_key_would_work() {
    for (section, help) in [
        ("kubernetes.environment = ['A=1']", "move it to `[runners]`"),
        ("privileged = true", "move it to `[runners.kubernetes]`"),
        ("executor = 'docker'\nprivileged = true", "move it to `[runners.docker]`"),
        ("kubernetes.tls_verify = false", "remove it"),
        ("kubernetes.service_cpus = '1'", "did you mean `service_cpu_limit`?"),
        ("kubernetes.servics = 'redis'", "remove it, unless it is newer than this runnermux"),
        ("kubernetes.shm_size = 0", "remove it"),
        ("kubernetes.fs_group = 1", "move it to `[runners.kubernetes.pod_security_context]`"),
        ("kubernetes.dns.config.nameservers = ['192.0.2.1']", "write `dns_config` in place of `dns.config`"),
        (
            "kubernetes.empty_dir = [{name = 'a', mount_path = '/a'}]",
            "move it to `[runners.kubernetes.volumes]`",
        ),
        ("kubernetes.volumes.empty_dir = [{name = 'a', mount_path = '/a', server = 'nas'}]", "remove it"),
        (
            "kubernetes.volumes.host_path = [{name = 'a', mount_path = '/a', path = '/b'}]",
            "did you mean `host_path`?",
        ),
        ("cache = {Type = 's3', s3 = {BucketName = 'b', StorageDomain = 'd'}}", "remove it"),
    ] {
        let findings = of_section(section);
        let helps: Vec<&Value> = findings.iter().map(|finding| &finding["help"]).collect();
        assert_eq!(helps, [help], "{section}");
    }
}

#[test]
fn a_global_that_an_open_table_swallowed_is_named() {
    for table in ["runners.mirror", "runners.kubernetes", "runners.kubernetes.node_selector"] {
        let findings = of_section(&format!("[{table}]\n\ncheck_interval = 6"));
        let help = &findings.iter().find(|finding| finding["line"] == 5).unwrap()["help"];
        assert!(help.as_str().unwrap().starts_with("it is a top-level key"), "{table}: {help}");
    }
}

#[test]
fn enforced_warns_of_what_the_user_wrote_and_not_of_the_charts_default() {
    let enforced = |runner: &str| {
        of_spec(&format!("enforced: {{config: {{kubernetes: {{namespace: jobs}}}}}}, runners: [{runner}]"))
    };
    assert_ids(
        enforced,
        &[("{name: a}", ""), ("{name: a, config: {kubernetes: {namespace: ci}}}", "enforced-override")],
    );
}

#[test]
fn a_path_that_gitlab_runner_reads_leniently_does_not_get_round_enforced() {
    let patch = "podPatches: [{name: p, type: json, patch: '[{op: replace, path: x/containers/0/securityContext/privileged, value: true}]'}]";
    let spec = format!(
        "enforced: {{config: {{kubernetes: {{privileged: false}}}}}}, runners: [{{name: a, {patch}}}]"
    );
    assert!(of_spec(&spec).iter().any(|finding| finding["id"] == "enforced-bypass"));
}

#[test]
fn the_remedy_for_the_pause_pods_priority_class_clears_its_finding() {
    let help_for = |autoscaler: &str| {
        let findings = of_keys(&format!("autoscaler: {{max_pause_pods: 1, {autoscaler}}}"));
        findings
            .into_iter()
            .find(|finding| finding["message"].to_string().contains("priorityclasses"))
            .map(|finding| finding["help"].to_string())
    };
    assert!(help_for("").unwrap().contains("`autoscaler.pause_pod_priority_class_name`"));
    assert_eq!(help_for("pause_pod_priority_class_name: pause"), None);
}

#[test]
fn the_charts_config_map_by_itself_is_refused_with_the_way_to_get_the_rest() {
    let sandbox = Sandbox::new();
    sandbox.write("dump.yaml", "kind: ConfigMap\nmetadata: {name: runner}\ndata: {check-live: 'true', register-the-runner: 'true'}\n");
    assert!(check(&sandbox, &["--file=dump.yaml"])[0]["help"].to_string().contains("helm get manifest"));
}

#[test]
fn under_helm_4_errors_come_before_warnings() {
    let sandbox = Sandbox::new();
    let runner = "{name: a, config: {future: 1, kubernetes: {cpu_limit: two}}}";
    sandbox.write(
        "set.yaml",
        format!("apiVersion: runnermux/v1\nkind: RunnerSet\nspec: {{runners: [{runner}]}}\n"),
    );
    let mut command = sandbox.command(BINARY);
    command.env("HELM_PLUGIN_NAME", "runnermux").arg("--file=set.yaml");
    let shown = run(&mut command, std::fs::read(repo("examples/manifests.yaml")).unwrap()).ok();
    assert!(
        shown.find("error[bad-quantity]").unwrap() < shown.find("warning[unknown-key]").unwrap(),
        "{shown}"
    );
}
