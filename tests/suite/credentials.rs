//! What is taken for a credential and what is not, by the tables in `tests/credentials`.

use serde_json::{Value, json};

use crate::support::fleet::*;
use crate::support::{Output, Sandbox, objects, repo};

/// It has no prefix that would give it away.
const SECRET: &str = "Zq8xW3vK9pLm2RtY7uNb";
const FILES: [&str; 3] = ["-f", "set.yaml", "--manifests=chart.yaml"];

/// A line of a table: how it is placed, and what.
type Line = (String, String);

/// Each line gets a secret of its own, so that none is masked only because another gave it away.
fn table(name: &str) -> Vec<Line> {
    let text = std::fs::read_to_string(repo("tests/credentials").join(name)).unwrap();
    let line = |(index, line): (usize, &str)| {
        let (how, text) = line.split_once(' ').unwrap();
        let secret = format!("{}{index:03}{}", &SECRET[..8], &SECRET[11..]);
        (how.to_owned(), text.replace('§', &secret).replace('⏎', "\n"))
    };
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).enumerate().map(line).collect()
}

fn is_of_a_runner((how, _): &Line) -> bool {
    matches!(how.as_str(), "variable" | "script" | "runner")
}

/// A sandbox with the lines in `set.yaml` and `chart.yaml`, and with both as they are without them.
/// The runner of the first line stands on line 5, and the others follow.
fn place_all(lines: &[Line], more_spec: &str) -> Sandbox {
    let (mut runners, mut base, mut rest) = (String::new(), String::new(), more_spec.to_owned());
    let mut manifests = chart();
    for (index, (how, text)) in lines.iter().enumerate() {
        let mut fields = String::new();
        match how.as_str() {
            "variable" => fields = format!("config: {}", json!({"environment": [text]})),
            "script" => fields = format!("config: {}", json!({"pre_build_script": text})),
            "runner" => fields.clone_from(text),
            "spec" => rest += &format!("\n{text}"),
            "manager" => manifests = with_variables(&chart(), &[text.split_once('=').unwrap()]),
            "comment" => manifests = chart_with_config(&format!("[[runners]]\n# {text}\noutput_limit = 9\n")),
            _ => panic!("`{how}` is no way to place a line"),
        }
        runners += &format!("- {{name: r{index}, {fields}}}\n");
        base += &format!("- {{name: r{index}}}\n");
    }
    let sandbox = Sandbox::new();
    sandbox.write("set.yaml", set(&format!("runners:\n{runners}{rest}"))).write("chart.yaml", manifests);
    sandbox.write("base.yaml", set(&format!("runners:\n{base}"))).write("base-chart.yaml", chart());
    sandbox
}

fn place(how: &str, text: &str, more_spec: &str) -> Sandbox {
    place_all(&[(how.to_owned(), text.to_owned())], more_spec)
}

/// The lines about runners as one fleet, and each of the others alone.
fn groups(lines: Vec<Line>) -> Vec<Vec<Line>> {
    let (of_runners, others): (Vec<Line>, Vec<Line>) = lines.into_iter().partition(is_of_a_runner);
    std::iter::once(of_runners).chain(others.into_iter().map(|line| vec![line])).collect()
}

fn run(sandbox: &Sandbox, command: &str) -> Output {
    let words: Vec<&str> = command.split(' ').collect();
    sandbox.runnermux(&[&words[..], &FILES].concat(), "")
}

const PLAN: &str = "plan --base=base.yaml --base-manifests=base-chart.yaml";

fn shows_secret(text: &str) -> bool {
    text.contains(&SECRET[..6]) || text.contains(&SECRET[14..])
}

fn warns(output: &Output) -> bool {
    output.stderr.contains("[literal-secret]") || output.stderr.contains("[unmovable-secret]")
}

fn lines_that_show_it(output: &Output) -> Vec<&str> {
    output.stdout.lines().chain(output.stderr.lines()).filter(|line| shows_secret(line)).collect()
}

