//! `import` loses nothing in silence, and neither it nor `plan` goes on with a release that is known in part.

use serde_json::{Value, json};

use crate::support::fleet::*;
use crate::support::{Output, Sandbox, objects};

const URL: &str = "gitlabUrl: https://gitlab.example.com/\nrbac: {create: true}\n";
const TOKEN: &str = "glrt-Kept9Out4Of7Sight";

fn import(releases: &[(&str, &str)], flags: &[&str]) -> (Sandbox, Output) {
    let sandbox = Sandbox::new();
    for (name, values) in releases {
        sandbox.write(&format!("old/{name}.yaml"), format!("{URL}{values}"));
    }
    let output = sandbox.runnermux(&[&["import", "-f", "old"], flags].concat(), "");
    (sandbox, output)
}

fn read(sandbox: &Sandbox, path: &str) -> String {
    std::fs::read_to_string(sandbox.path(path)).unwrap()
}

fn only_runner(output: Output) -> Value {
    objects(&output.ok())[0]["spec"]["runners"][0].clone()
}

fn helm_release(spec: &str) -> String {
    let head = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: one, namespace: ci}\nspec:\n";
    format!("{head}{}", indent(spec, 2))
}

#[test]
fn the_charts_own_template_is_carried_over_unless_the_values_replace_it() {
    let kubernetes =
        |values: &str| only_runner(import(&[("a", values)], &[]).1)["config"]["kubernetes"].clone();
    assert_eq!(kubernetes("runners: {secret: s}"), json!({"image": "alpine"}));
    assert_eq!(
        kubernetes("runners: {secret: s, jobNamespace: jobs}"),
        json!({"image": "alpine", "namespace": "jobs"})
    );
    assert_eq!(
        kubernetes("runners: {secret: s}\nextraEnv: {KUBERNETES_IMAGE: own}"),
        json!({"image": "own"})
    );
    assert_eq!(kubernetes("runners: {secret: s, config: ''}"), Value::Null);

    let old_chart = helm_release(
        "chart: {spec: {chart: gitlab-runner, version: 0.45.0}}\nvalues: {runners: {secret: s}}",
    );
    let output = Sandbox::new().write("a.yaml", old_chart).runnermux(&["import", "-f", "a.yaml"], "");
    assert_eq!(only_runner(output)["config"]["kubernetes"]["image"], "ubuntu:16.04");

    let (sandbox, output) = import(&[("a", "runners: {secret: s}")], &["--out=new"]);
    output.ok();
    sandbox.write(
        "new/runnermux.yaml",
        read(&sandbox, "new/runnermux.yaml").replace("image: alpine", "poll_interval: 1"),
    );
    let plan = sandbox.runnermux(&["plan", "-f", "new", "--base", "old"], "").ok();
    assert!(plan.contains("kubernetes.image  alpine -> (none)"), "{plan}");
}

#[test]
fn no_runner_keeps_a_secret_that_goes_with_its_release() {
    for (value, field) in [("runnerToken", "token"), ("runnerRegistrationToken", "registrationToken")] {
        let token = if field == "token" { TOKEN } else { "GR1348941Kept9Out4Of7Sight" };
        let values = format!("{value}: {token}\nrunners: {{secret: made-by-helm}}");
        let (sandbox, output) = import(&[("a", &values)], &[]);
        assert!(
            output.stderr.contains("a.yaml:3") && !format!("{output:?}").contains("Of7Sight"),
            "{output:?}"
        );
        assert_eq!(only_runner(output)[field]["secret"], "runner-credentials");

        sandbox.write("new.yaml", format!("{URL}runners: {{secret: made-by-helm}}"));
        let plan = sandbox.runnermux(&["plan", "-f", "new.yaml", "--base", "old/a.yaml"], "").ok();
        assert!(plan.contains("- Secret made-by-helm"), "{plan}");
    }

    let extra = format!(
        "extraObjects: [{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{runner-token: {TOKEN}}}}}]"
    );
    let (sandbox, output) = import(&[("a", &format!("runners: {{secret: s}}\n{extra}"))], &["--out=new"]);
    assert!(output.stderr.contains("`Secret/s` holds a credential"), "{output:?}");
    assert!(read(&sandbox, "new/README.md").contains("the Secret `s`, as `s-copy`"));
    assert!(read(&sandbox, "new/runnermux.yaml").contains("secret: s-copy"));
}

