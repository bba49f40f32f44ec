//! The chart's own values: those that it does not read, its token, and its RBAC.

use serde_json::Value;

use crate::support::fleet::{chart, findings, indent};
use crate::support::{Output, Sandbox};

/// A release that gives no finding. It has three lines.
const GOOD: &str =
    "gitlabUrl: https://git.example.com/\nrbac: {create: true}\nserviceAccount: {create: true}\n";

fn check(values: &str, flags: &[&str]) -> Output {
    let arguments = [&["check", "--format=json", "-f", "values.yaml"], flags].concat();
    Sandbox::new().write("values.yaml", values).runnermux(&arguments, "")
}

fn found(values: &str) -> Vec<String> {
    findings(&check(values, &[]))
}

/// The first diagnostic of this kind.
fn diagnostic(output: &Output, id: &str) -> Value {
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    let all = report["diagnostics"].as_array().unwrap();
    all.iter().find(|each| each["id"] == id).unwrap_or_else(|| panic!("no {id} in {report}")).clone()
}

fn config(lines: &str) -> String {
    format!("runners:\n  config: |\n    [[runners]]\n{}", indent(lines, 4))
}

#[test]
fn a_dead_value_gets_its_place_and_is_well_there() {
    let cases = [
        ("runners: {privileged: true}", "`kubernetes.privileged`", config("kubernetes.privileged = true")),
        (
            "runners: {builds: {memoryLimit: 6Gi}}",
            "`kubernetes.memory_limit`",
            config("kubernetes.memory_limit = '6Gi'"),
        ),
        (
            "runners: {helpers: {image: h}}",
            "`kubernetes.helper_image`",
            config("kubernetes.helper_image = 'h'"),
        ),
        ("runners: {outputLimit: 9000}", "`output_limit`", config("output_limit = 9000")),
        ("runners: {cache: {cachePath: a}}", "`cache.Path`", String::new()),
        ("runners: {affinity: {a: b}}", "`kubernetes.affinity`", String::new()),
        ("runners: {concurrent: 4}", "as `concurrent`", "concurrent: 4".to_owned()),
        ("runners: {runUntaged: true}", "`runners.runUntagged`", "runners: {runUntagged: true}".to_owned()),
        ("tags: linux", "`runners.tags`", "runners: {tags: linux}".to_owned()),
        ("check_interval: 5", "`checkInterval`", "checkInterval: 5".to_owned()),
        ("replicaCount: 1", "`replicas`", "replicas: 1".to_owned()),
        ("metric: {enabled: true}", "`metrics`", "metrics: {enabled: true}".to_owned()),
        (
            "securityContext: {fsGroup: 1}",
            "`podSecurityContext.fsGroup`",
            "podSecurityContext: {fsGroup: 1}".to_owned(),
        ),
        ("image: gitlab/gitlab-runner:v19.3.0", "`image.tag`", "image: {tag: v19.3.0}".to_owned()),
        ("sidecars: [a]", "remove it; `helm show values`", String::new()),
    ];
    for (dead, place, mended) in cases {
        let output = check(&format!("{GOOD}{dead}\n"), &[]);
        assert_eq!(findings(&output), ["unread-chart-value:4"], "{dead}");
        let help = diagnostic(&output, "unread-chart-value")["help"].to_string();
        assert!(help.contains(place), "{dead}: {help}");
        assert_eq!(found(&format!("{GOOD}{mended}\n")), [""; 0], "{mended}");
    }
}

#[test]
fn a_remedy_that_grants_something_says_so() {
    let cases = [
        ("runners: {privileged: true}", "root on its node"),
        ("privileged: true", "root on its node"),
        ("runners: {serviceAccountName: deployer}", "that account's rights"),
        ("clusterWideAccess: true", "in every namespace"),
    ];
    for (dead, grant) in cases {
        let help =
            diagnostic(&check(&format!("{GOOD}{dead}\n"), &[]), "unread-chart-value")["help"].to_string();
        assert!(help.contains("remove it, or") && help.contains(grant), "{help}");
    }
}

