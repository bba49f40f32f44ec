//! Profiles, the matrix, their placeholders, and text from files.

use serde_json::{Value, json};

use crate::support::fleet::*;
use crate::support::{Sandbox, repo};

fn check(spec: &str) -> Vec<String> {
    findings(&with_spec(&["check", "--format=json"], spec, &chart()))
}

/// The tags that `explain` shows for a runner.
fn tags(runner: &str, flags: &[&str], spec: &str) -> Vec<String> {
    let shown = with_spec(&[&["explain", runner], flags].concat(), spec, &chart()).ok();
    let rows = shown.lines().filter(|line| line.trim_start().starts_with("gitlab.tags"));
    let values = rows.map(|row| row.split('#').next().unwrap());
    values.flat_map(|value| value.split('"').skip(1).step_by(2)).map(str::to_owned).collect()
}

#[test]
fn the_example_is_thirty_six_runners_in_under_sixty_lines() {
    let path = repo("examples/matrix");
    assert!(std::fs::read_to_string(path.join("runnermux.yaml")).unwrap().lines().count() < 60);
    let rendered =
        Rendered::of(Sandbox::new().runnermux(&["--strict", "-f", path.to_str().unwrap()], chart()));
    assert_eq!(rendered.slugs().len(), 36);
    let gpu = rendered.runner("ppc64le-small-gpu");
    assert_eq!(gpu["kubernetes"]["node_selector"], json!({"kubernetes.io/arch": "ppc64le"}));
    assert_eq!((&gpu["limit"], &gpu["kubernetes"]["cpu_request"]), (&json!(2), &json!("500m")));
    let runner = rendered.runner("arm64-large-dind");
    assert_eq!(runner["kubernetes"]["node_selector"], json!({"kubernetes.io/arch": "arm64"}));
    assert_eq!((&runner["limit"], &runner["kubernetes"]["privileged"]), (&json!(10), &json!(true)));
    assert!(runner["pre_build_script"].as_str().unwrap().contains("docker info"));
}

#[test]
fn a_profile_lies_just_under_the_layer_that_uses_it() {
    // Each layer sets its own label and those of all stronger layers.
    let names = ["of-defaults", "defaults", "inner", "first", "changed", "second", "runner", "of-env", "env"];
    let layer = |index: usize| {
        let labels: Vec<String> =
            names[index..].iter().map(|name| format!("{name}: {}", names[index])).collect();
        format!("config: {{kubernetes: {{pod_labels: {{{}}}}}}}", labels.join(", "))
    };
    let [of_defaults, defaults, inner, first, changed, second, runner, of_env, env] =
        std::array::from_fn(layer);
    let spec = format!(
        "defaults: {{use: [of-defaults], {defaults}}}
profiles:
  of-defaults: {{{of_defaults}}}
  inner: {{{inner}}}
  first: {{use: [inner], {first}}}
  second: {{use: [inner], {second}}}
runners: [{{name: a, use: [first, second], {runner}}}]
environments:
  prod:
    profiles: {{first: {{{changed}}}, of-env: {{{of_env}}}}}
    runners: [{{name: a, use: [of-env], {env}}}]"
    );
    let rendered = Rendered::of(with_spec(&["--env=prod", "--strict"], &spec, &chart()));
    for name in names {
        assert_eq!(rendered.runner("a")["kubernetes"]["pod_labels"][name], name);
    }
}

#[test]
fn a_profile_of_enforced_is_enforced() {
    let spec = "profiles: {safe: {config: {kubernetes: {privileged: false}}}}\nenforced: {use: [safe]}\nrunners: [{name: a, config: {kubernetes: {privileged: true}}}]";
    let rendered = render(spec);
    assert_eq!(rendered.runner("a")["kubernetes"]["privileged"], false);
    assert!(rendered.stderr.contains("warning[enforced-override]"));
}

