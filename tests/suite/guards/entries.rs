//! The platform's entries that meet a claim by name.

use serde_json::json;

use super::*;

fn in_prod(fields: &str) -> String {
    format!("environments: {{prod: {{runners: [{{name: web, {fields}}}]}}}}")
}

const HANDED_OVER: [&str; 10] = [
    "secrets: {environment.KEY: {secret: prod, key: key}}",
    "token: {secret: prod}",
    "gitlab: null",
    "gitlab: {group: 1}",
    "config: {kubernetes: {service_account: deployer}}",
    "config: {kubernetes: {volumes: {secret: [{name: prod, mount_path: /prod}]}}}",
    "config: {kubernetes: {image_pull_secrets: [prod]}}",
    "template: \"[kubernetes]\\nservice_account = 'deployer'\"",
    "pod: {spec: {containers: [{name: build, envFrom: [{secretRef: {name: prod}}]}]}}",
    "podPatches: [{name: a, type: json, patch: [{op: add, path: /serviceAccountName, value: deployer}]}]",
];

#[test]
fn an_unmarked_entry_hands_a_claim_no_secret_and_no_service_account() {
    for fields in HANDED_OVER {
        assert_eq!(
            Repository::new(&in_prod(fields), IN_A_GROUP).ids(&["--env=prod"]),
            ["claim-gains-access"],
            "{fields}"
        );
        let marked = in_prod(&format!("claim: true, {fields}"));
        assert_eq!(Repository::new(&marked, IN_A_GROUP).ids(&["--env=prod"]), [""; 0], "{fields}");
    }
}

#[test]
fn a_parameter_that_chooses_a_service_account_counts_too() {
    let defaults =
        "defaults: {template: \"kubernetes.service_account = '%(account)s'\", params: {account: nobody}}";
    let platform = format!("{defaults}\n{}", in_prod("params: {account: deployer}"));
    assert_eq!(Repository::new(&platform, IN_A_GROUP).ids(&["--env=prod"]), ["claim-gains-access"]);
}

#[test]
fn any_other_unmarked_entry_applies_with_a_warning() {
    let platform = format!(
        "defaults: {{config: {{kubernetes: {{service_account: jobs}}}}}}\n{}",
        in_prod("config: {limit: 2}")
    );
    let repository = Repository::new(&platform, IN_A_GROUP);
    assert_eq!(repository.ids(&["--env=prod"]), ["unmarked-claim"]);
    assert_eq!(Rendered::of(repository.run(&["--env=prod"])).runner("web")["limit"], 2);
}

#[test]
fn a_marked_entry_lies_between_the_claim_and_the_environment() {
    let platform = format!(
        "runners: [{{name: web, claim: true, jobs: {{sharedDirs: [/platform]}}, config: {{limit: 2, output_limit: 9}}}}]\n{}",
        in_prod("claim: true, config: {limit: 3}")
    );
    let repository =
        Repository::new(&platform, "gitlab: {groupId: 7}, pipelines: {sharedMountPoints: [/team]}");
    let web = Rendered::of(repository.run(&["--env=prod", "--strict"])).runner("web");
    assert_eq!(
        (mounts(&web, "empty_dir"), json!([web["limit"], web["output_limit"]])),
        (vec!["/platform".into()], json!([3, 9]))
    );
}

#[test]
fn a_marked_entry_without_its_claim_changes_no_runner_and_adds_none() {
    let repository = Repository::new(
        "runners: [{name: gone, claim: true}, {name: own}, {name: own, claim: true, config: {limit: 2}}]",
        IN_A_GROUP,
    );
    assert_eq!(repository.ids(&[]), ["unmatched-runner"; 2]);
    let rendered = repository.render();
    assert_eq!(
        (rendered.slugs(), &rendered.runner("own")["limit"]),
        (vec!["own".into(), "web".into()], &json!(null))
    );
}

#[test]
fn a_claim_cannot_name_a_key_that_has_another_use() {
    for fields in [
        "registrationToken: {secret: tokens, key: web}",
        "secrets: {environment.KEY: {secret: tokens, key: web}}",
    ] {
        let platform = format!("managed: {{secret: tokens}}\nrunners: [{{name: own, {fields}}}]");
        assert_eq!(Repository::new(&platform, IN_A_GROUP).ids(&[]), ["claim-gains-access"], "{fields}");
    }
}

#[test]
fn an_imported_claim_resolves_as_the_claim_did_in_each_environment() {
    let platform = "defaults: {jobs: {dropLimits: false}, config: {kubernetes: {cpu_limit: '2'}}}
runners: [{name: web, claim: true, config: {limit: 2}}]
environments: {dev: {}, prod: {defaults: {jobs: {sharedDirs: null, serviceDelay: 5}}, runners: [{name: web, claim: true, arch: arm64}]}}";
    let repository = Repository::new(platform, IN_A_GROUP);
    let imported = repository.0.runnermux(&["import", "-f", "platform.yaml", "--claims", "claims"], "").ok();
    repository.0.write("imported.yaml", imported);
    for environment in ["--env=dev", "--env=prod"] {
        let again = repository.0.runnermux(&["-f", "imported.yaml", environment, "--strict"], chart());
        assert_eq!(Rendered::of(again).runners(), Rendered::of(repository.run(&[environment])).runners());
    }
}
