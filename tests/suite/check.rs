//! `check`, `explain` and `schema`, beyond the single checks of `tests/checks`.

use serde_json::{Value, json};

use crate::support::fleet::*;
use crate::support::{Output, Sandbox, golden, objects, repo};

fn check(name: &str, content: &str) -> Output {
    Sandbox::new().write(name, content).runnermux(&["check", "--format=json", "-f", name], "")
}

/// One runner for each key of the table, in which that key has the value that `pick` chooses.
fn every_key(pick: impl Fn(&str) -> Option<Value>, case: fn(&str) -> String) -> (usize, Vec<Value>) {
    let table = std::fs::read_to_string(repo("lib/runner-config-keys.tsv")).unwrap();
    let rows: Vec<Vec<&str>> = table.lines().skip(1).map(|line| line.split('\t').collect()).collect();
    let is_list = |path: &str| rows.iter().any(|row| row[0] == path && row[1] == "array-of-tables");
    let mut environments = json!({});
    for row in rows.iter().filter(|row| row[0] != "runners") {
        let Some(mut value) = pick(row[1]) else { continue };
        let mut path = row[0];
        while let Some((parent, name)) = path.rsplit_once('.') {
            value = json!({case(name): value});
            value = if is_list(parent) && parent != "runners" { json!([value]) } else { value };
            path = parent;
        }
        environments[row[0]] = if path == "runners" {
            json!({"defaults": {"config": value}})
        } else {
            json!({"global": {case(path): value}})
        };
    }
    let count = environments.as_object().unwrap().len();
    let output = check(
        "set.json",
        &format!(
            "{:#}",
            json!({"apiVersion": "runnermux/v1", "kind": "RunnerSet", "spec": {"environments": environments}})
        ),
    );
    (count, serde_json::from_str::<Value>(&output.stdout).unwrap()["diagnostics"].as_array().unwrap().clone())
}

#[test]
fn every_key_takes_its_own_type_in_any_case_and_no_other() {
    let right = |kind: &str| {
        Some(match kind {
            "string" | "string-or-array-of-string" => json!(""),
            "integer" => json!(1),
            "float" => json!(1.5),
            "boolean" => json!(true),
            "duration" => json!("90s"),
            "datetime" => json!("2026-01-01T00:00:00Z"),
            "table" => json!({}),
            "array-of-tables" => json!([{}]),
            "array-of-string" => json!([""]),
            "array-of-integer" | "array-of-float" => json!([1]),
            "map-of-string" | "map-of-any" => json!({"abc": "x"}),
            "map-of-boolean" => json!({"abc": true}),
            "map-of-integer" => json!({"abc": 1}),
            "map-of-array-of-string" => json!({"abc": ["x"]}),
            other => panic!("a new type: {other}"),
        })
    };
    for case in [str::to_owned, str::to_uppercase, str::to_lowercase] {
        assert_eq!(every_key(right, case), (742, vec![]));
    }
    let (count, found) =
        every_key(|kind| Some(if kind == "boolean" { json!("yes") } else { json!(true) }), str::to_owned);
    // The newest gitlab-runner does not look at the three keys that it has dropped.
    assert_eq!((found.len(), found.iter().all(|found| found["id"] == "wrong-type")), (count - 3, true));
    let (count, found) = every_key(|kind| kind.starts_with("array-of").then(|| json!([true])), str::to_owned);
    assert_eq!(found.len(), count);
}

#[test]
fn valid_oddities_raise_nothing() {
    let output =
        check("config.toml", &std::fs::read_to_string(repo("tests/goldens/oddities/config.toml")).unwrap());
    let report: Value = serde_json::from_str(&output.ok()).unwrap();
    assert_eq!((&report["diagnostics"], report["runners"].as_array().unwrap().len()), (&json!([]), 3));
    assert_eq!(Sandbox::new().runnermux(&["check", "--strict", "--manifests=-"], chart()).code, 0);
}

#[test]
fn five_mistakes_give_five_diagnostics_in_file_order() {
    let expected = |lines: [u32; 5]| {
        ["unknown-key", "wrong-type", "bad-quantity", "bad-choice", "bad-name"]
            .iter()
            .zip(lines)
            .map(|(id, line)| format!("{id}:{line}"))
            .collect::<Vec<_>>()
    };
    let toml = "[[runners]]\nname = \"z\"\nlimt = 1\noutput_limit = \"1\"\n[[runners]]\nname = \"a\"\n[runners.kubernetes]\ncpu_limit = \"two\"\npull_policy = \"x\"\nnamespace = \"A\"\n";
    assert_eq!(findings(&check("config.toml", toml)), expected([3, 4, 8, 9, 10]));
    let yaml = set(
        "runners:\n- name: z\n  config:\n    limt: 1\n    output_limit: '1'\n- name: a\n  config:\n    kubernetes:\n      cpu_limit: two\n      pull_policy: x\n      namespace: A",
    );
    assert_eq!(findings(&check("set.yaml", &yaml)), expected([7, 8, 12, 13, 14]));
    assert_eq!(
        findings(&check("set.json", &format!("{:#}", objects(&yaml)[0]))),
        expected([9, 10, 17, 18, 19])
    );
    let values = format!("global: {{}}\nci:\n  runners:\n    config: |\n\n{}", indent(toml, 6));
    assert_eq!(findings(&check("values.yaml", &values)), expected([8, 9, 13, 14, 15]));
    let rendered =
        Sandbox::new().runnermux(&["check", "--format=json", "--manifests=-"], chart_with_config(toml));
    assert_eq!((findings(&rendered), rendered.code), (expected([3, 4, 8, 9, 10]), 1));
}