#[test]
fn extra_objects_stay_with_the_release_that_remains_and_the_others_are_named() {
    let values = |name: &str| {
        format!(
            "runners: {{secret: {name}}}
extraObjects:
- apiVersion: external-secrets.io/v1
  kind: ExternalSecret
  metadata: {{name: {name}}}
  spec:
    target: {{template: {{data: {{runner-token: '{{{{ \"{{{{ .fetched | trim }}}}\" }}}}'}}}}}}
    data: [{{secretKey: fetched, remoteRef: {{key: runners/{name}}}}}]
- {{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, metadata: {{name: {name}-cache}}, spec: {{encryptedData: {{secretkey: AgBy3i4OJSWK+PiTySYZZA9r}}}}}}"
        )
    };
    let (sandbox, output) = import(&[("a", &values("a")), ("b", &values("b"))], &["--out=new"]);
    assert!(output.stderr.contains("`ExternalSecret/b` goes with its release"), "{output:?}");
    let kept = objects(&read(&sandbox, "new/values.yaml")).remove(0)["extraObjects"].clone();
    assert_eq!(
        kept.as_array().unwrap()[..2],
        objects(&values("a"))[0]["extraObjects"].as_array().unwrap()[..]
    );
    assert!(read(&sandbox, "new/README.md").contains("- `SealedSecret/b-cache`"));
    let plan = sandbox.runnermux(&["plan", "-f", "new", "--base", "old"], "").ok();
    assert!(plan.contains("- ExternalSecret b") && !plan.contains("ExternalSecret a"), "{plan}");
}

#[test]
fn a_release_with_variables_that_we_cannot_see_is_imported_with_them() {
    let values = "extraEnvFromRefs: [{secretRef: {name: more}}]\ncertsSecretName: certs\n\
                  runners: {secret: s, cache: {secretName: s3}, config: \"[[runners]]\\ncache.Type = 's3'\"}";
    let (sandbox, output) = import(&[("a", values)], &["--out=new"]);
    output.ok();
    assert!(read(&sandbox, "new/values.yaml").contains("name: more"));
}

#[test]
#[ignore = "needs the official chart's output"]
fn each_official_render_is_imported_and_proved() {
    let files = crate::support::corpus_dir().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut tried = 0;
    for path in files.filter(|path| path.extension().is_some_and(|extension| extension == "yaml")) {
        let sandbox = Sandbox::new();
        let output = sandbox.runnermux(&["import", "--manifests", path.to_str().unwrap(), "--out=new"], "");
        let is_only_in_the_pod = path.to_str().unwrap().ends_with("config-path.yaml");
        assert_eq!(output.code, i32::from(is_only_in_the_pod), "{}\n{}", path.display(), output.stderr);
        if path.ends_with("chart-0.90.1-inline-token.yaml") {
            assert!(read(&sandbox, "new/runnermux.yaml").contains("-copy"));
        }
        tried += 1;
    }
    assert!(tried > 40, "{tried}");
}

#[test]
fn any_name_is_imported() {
    let long = "n".repeat(200);
    let names = ["ビルド", "Тест", "***", &long];
    let values = names.map(|name| format!("runners: {{name: '{name}', secret: s{}}}", name.len()));
    let releases: Vec<(&str, &str)> =
        ["a", "b", "c", "d"].into_iter().zip(values.iter().map(String::as_str)).collect();
    let toml: String = names
        .iter()
        .map(|name| format!("[[runners]]\nname = '{name}'\ntoken = '${{T{}}}'\n", name.len()))
        .collect();
    let of_toml = Sandbox::new().write("config.toml", toml).runnermux(&["import", "-f", "config.toml"], "");
    for output in [import(&releases, &[]).1, of_toml] {
        let runners = objects(&output.ok())[0]["spec"]["runners"].clone();
        assert_eq!(runners.as_array().unwrap().len(), 4, "{runners}");
    }
    let runner = only_runner(import(&releases[..1], &[]).1);
    assert_eq!(runner["name"], "ビルド runner");
}

