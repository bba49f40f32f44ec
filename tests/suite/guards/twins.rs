//! A RunnerClaim meets the same guards as Puzl's form, and has paths besides.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::{Repository, ids, tenants};
use crate::support::fleet::Rendered;
use crate::support::{Output, Sandbox, objects};

const FIELDS: [(&str, &str); 11] = [
    ("/gitlab/groupId", "group"),
    ("/gitlab/projectId", "project"),
    ("/gitlab/tags", "tags"),
    ("/gitlab/protected", "protected"),
    ("/gitlab/runUntaggedJobs", "runUntagged"),
    ("/pipelines/ultimateJobTimeout", "timeout"),
    ("/pipelines/delayOnStartForJobsWithServices", "serviceDelay"),
    ("/pipelines/enableInteractiveWebTerminal", "webTerminal"),
    ("/pipelines/resources/dropContainerResourceLimits", "dropLimits"),
    ("/pipelines/sharedMountPoints", "sharedDirs"),
    ("/pipelines/sharedPersistentMountPoints", "persistentDirs"),
];

fn leaves(value: &Value) -> usize {
    value.as_object().map_or(1, |fields| fields.values().map(leaves).sum())
}

/// `None` for what is no claim, and for a token, which only Puzl's form can hold.
fn twin(document: &str) -> Option<String> {
    let mut claim: Value = serde_saphyr::from_str(document).ok()?;
    if claim["kind"] != "GitLabRunnerClaim" || claim.pointer("/spec/gitlab/token").is_some() {
        return None;
    }
    // Prose before a claim can read as one more key.
    if claim.as_object()?.keys().any(|key| key.contains(' ')) {
        return None;
    }
    claim["metadata"].as_object_mut().map(|metadata| metadata.remove("namespace"));
    let written = claim["spec"].take();
    let carried = |(theirs, ours): &(&str, &str)| Some((ours.to_string(), written.pointer(theirs)?.clone()));
    let mut spec: Map<String, Value> = FIELDS.iter().filter_map(carried).collect();
    let kind = written.pointer("/gitlab/runnerType");
    if spec.len() + kind.iter().len() < leaves(&written) {
        spec.insert("unknown".into(), json!(1));
    }
    spec.extend(kind.filter(|kind| *kind == "instance_type").map(|_| ("instance".into(), json!(true))));
    let annotations = claim.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
    if let Some(Value::String(profiles)) = annotations.and_then(|all| all.remove("runnermux/use")) {
        spec.insert(
            "use".into(),
            profiles.split(',').map(str::trim).filter(|name| !name.is_empty()).collect(),
        );
    }
    Some(format!(
        "apiVersion: runnermux/v1\nkind: RunnerClaim\nmetadata: {}\nspec: {}\n",
        claim["metadata"],
        json!(spec)
    ))
}

/// The exit status, the ids of the findings, and the runners' templates.
fn meaning(output: &Output) -> (i32, BTreeSet<String>, Value) {
    if output.stdout.starts_with('{') {
        return (output.code, ids(output).into_iter().collect(), Value::Null);
    }
    let is_rendered = output.stdout.contains("runnermux.settings");
    let rendered = if is_rendered { objects(&output.stdout) } else { Vec::new() };
    (output.code, BTreeSet::new(), rendered.iter().map(|object| object["data"].clone()).collect())
}

pub(super) fn run_both_forms(files: &Sandbox, run: impl Fn() -> Output) -> Output {
    let output = run();
    let mut originals = Vec::new();
    for file in
        walkdir::WalkDir::new(files.path("")).into_iter().flatten().filter(|it| it.file_type().is_file())
    {
        let text = std::fs::read_to_string(file.path()).unwrap_or_default();
        if text.contains("GitLabRunnerClaim") {
            let documents = text.split("---\n").map(|document| twin(document).unwrap_or(document.to_owned()));
            std::fs::write(file.path(), Vec::from_iter(documents).join("---\n")).unwrap();
            originals.push((file.into_path(), text));
        }
    }
    let of_twins = run();
    assert!(meaning(&of_twins) == meaning(&output), "{}\n{}\n{originals:?}", of_twins.stderr, output.stderr);
    originals.into_iter().for_each(|(path, text)| std::fs::write(path, text).unwrap());
    output
}

fn with_claim(spec: &str) -> Repository {
    let repository = tenants::repository(
        &tenants::PLATFORM.replace("groups: [11]", "groups: [11, acme/web], projects: [acme/docs]"),
    );
    let claim =
        format!("apiVersion: runnermux/v1\nkind: RunnerClaim\nmetadata: {{name: x}}\nspec: {{{spec}}}\n");
    repository.0.write("claims/web/x.yaml", claim);
    repository
}

#[test]
fn a_granted_path_covers_what_lies_below_it_and_nothing_beside_it() {
    for (spec, refusal) in [
        ("group: acme/web", ""),
        ("group: ACME/Web/shop", ""),
        ("project: acme/web/shop/api", ""),
        ("project: acme/docs", ""),
        ("group: '11'", ""),
        ("group: acme", "tenant-forbidden"),
        ("group: acme/webshop", "tenant-forbidden"),
        ("group: acme/docs", "tenant-forbidden"),
        ("project: acme/web", "tenant-forbidden"),
        ("project: acme/docs/x", "tenant-forbidden"),
        ("group: 11/x", "tenant-forbidden"),
        ("group: acme/web/../data", "invalid-field"),
        ("group: 'acme/web/%2e%2e'", "invalid-field"),
        ("group: 11, project: acme/docs", "invalid-field"),
        ("tags: [web]", "invalid-field"),
        ("group: 11, limit: 6", "tenant-forbidden"),
        ("group: 11, token: t0ken-of-the-team", "unknown-field"),
    ] {
        let output = with_claim(spec).run(&["check", "--format=json"]);
        assert_eq!(ids(&output).first().map_or("", String::as_str), refusal, "{spec}");
        assert!(!format!("{output:?}").contains("t0ken"));
    }
}

#[test]
fn a_claims_limit_is_its_runners() {
    assert_eq!(Rendered::of(with_claim("group: 11, limit: 4").run(&[])).runner("web-x")["limit"], 4);
}
