//! What a tenant may claim, what its runners get, and what a faulty claim leaves standing.

use serde_json::{Value, json};

use super::*;

pub(super) const PLATFORM: &str = "global: {concurrent: 30}
storage: {size: 1Gi}
defaults: {config: {cache: {Type: s3, Path: ci, s3: {BucketName: cache}}}}
profiles:
  small: {config: {kubernetes: {memory_request: 1Gi, memory_limit: 1Gi}}}
  large: {config: {kubernetes: {memory_request: 8Gi, memory_limit: 8Gi}}}
  greedy: {config: {kubernetes: {memory_request: 16Gi}}}
  gpu: {config: {limit: 2}}
tenants:
  web:
    {groups: [11], tags: [web, 'web-*'], use: [small], profiles: [large, greedy], maxJobs: 5, maxTimeout: 3600}
  web-shop: {projects: [21], maxJobs: 5}
  data:
    groups: [12]
    tags: [data]
    profiles: [gpu]
    maxJobs: 20
    namespace: {name: ci-data, create: true, podSecurity: baseline, quota: {requests.cpu: 4}, isolate: true}";

/// A claim whose annotations are on line 3, and whose `spec` is on line 4.
fn choosing(name: &str, profiles: &str, spec: &str) -> String {
    claim(&format!("{name}, annotations: {{runnermux/use: '{profiles}'}}"), spec)
}

pub(super) const OF_WEB: &str = "gitlab: {groupId: 11}";

/// With the sound claims `web-build` and `data-etl`. It leaves faulty claims out.
pub(super) fn repository(platform: &str) -> Repository {
    let sandbox = Sandbox::new();
    let kept = ", pipelines: {sharedPersistentMountPoints: [/cache]}";
    sandbox
        .write("platform.yaml", set(&format!("{platform}\nfaultyClaims: leaveOut")))
        .write("claims/web-shop/.gitkeep", "")
        .write("claims/web/build.yaml", claim("build", &format!("{OF_WEB}{kept}")))
        .write("claims/data/etl.yaml", claim("etl", &format!("gitlab: {{groupId: 12, tags: [data]}}{kept}")));
    Repository(sandbox)
}

fn report(repository: &Repository) -> Value {
    serde_json::from_str(&repository.run(&["check", "--format=json"]).stdout).unwrap()
}

#[test]
fn a_runner_gets_its_tenants_name_profiles_paths_and_bounds() {
    let repository = repository(PLATFORM);
    repository.0.write(
        "claims/web/deep/er/big.yaml",
        choosing("big", "large", &format!("{OF_WEB}, pipelines: {{ultimateJobTimeout: 900}}")),
    );
    let rendered = Rendered::of(repository.run(&["--strict"]));
    assert_eq!(rendered.slugs(), ["data-etl", "web-big", "web-build"]);
    let [etl, big, build] = ["data-etl", "web-big", "web-build"].map(|slug| rendered.runner(slug));

    assert_eq!([&build, &big].map(|runner| &runner["kubernetes"]["memory_limit"]), ["1Gi", "8Gi"]);
    assert_eq!([&big["limit"], &build["limit"], &etl["limit"]], [3, 2, 20]);
    assert_eq!(rendered.pod_patches("web-build"), [json!({"activeDeadlineSeconds": 3600})]);
    assert_eq!(rendered.pod_patches("web-big"), [json!({"activeDeadlineSeconds": 900})]);
    for (runner, tenant) in [(&build, "web"), (&etl, "data")] {
        assert_eq!(runner["cache"]["Path"], format!("ci/tenants/{tenant}"));
        let sub_path = runner["kubernetes"]["volumes"]["pvc"][0]["sub_path"].as_str().unwrap();
        assert!(sub_path.starts_with(&format!("tenants/{tenant}/cache-")), "{sub_path}");
    }
    assert_eq!(
        [&etl["kubernetes"]["namespace"], &etl["kubernetes"]["service_account"]],
        ["ci-data", "runnermux-jobs"]
    );
    assert!(etl["kubernetes"]["retry_limits"]["exceeded quota"].as_u64() > Some(100_000));
    assert!(build["kubernetes"]["retry_limits"].is_null());
}

