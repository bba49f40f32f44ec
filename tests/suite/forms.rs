//! The chart's values, in each form in which people keep them.

use serde_json::Value;

use crate::support::fleet::*;
use crate::support::{Output, Sandbox};

/// Values with one misspelt key.
const VALUES: &str = "concurrent: 1\nrunners:\n  secret: tokens\n  config: |\n    [[runners]]\n      [runners.kubernetes]\n        cpu_limits = \"2\"\n";
const TOML: &str = "[[runners]]\n  [runners.kubernetes]\n    cpu_limits = \"2\"\n";
const FLUX: &str = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: builds, namespace: ci}\nspec:\n  chart: {spec: {chart: gitlab-runner}}\n";
const ARGO: &str = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: builds}\nspec:\n  destination: {namespace: ci}\n";

fn report(output: &Output) -> Value {
    serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

fn check(files: &[(&str, String)]) -> Output {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, text)| _ = sandbox.write(name, text));
    sandbox.runnermux(&["check", "--format=json", "-f", "."], "")
}

fn forms() -> Vec<Vec<(&'static str, String)>> {
    let values = |spaces: usize| indent(VALUES, spaces);
    let file = || ("app/own.yaml", VALUES.to_owned());
    let map = |kind: &str, field: &str| {
        format!(
            "apiVersion: v1\nkind: {kind}\nmetadata: {{name: more}}\n{field}:\n  values.yaml: |\n{}",
            values(4)
        )
    };
    let from =
        |kind: &str| ("app/release.yaml", format!("{FLUX}  valuesFrom: [{{kind: {kind}, name: more}}]\n"));
    let terraform = |values: &str| {
        format!(
            "locals {{\n  chart = \"gitlab-runner\"\n}}\nresource \"helm_release\" \"a\" {{\n  name = \"builds\"\n  namespace = \"ci\"\n  chart = local.chart\n  values = [{values}]\n}}\n"
        )
    };
    let helmfile = "releases:\n- {name: other, chart: a/b, values: [missing.yaml]}\n- name: builds\n  namespace: ci\n  chart: gitlab/gitlab-runner\n";
    let charts = "namespace: ci\nhelmCharts:\n- name: gitlab-runner\n  releaseName: builds\n";
    vec![
        vec![("a.yaml", format!("{FLUX}  values:\n{}", values(4)))],
        vec![from("ConfigMap"), ("elsewhere/map.yaml", map("ConfigMap", "data"))],
        vec![from("Secret"), ("app/secret.yaml", map("Secret", "stringData"))],
        vec![from("ConfigMap"), ("app/kustomization.yaml", "configMapGenerator: [{name: more, files: [values.yaml=own.yaml]}]\n".into()), file()],
        vec![("a.yaml", format!("{}  values:\n    gitlab-runner:\n{}", FLUX.replace("gitlab-runner", "gitlab"), values(6)))],
        vec![("a.yaml", format!("{ARGO}  source:\n    chart: gitlab-runner\n    helm:\n      values: |\n{}", values(8)))],
        vec![("a.yaml", format!("{ARGO}  source:\n    chart: gitlab-runner\n    helm:\n      valuesObject:\n{}", values(8)))],
        vec![("argo/a.yaml", format!("{ARGO}  sources:\n  - {{chart: gitlab-runner, helm: {{valueFiles: [$git/app/own.yaml]}}}}\n  - {{ref: git}}\n")), file()],
        vec![("a.yaml", format!(
            "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nspec:\n  generators: [{{list: {{elements: [{{team: builds, home: ci}}]}}}}]\n  template:\n    metadata: {{name: '{{{{team}}}}'}}\n    \
             spec:\n      destination: {{namespace: '{{{{ .home }}}}'}}\n      source:\n        chart: gitlab-runner\n        helm:\n          valuesObject:\n{}", values(12)))],
        vec![("app/helmfile.yaml", format!("{helmfile}  values: [own.yaml]\n")), file()],
        vec![("app/helmfile.yaml.gotmpl", format!("{helmfile}  version: {{{{ env \"V\" }}}}\n  values:\n  -\n{}", values(4)))],
        vec![("app/kustomization.yaml", format!("{charts}  valuesFile: own.yaml\n")), file()],
        vec![("kustomization.yaml", format!("{charts}  valuesInline:\n{}", values(4)))],
        vec![("app/fleet.yaml", "defaultNamespace: ci\nhelm: {chart: gitlab-runner, releaseName: builds, valuesFiles: [own.yaml]}\n".into()), file()],
        vec![("a.yaml", format!("apiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: {{name: builds}}\nspec:\n  chart: gitlab-runner\n  targetNamespace: ci\n  valuesContent: |\n{}", values(4)))],
        vec![("play.yml", format!("- hosts: all\n  tasks:\n  - kubernetes.core.helm:\n      name: builds\n      namespace: ci\n      chart_ref: gitlab/gitlab-runner\n      values:\n{}", values(8)))],
        vec![("main.tf", terraform(&format!("<<-END\n{}  END\n  ", values(4))))],
        vec![("app/main.tf", terraform("file(\"${path.module}/own.yaml\")")), file()],
        vec![("main.tf", terraform(&format!("yamlencode({{\n concurrent = 1\n runners = {{\n config = <<END\n{TOML}END\n }}\n }})")))],
        vec![("a.yaml", format!(
            "apiVersion: apps.gitlab.com/v1beta2\nkind: Runner\nmetadata: {{name: builds-gitlab, namespace: ci}}\nspec: {{token: tokens, config: own, concurrent: 1}}\n---\n\
             apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: own}}\ndata:\n  config.toml: |\n{}", indent(TOML, 4)))],
        vec![("a.yaml", format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: builds-gitlab-runner, namespace: ci}}\ndata:\n  config.toml: |\n    concurrent = 1\n{}", indent(TOML, 4)))],
    ]
}