#[test]
fn a_credential_is_moved_or_refused_and_never_shown() {
    let placements = table("placements.txt");
    assert!(placements.len() >= 60);
    for group in groups(placements) {
        let sandbox = place_all(&group, "");
        let found = findings(&run(&sandbox, "check --format=json"));
        let mut movable = Vec::new();
        for (index, line) in group.iter().enumerate() {
            let has = |id: &str| match is_of_a_runner(line) {
                true => found.contains(&format!("{id}:{}", index + 5)),
                false => found.iter().any(|finding| finding.starts_with(id)),
            };
            if !has("unmovable-secret") {
                // A comment is simply masked.
                assert!(has("literal-secret") || line.0 == "comment", "{line:?}");
                movable.push(line.clone());
            }
        }
        if movable.len() < group.len() {
            assert!(!shows_secret(&run(&sandbox, "render").refused()), "{group:?}");
        }
        let mended = place_all(&movable, "");
        let rendered = run(&mended, "render");
        assert!(!shows_secret(&rendered.stderr), "{}", rendered.stderr);
        let written: String = objects(&rendered.ok()).iter().map(Value::to_string).collect();
        assert!(!shows_secret(&written), "{movable:?}");

        for command in ["check", "check --format=json", "explain", "explain --pod", "diff", PLAN] {
            for output in [run(&sandbox, command), run(&mended, command)] {
                assert!(output.code < 2, "{command}: {}", output.stderr);
                assert_eq!(lines_that_show_it(&output), [""; 0], "{command}");
            }
        }
    }
}

/// One at a time, since these commands print nothing once they refuse a value.
#[test]
fn no_credential_is_imported_or_exported_without_a_warning() {
    for line in table("placements.txt") {
        let sandbox = place(&line.0, &line.1, "");
        assert_eq!(lines_that_show_it(&run(&sandbox, "import")), [""; 0], "{line:?}");
        for command in ["export", "export --format=flux"] {
            let output = run(&sandbox, command);
            let is_silent = shows_secret(&output.stdout) && !warns(&output);
            assert!(!is_silent && !shows_secret(&output.stderr), "{command}: {line:?}");
        }
    }
}

/// What is wrong with the treatment of harmless lines, of which the parts `shown` must be seen.
fn false_alarms(sandbox: &Sandbox, how: &str, shown: &[&str]) -> Vec<String> {
    let mut faults = Vec::new();
    // The formats differ in how they quote.
    let plain = |text: &str| text.replace(['\\', '"', '\''], "");
    for command in ["render", "explain", "diff", PLAN, "import", "export", "export --format=flux"] {
        let output = run(sandbox, command);
        if output.code != 0 || warns(&output) {
            faults.push(format!("{command} moves or refuses one\n{}", output.stderr));
        } else if how != "comment" || matches!(command, "render" | "diff") {
            let printed = plain(&output.stdout);
            let missing = shown.iter().filter(|part| !printed.contains(&plain(part)));
            faults.extend(missing.map(|part| format!("{command} does not show {part}")));
        }
        let masked = output.stdout.lines().filter(|line| line.contains("****") && command != "render");
        faults.extend(masked.map(|line| format!("{command} masks {line}")));
    }
    faults
}