#[test]
fn a_mistake_in_defaults_is_reported_once() {
    let spec = "defaults:\n  config: {limt: 1, kubernetes: {memory_limit: 2GB}}\n  template: output_limit = 'x'\nrunners: [{name: a}, {name: b}, {name: c}]";
    assert_eq!(findings(&check("set.yaml", &set(spec))), ["unknown-key:5", "bad-quantity:5", "wrong-type:6"]);
}

#[test]
fn each_format_is_its_golden() {
    let sandbox = Sandbox::new();
    sandbox.write("set.yaml", set("defaults: {config: {request_concurrency: 2}}\nrunners:\n- {name: a, config: {limit: 4}}\n- {name: b, config: {limit: x}}"));
    let three_pods = chart().replace("spec:\n  selector:", "spec:\n  replicas: 3\n  selector:");
    for (format, file) in [("text", "table.txt"), ("json", "report.json"), ("gitlab", "code-quality.json")] {
        let output =
            sandbox.runnermux(&["check", "-f", "set.yaml", "--manifests=-", "--format", format], &three_pods);
        assert_eq!(output.code, 1);
        assert!(!output.stderr.contains('\x1b'));
        golden(&repo("tests/goldens/check").join(file), &output.stdout);
    }
}

#[test]
fn explain_gives_each_setting_its_origin_and_what_it_overrode() {
    let spec = "defaults:\n  config: {kubernetes: {cpu_limit: '2'}}\nrunners:\n- name: Big One\n  config: {environment: [A=1], kubernetes: {cpu_limit: '8'}}\n  secrets: {cache.s3.SecretKey: {secret: s3, key: key}}\n- name: other";
    let chart = with_variables(&chart(), &[("KUBERNETES_CPU_LIMIT", "1")]);
    golden(
        &repo("tests/goldens/explain/big-one.txt"),
        &with_spec(&["explain", "big-one"], spec, &chart).ok(),
    );
    assert!(with_spec(&["explain", "othr"], spec, &chart).refused().contains("did you mean `other`?"));
}

#[test]
fn the_schema_in_the_repository_is_current() {
    golden(&repo("schemas/runnerset.json"), &Sandbox::new().runnermux(&["schema"], "").ok());
    golden(&repo("schemas/runnerclaim.json"), &Sandbox::new().runnermux(&["schema", "--claim"], "").ok());
}

#[test]
fn every_example_fits_the_schema_and_a_misspelling_does_not() {
    let schema =
        serde_json::from_str(&std::fs::read_to_string(repo("schemas/runnerset.json")).unwrap()).unwrap();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let files = walkdir::WalkDir::new(repo("examples")).into_iter().map(|entry| entry.unwrap().into_path());
    let mut sets: Vec<String> = files
        .filter(|path| path.ends_with("runnermux.yaml"))
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect();
    assert!(sets.len() >= 5);
    sets.extend(importable_examples().iter().map(|(_, arguments)| {
        Sandbox::new().runnermux(&[&["import"], &strs(arguments)[..]].concat(), "").ok()
    }));
    for text in &sets {
        validator
            .validate(&objects(text)[0])
            .unwrap_or_else(|error| panic!("{error} at {}\n{text}", error.instance_path()));
    }
    for spec in [
        "runers: []",
        "runners: [{name: a, config: {kubernetes: {imag: x}}}]",
        "runners: [{name: a, pod: {spec: {containres: []}}}]",
        "runners: [{}]",
        "global: {concurrent: many}",
        "budget: {jobs: {timeout: 5}}",
    ] {
        assert!(!validator.is_valid(&objects(&set(spec))[0]), "{spec}");
    }
    assert!(validator.is_valid(&objects(&set("defaults: {config: {cache: {type: s3}, limit: null}}"))[0]));
}

#[test]
fn values_files_overlay_as_in_helm_and_may_hold_a_runner_set() {
    let sandbox = Sandbox::new();
    let own = indent(&set("runners: [{name: a}]\nenvironments: {prod: {runners: [{name: second}]}}"), 2)
        .replacen(' ', "-", 1);
    sandbox
        .write(
            "values.yaml",
            format!("gitlabUrl: https://gitlab.example.com/\nrbac: {{create: true}}\nextraObjects:\n{own}"),
        )
        .write("prod.yaml", "concurrent: 1\n");
    let output = sandbox
        .runnermux(&["check", "--format=json", "--env=prod", "-f", "values.yaml", "-f", "prod.yaml"], "");
    assert_eq!(findings(&output), ["too-few-workers:1"]);
}

#[test]
fn global_and_own_labels_count_together() {
    let labels = |from: usize, to: usize| {
        (from..to).map(|index| format!("label{index} = \"x\"\n")).collect::<String>()
    };
    let file = |last: usize| {
        format!(
            "[labels]\n{}[[runners]]\nname = \"a\"\n[runners.labels]\n{}",
            labels(0, 20),
            labels(15, last)
        )
    };
    assert_eq!(
        [findings(&check("config.toml", &file(32))), findings(&check("config.toml", &file(33)))],
        [vec![], vec!["bad-label:24"]]
    );
}