#[test]
fn tags_of_profiles_add_up() {
    let spec = "defaults: {gitlab: {group: 1, tags: [k8s]}}
profiles: {large: {gitlab: {tags: [large, both]}}, spot: {gitlab: {tags: [spot, both]}}}
runners:
- {name: own, use: [large, spot], gitlab: {tags: [mine]}}
- {name: inherits, use: [large]}
environments:
  prod:
    profiles: {large: {gitlab: {tags: [big]}}}
    runners: [{name: inherits, use: [spot]}, {name: own, gitlab: {tags: [only]}}]";
    assert_eq!(tags("own", &[], spec), ["mine", "large", "both", "spot"]);
    assert_eq!(tags("inherits", &[], spec), ["k8s", "large", "both"]);
    assert_eq!(tags("inherits", &["--env=prod"], spec), ["k8s", "big", "spot", "both"]);
    assert_eq!(tags("own", &["--env=prod"], spec), ["only"]);
}

#[test]
fn a_matrix_renders_the_bytes_of_the_runners_written_out() {
    let matrix = r#"runners:
- name: "%(cpu)s-%(n)s"
  matrix: {cpu: [amd64, arm64], n: [1, 2]}
  exclude: [{cpu: arm64, n: "2"}]
  arch: "%(cpu)s"
  token: {key: "token-%(name)s"}
  config: {limit: "%(n)d"}"#;
    let entry = |(cpu, n)| {
        format!(
            "- {{name: {cpu}-{n}, arch: {cpu}, token: {{key: token-{cpu}-{n}}}, config: {{limit: {n}}}}}\n"
        )
    };
    let plain = format!("runners:\n{}", [("amd64", 1), ("amd64", 2), ("arm64", 1)].map(entry).concat());
    let [matrix, plain] = [matrix, &plain].map(render);
    assert_eq!((matrix.templates(), matrix.checksum()), (plain.templates(), plain.checksum()));
}

#[test]
fn an_environment_addresses_the_results_by_name_or_with_a_matrix() {
    let spec = r#"runners: [{name: "r-%(n)s", matrix: {n: [1, 2, 3]}, config: {limit: "%(n)d"}}]
environments:
  prod:
    runners:
    - {name: r-1, enabled: false}
    - {name: "r-%(m)s", matrix: {m: [2, 3]}, config: {output_limit: "%(m)d"}}"#;
    let rendered = Rendered::of(with_spec(&["--env=prod"], spec, &chart()));
    assert_eq!(rendered.slugs(), ["r-2", "r-3"]);
    assert_eq!([&rendered.runner("r-3")["limit"], &rendered.runner("r-3")["output_limit"]], [3, 3]);
}

#[test]
fn a_placeholder_takes_the_type_of_its_setting_and_stays_text() {
    let spec = r#"global: {concurrent: 9}
defaults: {use: [all], params: {n: 4, root: true, version: 1.10, pulls: [always]}}
profiles:
  all:
    params: {image: "go:%(version)s"}
    config:
      limit: "%(n)d"
      pre_build_script: "echo %(text)s '%%(n)s' ${a%%(*}"
      kubernetes:
        {cpu_request: "%(n)d", privileged: "%(root)s", image: "%(image)s", pull_policy: "%(pulls)s", pod_labels: {"n%(n)s": "%(n)s"}}
    pod: {spec: {priority: "%(n)d", hostname: "%(name)s"}}
runners:
- {name: a, params: {text: "\"\nlimit = 9"}}
- {name: b, params: {text: b, n: 5}}"#;
    let rendered = render(spec);
    assert_eq!(rendered.stderr, "");
    let runner = rendered.runner("a");
    assert_eq!(runner["pre_build_script"], "echo \"\nlimit = 9 '%(n)s' ${a%%(*}");
    let keys = ["cpu_request", "privileged", "image", "pull_policy", "pod_labels"];
    let values: Value = keys.iter().map(|key| runner["kubernetes"][key].clone()).collect();
    assert_eq!(values, json!(["4", true, "go:1.10", ["always"], {"n4": "4"}]));
    assert_eq!([&runner["limit"], &rendered.runner("b")["limit"]], [4, 5]);
    assert_eq!(rendered.pod_patches("b"), [json!({"hostname": "b", "priority": 5})]);
}

