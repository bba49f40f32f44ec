use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use super::*;
use crate::base::diagnostic::{Result, Severity};
use crate::base::files::{Files, Listed};
use crate::input::config::{self, DocumentOrigin};
use crate::input::loader::Loader;
use crate::model::{PatchOrigin, Scope};
use crate::syntax::yaml::{self, Dialect};

struct NoFiles;

impl Files for NoFiles {
    fn read(&self, _: &Path, _: usize) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn is_directory(&self, _: &Path) -> bool {
        false
    }

    fn list(&self, _: &Path) -> Result<Vec<Listed>> {
        Ok(Vec::new())
    }

    fn real_path(&self, _: &Path) -> Option<PathBuf> {
        None
    }
}

/// The fleet of some RunnerSets, each given as the inside of its `spec`, and the ids of its problems.
fn resolved(specs: &[&str], environment: Option<&str>) -> (Fleet, Vec<&'static str>) {
    let mut context = Context::default();
    let mut input = Input::default();
    let mut origin = DocumentOrigin { directory: PathBuf::new(), loader: &mut Loader::new(&NoFiles, None) };
    for spec in specs {
        let source = context
            .sources
            .add("set.yaml", format!("{{apiVersion: runnermux/v1, kind: RunnerSet, spec: {{{spec}}}}}"));
        let document = &yaml::read(source, Dialect::Authored, &mut context).unwrap()[0];
        input.sets.extend(config::read(document, config::classify(document), &mut origin, &mut context));
    }
    let options = Options { environment: environment.map(str::to_owned), ..Options::default() };
    let (fleet, report) = fleet(&input, &options, &mut context);
    context.report.extend(report);
    (fleet, context.findings(Severity::Note).iter().map(|finding| finding.diagnostic.id.name()).collect())
}

/// The one runner of a set that has no problem.
#[track_caller]
fn runner(spec: &str) -> Runner {
    let (mut fleet, problems) = resolved(&[spec], None);
    assert_eq!((fleet.runners.len(), problems), (1, vec![]));
    fleet.runners.remove(0)
}

fn merged(weaker: Json, stronger: Json) -> Json {
    let mut config = Node::from(weaker);
    merge::merge(&mut config, &stronger.into(), Rule::config());
    config.to_json()
}

#[test]
fn tables_merge_by_key_and_null_removes() {
    let weaker = json!({"limit": 1, "shell": "sh", "kubernetes": {"image": "a", "cap_add": ["A"]}});
    let stronger = json!({"limit": 0, "shell": null, "kubernetes": {"cap_add": ["B"]}});
    assert_eq!(merged(weaker, stronger), json!({"limit": 0, "kubernetes": {"image": "a", "cap_add": ["B"]}}));
}

#[test]
fn variables_merge_by_name_in_their_first_order() {
    let result =
        merged(json!({"environment": ["A=1", "B=1", "C=1"]}), json!({"environment": ["D=2", "B-", "A=2"]}));
    assert_eq!(result["environment"], json!(["A=2", "C=1", "D=2"]));
}

#[test]
fn a_volume_takes_its_path_from_one_of_another_type() {
    let volumes = |kind: &str, path: &str| json!({"kubernetes": {"volumes": {kind: [{"name": "v", "mount_path": path}]}}});
    assert_eq!(merged(volumes("empty_dir", "/a//b/"), volumes("pvc", "/a/b")), volumes("pvc", "/a/b"));
}

#[test]
fn each_layer_beats_those_under_it() {
    let spec = "defaults: {config: {limit: 1, output_limit: 1, builds_dir: /1, cache_dir: /1, shell: sh}},
        runners: [{name: a, config: {builds_dir: /3, cache_dir: /3}}],
        enforced: {config: {shell: bash}},
        environments: {prod: {defaults: {config: {output_limit: 2, builds_dir: /2}}, runners: [{name: a, config: {cache_dir: /4}}]}}";
    let (fleet, problems) = resolved(&[spec], Some("prod"));
    let expected =
        json!({"limit": 1, "output_limit": 2, "builds_dir": "/3", "cache_dir": "/4", "shell": "bash"});
    assert_eq!((fleet.runners[0].config.to_json(), problems), (expected, vec!["enforced-override"]));
}