#[test]
fn the_namespace_comes_first_is_kept_and_outlasts_the_tenants_claims() {
    let repository = repository(PLATFORM);
    let in_it = |rendered: &Rendered| -> Vec<Value> {
        let is_in_it = |object: &&Value| {
            [&object["metadata"]["name"], &object["metadata"]["namespace"]].contains(&&json!("ci-data"))
        };
        rendered.objects.iter().filter(is_in_it).cloned().collect()
    };
    let objects = in_it(&repository.render());
    let kinds: Vec<&str> = objects.iter().map(|object| object["kind"].as_str().unwrap()).collect();
    let own = ["Namespace", "ServiceAccount", "ResourceQuota", "LimitRange", "NetworkPolicy"];
    assert_eq!(kinds, [&own[..], &["Role", "RoleBinding", "PersistentVolumeClaim"]].concat());
    assert_eq!(objects[0]["metadata"]["annotations"]["helm.sh/resource-policy"], "keep");
    assert_eq!(objects[0]["metadata"]["labels"]["pod-security.kubernetes.io/enforce"], "baseline");
    assert_eq!(objects[1]["automountServiceAccountToken"], false);
    assert_eq!(objects[2]["spec"], json!({"hard": {"requests.cpu": 4}}));
    let manager = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "ci"}}});
    assert_eq!(objects[4]["spec"]["ingress"], json!([{"from": [{"podSelector": {}}, manager]}]));

    repository.0.write("claims/data/etl.yaml", "{");
    assert_eq!(in_it(&repository.render()), objects[..own.len()]);
}

#[test]
fn a_faulty_claim_fails_check_at_its_line_and_render_leaves_only_it_out() {
    let many = format!("{:?}", (0..21).map(|index| format!("/d{index}")).collect::<Vec<_>>());
    let repository = repository(PLATFORM);
    let sound = repository.render();
    for (text, expected) in [
        (claim("x", "gitlab: {groupId: 12}"), "tenant-forbidden:4"),
        (claim("x", "gitlab: {projectId: 21}"), "tenant-forbidden:4"),
        (claim("x", "gitlab: {runnerType: instance_type}"), "tenant-forbidden:4"),
        (claim("x", "gitlab: {groupId: 11, tags: [web-a, data]}"), "tenant-forbidden:4"),
        (claim("x", "gitlab: {groupId: 11, tags: ['web-a,data']}"), "bad-gitlab-settings:4"),
        (claim("x", &format!("{OF_WEB}, pipelines: {{ultimateJobTimeout: 3601}}")), "tenant-forbidden:4"),
        (claim("x", &format!("{OF_WEB}, pipelines: {{sharedMountPoints: {many}}}")), "tenant-forbidden:4"),
        (
            claim("x", &format!("{OF_WEB}, pipelines: {{enableInteractiveWebTerminal: true}}")),
            "web-terminal:4",
        ),
        (claim("x", &format!("{OF_WEB}, pipelines: {{timeout: 1}}")), "unknown-field:4"),
        (choosing("x", "gpu", OF_WEB), "tenant-forbidden:3"),
        (choosing("x", "greedy", OF_WEB), "request-over-limit:10"),
        (claim("x, annotations: {runnermux/uses: large}", OF_WEB), "unknown-field:3"),
        (claim("shop-x", OF_WEB), "tenant-forbidden:3"),
        (claim("shop--x", OF_WEB), "tenant-forbidden:3"),
        (
            claim("x", &format!("{OF_WEB}, pipelines: {{resources: {{dropContainerResourceLimits: true}}}}")),
            "tenant-forbidden:4",
        ),
        (set("tenants: {web: {instance: true}}"), "unknown-document:2"),
        ("kind: [".to_owned(), "syntax:1"),
        ("\0".to_owned(), "syntax:1"),
    ] {
        repository.0.write("claims/web/x.yaml", &text);
        let checked = repository.run(&["check", "--format=json"]);
        assert_eq!((checked.code, findings(&checked)), (1, vec![expected.to_owned()]), "{text}");

        let rendered = repository.render();
        assert_eq!(rendered.templates(), sound.templates(), "{text}");
        assert!(
            rendered.config_map()["metadata"]["annotations"]["runnermux/warnings"]
                .to_string()
                .contains("claim-left-out")
        );
    }
    repository.run(&["--strict"]).refused();
}

