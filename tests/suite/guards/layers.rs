//! A claim between `defaults` and `enforced`, and what `null` and a path mean there.

use serde_json::json;

use super::*;
use crate::support::fleet::{render, with_spec, with_variables};

#[test]
fn a_claim_is_refused_if_enforced_would_change_its_token_or_scope() {
    for (enforced, asked) in [
        ("gitlab: {instance: false}", "runnerType: instance_type"),
        ("gitlab: {instance: null}", "runnerType: instance_type"),
        ("gitlab: {project: null}", "projectId: 3"),
        ("gitlab: null", "groupId: 7"),
        ("gitlab: {group: 8}", "groupId: 7"),
        ("gitlab: {group: 8}", "projectId: 8"),
        ("registrationToken: {secret: platform}", "groupId: 7"),
        ("token: null", "token: abc"),
        ("token: {secret: platform}", "token: abc"),
    ] {
        let message = Repository::new(&format!("enforced: {{{enforced}}}"), &format!("gitlab: {{{asked}}}"))
            .run(&[])
            .refused();
        assert!(
            message.contains("error[claim-forbidden]") && message.contains("enforced here"),
            "{enforced}:\n{message}"
        );
    }
    for enforced in ["gitlab: {instance: false, project: null}", "gitlab: {group: 7}", "token: null"] {
        assert_eq!(
            Repository::new(&format!("enforced: {{{enforced}}}"), IN_A_GROUP).ids(&[]),
            [""; 0],
            "{enforced}"
        );
    }
}

#[test]
fn what_a_claim_never_wrote_is_weaker_than_defaults() {
    for jobs in [
        "{dropLimits: false, serviceDelay: 0, sharedDirs: []}",
        "{dropLimits: null, serviceDelay: null, sharedDirs: null}",
        "null",
    ] {
        let platform = format!("defaults: {{jobs: {jobs}, config: {{kubernetes: {{memory_limit: 2Gi}}}}}}");
        let silent = Repository::new(&platform, IN_A_GROUP).render().runner("web");
        let found = json!([
            silent["kubernetes"]["memory_limit"],
            silent["kubernetes"]["volumes"],
            silent["pre_build_script"]
        ]);
        assert_eq!(found, json!(["2Gi", null, null]), "{jobs}");

        let pipelines =
            "pipelines: {sharedMountPoints: [/a], resources: {dropContainerResourceLimits: true}}";
        let asking = Repository::new(&platform, &format!("{IN_A_GROUP}, {pipelines}")).render().runner("web");
        assert_eq!(
            (mounts(&asking, "empty_dir"), &asking["kubernetes"]["memory_limit"]),
            (vec!["/a".into()], &json!(null))
        );
    }
}

#[test]
fn what_a_claim_never_wrote_draws_no_warning() {
    for platform in [
        "enforced: {jobs: {dropLimits: false, serviceDelay: 5, sharedDirs: []}}",
        "enforced: {jobs: null}",
        "enforced: {config: {kubernetes: {volumes: null}}}",
        "enforced: {config: {kubernetes: {volumes: {config_map: [{name: ca, mount_path: /certs}]}}}}",
        "defaults: {os: windows, pod: {spec: {nodeSelector: {node.kubernetes.io/windows-build: 10.0.20348}}}}",
    ] {
        assert_eq!(Repository::new(platform, IN_A_GROUP).ids(&[]), [""; 0], "{platform}");
        let written = "gitlab: {groupId: 7}, pipelines: {sharedMountPoints: [/certs], delayOnStartForJobsWithServices: 30}";
        assert!(!Repository::new(platform, written).ids(&[]).is_empty(), "{platform}");
    }
}

#[test]
fn a_null_under_enforced_removes_what_jobs_would_add() {
    let asked = "gitlab: {groupId: 7}, pipelines: {sharedPersistentMountPoints: [/cache], sharedMountPoints: [/a], ultimateJobTimeout: 900}";
    for jobs in [
        "{persistentDirs: null, sharedDirs: null, timeout: null, dropLimits: null, serviceDelay: null}",
        "null",
    ] {
        let platform = format!(
            "storage: {{claimName: shared}}\ndefaults: {{config: {{kubernetes: {{cpu_limit: '1'}}}}}}\nenforced: {{jobs: {jobs}}}"
        );
        let web = Repository::new(&platform, asked).render().runner("web");
        assert_eq!(
            web["kubernetes"],
            json!({"cpu_limit": "1", "image": "alpine", "namespace": "ci"}),
            "{jobs}"
        );
    }
}

#[test]
fn a_null_environment_removes_the_variables_that_come_from_secrets_too() {
    let defaults = "defaults: {secrets: {environment.KEY: {secret: prod, key: key}}}";
    for (rest, keeps) in [
        ("runners: [{name: a, config: {environment: null}}]", false),
        ("runners: [{name: a}]\nenforced: {config: {environment: []}}", false),
        ("runners: [{name: a, config: {environment: []}}]", true),
    ] {
        let explained = with_spec(&["explain"], &format!("{defaults}\n{rest}"), &chart()).ok();
        assert_eq!(explained.contains("prod/key"), keeps, "{rest}");
    }
}

#[test]
fn null_params_leave_the_runners_name() {
    let rendered = render("runners: [{name: a, params: null, template: \"builds_dir = '/%(name)s'\"}]");
    assert_eq!(rendered.runner("a")["builds_dir"], "/a");
}

const ENFORCED_CA: &str = "storage: {claimName: shared}
enforced: {config: {kubernetes: {volumes: {config_map: [{name: ca, mount_path: /etc/ssl/certs/}]}}}}";