#[test]
fn peers_add_up_in_order_and_may_not_disagree() {
    let specs: Vec<String> =
        (0..7).map(|index| format!("defaults: {{config: {{environment: [V{index}=1]}}}}")).collect();
    let mut specs: Vec<&str> = specs.iter().map(String::as_str).collect();
    let (fleet, problems) = resolved(&specs, None);
    let expected: Vec<String> = (0..7).map(|index| format!("V{index}=1")).collect();
    assert_eq!((&fleet.runners[0].config.to_json()["environment"], problems), (&json!(expected), vec![]));

    specs.push("defaults: {config: {environment: [V0=2]}}");
    assert_eq!(resolved(&specs, None).1, ["conflict"]);
}

#[test]
fn a_stronger_layer_may_choose_another_kind_of_token() {
    let token = |defaults: &str, own: &str| {
        runner(&format!("defaults: {{{defaults}}}, runners: [{{name: A b, {own}}}]")).token.value
    };
    assert_eq!(token("token: {secret: s}", "token: {key: k}").to_string(), "s/k");
    assert_eq!(token("token: {value: x}", "token: {secret: s}").to_string(), "s/a-b");
    assert_eq!(token("gitlab: {group: 7}", "config: {token: $T}").to_string(), "$T");
    assert_eq!(
        token("token: {secret: s}", "registrationToken: {secret: r, key: k}").to_string(),
        "r/k (registration)"
    );
    let managed = token("gitlab: {group: 7}", "gitlab: {project: acme/web}");
    assert!(
        matches!(&managed, TokenSource::Managed(Scope::Project(path), _) if path == "acme/web"),
        "{managed:?}"
    );
}

#[test]
fn literal_credentials_leave_the_config_and_cannot_print_themselves() {
    let runner = runner(
        "runners: [{name: a, config: {environment: [MODE=1, NPM_TOKEN=hunter2], cache: {s3: {SecretKey: hunter3}}}}]",
    );
    assert_eq!(runner.config.to_json(), json!({"environment": ["MODE=1"], "cache": {"s3": {}}}));
    let literals = runner
        .secrets
        .iter()
        .map(|secret| (&*secret.stored.key, secret.stored.literal.as_ref().unwrap().expose()));
    assert_eq!(
        Vec::from_iter(literals),
        [("a.cache.s3.SecretKey", "hunter3"), ("a.environment.NPM_TOKEN", "hunter2")]
    );
    assert!(!format!("{:?}", runner.secrets[0].stored).contains("hunter"));
}

#[test]
fn a_secret_and_a_plain_key_replace_each_other() {
    let (plain, secret) = ("config: {environment: [A=1]}", "secrets: {environment.A: {secret: s, key: k}}");
    let counts = |weaker: &str, stronger: &str| {
        let runner = runner(&format!("defaults: {{{weaker}}}, runners: [{{name: a, {stronger}}}]"));
        (runner.config.items_at("environment").len(), runner.secrets.len())
    };
    assert_eq!([counts(plain, secret), counts(secret, plain)], [(0, 1), (1, 0)]);
}

#[test]
fn a_pod_becomes_plain_keys_and_a_patch_before_the_enforced_ones() {
    let runner = runner(
        "enforced: {podPatches: [{name: last, patch: {hostPID: false}}]},
        runners: [{name: a, pod: {spec: {nodeSelector: {pool: gpu}, hostname: h}}, podPatches: [{name: own, patch: {hostIPC: false}}]}]",
    );
    assert_eq!(runner.config.str_at("kubernetes.node_selector.pool"), Some("gpu"));
    let patches =
        runner.patches.iter().map(|patch| (patch.body.as_ref().unwrap().to_json(), patch.is_enforced));
    assert_eq!(
        json!(Vec::from_iter(patches)),
        json!([[{"hostname": "h"}, false], [{"hostIPC": false}, false], [{"hostPID": false}, true]])
    );
    assert!(runner.patches[0].origin == PatchOrigin::Pod && runner.flag(crate::catalog::flags::POD_SPEC));
}

#[test]
fn our_fields_are_typed_whichever_way_they_were_spelt() {
    let runner = runner(
        "runners: [{name: a, config: {url: 'https://G.example:443/ci'}, GitLab: {group: 7, Locked: yes, tags: [1.10]}, jobs: {timeout: 60}}]",
    );
    assert_eq!(runner.url.unwrap().to_string(), "https://g.example");
    assert_eq!((runner.gitlab.locked.as_deref(), &*runner.gitlab.tags()[0]), (Some(&true), "1.10"));
    // GitLab takes no shorter timeout.
    assert_eq!(
        (runner.jobs.timeout.as_deref(), runner.gitlab.maximum_timeout.as_deref()),
        (Some(&60), Some(&600))
    );
}