#[test]
fn a_token_is_refused_and_never_shown() {
    let repository = repository(PLATFORM);
    repository.0.write("claims/web/x.yaml", claim("x", "gitlab: {token: t0ken-of-the-team}"));
    assert!(repository.ids(&[]).contains(&"tenant-forbidden".to_owned()));
    let rendered = repository.render();
    assert!(rendered.all("Secret").is_empty());
    assert!(!format!("{}{}", rendered.text, rendered.stderr).contains("t0ken"));
}

#[test]
fn the_other_claims_of_a_file_stay() {
    let repository = repository(PLATFORM);
    let documents =
        [claim("a", "gitlab: {groupId: 12}"), claim("b", OF_WEB), claim("c", &format!("{OF_WEB}, extra: 1"))];
    repository.0.write("claims/web/several.yaml", documents.join("---\n"));
    assert_eq!(repository.render().slugs(), ["data-etl", "web-b", "web-build"]);
}

#[test]
fn claims_past_max_jobs_are_refused() {
    let repository = repository(&PLATFORM.replace("maxJobs: 20", "maxJobs: 4"));
    for name in ["gpu1", "gpu2"] {
        repository
            .0
            .write(&format!("claims/data/{name}.yaml"), choosing(name, "gpu", "gitlab: {groupId: 12}"));
    }
    assert!(repository.ids(&[]).contains(&"tenant-forbidden".to_owned()));
    let rendered = repository.render();
    assert_eq!(rendered.slugs(), ["data-etl", "data-gpu1", "web-build"]);
    assert_eq!([&rendered.runner("data-etl")["limit"], &rendered.runner("data-gpu1")["limit"]], [2, 2]);
}

#[test]
fn the_platforms_own_errors_and_a_claim_of_no_tenant_still_stop_the_render() {
    let with = |more: &str| repository(&format!("{PLATFORM}\n{more}"));
    for (more, id) in [
        ("enforced: {config: {kubernetes: {cpu_limit: lots}}}", "bad-quantity"),
        ("enforced: {config: {kubernetes: {namespace: other}}}", "tenant-bypass"),
        ("enforced: {jobs: {timeout: 9000}}", "tenant-bypass"),
        ("enforced: {config: {kubernetes: {privileged: true}}}", "namespace-refuses-jobs"),
    ] {
        assert!(with(more).run(&[]).refused().contains(&format!("error[{id}]")), "{more}");
    }
    for path in ["claims/x.yaml", "claims/wbe/x.yaml"] {
        let repository = with("");
        repository.0.write(path, claim("x", OF_WEB));
        assert!(repository.run(&[]).refused().contains("error[unknown-tenant]"), "{path}");
    }
    let repository = with("");
    repository.0.write("claims/web/build.yaml", "{");
    assert!(repository.run(&["--env=none"]).refused().contains("error[unknown-environment]"));
    repository.0.write("claims/data/etl.yaml", "{");
    assert!(repository.run(&[]).refused().contains("every claim is left out"));
}

#[test]
fn an_enforced_directory_and_cache_path_are_still_the_tenants_own() {
    let enforced = "enforced: {jobs: {persistentDirs: [/kept]}, config: {cache: {Path: fixed}}}";
    let runner = repository(&format!("{PLATFORM}\n{enforced}")).render().runner("web-build");
    assert_eq!(runner["cache"]["Path"], "fixed/tenants/web");
    let volumes = runner["kubernetes"]["volumes"]["pvc"].as_array().unwrap();
    assert!(
        matches!(&volumes[..], [only] if only["sub_path"].as_str().unwrap().starts_with("tenants/web/kept"))
    );
}

