//! No job reaches the tokens of the runners.

use super::*;

const MANAGER: &str = "runner-gitlab-runner";
const TOKENS: &str = "runner-gitlab-runner-tokens";

fn with_keys(keys: &str) -> String {
    fleet_with(&format!("config: {{kubernetes: {{{keys}}}}}"))
}

#[test]
fn a_job_neither_has_nor_chooses_the_managers_account() {
    let projected = "volumes: [{name: t, projected: {sources: [{serviceAccountToken: {path: t}}]}}]";
    for spec in [
        with_keys(&format!("service_account: {MANAGER}")),
        with_keys("service_account_overwrite_allowed: '.*'"),
        with_keys("service_account: jobs, service_account_overwrite_allowed: 'gitlab'"),
        with_keys(&format!(
            "namespace: jobs, namespace_overwrite_allowed: '^ci', service_account: {MANAGER}"
        )),
        fleet_with(&format!("pod: {{spec: {{serviceAccountName: {MANAGER}}}}}")),
        fleet_with(&format!("podPatches: [{{name: p, patch: {{serviceAccount: {MANAGER}}}}}]")),
        fleet_with(&format!(
            "podPatches: [{{name: p, type: json, patch: [{{op: add, path: /serviceAccountName, value: {MANAGER}}}]}}]"
        )),
        fleet_with(&format!(
            "pod: {{spec: {{serviceAccountName: {MANAGER}, automountServiceAccountToken: false, {projected}}}}}"
        )),
    ] {
        assert_needs_allow(&spec, "manager-account");
    }
    for keys in [
        format!("namespace: jobs, service_account: {MANAGER}, service_account_overwrite_allowed: '.*'"),
        format!("service_account: {MANAGER}, automount_service_account_token: false"),
        "service_account_overwrite_allowed: '^ci-.*$'".to_owned(),
        "namespace: jobs, namespace_overwrite_allowed: '^team-', service_account_overwrite_allowed: '.*'"
            .to_owned(),
    ] {
        render(&with_keys(&keys));
    }
}

#[test]
fn a_manager_without_an_account_of_its_own_does_not_share_the_default_one() {
    let named = format!("serviceAccountName: {MANAGER}");
    assert!(chart().contains(&named));
    let chart = chart().replace(&named, "serviceAccountName: \"\"");
    assert_refused_on(&chart, "runners: [{name: a}]", "manager-account", true);
    with_spec(&[], "runners: [{name: a, config: {kubernetes: {service_account: jobs}}}]", &chart).ok();
    Sandbox::new().runnermux(&[], &chart).ok();
}

#[test]
fn a_job_gets_no_secret_that_holds_a_token() {
    let in_build =
        |field: &str| fleet_with(&format!("pod: {{spec: {{containers: [{{name: build, {field}}}]}}}}"));
    let volume =
        |more: &str| with_keys(&format!("volumes: {{secret: [{{name: {TOKENS}, mount_path: /t, {more}}}]}}"));
    let variable = |key: &str| {
        in_build(&format!("env: [{{name: T, valueFrom: {{secretKeyRef: {{name: {TOKENS}, key: {key}}}}}}}]"))
    };
    for spec in [
        volume(""),
        volume("items: {b: b}"),
        variable("b"),
        in_build(&format!("envFrom: [{{secretRef: {{name: {TOKENS}}}}}]")),
        fleet_with(&format!(
            "pod: {{spec: {{volumes: [{{name: t, projected: {{sources: [{{secret: {{name: {TOKENS}}}}}]}}}}]}}}}"
        )),
        fleet_with(
            "gitlab: {group: 1}, config: {kubernetes: {volumes: {secret: [{name: runnermux-managed-tokens, mount_path: /t}]}}}",
        ),
    ] {
        assert_needs_allow(&spec, "token-in-job");
    }
    for spec in [
        volume("items: {npm: npm}"),
        variable("npm"),
        volume("").replace("volumes:", "namespace: jobs, volumes:"),
    ] {
        render(&spec);
    }
}

#[test]
fn the_shell_executor_is_refused_in_a_fleet() {
    assert_needs_allow(&fleet_with("config: {executor: shell}"), "shell-executor");
    let by_variable = chart().replace("value: kubernetes", "value: shell");
    assert_ne!(by_variable, chart());
    assert_refused_on(&by_variable, "runners: [{name: a}]", "shell-executor", true);
    assert!(!Sandbox::new().runnermux(&[], &by_variable).stderr.contains("shell-executor"));
}

#[test]
fn a_stock_release_keeps_its_warning_and_gets_no_new_one() {
    let as_manager =
        stock(&format!("[runners.kubernetes]\nnamespace = \"ci\"\nservice_account = \"{MANAGER}\""));
    assert!(as_manager.code == 0 && as_manager.stderr.contains("warning[manager-account]"), "{as_manager:?}");
    let choosing =
        stock("[runners.kubernetes]\nnamespace = \"ci\"\nservice_account_overwrite_allowed = \".*\"");
    assert_eq!((choosing.code, choosing.stderr.as_str()), (0, ""));
}

#[test]
fn each_example_runs_its_jobs_outside_the_managers_namespace() {
    for (name, arguments) in examples() {
        let arguments = [&["check", "--strict", "--manifests=-"], &strs(&arguments)[..]].concat();
        let output = Sandbox::new().runnermux(&arguments, chart());
        assert!(
            output.code == 0 && !output.stderr.contains("manager-namespace"),
            "{name}: {}",
            output.stderr
        );
    }
}
