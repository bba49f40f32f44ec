//! A setting that a slip would leave without effect, and a credential that would stay in sight.

use super::*;

#[test]
fn a_key_that_is_one_slip_away_or_in_the_wrong_table_is_refused() {
    for (fields, id) in [
        ("config: {kubernetes: {memory_limt: 2Gi}}", "unknown-key"),
        ("config: {kubernetes: {memoryLimit: 2Gi}}", "unknown-key"),
        ("config: {kubernetes: {memory: 2Gi}}", "unknown-key"),
        ("config: {kuberentes: {memory_limit: 2Gi}}", "unknown-key"),
        ("config: {protected: true}", "unknown-key"),
        ("template: 'limti = 2'", "unknown-key"),
        ("config: {memory_limit: 2Gi}", "misplaced-key"),
        ("config: {kubernetes: {limit: 2}}", "misplaced-key"),
        ("config: {concurrent: 2}", "misplaced-key"),
        ("config: {kubernetes.memory_limit: 2Gi}", "misplaced-key"),
        ("config: {feature_flags: {FF_USE_FASTZIPP: true}}", "unknown-flag"),
        (
            "config: {kubernetes: {pod_security_context: {seccomp_profile: {type: RuntimeDefalt}}}}",
            "ignored-value",
        ),
        (
            "pod: {spec: {containers: [{name: build, resources: {limts: {cpu: 1}}}]}}",
            "unknown-kubernetes-field",
        ),
        ("pod: {spec: {runAsNonRoot: true}}", "unknown-kubernetes-field"),
    ] {
        assert_refused(&fleet_with(fields), id);
    }
    assert_refused("global: {concurent: 5}\nrunners: [{name: a}]", "unknown-key");
    assert_refused("defaults: {config: {limt: 5}}", "unknown-key");
}

#[test]
fn a_key_that_may_be_newer_is_passed_on_with_a_warning() {
    let rendered = render(&fleet_with(
        "config: {kubernetes: {gang_size: 2}, feature_flags: {FF_FROM_THE_FUTURE: true}}",
    ));
    assert_eq!(rendered.runner("a")["kubernetes"]["gang_size"], 2);
    assert!(
        rendered.stderr.contains("warning[unknown-key]") && rendered.stderr.contains("warning[unknown-flag]")
    );
}

#[test]
fn the_charts_config_is_held_to_that_only_in_a_fleet() {
    for (line, id) in [("limt = 2", "unknown-key"), ("memory_limit = \"2Gi\"", "misplaced-key")] {
        let alone = stock(line);
        assert!(alone.code == 0 && alone.stderr.contains(&format!("warning[{id}]")), "{alone:?}");
        assert_eq!(errors(stock(&format!("name = \"a\"\n{line}\n[[runners]]\nname = \"b\""))), [id]);
        let sandbox = Sandbox::new();
        sandbox.write("config.toml", format!("[[runners]]\nname = \"a\"\n{line}\n"));
        sandbox.runnermux(&["check", "-f", "config.toml"], "").ok();
    }
    assert_refused_on(
        &chart_with_config("concurrent = 3\n[[runners]]\n"),
        "runners: [{name: a}]",
        "dropped-key",
        false,
    );
}

#[test]
fn under_enforced_whatever_has_no_effect_is_refused() {
    for enforced in [
        "enforced: {config: {kubernetes: {allow_root: false}}}",
        "enforced: {config: {feature_flags: {FF_FROM_THE_FUTURE: true}}}",
        "enforced: {use: [guard]}\nprofiles: {guard: {config: {kubernetes: {allow_root: false}}}}",
        "enforced: {template: 'sandbox = true'}",
        "enforced: {pod: {spec: {sandboxed: true}}}",
        "enforced: {config: {kubernetes: {pod_spec: [{name: g, patch: 'hostPID: false'}]}}}",
    ] {
        assert_needs_allow(&format!("{enforced}\nrunners: [{{name: a}}]"), "unenforced-key");
    }
    let slip = "enforced: {config: {kubernetes: {priviledged: false}}}\nrunners: [{name: a}]";
    assert_refused(slip, "unknown-key");
    assert_eq!(
        errors(with_spec(&[], &format!("{slip}\nallow: [unenforced-key]"), &chart())),
        ["unknown-key"]
    );

    let too_new = "enforced: {config: {kubernetes: {pod_memory_limit: 2Gi}}}\nrunners: [{name: a}]";
    assert_eq!(errors(with_spec(&["--runner-version=16.0"], too_new, &chart())), ["unenforced-key"]);
}