#[test]
fn no_harmless_value_is_moved_or_masked() {
    let look_alikes = table("look-alikes.txt");
    assert!(look_alikes.len() >= 60);
    for group in groups(look_alikes) {
        let shown = group.iter().map(|(how, text)| match how.as_str() {
            "variable" => text.split_once('=').unwrap().1,
            "runner" => text.split(['«', '»']).nth(1).unwrap(),
            _ => text,
        });
        let lines: Vec<Line> =
            group.iter().map(|(how, text)| (how.clone(), text.replace(['«', '»'], ""))).collect();
        let faults = false_alarms(&place_all(&lines, ""), &group[0].0, &shown.collect::<Vec<&str>>());
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}

#[test]
fn a_name_in_not_secret_is_left_alone_as_its_warning_promises() {
    let cases = [
        ("variable", "MAPS_API_KEY=AIza§", "MAPS_API_KEY"),
        ("variable", "SENTRY_DSN=https://§@sentry.internal/4", "SENTRY_DSN"),
        ("script", "set -e\ndocker login -u guest -p § localhost", "pre_build_script"),
        ("runner", "pod: {spec: {containers: [{name: build, env: [{name: DB_PASS, value: §}]}]}}", "DB_PASS"),
        ("spec", "global: {sentry_dsn: 'https://§@sentry.internal/4'}", "sentry_dsn"),
    ];
    for (how, text, name) in cases {
        let text = text.replace('§', SECRET);
        let warned = run(&place(how, &text, ""), "check").stderr;
        assert!(warned.contains(&format!("list `{name}` in `spec.notSecret`")), "{warned}");
        let mut faults = false_alarms(&place(how, &text, &format!("notSecret: [{name}]")), how, &[SECRET]);
        // `import` never carries that key over.
        faults.retain(|fault| !(name == "sentry_dsn" && fault.contains("import does not show")));
        assert!(faults.is_empty(), "{text}\n{}", faults.join("\n"));
    }
}

#[test]
fn not_secret_does_not_reach_what_is_certainly_a_credential() {
    let rendered = run(&place("variable", &format!("CI=glpat-{SECRET}"), "notSecret: [CI]"), "render");
    assert!(warns(&rendered) && !shows_secret(&rendered.stdout) && !rendered.stderr.contains("notSecret"));
    for name in ["token", "SecretKey", "CACHE_S3_SECRET_KEY", "environment"] {
        let message = run(&place("runner", "", &format!("notSecret: [{name}]")), "check").stderr;
        assert!(message.contains("error[invalid-field]"), "{message}");
    }
}

#[test]
fn not_secret_opens_no_way_to_a_claim() {
    let claim = "apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1\nkind: GitLabRunnerClaim\n\
        metadata: {name: deploy}\nspec: {gitlab: {groupId: 7}}\n";
    let name = objects(claim)[0]["metadata"]["name"].clone();
    let entry = json!({"name": name, "config": {"environment": [format!("DEPLOY_TOKEN={SECRET}")]}});
    let spec = json!({"notSecret": ["DEPLOY_TOKEN"], "environments": {"prod": {"runners": [entry]}}});
    let sandbox = Sandbox::new();
    sandbox.write("set.yaml", set(&spec.to_string())).write("claims/a.yaml", claim);
    let check =
        || sandbox.runnermux(&["check", "-f", "set.yaml", "--claims=claims", "--env=prod"], "").stderr;
    assert!(check().contains("error[claim-gains-access]"), "{}", check());

    let mut own = objects(claim).remove(0);
    own["spec"]["notSecret"] = Value::from(["DEPLOY_TOKEN"]);
    sandbox.write("claims/a.yaml", own.to_string());
    assert!(check().contains("`notSecret` is not a field"), "{}", check());
}

#[test]
fn a_variable_that_a_program_adds_is_refused() {
    let sandbox = place("spec", "patches: [{jsonnet: add.libsonnet}]", "");
    let program = |value: &str| {
        format!(
            "function(objects) objects + {{Deployment+: {{'runner-gitlab-runner'+: {{spec+: {{template+: {{spec+: \
             {{initContainers: [{{name: 'a', image: 'alpine', env: [{{name: 'API_TOKEN', value: '{value}'}}]}}]}}}}}}}}}}}}"
        )
    };
    let message = run(sandbox.write("add.libsonnet", program(SECRET)), "render").refused();
    assert!(message.contains("`API_TOKEN` holds a credential") && !shows_secret(&message));
    assert!(!shows_secret(&run(&sandbox, "diff").refused()));
    assert_eq!(run(sandbox.write("add.libsonnet", program("$(OTHER)")), "render").stderr, "");
}

#[test]
fn a_line_that_only_speaks_of_secrets_is_quoted_as_it_is() {
    for line in [
        "{name: web, token: {secret: runner-tokens, key: web}, arhc: arm64}",
        "{name: web, secrets: {environment.NPM_TOKEN: {secret: npm, key: token}}, config: {limit: many}}",
        "{name: web, config: {environment: [MAX_TOKEN_COUNT=4096], kubernetes: {imag: debian}}}",
    ] {
        let message = with_spec(&["check"], &format!("runners:\n- {line}"), &chart()).stderr;
        assert!(message.contains(&line[12..]), "{message}");
    }
    for field in [format!("extra: {SECRET}"), "tokn: hunter".to_owned(), "tokn: {value: hunter}".to_owned()] {
        let message = with_spec(&["check"], &format!("runners: [{{name: a, {field}}}]"), &chart()).stderr;
        assert!(
            message.contains("******") && !shows_secret(&message) && !message.contains("hunter"),
            "{message}"
        );
    }
}