#[test]
fn a_value_with_another_use_or_no_content_is_not_dead() {
    let values = [
        "global: {a: b}\nenabled: true",
        "runners: {privileged: false, builds: {}, cache: {cacheType: ''}}",
        "podAnnotations: {any: thing}\nsecurityContext: {runAsUser: 100, seLinuxOptions: {level: s0}}",
        "common: &common {team: ci}\npodLabels: *common",
        "job: {image: debian}\nrunners:\n  config: |\n    [[runners]]\n    kubernetes.image = '{{ .Values.job.image }}'",
    ];
    for values in values {
        assert_eq!(found(&format!("{GOOD}{values}\n")), [""; 0], "{values}");
    }
}

#[test]
fn the_version_is_the_documents_then_the_flags_then_the_newest() {
    let old = "gitlabUrl: https://git.example.com/\nrbac: {create: true}\nrunners: {privileged: true}\n";
    assert_eq!(found(old), ["unread-chart-value:3"]);
    assert_eq!(findings(&check(old, &["--chart-version=0.52.1"])), [""; 0]);
    assert_eq!(findings(&check(old, &["--chart-version=0.53"])), ["unread-chart-value:3"]);

    let release = |version: &str| {
        format!(
            "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: a}}\nspec:\n  \
             chart: {{spec: {{chart: gitlab-runner, version: '{version}'}}}}\n  values:\n{}",
            indent(old, 4)
        )
    };
    for version in ["0.52.0", "~0.52.0", "0.52.x"] {
        assert_eq!(findings(&check(&release(version), &["--chart-version=0.90"])), [""; 0], "{version}");
    }
    assert_eq!(findings(&check(&release("0.90.1"), &["--chart-version=0.52"])), ["unread-chart-value:9"]);
    assert_eq!(found(&release(">=0.40.0")), ["unread-chart-value:9"]);

    let umbrella = |version: &str| {
        let chart =
            format!("name: ci\ndependencies: [{{name: gitlab-runner, alias: builds, version: {version}}}]");
        let sandbox = Sandbox::new();
        sandbox.write("ci/Chart.yaml", chart).write("ci/values.yaml", format!("builds:\n{}", indent(old, 2)));
        findings(&sandbox.runnermux(&["check", "--format=json", "-f", "ci/values.yaml"], ""))
    };
    assert_eq!([umbrella("0.52.0").len(), umbrella("0.53.0").len()], [0, 1]);
}

#[test]
fn no_value_is_called_dead_in_a_version_that_was_not_read() {
    let values = format!("{GOOD}extraContainers: [{{name: a}}]\n");
    // 0.72 lacks it, 0.74 has it, and no copy of 0.73 was read.
    assert_eq!(findings(&check(&values, &["--chart-version=0.71"])), ["unread-chart-value:4"]);
    assert_eq!(findings(&check(&values, &["--chart-version=0.73"])), [""; 0]);
    let later = check(&format!("{GOOD}novelty: true\n"), &["--chart-version=0.99"]);
    assert_eq!((findings(&later).len(), &diagnostic(&later, "unknown-value")["line"]), (0, &4.into()));
}

#[test]
fn a_misspelt_token_is_not_shown() {
    let values = format!("{GOOD}runnerTokn: Zq8xW3vK9pLm2RtY7uNb\n");
    let message =
        Sandbox::new().write("values.yaml", values).runnermux(&["check", "-f", "values.yaml"], "").stderr;
    assert!(message.contains("`runnerToken`") && !message.contains("Zq8x"), "{message}");
}

#[test]
fn a_credential_among_the_values_is_reported_and_not_shown() {
    for value in [
        "sentryDsn: https://@@sentry.example.com/1",
        "preEntrypointScript: docker login -p @ registry",
        "extraEnv: {DB_PASSWORD: @}",
        "configMaps: {app.ini: password=@}",
    ] {
        let values = format!("{GOOD}{}\n", value.replacen('@', "Zq8xW3vK9pLm2RtY7uNb", 1));
        let output = check(&values, &[]);
        assert_eq!(findings(&output), ["unmovable-secret:4"], "{value}");
        assert!(!output.stdout.contains("Zq8x"), "{value}");
    }
}