#[test]
fn no_spelling_of_a_path_covers_an_enforced_volume() {
    for path in ["/etc/ssl/certs", "/etc/ssl//certs", "/etc/./ssl/certs/", "/etc/x/../ssl/certs"] {
        for field in ["sharedMountPoints", "sharedPersistentMountPoints"] {
            let asked = format!("{IN_A_GROUP}, pipelines: {{{field}: [{path}]}}");
            let web = Repository::new(ENFORCED_CA, &asked).render().runner("web");
            let all = ["config_map", "pvc", "empty_dir"].map(|kind| mounts(&web, kind)).concat();
            assert_eq!(
                Vec::from_iter(all.iter().filter(|mount| mount.contains("ssl"))),
                ["/etc/ssl/certs/"],
                "{field}: {path}"
            );
        }
        let mount =
            format!("{{containers: [{{name: build, volumeMounts: [{{name: repo, mountPath: {path}}}]}}]}}");
        let patched =
            format!("{ENFORCED_CA}\nrunners: [{{name: own, podPatches: [{{name: a, patch: {mount}}}]}}]");
        assert_eq!(Repository::new(&patched, IN_A_GROUP).ids(&[]), ["enforced-bypass"], "{path}");
    }
    for (path, id) in [
        ("/etc/ssl/certs/java", "claim-forbidden"),
        ("/$WHERE", "claim-forbidden"),
        ("/etc/..", "invalid-field"),
    ] {
        let asked = format!("{IN_A_GROUP}, pipelines: {{sharedMountPoints: [{path}]}}");
        assert_eq!(Repository::new(ENFORCED_CA, &asked).ids(&[]), [id], "{path}");
    }
}

#[test]
fn spellings_of_a_persistent_directory_share_its_data() {
    let rendered = render(
        "storage: {claimName: s}\nrunners: [{name: a, jobs: {persistentDirs: [/c/go]}}, {name: b, jobs: {persistentDirs: [/c//go, /c/./go]}}]",
    );
    assert_eq!(rendered.runner("a")["kubernetes"]["volumes"], rendered.runner("b")["kubernetes"]["volumes"]);
}

#[test]
fn a_claims_timeout_leaves_an_enforced_maximum_timeout_alone() {
    let repository = Repository::new(
        "enforced: {gitlab: {maximumTimeout: 3000}}",
        "gitlab: {groupId: 7}, pipelines: {ultimateJobTimeout: 900}",
    );
    assert!(repository.run(&["explain"]).ok().contains("gitlab.maximumTimeout = 3000"));
    assert_eq!(repository.render().pod_patches("web"), [json!({"activeDeadlineSeconds": 900})]);
}

#[test]
fn several_registrations_do_not_inherit_the_charts_tags_in_silence() {
    let chart = with_variables(
        &chart(),
        &[("RUNNER_TAG_LIST", "public"), ("REGISTER_ACCESS_LEVEL", "not_protected")],
    );
    let fleet = |signing: &str| {
        format!(
            "runners:\n- {{name: public, registrationToken: {{}}, gitlab: {{tags: [a], protected: no}}}}\n- {{name: signing, registrationToken: {{}}, gitlab: {{{signing}}}}}"
        )
    };
    let warnings = |spec: &str| ids(&with_spec(&["check", "--format=json"], spec, &chart));
    assert_eq!(warnings(&fleet("")), ["inherited-gitlab-settings"; 2]);
    assert_eq!(warnings(&fleet("protected: yes")), ["inherited-gitlab-settings"]);
    assert_eq!(warnings(&fleet("protected: yes, tags: null")), [""; 0]);
    assert_eq!(warnings("runners: [{name: only, registrationToken: {}}]"), [""; 0]);

    let told = |signing: &str| {
        let spec = fleet(signing) + "\nallow: [inherited-gitlab-settings]";
        let explained = with_spec(&["explain", "signing"], &spec, &chart).ok();
        explained
            .lines()
            .find(|line| line.contains("RUNNER_TAG_LIST"))
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
    };
    let inherited = told("").unwrap();
    assert!(
        inherited.starts_with("RUNNER_TAG_LIST=public # <stdin>:")
            && inherited.contains("the chart's variable"),
        "{inherited}"
    );
    assert!(told("tags: null").unwrap().starts_with("RUNNER_TAG_LIST= # set.yaml:6"));
    assert_eq!(told("tags: [signing]"), None);
}

#[test]
fn yes_and_no_reach_register_as_true_and_false() {
    let with = |flags: &str| {
        render(&format!("runners: [{{name: a, registrationToken: {{}}, gitlab: {{tags: [x], {flags}}}}}]"))
            .text
    };
    assert_eq!(
        with("locked: yes, runUntagged: no, paused: On"),
        with("locked: true, runUntagged: false, paused: true")
    );
}

#[test]
fn spellings_of_one_gitlab_are_one_gitlab_to_the_pod() {
    let gitlabs = |url: &str| {
        let spec = format!(
            "defaults: {{registrationToken: {{}}}}\nrunners: [{{name: a, config: {{url: 'https://g.example'}}}}, {{name: b, config: {{url: '{url}'}}}}]"
        );
        render(&spec)
            .data("runnermux.settings")
            .lines()
            .filter(|line| line.starts_with("gitlab "))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let same = gitlabs("https://g.example");
    assert_eq!(
        [gitlabs("https://G.example:443/"), gitlabs("https://g.example/ci")],
        [same.clone(), same.clone()]
    );
    assert_ne!(gitlabs("https://g.example:8443"), same);
}
