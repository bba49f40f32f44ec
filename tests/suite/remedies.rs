//! Follows each remedy that is an edit to the chart's values, and lets Helm, the chart and the API server judge.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Output, Sandbox, objects, repo, run};

/// Stands for the release's namespace. Each release also has one with `-jobs` after it.
const HOME: &str = "NAMESPACE";
const BASE: &str = "{gitlabUrl: 'https://git.example.com/', rbac: {create: true}, runners: {secret: tokens}}";

#[derive(Default)]
struct Case {
    id: &'static str,
    /// Over `BASE`.
    values: &'static str,
    /// Lines of `[runners.kubernetes]`.
    keys: &'static str,
    /// What the remedy says, and the values that this means. Each `path: value` in it is applied as it stands.
    says: &'static str,
    edit: &'static str,
    /// Whether jobs run in the namespace for jobs, once the remedy is followed.
    moves_jobs: bool,
    /// A call that the manager must be allowed, beside those of every job.
    call: &'static str,
    /// A text in the chart's output that shows that the edit took effect.
    shows: &'static str,
    /// Whether the judges must find fault before the edit.
    is_broken: bool,
}

fn yaml(text: &str) -> Value {
    objects(text).pop().unwrap_or(json!({}))
}

/// A null removes a key.
fn merge(values: &mut Value, edit: &Value) {
    let Some(entries) = edit.as_object().filter(|_| values.is_object()) else {
        return *values = edit.clone();
    };
    for (key, value) in entries {
        match value {
            Value::Null => _ = values.as_object_mut().unwrap().remove(key),
            _ => merge(&mut values[key], value),
        }
    }
}

fn set(values: &mut Value, path: &str, value: Value) {
    *path.split('.').fold(values, |table, key| &mut table[key]) = value;
}

struct Judge {
    sandbox: Sandbox,
    chart: String,
    namespace: String,
}