#[test]
fn each_form_is_one_release_with_its_mistake_at_its_own_line() {
    for files in forms() {
        let (name, line) = files
            .iter()
            .find_map(|(name, text)| {
                Some((*name, text.lines().position(|line| line.contains("cpu_limits"))? + 1))
            })
            .unwrap();
        let as_on_windows: Vec<_> = files
            .iter()
            .map(|(name, text)| (*name, format!("\u{feff}{}", text.replace('\n', "\r\n"))))
            .collect();
        for output in [check(&files), check(&as_on_windows)] {
            assert_eq!(findings(&output), [format!("unknown-key:{line}")], "{files:?}\n{}", output.stdout);
            let report = report(&output);
            assert!(
                report["diagnostics"].as_array().unwrap().iter().any(|found| found["file"] == name),
                "{report}"
            );
            let [budget] = &report["budgets"].as_array().unwrap()[..] else { panic!("{files:?}\n{report}") };
            assert_eq!(
                [&budget["manager"], &budget["namespace"]],
                ["builds-gitlab-runner", "ci"],
                "{files:?}"
            );
            assert_eq!(budget["concurrent"], 1, "{files:?}");
        }
    }
}

#[test]
fn layers_have_the_order_that_their_tool_gives_them() {
    let map = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: m}\ndata: {values.yaml: 'concurrent: 2', jobs: '3'}\n";
    let charts = "helmCharts:\n- {name: gitlab-runner, valuesFile: v.yaml, valuesInline: {concurrent: 4}";
    let cases = [
        (
            format!("{FLUX}  values: {{concurrent: 4}}\n  valuesFrom: [{{kind: ConfigMap, name: m}}]\n{map}"),
            4,
        ),
        (
            format!(
                "{FLUX}  values: {{concurrent: 4}}\n  valuesFrom: [{{kind: ConfigMap, name: m, valuesKey: jobs, targetPath: concurrent}}]\n{map}"
            ),
            3,
        ),
        (
            format!(
                "{ARGO}  source: {{chart: gitlab-runner, helm: {{values: 'concurrent: 4', parameters: [{{name: concurrent, value: '6'}}]}}}}\n"
            ),
            6,
        ),
        (format!("{charts}}}\n"), 4),
        (format!("{charts}, valuesMerge: merge}}\n"), 5),
    ];
    for (text, wanted) in cases {
        let output = check(&[("a.yaml", text.clone()), ("v.yaml", "concurrent: 5\n".into())]);
        assert_eq!(report(&output)["budgets"][0]["concurrent"], wanted, "{text}");
    }
}

