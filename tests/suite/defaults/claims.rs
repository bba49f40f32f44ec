//! A team's claim costs neither a running runner, nor the platform's limits, nor another team anything.

use super::*;

const TENANTS: &str = "global: {concurrent: 2000}\ntenants: {web: {groups: [11]}, data: {groups: [12]}}";

fn claim(name: &str, spec: &str) -> String {
    format!(
        "apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1\nkind: GitLabRunnerClaim\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n"
    )
}

fn of_web(name: &str) -> String {
    claim(name, "gitlab: {groupId: 11}")
}

fn repository(platform: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("set.yaml", set(platform)).write("claims/web/build.yaml", of_web("build"));
    sandbox.write("claims/data/etl.yaml", claim("etl", "gitlab: {groupId: 12}"));
    sandbox
}

fn leaving_out() -> Sandbox {
    repository(&format!("{TENANTS}\nfaultyClaims: leaveOut"))
}

fn run(sandbox: &Sandbox, words: &[&str]) -> Output {
    sandbox.runnermux(&[words, &["-f=set.yaml", "--claims=claims", "--manifests=-"]].concat(), chart())
}

fn slugs(sandbox: &Sandbox) -> Vec<String> {
    Rendered::of(run(sandbox, &[])).slugs()
}

#[test]
fn a_faulty_claim_stops_the_deploy_unless_the_platform_chose_otherwise() {
    for (name, text, id) in [
        ("build.yaml", claim("build", "gitlab: {groupId: 11, tag: [web]}"), "unknown-field"),
        ("build.yaml", claim("build", "gitlab: {groupId: 12}"), "tenant-forbidden"),
        ("build.yaml", "{".to_owned(), "syntax"),
        ("build.yaml", String::new(), "passed-over"),
        ("build.yam", of_web("build"), "passed-over"),
    ] {
        let [strict, lenient] = [repository(TENANTS), leaving_out()].map(|sandbox| {
            std::fs::remove_file(sandbox.path("claims/web/build.yaml")).unwrap();
            sandbox.write(&format!("claims/web/{name}"), &text);
            sandbox
        });
        for command in [&["render"][..], &["export"], &["plan", "--base=set.yaml"]] {
            assert_eq!(errors(run(&strict, command)), [id], "{name}: {text}");
            assert!(run(&lenient, command).stderr.contains("warning[claim-left-out]"), "{name}: {text}");
        }
        assert_eq!(slugs(&lenient), ["data-etl"]);
        assert_eq!(run(&lenient, &["check"]).code, 1);
    }
}

#[test]
fn of_two_claims_with_one_name_neither_wins() {
    for (file, copy) in [
        ("a-copy.yaml", of_web("build")),
        ("z-copy.yaml", of_web("build")),
        ("copy.yaml", claim("build", "gitlab: {groupId: 12}")),
        ("copy.yaml", claim("build", "gitlab: {groupId: 11, tag: []}")),
    ] {
        let (strict, lenient) = (repository(TENANTS), leaving_out());
        run(strict.write(&format!("claims/web/{file}"), &copy), &[]).refused();
        lenient.write(&format!("claims/web/{file}"), &copy).write("claims/web/other.yaml", of_web("other"));
        assert_eq!(slugs(&lenient), ["data-etl", "web-other"], "{file}: {copy}");
    }
}