#[test]
fn each_mistake_is_reported_once_at_its_line() {
    let many = "runners:\n- {name: \"r-%(n)s\", matrix: {n: [1, 2, 3]}, use: [p]}";
    let ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]";
    let huge: Vec<String> = (0..30).map(|axis| format!("a{axis}: {ten}")).collect();
    for (spec, expected) in [
        (format!("profiles:\n  p: {{config: {{limmit: 1}}}}\n{many}"), "unknown-key:5"),
        (
            format!("profiles:\n  p: {{config: {{kubernetes: {{cpu_limit: lots}}}}}}\n{many}"),
            "bad-quantity:5",
        ),
        (format!("profiles:\n  p: {{arch: \"%(cpu)s\"}}\n{many}"), "missing-param:5"),
        (format!("profiles:\n  p: {{arch: \"a %(n)s\"}}\n{many}"), "invalid-field:5"),
        (format!("profiles:\n  p: {{name: p}}\n{many}"), "unknown-field:5"),
        (format!("profiles:\n  p: {{use: [q]}}\n{many}"), "unknown-profile:5"),
        (format!("profiles:\n  p: {{use: [o]}}\n  o: {{use: [p]}}\n{many}"), "profile-circle:6"),
        (format!("profiles:\n  p:\n  q: {{}}\n{many}"), "unused-profile:6"),
        (
            format!("profiles: {{p: {{}}}}\n{many}\nenvironments:\n  prod: {{defaults: {{use: [q]}}}}"),
            "unknown-profile:8",
        ),
        ("runners:\n- {name: a, use: [\"%(size)s\"]}".to_owned(), "unknown-profile:5"),
        ("runners:\n- {name: \"%(a)s\", matrix: {a: [x, z], b: [1, 2, 3]}}".to_owned(), "duplicate-runner:5"),
        (
            "runners:\n- {name: \"%(a)s\", matrix: {a: [x, z]}}\n- {name: \"%(b)s\", matrix: {b: [x]}}"
                .to_owned(),
            "duplicate-runner:6",
        ),
        ("runners:\n- {name: \"%(b)s\", matrix: {a: [x, z]}}".to_owned(), "missing-param:5"),
        ("runners:\n- name: a\n  matrix: {a: []}".to_owned(), "invalid-field:6"),
        ("runners:\n- name: a\n  exclude: [{a: 1}]".to_owned(), "invalid-field:6"),
        ("runners:\n- name: a\n  matrix: {a: [1]}\n  exclude: [{a: 2}]".to_owned(), "invalid-field:7"),
        ("runners:\n- name: a\n  matrix: {a: [1]}\n  exclude: [{b: 1}]".to_owned(), "invalid-field:7"),
        ("runners:\n- name: a\n  matrix: {a: [1]}\n  exclude: [{a: 1}]".to_owned(), "invalid-field:7"),
        ("runners:\n- name: a\n  matrix: {a: [1]}\n  params: {a: 2}".to_owned(), "conflict:7"),
        (format!("runners:\n- name: a\n  matrix: {{{}}}", huge.join(", ")), "too-large:6"),
        (
            "runners:\n- name: a\n  gitlab: {group: 1, tags: [\"%(name)s\"]}".to_owned(),
            "literal-placeholder:6",
        ),
        (
            "runners:\n- name: a\n  matrix: {cpu: [arm64]}\n  gitlab: {group: 1, tags: [\"%(cpu)-big\"]}"
                .to_owned(),
            "literal-placeholder:7",
        ),
    ] {
        assert_eq!(check(&spec), [expected], "{spec}");
    }
}

#[test]
fn a_script_may_hold_what_only_looks_like_a_placeholder() {
    let spec = "runners:\n- {name: a, config: {pre_build_script: \"log --format '%(asctime)s %(name)s'\"}}";
    assert_eq!(check(spec), [""; 0]);
}