#[test]
fn protected_runners_can_be_kept_apart() {
    let releases = [
        ("open", "runners: {secret: a}"),
        ("more", "runners: {secret: c}"),
        ("sign", "runners: {secret: b, protected: true}"),
    ];
    let (sandbox, output) = import(&releases, &["--registration-tokens", "--out=new"]);
    assert!(output.stderr.contains("warning[shared-manager]") && output.stderr.contains("--apart sign"));
    assert!(read(&sandbox, "new/README.md").contains("--apart sign"));

    let (sandbox, output) =
        import(&releases, &["--strict", "--registration-tokens", "--out=new", "--apart=sign"]);
    output.ok();
    assert!(!read(&sandbox, "new/main/runnermux.yaml").contains("sign"));
    assert!(sandbox.runnermux(&["plan", "-f=new", "--base=old"], "").ok().starts_with("0 of 3 runners"));
    assert!(
        import(&releases, &["--out=new", "--apart=sing"]).1.refused().contains("no release is called `sing`")
    );
}

#[test]
fn what_a_fleet_may_not_do_is_a_step_of_the_migration() {
    let (sandbox, output) = import(&[("a", "runners: {secret: s, executor: shell}")], &["--out=new"]);
    assert!(output.stderr.contains("warning[import-needs-edit]") && output.stderr.contains("spec.allow"));
    assert!(read(&sandbox, "new/README.md").contains("runnermux help shell-executor"));
}

#[test]
fn a_difference_that_was_not_announced_stops_the_import_in_any_environment() {
    let config = "runners: {secret: s, config: \"[[runners]]\\noutput_limit = 1\"}";
    for (spec, words) in [
        ("defaults: {config: {output_limit: 2}}", "the import changes `output_limit` of `a` from 2 to 1"),
        ("environments: {prod: {defaults: {config: {output_limit: 3}}}}", "in the environment `prod`"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("a.yaml", format!("{URL}{config}")).write("set.yaml", set(spec));
        let message = sandbox.runnermux(&["import", "-f=a.yaml", "-f=set.yaml", "--out=new"], "").refused();
        assert!(message.contains(words) && !sandbox.path("new").exists(), "{message}");
    }
}

#[test]
fn a_release_that_is_known_in_part_is_neither_imported_nor_compared() {
    let whole = helm_release(
        "chart: {spec: {chart: gitlab-runner}}\nvalues: {gitlabUrl: 'https://a.example/', runners: {secret: s}}",
    );
    let sandbox = Sandbox::new();
    sandbox
        .write("whole.yaml", &whole)
        .write("part.yaml", format!("{whole}  valuesFrom: [{{kind: ConfigMap, name: elsewhere}}]\n"));
    for command in
        ["import -f part.yaml", "plan -f part.yaml --base whole.yaml", "plan -f whole.yaml --base part.yaml"]
    {
        let message = sandbox.runnermux(&Vec::from_iter(command.split(' ')), "").refused();
        for words in ["error[partial-reading]", "elsewhere", "--cluster"] {
            assert!(message.contains(words), "{command}: {message}");
        }
    }
}

#[test]
fn an_image_is_no_secret() {
    let values = "runners: {secret: s}\ndeploymentInitContainers: [{name: wait, image: 'busybox:1.32.0'}]\n\
                  vaultToken: {image: 'busybox:1.32.0'}\n";
    let message = import(&[("a", values)], &[]).1.stderr;
    assert_eq!(message.matches("busybox:1.32.0").count(), 2, "{message}");
    let (sandbox, output) = import(&[("a", values)], &["--out=new"]);
    output.ok();
    assert!(read(&sandbox, "new/values.yaml").contains("busybox:1.32.0"));
}