#[test]
fn what_cannot_be_known_is_one_note_and_no_guess() {
    let config =
        |line: &str| format!("    runners:\n      config: |\n        [[runners]]\n          {line}\n");
    let terraform = "resource \"helm_release\" \"a\" {\n  chart = \"gitlab-runner\"\n  values = [var.values]\n  set {\n    name = \"concurrent\"\n    value = var.jobs\n  }\n}\n";
    let cases = [
        ("a.yaml", format!("{FLUX}  valuesFrom: [{{kind: Secret, name: a}}, {{kind: ConfigMap, name: b}}]\n")),
        ("a.yaml", format!("{FLUX}  values:\n    concurrent: ${{JOBS}}\n    logLevel: ${{LEVEL}}\n{}", config("limit = ${LIMIT}"))),
        ("a.yaml", format!("{FLUX}  values:\n    concurrent: ENC[AES256_GCM,data:x]\n{}", config("{{- include \"more\" . }}"))),
        ("a.yaml", "- kubernetes.core.helm: {chart_ref: gitlab/gitlab-runner, values: \"{{ lookup('template', 'v.j2') }}\"}\n".to_owned()),
        ("main.tf", terraform.to_owned()),
    ];
    for (name, text) in cases {
        let output = check(&[(name, text.clone())]);
        let report = report(&output);
        let ids: Vec<&Value> =
            report["diagnostics"].as_array().unwrap().iter().map(|found| &found["id"]).collect();
        assert_eq!(ids, ["unknown-value"], "{text}\n{report}");
        assert_eq!((output.code, &report["budgets"][0]["concurrent"]), (0, &Value::Null), "{text}");
    }
}

#[test]
fn a_repository_gives_each_release_and_nothing_of_its_other_files() {
    let release = |name: &str| format!("{}  values: {{concurrent: 1}}\n", FLUX.replace("builds", name));
    let mut files = vec![
        ("base/a.yaml", release("a")),
        ("base/b.yaml", release("b")),
        (
            "prod/patch.yaml",
            release("a")
                .replace("  chart: {spec: {chart: gitlab-runner}}\n", "")
                .replace("1}", "1, replicas: 3}"),
        ),
        (
            "other.yaml",
            format!(
                "{}  values: {{concurrent: 3, runners: {{name: x}}}}\n",
                FLUX.replace("gitlab-runner", "agents").replace("builds", "c")
            ),
        ),
        ("chart/templates/a.yaml", "{{- if .Values.runner }}\nkind: [\n{{- end }}\n".into()),
        ("empty.yaml", String::new()),
        ("twice.json", "{\"a\": 1, \"a\": 2".into()),
        ("dashboard.jsonnet", "import 'missing'".into()),
        ("Cargo.toml", "concurrent = 3\n".into()),
    ];
    let output = check(&files);
    assert_eq!(findings(&output), [""; 0]);
    let budgets = report(&output)["budgets"].as_array().unwrap().clone();
    let found: Vec<String> = budgets
        .iter()
        .map(|budget| format!("{} {}", budget["manager"].as_str().unwrap(), budget["replicas"]))
        .collect();
    assert_eq!(found, ["a-gitlab-runner 1", "b-gitlab-runner 1", "a-gitlab-runner 3"]);

    files.push(("ours/set.yaml", set("runners: [{name: a}")));
    assert!(findings(&check(&files))[0].starts_with("syntax:"));
}

#[test]
fn a_release_beside_a_set_is_its_chart_for_check_and_nothing_to_render() {
    let sandbox = Sandbox::new();
    sandbox.write("fleet/set.yaml", set("runners: [{name: a}, {name: b}]"));
    let rendered = sandbox.runnermux(&["-f", "fleet"], chart()).ok();
    let exported = sandbox.runnermux(&["export", "--format=values", "-f", "fleet"], "");
    sandbox.write("fleet/release.yaml", format!("{FLUX}  values: {{concurrent: 2}}\n"));
    let report = report(&sandbox.runnermux(&["check", "--format=json", "-f", "fleet"], ""));
    assert_eq!(report["runners"].as_array().unwrap().len(), 2);
    assert_eq!(report["budgets"][0]["concurrent"], 2);

    sandbox.write("fleet/helmfile.yaml", "releases: [{name: more, chart: gitlab/gitlab-runner}]\n");
    assert_eq!(sandbox.runnermux(&["-f", "fleet"], chart()).ok(), rendered);
    assert_eq!(sandbox.runnermux(&["export", "--format=values", "-f", "fleet"], "").stderr, exported.stderr);
    let refusal = sandbox.runnermux(&["-f", "fleet/release.yaml"], chart()).refused();
    assert!(
        refusal.contains("this describes a release") && !refusal.contains("kind: RunnerSet"),
        "{refusal}"
    );
}