#[test]
fn another_executor_cannot_get_round_enforced() {
    let docker = "config: {executor: docker, docker: {image: alpine}}";
    for enforced in ["config: {kubernetes: {privileged: false}}", "pod: {spec: {hostPID: false}}"] {
        for fields in [docker, "secrets: {executor: {key: k}}"] {
            assert_refused(&format!("enforced: {{{enforced}}}\n{}", fleet_with(fields)), "enforced-bypass");
        }
    }
    let shell = format!("allow: [shell-executor]\n{}", fleet_with("config: {executor: shell}"));
    let output = with_spec(
        &[],
        &format!("enforced: {{config: {{kubernetes: {{privileged: false}}}}}}\n{shell}"),
        &chart(),
    );
    assert_eq!(errors(output), ["enforced-bypass"]);

    let both = "enforced: {config: {kubernetes: {privileged: false}, docker: {privileged: false}}}";
    assert_eq!(render(&format!("{both}\n{}", fleet_with(docker))).runner("a")["docker"]["privileged"], false);
}

#[test]
fn a_credential_that_cannot_be_moved_is_refused_unless_it_is_none() {
    let token = "glrt-AbCdEfGhIjKlMnOpQrSt";
    let variable = |name: &str, value: &str| {
        fleet_with(&format!(
            "pod: {{spec: {{containers: [{{name: build, env: [{{name: {name}, value: {value}}}]}}]}}}}"
        ))
    };
    assert_refused(&variable("RUNNER_TOKEN", token), "unmovable-secret");
    assert_refused(&(variable("RUNNER_TOKEN", token) + "\nnotSecret: [RUNNER_TOKEN]"), "unmovable-secret");
    assert_refused(&variable("MAPS_API_KEY", "Zq8xW3vK9pLm2RtY7uNb"), "unmovable-secret");
    assert_eq!(
        render(&(variable("MAPS_API_KEY", "Zq8xW3vK9pLm2RtY7uNb") + "\nnotSecret: [MAPS_API_KEY]")).stderr,
        ""
    );

    let sentry = "runners: [{name: a}]\nglobal: {sentry_dsn: 'https://0123456789abcdef0123456789abcdef@sentry.example.com/1'}";
    assert_refused(sentry, "unmovable-secret");
    render(&format!("{sentry}\nnotSecret: [sentry_dsn]"));
    assert!(stock(&format!("[runners.kubernetes.pod_annotations]\nt = \"{token}\"")).ok().contains(token));
}

#[test]
fn a_guard_or_a_change_that_would_miss_its_runner_is_refused() {
    assert_needs_allow(&fleet_with("gitlab: {protected: true}"), "ignored-gitlab-settings");
    assert_needs_allow(&fleet_with("gitlab: {paused: true}"), "ignored-gitlab-settings");
    assert!(render(&fleet_with("gitlab: {tags: [a]}")).stderr.contains("warning[ignored-gitlab-settings]"));

    let registering = "runners: [{name: a, registrationToken: {}}, {name: b, registrationToken: {}}]";
    let tagged = with_variables(&chart(), &[("RUNNER_TAG_LIST", "deploy")]);
    assert_refused_on(&tagged, registering, "inherited-gitlab-settings", true);

    for entry in ["{name: biuld, config: {limit: 1}}", "{name: other, enabled: false}"] {
        let spec = format!("runners: [{{name: build}}]\nenvironments: {{prod: {{runners: [{entry}]}}}}");
        assert_eq!(errors(with_spec(&["--env=prod"], &spec, &chart())), ["unmatched-runner"]);
    }
}