impl Judge {
    fn new(chart: &str, namespace: &str) -> Self {
        let judge =
            Self { sandbox: Sandbox::new(), chart: chart.to_owned(), namespace: namespace.to_owned() };
        let namespaces = ["", "-jobs"].map(|end| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": format!("{namespace}{end}")}}));
        judge.sandbox.kubectl(&["create", "-f", "-"], &format!("{}{}", namespaces[0], namespaces[1])).ok();
        judge
    }

    /// The remedy of the first such finding, for a HelmRelease with these values.
    fn remedy(&self, id: &str, values: &Value) -> Option<String> {
        let release = json!({
            "apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "runner", "namespace": HOME},
            "spec": {"chart": {"spec": {"chart": "gitlab-runner"}}, "valuesFrom": [{"kind": "ConfigMap", "name": "m"}]},
        });
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m"}, "data": {"values.yaml": values.to_string()}});
        self.sandbox.write("release.yaml", format!("{release}\n---\n{map}\n").replace(HOME, &self.namespace));
        let report: Value = serde_json::from_str(
            &self.sandbox.runnermux(&["check", "--format=json", "-f", "release.yaml"], "").stdout,
        )
        .unwrap();
        let found = report["diagnostics"].as_array().unwrap().iter().find(|found| found["id"] == id)?;
        Some(found["help"].as_str().unwrap().replace(&self.namespace, HOME))
    }

    /// The chart's output, if Helm renders it and the API server takes it.
    fn apply(&self, values: &Value, flags: &[&str]) -> Result<String, String> {
        let arguments =
            ["template", &self.namespace, &self.chart, "--namespace", &self.namespace, "--values=-"];
        let succeeded =
            |output: Output| if output.code == 0 { Ok(output.stdout) } else { Err(output.stderr) };
        let rendered = succeeded(run(
            self.sandbox.command("helm3").args(arguments),
            values.to_string().replace(HOME, &self.namespace),
        ))?;
        succeeded(self.sandbox.kubectl(
            &[&["apply", "--server-side", "--validate=strict", "-f", "-"], flags].concat(),
            &rendered,
        ))?;
        Ok(rendered)
    }

    /// Deploys, and says what would keep the manager from running jobs.
    fn fault(&self, case: &Case, values: &Value, patience: Duration) -> Result<(), String> {
        let rendered = self.apply(values, &[])?;
        if !rendered.contains(case.shows) {
            return Err(format!("the output lacks `{}`", case.shows));
        }
        let all = objects(&rendered);
        let deployment = all.iter().find(|object| object["kind"] == "Deployment").unwrap();
        let account = deployment["spec"]["template"]["spec"]["serviceAccountName"].as_str().unwrap_or("");
        if !all
            .iter()
            .any(|object| object["kind"] == "ServiceAccount" && object["metadata"]["name"] == account)
        {
            return Err(format!("there is no account `{account}`"));
        }
        let user = format!("--as=system:serviceaccount:{}:{account}", self.namespace);
        let jobs = format!("--namespace={}{}", self.namespace, if case.moves_jobs { "-jobs" } else { "" });
        for call in ["create pods", "create pods --subresource=attach", case.call]
            .into_iter()
            .filter(|call| !call.is_empty())
        {
            let arguments: Vec<&str> =
                ["auth", "can-i", &user, &jobs].into_iter().chain(call.split(' ')).collect();
            // The API server learns of a new binding a moment later.
            let start = Instant::now();
            while self.sandbox.kubectl(&arguments, "").code != 0 {
                if start.elapsed() >= patience {
                    return Err(format!("the manager may not {call}"));
                }
            }
        }
        Ok(())
    }
}

fn with_keys(values: &mut Value, keys: &str) {
    set(values, "runners.config", format!("[[runners]]\n[runners.kubernetes]\n{keys}\n").into());
}

fn follow(chart: &str, group: &str, cases: &[Case]) {
    for (index, case) in cases.iter().enumerate() {
        let judge = Judge::new(chart, &format!("{group}-{index}x"));
        let mut values = yaml(BASE);
        with_keys(&mut values, case.keys);
        merge(&mut values, &yaml(case.values));
        let remedy = judge.remedy(case.id, &values).unwrap_or_else(|| panic!("no {} for {values}", case.id));
        assert!(remedy.contains(case.says), "{remedy}");
        if case.is_broken {
            assert!(judge.fault(case, &values, Duration::from_millis(300)).is_err(), "{values}");
        }

        merge(&mut values, &yaml(case.edit));
        for quoted in remedy.split('`').skip(1).step_by(2) {
            if quoted.starts_with("{apiGroups") {
                values["rbac"]["rules"].as_array_mut().unwrap().push(yaml(quoted));
            } else if let Some((path, value)) = quoted.split_once(": ") {
                set(&mut values, path, yaml(value));
            }
        }
        assert_eq!(judge.remedy(case.id, &values), None, "{values}");
        assert_eq!(judge.fault(case, &values, Duration::from_secs(30)), Ok(()), "{remedy}\n{values}");
    }
}

fn real_chart() -> String {
    std::env::var("RUNNERMUX_CHART").expect("RUNNERMUX_CHART names no copy of the official chart")
}

#[test]
#[ignore = "needs Helm and the API server"]
fn the_manager_can_run_jobs_after_each_remedy() {
    let chart =
        std::env::var("RUNNERMUX_CHART").unwrap_or_else(|_| repo("examples/chart").display().to_string());
    let broken = |id| Case { id, is_broken: true, ..Case::default() };
    let harmless = |id| Case { id, ..Case::default() };
    follow(
        &chart,
        "remedy",
        &[
            Case { values: "rbac: {create: false}", ..broken("no-rbac") },
            Case {
                keys: "pod_disruption_budget = true",
                call: "create poddisruptionbudgets",
                ..broken("rbac-gap")
            },
            Case {
                keys: "autoscaler.policy = [{idle_count = 1}]",
                call: "delete deployments",
                ..broken("rbac-gap")
            },
            Case {
                values: "rbac: {rules: [{apiGroups: [''], resources: [pods, pods/exec, secrets], verbs: ['*']}]}",
                ..broken("rbac-gap")
            },
            Case {
                values: "terminationGracePeriodSeconds: 30",
                says: "`terminationGracePeriodSeconds` to 3600",
                edit: "terminationGracePeriodSeconds: 3600",
                shows: "terminationGracePeriodSeconds: 3600",
                ..broken("short-grace-period")
            },
            Case {
                values: "concurrent: 0",
                edit: "concurrent: 1",
                shows: "concurrent = 1\n",
                ..broken("no-workers")
            },
            Case {
                values: "replicaCount: 2",
                says: "as `replicas`",
                edit: "{replicaCount: null, replicas: 2}",
                shows: "replicas: 2",
                ..broken("unread-chart-value")
            },
            Case {
                values: "image: a/b:v19.3.0",
                says: "`image.tag`",
                edit: "image: {registry: a, image: b, tag: v19.3.0}",
                shows: "a/b:v19.3.0",
                ..broken("unread-chart-value")
            },
            Case {
                values: "runners: {privileged: true}",
                says: "`kubernetes.privileged`",
                edit: "runners: {privileged: null, config: \"[[runners]]\\nkubernetes.privileged = true\"}",
                shows: "privileged = true",
                ..broken("unread-chart-value")
            },
            Case {
                values: "runners: {config: \"concurrent = 4\\n[[runners]]\"}",
                says: "the chart's own value",
                edit: "{concurrent: 4, runners: {config: '[[runners]]'}}",
                shows: "concurrent = 4",
                ..harmless("dropped-key")
            },
            Case {
                values: "envVars: [{name: KUBERNETES_IMAGE, value: a}]",
                keys: "image = 'b'",
                says: "remove one of the two",
                edit: "envVars: null",
                shows: "image = ",
                ..harmless("pod-variable-wins")
            },
            Case {
                values: "{runnerToken: glrt-EXAMPLE, runners: {tags: a}}",
                says: "remove the value",
                edit: "runners: {tags: null}",
                ..harmless("ignored-gitlab-settings")
            },
        ],
    );
}

#[test]
#[ignore = "needs Helm"]
fn helm_cuts_a_value_exactly_where_that_is_reported() {
    let sandbox = Sandbox::new();
    let chart = repo("examples/chart").display().to_string();
    for (value, is_whole) in [("a,b", false), (r"a\,b", true), ("{a,b", false), (r"\{a\,b", true)] {
        let argument = format!("runners.tags={value}");
        let rendered = run(sandbox.command("helm3").args(["template", &chart, "--set", &argument]), "");
        assert_eq!(rendered.stdout.contains("a,b"), is_whole, "{value}");
        sandbox.write(
            "play.yaml",
            format!("- helm: {{chart_ref: a/gitlab-runner, set_values: [{{value: '{argument}'}}]}}\n"),
        );
        let checked = sandbox.runnermux(&["check", "-f", "play.yaml"], "");
        assert_eq!(checked.stderr.contains("[cut-value]"), !is_whole, "{value}");
    }
}

#[test]
#[ignore = "needs Helm, the API server and the official chart"]
fn the_real_chart_runs_jobs_after_each_remedy_that_only_it_can_judge() {
    let broken = |id| Case { id, is_broken: true, ..Case::default() };
    let harmless = |id| Case { id, ..Case::default() };
    follow(
        &real_chart(),
        "real-remedy",
        &[
            Case { values: "{rbac: {create: false}, serviceAccount: {create: false}}", ..broken("no-rbac") },
            Case { keys: "namespace = 'NAMESPACE-jobs'", moves_jobs: true, ..broken("rbac-gap") },
            Case {
                says: "`kubernetes.namespace` and in the chart's `runners.jobNamespace`",
                edit: "runners: {jobNamespace: NAMESPACE-jobs, config: \"[[runners]]\\nkubernetes.namespace = 'NAMESPACE-jobs'\"}",
                moves_jobs: true,
                ..broken("manager-namespace")
            },
            Case {
                values: "{runnerToken: glrt-EXAMPLE, runners: {maximumTimeout: 600}}",
                says: "remove the value",
                edit: "runners: {maximumTimeout: null}",
                ..harmless("register-refuses")
            },
            Case {
                values: "runnerToken: GR1348941EXAMPLE",
                says: "`runnerRegistrationToken`",
                edit: "{runnerToken: null, runnerRegistrationToken: GR1348941EXAMPLE}",
                shows: "runner-registration-token: \"R1Ix",
                ..broken("wrong-token-kind")
            },
            Case {
                keys: "namespace_overwrite_allowed = '.*'",
                says: "`rbac.clusterWideAccess`",
                edit: "rbac: {clusterWideAccess: true}",
                moves_jobs: true,
                ..broken("dynamic-namespace")
            },
            Case {
                values: "deploymentLifecycle: {preStop: {exec: {command: [gitlab-runner, unregister]}}}",
                says: "remove the chart's `deploymentLifecycle.preStop`",
                edit: "deploymentLifecycle: {preStop: null}",
                ..harmless("hook-unregisters")
            },
            Case {
                values: "runners: {config: \"[[runners]]\\nname = 'a'\\nrunnermux.jobs.webTerminal = true\"}",
                says: "`sessionServer.enabled`",
                edit: "sessionServer: {enabled: true}",
                shows: "[session_server]",
                ..broken("web-terminal")
            },
            Case {
                values: "securityContext: {fsGroup: 7}",
                says: "`podSecurityContext.fsGroup`",
                edit: "{securityContext: null, podSecurityContext: {fsGroup: 7}}",
                shows: "fsGroup: 7",
                ..broken("unread-chart-value")
            },
            Case {
                values: "serviceAccount: {imagePullSecrets: [{name: mirror}]}",
                says: "a list of names",
                edit: "serviceAccount: {imagePullSecrets: [mirror]}",
                shows: "name: \"mirror\"",
                ..broken("wrong-shape")
            },
            Case {
                values: "runners: {tags: [a, b]}",
                says: "with commas",
                edit: "runners: {tags: 'a,b'}",
                shows: "\"a,b\"",
                ..broken("wrong-shape")
            },
            Case {
                values: "rbac: {clusterWideAccess: 'false'}",
                says: "without quotes",
                edit: "rbac: {clusterWideAccess: false}",
                shows: "kind: \"Role\"",
                ..broken("wrong-shape")
            },
        ],
    );
}

#[test]
#[ignore = "needs Helm, the API server and the official chart"]
fn the_real_chart_fails_on_the_shapes_that_are_reported() {
    let judge = Judge::new(&real_chart(), "shapes");
    let groups = [
        (
            Value::Null,
            "checkInterval concurrent image livenessProbe metrics podSecurityContext rbac readinessProbe runners runners.cache runners.config service serviceAccount sessionServer",
        ),
        (
            json!(["a"]),
            "affinity configMaps deploymentAnnotations deploymentInitContainers deploymentLabels envVars extraContainers extraEnvFrom extraEnvFromRefs hostAliases imagePullSecrets metrics nodeSelector podLabels podSecurityContext preEntrypointScript rbac rbac.rules resources runners.config runners.secret secrets securityContext serviceAccount serviceAccount.annotations tolerations volumeMounts volumes",
        ),
        (json!("true"), "runners.protected runners.runUntagged"),
    ];
    for (wrong, paths) in groups {
        for path in paths.split(' ') {
            let mut values = yaml(BASE);
            set(&mut values, path, wrong.clone());
            assert!(judge.remedy("wrong-shape", &values).is_some(), "{values}");
            // These two leave a key of config.toml without a value.
            let output = judge.apply(&values, &["--dry-run=server"]);
            assert!(output.is_err() || output.is_ok_and(|text| text.contains(" = \n")), "{values}");
        }
    }
}