#[test]
fn without_tenants_a_claim_chooses_no_profile() {
    let repository = Repository::new("profiles: {root: {}}\nrunners: [{name: a, use: [root]}]", IN_A_GROUP);
    repository.0.write("claims/web.yaml", choosing("web", "root", IN_A_GROUP));
    assert!(repository.run(&[]).refused().contains("error[tenant-forbidden]"));
}

#[test]
fn an_environment_configures_a_tenants_claim_only_with_the_mark() {
    let with_entry =
        |entry: &str| repository(&format!("{PLATFORM}\nenvironments: {{prod: {{runners: [{entry}]}}}}"));
    let unmarked = with_entry("{name: web-build, gitlab: {group: 11}}");
    let checked = unmarked.run(&["check", "--env=prod"]);
    assert_eq!(checked.code, 1);
    for part in ["error[duplicate-runner]", "claims/web/build.yaml:3", "`claim: true`"] {
        assert!(checked.stderr.contains(part), "{}", checked.stderr);
    }

    let marked = with_entry("{name: web-build, claim: true, gitlab: {group: 11}, config: {limit: 2}}");
    let render = || Rendered::of(marked.run(&["--env=prod"]));
    assert_eq!(render().runner("web-build")["limit"], 2);
    marked.0.write("claims/web/build.yaml", "{");
    assert_eq!(render().slugs(), ["data-etl"]);
}

fn with_quota(name: &str) -> Repository {
    repository(&PLATFORM.replace("requests.cpu: 4", &format!("{name}: 4")))
}

#[test]
fn a_quota_caps_only_what_kubernetes_knows() {
    for name in ["pods", "count/jobs.batch", "requests.nvidia.com/gpu", "requests.hugepages-2Mi"] {
        with_quota(name).render();
    }
    for name in ["request.cpu", "limits.storage", "gpu", "count/"] {
        assert!(with_quota(name).run(&[]).refused().contains("nothing that a quota can cap"), "{name}");
    }
    assert!(with_quota("request.cpu").run(&[]).refused().contains("did you mean `requests.cpu`?"));
}

#[test]
#[ignore = "needs the API server"]
fn the_api_server_takes_the_same_quota_names() {
    let resources =
        ["cpu", "memory", "storage", "ephemeral-storage", "hugepages-2Mi", "gpu", "nvidia.com/gpu"];
    let bounded = ["", "requests.", "limits."].map(|bound| resources.map(|name| format!("{bound}{name}")));
    let counted = "configmaps persistentvolumeclaims pods replicationcontrollers resourcequotas secrets \
        services services.loadbalancers services.nodeports deployments count/jobs.batch count/";
    for name in bounded.iter().flatten().map(String::as_str).chain(counted.split(' ')) {
        let repository = with_quota(name);
        let we_take_it = !repository.run(&[]).stderr.contains("nothing that a quota can cap");
        let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {name: 4}}});
        let answer =
            repository.0.kubectl(&["create", "--dry-run=server", "--filename=-"], &quota.to_string());
        assert_eq!(we_take_it, answer.code == 0, "{name}: {answer:?}");
    }
}

#[test]
fn check_shows_each_tenants_share_and_what_it_is_sure_of() {
    let shares = |platform: &str| -> Value {
        let tenants = report(&repository(platform))["tenants"].as_array().unwrap().clone();
        tenants
            .iter()
            .map(|tenant| json!([tenant["name"], tenant["ceiling"], tenant["guaranteed"]]))
            .collect()
    };
    assert_eq!(shares(PLATFORM), json!([["data", 20, 20], ["web", 5, 5], ["web-shop", 0, 0]]));
    let tight = PLATFORM.replace("concurrent: 30", "concurrent: 22");
    assert_eq!(shares(&tight), json!([["data", 20, 17], ["web", 5, 2], ["web-shop", 0, 0]]));
    let unlimited = format!("{PLATFORM}\nrunners: [{{name: own}}]");
    assert_eq!(shares(&unlimited), json!([["data", 20, 0], ["web", 5, 0], ["web-shop", 0, 0]]));
}

#[test]
fn import_refuses_to_make_plain_runners_of_them() {
    assert!(repository(PLATFORM).run(&["import"]).refused().contains("error[not-exportable]"));
}