#[test]
fn a_value_has_the_type_that_the_chart_gives_it() {
    let values = format!(
        "{GOOD}concurrent: '12'\ncheckInterval: '5'\nshutdown_timeout: 30.0\nreplicas: '2'\nterminationGracePeriodSeconds: '30'\n"
    );
    let output = check(&values, &[]);
    assert_eq!(findings(&output), ["short-grace-period:8"]);
    assert_eq!(diagnostic(&output, "replicas")["line"], 7);
    assert_eq!(found(&format!("{GOOD}concurrent: many\n")), ["wrong-type:4"]);
}

#[test]
fn an_expression_that_may_give_the_charts_url_is_not_beaten_by_it() {
    for url in ["{{ .Values.gitlabUrl }}", "{{ .Values.gitlabUrl | trim }}"] {
        assert_eq!(found(&format!("{GOOD}{}", config(&format!("url = '{url}'")))), [""; 0]);
    }
    assert_eq!(
        found(&format!("{GOOD}{}", config("url = 'https://other.example.com/'"))),
        ["pod-variable-wins:7"]
    );
}

#[test]
fn another_charts_gitlab_url_is_no_release() {
    let values = format!("gitlab-runner:\n{}zoekt:\n  api: {{gitlabUrl: http://web}}\n", indent(GOOD, 2));
    let report: Value = serde_json::from_str(&check(&values, &[]).ok()).unwrap();
    assert_eq!(report["runners"].as_array().unwrap().len(), 1);
}

#[test]
fn settings_of_gitlab_do_nothing_beside_an_authentication_token() {
    let runners = "runners:\n  tags: a\n  protected: true\n  locked: true\n  runUntagged: false\n";
    let ignored = ["ignored-gitlab-settings:6", "ignored-gitlab-settings:7"];
    for token in ["runnerToken: glrt-EXAMPLE", "runnerToken: older", "runnerRegistrationToken: glrt-EXAMPLE"]
    {
        assert_eq!(found(&format!("{GOOD}{token}\n{runners}")), ignored, "{token}");
    }
    // A Secret's name does not tell what kind of token it holds.
    for token in
        ["runnerRegistrationToken: GR1348941EXAMPLE\nrunners: {tags: a}", "runners: {tags: a, secret: s}"]
    {
        assert_eq!(found(&format!("{GOOD}{token}\n")), [""; 0], "{token}");
    }
}

#[test]
fn a_registration_token_is_no_runners_own() {
    let output = check(&format!("{GOOD}runnerToken: GR1348941EXAMPLE\n"), &[]);
    assert_eq!((findings(&output), output.code), (vec!["wrong-token-kind:4".to_owned()], 1));
    let set = crate::support::fleet::set("runners: [{name: a, token: {value: GR1348941EXAMPLE}}]");
    assert!(found(&set).contains(&"wrong-token-kind:4".to_owned()));
    assert_eq!(found(&set.replace("token:", "registrationToken:")), ["literal-secret:4"]);
}

/// The findings about a Role that has these rules, and then those that the remedies add.
fn gaps(rules: &str, lines: &str) -> Vec<String> {
    let values = |rules: &str| {
        format!(
            "gitlabUrl: https://git.example.com/\nrbac: {{create: true, rules: [{rules}]}}\n{}",
            config(lines)
        )
    };
    let report: Value = serde_json::from_str(&check(&values(rules), &[]).stdout).unwrap();
    let gaps = report["diagnostics"].as_array().unwrap().iter().filter(|each| each["id"] == "rbac-gap");
    let added: Vec<String> =
        gaps.map(|gap| gap["help"].as_str().unwrap().split('`').nth(1).unwrap().to_owned()).collect();
    if !added.is_empty() {
        assert_eq!(found(&values(&format!("{rules}, {}", added.join(", ")))), [""; 0]);
    }
    added
}

