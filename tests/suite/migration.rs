//! `import --out`, proved by `plan`.

use serde_json::{Value, json};

use crate::support::fleet::*;
use crate::support::host::{Host, copy_tree};
use crate::support::{Sandbox, golden, objects, repo};

const IMPORT: [&str; 5] = ["import", "-f", "old", "--registration-tokens", "--out=new"];

fn migrated(sandbox: &Sandbox) {
    copy_tree(&repo("examples/migration"), sandbox, "old");
    sandbox.runnermux(&IMPORT, "").ok();
}

fn read(sandbox: &Sandbox, path: &str) -> String {
    std::fs::read_to_string(sandbox.path(path)).unwrap()
}

fn all_text(sandbox: &Sandbox, directory: &str) -> String {
    let entries =
        walkdir::WalkDir::new(sandbox.path(directory)).into_iter().map(|entry| entry.unwrap().into_path());
    entries.filter(|path| path.is_file()).map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

fn plan(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    serde_json::from_str(&sandbox.runnermux(&[&["plan", "--format=json"], arguments].concat(), "").ok())
        .unwrap()
}

#[track_caller]
fn assert_no_runner_changes(plan: &Value) {
    assert_eq!([&plan["changes"], &plan["added"], &plan["removed"]], [&json!([]); 3]);
}

#[test]
fn a_dozen_releases_move_with_one_command() {
    let sandbox = Sandbox::new();
    migrated(&sandbox);
    golden(&repo("tests/goldens/import/migration.yaml"), &read(&sandbox, "new/main/runnermux.yaml"));
    golden(&repo("tests/goldens/import/migration.md"), &read(&sandbox, "new/main/README.md"));
    assert!(read(&sandbox, "new/README.md").contains("| `deploy` | it has another cloud identity |"));
    assert!(read(&sandbox, "new/deploy/values.yaml").contains("role/deploy"));
    assert!(!all_text(&sandbox, "new/main").contains("role/deploy"));

    sandbox.runnermux(&["check", "--strict", "-f", "new"], "").ok();
    assert!(read(&sandbox, "new/main/README.md").contains("--apart protected-amd64-large,"));
    for steps in ["new/main/README.md", "new/deploy/README.md"] {
        std::fs::remove_file(sandbox.path(steps)).unwrap();
    }
    let (old, new) = (all_text(&sandbox, "old"), all_text(&sandbox, "new"));
    assert!(
        new.len() * 3 < old.len() && new.lines().count() * 3 < old.lines().count(),
        "{} of {}",
        new.len(),
        old.len()
    );
    let plan = plan(&sandbox, &["-f", "new", "--base", "old"]);
    assert_no_runner_changes(&plan);
    assert_eq!(plan["budget"], json!({"old": 322, "new": 322}));

    sandbox.write("new/main/values.yaml", "mine");
    std::fs::remove_file(sandbox.path("new/README.md")).unwrap();
    assert!(sandbox.runnermux(&IMPORT, "").refused().contains("exists already"));
    assert!(read(&sandbox, "new/main/values.yaml") == "mine" && !sandbox.path("new/README.md").exists());
}

/// Each scalar below a value, as a JSON pointer.
fn leaves(value: &Value, pointer: String, found: &mut Vec<String>) {
    match value {
        Value::Object(map) => map
            .iter()
            .for_each(|(key, child)| leaves(child, format!("{pointer}/{}", key.replace('/', "~1")), found)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(index, item)| leaves(item, format!("{pointer}/{index}"), found)),
        _ => found.push(pointer),
    }
}

#[test]
fn altering_any_one_setting_shows_exactly_that() {
    let sandbox = Sandbox::new();
    migrated(&sandbox);
    let original = objects(&read(&sandbox, "new/main/runnermux.yaml")).remove(0);
    let mut pointers = Vec::new();
    for part in ["defaults", "profiles", "runners"] {
        leaves(&original["spec"][part], format!("/spec/{part}"), &mut pointers);
    }
    sandbox.write("new/main/other.sh", "true\n");
    let mut tried = 0;
    for pointer in pointers {
        let steps: Vec<&str> = pointer.split('/').skip(3).collect();
        let key = steps.iter().rfind(|step| step.parse::<usize>().is_err()).unwrap().replace("~1", "/");
        let mut altered = original.clone();
        let value = altered.pointer_mut(&pointer).unwrap();
        let (new, setting): (Value, &str) = match (key.as_str(), &*value) {
            // These change several settings, or would no longer be valid.
            (
                "use" | "executor" | "Type" | "mount_path" | "kubernetes.io/arch" | "example.com/ci=true",
                _,
            ) => continue,
            ("name", _) if steps.len() == 2 => continue,
            ("file", _) => (json!("other.sh"), "pre_build_script"),
            ("secret" | "key", _) => {
                (json!("other"), if steps.contains(&"secrets") { "secrets." } else { "token" })
            }
            ("memory_request", _) => (json!("1Gi"), &key),
            ("memory_limit", _) => (json!("99Gi"), &key),
            ("helper_cpu_request" | "helper_memory_request", _) => (json!("99M"), &key),
            (_, Value::Bool(flag)) => (json!(!flag), &key),
            (_, Value::Number(number)) => (json!(number.as_i64().unwrap() - 1), &key),
            (_, other) => (json!(format!("{}1", other.as_str().unwrap())), &key),
        };
        *value = new;
        sandbox.write("new/main/runnermux.yaml", altered.to_string());
        let plan = plan(&sandbox, &["-f", "new", "--base", "old"]);
        let [change] = &plan["changes"].as_array().unwrap()[..] else {
            panic!("{pointer}: {}", plan["changes"])
        };
        assert!(change["setting"].as_str().unwrap().contains(setting), "{pointer}: {change}");

        let uses = |runner: &&Value| match pointer.split('/').nth(2).unwrap() {
            "profiles" => runner["use"].as_array().is_some_and(|names| names.contains(&json!(steps[0]))),
            "runners" => **runner == original["spec"]["runners"][steps[0].parse::<usize>().unwrap()],
            _ => true,
        };
        let mut wanted: Vec<&str> = original["spec"]["runners"]
            .as_array()
            .unwrap()
            .iter()
            .filter(uses)
            .map(|runner| runner["name"].as_str().unwrap())
            .collect();
        wanted.sort_unstable();
        assert_eq!(change["runners"], json!(wanted), "{pointer}");
        tried += 1;
    }
    assert!(tried > 70, "{tried}");
}

#[test]
fn each_thing_is_said_once_and_no_dead_value_is_revived() {
    let sandbox = Sandbox::new();
    for (name, namespace) in [("a", "one"), ("b", "one"), ("c", "two")] {
        sandbox.write(&format!("old/{name}.yaml"), format!(
            "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: {name}, namespace: {namespace}}}\nspec:\n  chart: {{spec: {{chart: gitlab-runner}}}}\n  \
             values:\n    nodeSelector: {{pool: system}}\n    sentryDsn: https://0123456789abcdef0123456789abcdef@sentry.example.com/1\n    \
             envVars: [{{name: MY_PASSWORD, value: Hunter-22222}}]\n    runners: {{privileged: true, secret: shared, config: \"[[runners]]\\nname = 'same'\"}}\n"
        ));
    }
    let output = sandbox.runnermux(&["import", "-f", "old", "--registration-tokens", "--out", "new"], "");
    assert_eq!(output.stderr.matches("warning[").count(), 2, "{}", output.stderr);
    assert!(output.stderr.contains("the chart ignores `runners.privileged`, so it is left out (3 times)"));
    let written = all_text(&sandbox, "new");
    for word in ["privileged", "0123456789abcdef", "Hunter"] {
        assert!(!written.contains(word), "{word}");
    }
    assert!(read(&sandbox, "new/values.yaml").contains("pool: system"));
    assert!(
        read(&sandbox, "new/README.md")
            .contains("the Secret `shared` from the namespace `two`, as `two-shared`")
    );
    let changes = plan(&sandbox, &["-f", "new", "--base", "old"])["changes"].clone();
    assert_eq!(changes.as_array().unwrap().len(), 1, "{changes}");
    assert_eq!((&changes[0]["runners"], &changes[0]["setting"]), (&json!(["c"]), &json!("token")));
}

#[test]
fn an_indented_script_is_printed_as_a_block_and_keeps_every_byte() {
    for script in ["  one\n  two\n  ", "  one\ntwo\n", "\none\n\ttwo", "one\n two \n"] {
        let values = json!({"runners": {"secret": "s", "config": format!("[[runners]]\npre_build_script = {}", json!(script))}});
        let sandbox = Sandbox::new();
        let imported =
            sandbox.write("a.yaml", values.to_string()).runnermux(&["import", "-f", "a.yaml"], "").ok();
        assert!(imported.contains("pre_build_script: |"), "{imported}");
        let rendered =
            Rendered::of(sandbox.write("set.yaml", imported).runnermux(&["-f", "set.yaml"], chart()));
        assert_eq!(rendered.runner("a")["pre_build_script"], script);
    }
}

/// Here Helm, and not our reader of values, says what the old releases were.
#[test]
#[ignore = "needs Helm and yq"]
fn the_migration_renders_through_helm_and_matches_what_helm_made_of_the_old_releases() {
    let host = Host::new("helm3");
    migrated(&host.0);
    let chart = std::env::var("RUNNERMUX_CHART").unwrap_or("examples/chart".to_owned());
    for (directory, release, count) in [("main", "protected-amd64-large", 11), ("deploy", "deploy", 1)] {
        let rendered = host.sh(&format!(
            "helm template {release} {chart} -n ci -f new/{directory}/values.yaml --post-renderer runnermux \
             --post-renderer-args --strict --post-renderer-args --file=new/{directory}/runnermux.yaml"
        ));
        assert_eq!(rendered.matches("\n  config.template.").count(), count);
    }
    host.sh(&format!(
        "yq '.data[\"values.yaml\"]' old/common.yaml > common.yaml; rm old/common.yaml
         for file in old/*; do yq .spec.values $file | helm template $(basename $file .yaml) {chart} -n ci -f common.yaml -f -; done > old.yaml"
    ));
    assert_no_runner_changes(&plan(&host.0, &["-f", "new", "--base", "old.yaml"]));
}