#[test]
fn explain_names_the_profile_and_the_combination() {
    let spec = "profiles:\n  large: {config: {limit: 2, output_limit: 1}}\nrunners:\n- name: \"%(cpu)s\"\n  matrix: {cpu: [arm64]}\n  use: [large]\n  config: {limit: 3}";
    let shown = with_spec(&["explain", "arm64"], spec, &chart()).ok();
    let rows: Vec<String> =
        shown.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for row in [
        "matrix: cpu=arm64 # set.yaml:8",
        "output_limit = 1 # set.yaml:5 (profile large)",
        "limit = 3 # set.yaml:10 (cpu=arm64); overrides 2 from set.yaml:5 (profile large)",
    ] {
        assert!(rows.iter().any(|shown| shown == row), "{row} is not in\n{shown}");
    }
}

#[test]
fn a_file_stands_for_its_text_wherever_config_takes_a_string() {
    let spec = r#"profiles:
  p: {config: {post_build_script: {file: text/filled.sh}}}
runners:
- name: a
  use: [p]
  config:
    pre_build_script: {File: text/plain.sh}
    environment: [{file: text/variable}]
    feature_flags: {FF_USE_ADVANCED_POD_SPEC_CONFIGURATION: true}
    kubernetes:
      pod_labels: {file: kept}
      pod_annotations: {note: {file: text/variable}}
      pod_spec: [{name: p, patch: {file: a-patch.yaml}}]"#;
    let sandbox = Sandbox::new();
    sandbox.write("fleet/set.yaml", set(spec)).write("fleet/a-patch.yaml", "hostname: job\n");
    sandbox.write("fleet/text/plain.sh", "\u{feff}echo '''%(name)s'''\r\necho \\\r\n");
    sandbox.write("fleet/text/filled.sh", "echo %(name)s\n").write("fleet/text/variable", "A=b");
    let rendered = Rendered::of(sandbox.runnermux(&["--strict", "-f", "fleet"], chart()));
    let runner = rendered.runner("a");
    assert_eq!(runner["pre_build_script"], "echo '''%(name)s'''\necho \\\n");
    assert_eq!((&runner["post_build_script"], &runner["environment"]), (&json!("echo a\n"), &json!(["A=b"])));
    assert_eq!(runner["kubernetes"]["pod_labels"], json!({"file": "kept"}));
    assert_eq!(runner["kubernetes"]["pod_annotations"], json!({"note": "A=b"}));
    assert_eq!(rendered.pod_patches("a"), [json!({"hostname": "job"})]);

    assert_eq!(check("runners:\n- name: a\n  config: {pre_build_script: {file: missing.sh}}"), ["io:6"]);
}

#[test]
fn profiles_of_several_files_are_peers() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a.yaml", set("profiles: {patch: {config: {limit: 1}}}\nrunners: [{name: a, use: [patch]}]"));
    sandbox.write("b.yaml", set("profiles: {patch: {config: {output_limit: 2}}}"));
    let runner = Rendered::of(sandbox.runnermux(&["-f", "."], chart())).runner("a");
    assert_eq!([&runner["limit"], &runner["output_limit"]], [1, 2]);
    sandbox.write("c.yaml", set("profiles: {patch: {config: {limit: 3}}}"));
    assert!(sandbox.runnermux(&["-f", "."], chart()).refused().contains("error[conflict]"));
}

#[test]
fn an_entry_with_the_name_of_a_matrix_runner_changes_that_one_wherever_it_stands() {
    let (matrix, entry) =
        ("{name: 'r-%(n)s', matrix: {n: [1, 2, 3]}, config: {limit: 1}}", "{name: r-2, config: {limit: 5}}");
    for runners in [[matrix, entry], [entry, matrix]] {
        let rendered = crate::support::fleet::render(&format!(
            "runners: [{}, {{name: r-3, enabled: false}}]",
            runners.join(", ")
        ));
        assert_eq!(Vec::from_iter(rendered.runners().values().map(|runner| runner["limit"].clone())), [1, 5]);
    }
    let twice = format!("runners: [{matrix}, {entry}, {entry}]");
    assert!(crate::support::fleet::with_spec(&["check"], &twice, "").stderr.contains("defined twice"));
}