#[test]
fn a_named_file_is_read_or_refused_for_what_it_is() {
    let sandbox = Sandbox::new();
    sandbox.write("base.yaml", VALUES).write("more.yaml", "replicas: 2\nrbac: {clusterWideAccess: true}\n");
    let both = sandbox.runnermux(&["check", "--format=json", "-f", "base.yaml", "-f", "more.yaml"], "");
    assert_eq!(report(&both)["budgets"][0]["replicas"], 2);
    assert!(sandbox.runnermux(&["check", "-f", "-"], FLUX).ok().contains("concurrent = 10"));
    for (name, text, cause) in [
        ("other.yaml", FLUX.replace("gitlab-runner", "redis"), "holds no release of the GitLab Runner chart"),
        ("other.tf", "variable \"a\" {}\n".to_owned(), "holds no release of the GitLab Runner chart"),
        ("broken.tf", "resource \"helm_release\" {\n".to_owned(), "invalid HCL"),
    ] {
        let output = sandbox.write(name, text).runnermux(&["check", "-f", name], "");
        assert!(output.code == 1 && output.stderr.contains(cause), "{output:?}");
    }
}

#[test]
fn a_patch_that_is_not_applied_is_a_note_on_the_release_that_it_may_change() {
    let base = format!("{FLUX}  valuesFrom: [{{kind: ConfigMap, name: more}}]\n");
    let map =
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: more}\ndata: {values.yaml: 'concurrent: 1'}\n";
    let add = "'[{op: add, path: /spec/values, value: {}}]'";
    let over = |rest: &str| format!("resources: [../base]\n{rest}\n");
    let inline = |target: &str| format!("patches: [{{target: {target}, patch: {add}}}]");
    let of_flux = |path: &str| {
        let patches = inline("{kind: HelmRelease}");
        format!(
            "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nspec: {{path: {path}, {patches}}}\n"
        )
    };
    let own = Some("prod/kustomization.yaml");
    let cases = [
        (over(&inline("{kind: HelmRelease, name: builds}")), own),
        (over(&inline("{name: 'b.*'}")), own),
        (over(&inline("{kind: ConfigMap}")), own),
        (
            over("patchesJson6902: [{target: {name: builds}, path: operations.yaml}]"),
            Some("prod/operations.yaml"),
        ),
        (over("patchesStrategicMerge: [merge.yaml]"), Some("prod/merge.yaml")),
        (
            over("replacements: [{targets: [{select: {kind: HelmRelease}, fieldPaths: [spec.values.a]}]}]"),
            own,
        ),
        (over("components: [../part]"), Some("part/kustomization.yaml")),
        (of_flux("./base"), own),
        (of_flux("./other"), None),
        (over(&inline("{kind: HelmRelease, name: other}")), None),
        (over(&inline("{kind: HelmRelease}").replace("values", "interval")), None),
        (inline("{kind: HelmRelease}"), None),
    ];
    for (kustomization, home) in cases {
        let output = check(&[
            ("base/release.yaml", base.clone()),
            ("base/map.yaml", map.into()),
            ("base/kustomization.yaml", "resources: [release.yaml, map.yaml]\n".into()),
            ("part/kustomization.yaml", format!("kind: Component\n{}\n", inline("{kind: HelmRelease}"))),
            ("prod/operations.yaml", add.replace('\'', "")),
            (
                "prod/merge.yaml",
                "kind: HelmRelease\nmetadata: {name: builds}\nspec: {values: {$patch: replace}}\n".into(),
            ),
            ("prod/kustomization.yaml", kustomization.clone()),
        ]);
        let report = report(&output);
        let found = report["diagnostics"].as_array().unwrap().iter();
        let messages =
            found.filter(|found| found["id"] != "manager-namespace").map(|found| &found["message"]);
        let wanted = home.map(|home| {
            format!("the files do not tell all of this release's values: what a patch in {home} changes")
        });
        assert_eq!(Vec::from_iter(messages), Vec::from_iter(&wanted), "{kustomization}");
    }
}

#[test]
fn post_renderers_are_a_note_and_make_no_second_release() {
    let release = format!("{FLUX}  values: {{concurrent: 1}}\n");
    let renderers = "  postRenderers: [{kustomize: {}}]\n";
    let patch = FLUX.replace("  chart: {spec: {chart: gitlab-runner}}\n", renderers);
    let split = report(&check(&[("a.yaml", release.clone()), ("runnermux/patch.yaml", patch)]));
    assert_eq!(split["budgets"].as_array().unwrap().len(), 1);
    let whole = report(&check(&[("a.yaml", release + renderers)]));
    assert!(whole["diagnostics"][0]["message"].as_str().unwrap().ends_with("what `postRenderers` changes"));
}