#[test]
fn no_tenant_can_use_up_a_limit_on_the_input() {
    let aliases: String = (1..9)
        .map(|level| format!("  a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(10)))
        .collect();
    let bomb = format!("{}status:\n  a0: &a0 [x]\n{aliases}", of_web("x"));
    let fields: String = (0..6000).map(|index| format!("f{index}: 1, ")).collect();
    let tags: String = (0..6000).map(|index| format!("t{index}, ")).collect();
    let padding = format!("#{}\n", "x".repeat(7 << 20));
    let floods: [Vec<String>; 6] = [
        vec![bomb; 3],
        vec![claim("x", &fields)],
        vec![claim("x", &format!("gitlab: {{groupId: 11, tags: [{tags}]}}"))],
        vec![padding; 6],
        vec!["{".to_owned(); 2100],
        vec![(0..1100).map(|index| of_web(&format!("x{index}"))).collect::<Vec<_>>().join("---\n")],
    ];
    for (case, files) in floods.iter().enumerate() {
        let sandbox = leaving_out();
        for (index, text) in files.iter().enumerate() {
            sandbox.write(&format!("claims/data/x{index}.yaml"), text);
        }
        assert_eq!(slugs(&sandbox), ["data-etl", "web-build"], "flood {case}");
    }
}

#[test]
fn a_tenant_that_would_fill_the_config_map_loses_only_its_own_last_claims() {
    let script = "x".repeat(20_000);
    let sandbox = repository(&format!(
        "{TENANTS}\nfaultyClaims: leaveOut\ndefaults: {{config: {{pre_build_script: {script}}}}}"
    ));
    for index in 0..80 {
        sandbox.write(
            &format!("claims/data/x{index:02}.yaml"),
            claim(&format!("x{index:02}"), "gitlab: {groupId: 12}"),
        );
    }
    let slugs = slugs(&sandbox);
    assert!((38..50).contains(&slugs.len()), "{slugs:?}");
    assert_eq!([&slugs[0], &slugs[1], slugs.last().unwrap()], ["data-etl", "data-x00", "web-build"]);
}

#[test]
fn a_claim_keeps_the_platforms_limits_unless_it_asks_and_may() {
    let limits = "defaults: {config: {kubernetes: {memory_limit: 2Gi}}}";
    let dropping =
        claim("build", "gitlab: {groupId: 11}, pipelines: {resources: {dropContainerResourceLimits: true}}");
    let limit = |sandbox: &Sandbox, slug: &str| {
        Rendered::of(run(sandbox, &[])).runner(slug)["kubernetes"]["memory_limit"].clone()
    };

    let without_tenants = repository(limits);
    assert_eq!(limit(&without_tenants, "build"), "2Gi");
    assert!(limit(without_tenants.write("claims/web/build.yaml", &dropping), "build").is_null());

    let tenants = repository(&format!("{TENANTS}\n{limits}"));
    assert_eq!(limit(&tenants, "web-build"), "2Gi");
    assert_eq!(errors(run(tenants.write("claims/web/build.yaml", &dropping), &[])), ["tenant-forbidden"]);
    tenants
        .write("set.yaml", set(&format!("{}\n{limits}", TENANTS.replace("[11]", "[11], dropLimits: true"))));
    assert!(limit(&tenants, "web-build").is_null());
    assert_eq!(limit(&tenants, "data-etl"), "2Gi");
}

#[test]
fn a_new_claim_replaces_no_pod_since_the_grace_period_follows_its_tenant() {
    let sandbox = repository(&TENANTS.replace("[11]", "[11], maxTimeout: 20000"));
    let with_claim = Rendered::of(run(&sandbox, &[]));
    assert_eq!(with_claim.pod()["spec"]["terminationGracePeriodSeconds"], 20000);
    std::fs::remove_file(sandbox.path("claims/web/build.yaml")).unwrap();
    assert_eq!(Rendered::of(run(&sandbox, &[])).pod(), with_claim.pod());
}

#[test]
fn without_tenants_an_instance_runner_and_anothers_directory_need_the_platforms_word() {
    let kept = |name: &str, path: &str| {
        claim(name, &format!("gitlab: {{groupId: 11}}, pipelines: {{sharedPersistentMountPoints: [{path}]}}"))
    };
    for (text, id) in [
        (claim("x", "gitlab: {runnerType: instance_type}"), "claim-for-instance"),
        (kept("x", "/own//"), "claim-shares-directory"),
        ([kept("x", "/cache"), kept("y", "/cache")].join("---\n"), "claim-shares-directory"),
    ] {
        let platform = "storage: {size: 1Gi}\nrunners: [{name: own, jobs: {persistentDirs: [/own]}}]";
        let sandbox = repository(platform);
        let mut ids = errors(run(sandbox.write("claims/x.yaml", &text), &[]));
        ids.dedup();
        assert_eq!(ids, [id]);
        // A claim has no way to say that.
        assert!(
            run(sandbox.write("claims/allow.yaml", set(&format!("allow: [{id}]"))), &[])
                .refused()
                .contains(id)
        );
        std::fs::remove_file(sandbox.path("claims/allow.yaml")).unwrap();
        run(sandbox.write("set.yaml", set(&format!("{platform}\nallow: [{id}]"))), &[]).ok();
    }
    run(&repository("storage: {size: 1Gi}\ndefaults: {jobs: {persistentDirs: [/for-all]}}"), &["--strict"])
        .ok();
}

#[test]
fn an_unmarked_entry_gives_no_claim_the_node() {
    let entry = "environments: {prod: {runners: [{name: build, config: {kubernetes: {privileged: true}}}]}}";
    assert_eq!(errors(run(&repository(entry), &["--env=prod"])), ["claim-gains-access"]);
}