#[test]
fn a_role_must_allow_what_the_runners_flags_make_the_executor_call() {
    let least = "{resources: [pods, pods/exec, secrets]}";
    assert_eq!(gaps("", ""), [""; 0]);
    assert_eq!(gaps(least, ""), [r#"{apiGroups: [""], resources: [pods/attach], verbs: [create]}"#]);
    assert_eq!(gaps(least, "feature_flags.FF_USE_LEGACY_KUBERNETES_EXECUTION_STRATEGY = true"), [""; 0]);
    assert_eq!(gaps(least, "kubernetes.host = 'https://other.example.com'"), [""; 0]);

    let usual = "{resources: [pods, '*/exec', pods/attach, secrets], verbs: [get, create, update, delete]}";
    assert_eq!(gaps(usual, "kubernetes.service_account = 'jobs'"), [""; 0]);
    assert_eq!(
        gaps(usual, "environment = ['FF_PRINT_POD_EVENTS=true']"),
        [r#"{apiGroups: [""], resources: [events], verbs: [watch]}"#]
    );
    assert_eq!(
        gaps(&usual.replace("update, ", ""), ""),
        [r#"{apiGroups: [""], resources: [secrets], verbs: [update]}"#]
    );
    assert_eq!(
        gaps(usual, "kubernetes.pod_disruption_budget = true"),
        ["{apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create]}"]
    );
}

#[test]
fn a_release_without_rbac_is_reported_unless_someone_else_may_be_in_charge() {
    let url = "gitlabUrl: https://git.example.com/\n";
    assert_eq!(found(url), ["no-rbac:1"]);
    assert_eq!(found(&format!("{url}rbac:\n  create: false\n")), ["no-rbac:3"]);
    for rest in [
        "serviceAccount: {name: ci}",
        "rbac: {serviceAccountName: ci}",
        "runners: {executor: shell}",
        "extraObjects: [{kind: RoleBinding}]",
    ] {
        assert_eq!(found(&format!("{url}{rest}\n")), [""; 0], "{rest}");
    }
    assert_eq!(found(&format!("gitlab-runner:\n  {url}")), [""; 0]);
}

#[test]
fn rendered_rbac_is_checked_too() {
    let ids = |edit: &dyn Fn(&mut Vec<Value>)| {
        let mut objects = crate::support::objects(&chart());
        edit(&mut objects);
        let stream: String = objects.iter().map(|object| format!("---\n{object}\n")).collect();
        let found = findings(&Sandbox::new().runnermux(&["check", "--format=json", "--manifests=-"], stream));
        found.iter().map(|finding| finding.split(':').next().unwrap().to_owned()).collect::<Vec<String>>()
    };
    let with_resources = |resources: &'static [&str]| {
        move |objects: &mut Vec<Value>| {
            let role = objects.iter_mut().find(|object| object["kind"] == "Role").unwrap();
            role["rules"] = serde_json::json!([{"apiGroups": [""], "resources": resources, "verbs": ["*"]}]);
        }
    };
    assert_eq!(ids(&with_resources(&["pods", "pods/exec", "pods/attach", "secrets"])), [""; 0]);
    assert_eq!(ids(&with_resources(&["pods", "pods/exec", "pods/attach"])), ["rbac-gap"]);
    assert_eq!(ids(&with_resources(&["pods/exec", "pods/attach", "secrets"])), ["rbac-gap"]);
    assert_eq!(ids(&|objects| objects.retain(|object| object["kind"] != "RoleBinding")), ["no-rbac"]);
}

#[test]
fn a_token_with_an_instances_prefix_is_a_runners_own_under_either_value() {
    for token in ["glrt-AbCdEfGhIjKlMnOpQrSt", "acme-glrt-AbCdEfGhIjKlMnOpQrSt"] {
        let sandbox = Sandbox::new();
        sandbox.write("values.yaml", format!("runnerRegistrationToken: {token}\nrunners: {{tags: linux}}\n"));
        let imported = sandbox.runnermux(&["import", "-f", "values.yaml"], "").ok();
        assert!(imported.contains("token:") && !imported.contains("registrationToken"), "{imported}");
        assert!(
            sandbox
                .runnermux(&["check", "-f", "values.yaml"], "")
                .stderr
                .contains("[ignored-gitlab-settings]")
        );
    }
}
