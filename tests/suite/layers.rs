//! How layers merge, and how files and environments combine.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::fleet::*;

#[test]
fn each_layer_beats_the_ones_before_it() {
    // Each layer sets its own label and those of all stronger layers.
    let names = ["pod", "unnamed", "defaults", "env-defaults", "section", "runner", "env-runner", "enforced"];
    let labels = |layer: usize, pair: &dyn Fn(&str, &str) -> String| {
        names[layer..].iter().map(|name| pair(name, names[layer])).collect::<Vec<_>>().join(",")
    };
    let toml = |layer| {
        format!(
            "kubernetes.node_selector = {{{}}}",
            labels(layer, &|key, value| format!("{key} = \"{value}\""))
        )
    };
    let yaml = |layer| {
        format!(
            "config: {{kubernetes: {{node_selector: {{{}}}}}}}",
            labels(layer, &|key, value| format!(" {key}: {value}"))
        )
    };
    let chart =
        chart_with_config(&format!("[[runners]]\n{}\n[[runners]]\nname = \"a\"\n{}\n", toml(1), toml(4)));
    let chart = with_variables(
        &chart,
        &[("KUBERNETES_NODE_SELECTOR", &labels(0, &|key, value| format!("{key}:{value}")))],
    );
    let spec = format!(
        "defaults: {{{}}}\nrunners: [{{name: a, {}}}]\nenforced: {{{}}}\nenvironments:\n  prod:\n    defaults: {{{}}}\n    runners: [{{name: a, {}}}]",
        yaml(2),
        yaml(5),
        yaml(7),
        yaml(3),
        yaml(6)
    );
    let rendered = Rendered::of(with_spec(&["--env", "prod"], &spec, &chart));
    names
        .iter()
        .for_each(|name| assert_eq!(rendered.runner("a")["kubernetes"]["node_selector"][name], *name));
    assert!(rendered.stderr.contains("warning[enforced-override]"));
}

#[test]
fn a_pod_variable_is_unset_exactly_where_a_runner_sets_or_removes_its_key() {
    let chart = with_variables(
        &chart_with_config(""),
        &[("KUBERNETES_CPU_LIMIT", "2"), ("KUBERNETES_PRIVILEGED", "true"), ("KUBERNETES_NAMESPACE", "ci")],
    );
    let spec = "runners:\n- name: inherits\n- {name: sets, config: {kubernetes: {privileged: false}}}\n- {name: removes, config: {kubernetes: {cpu_limit: null}}}";
    let rendered = Rendered::of(with_spec(&[], spec, &chart));
    assert_eq!(
        [rendered.unset("inherits"), rendered.unset("sets"), rendered.unset("removes")],
        [vec![], vec!["KUBERNETES_PRIVILEGED"], vec!["KUBERNETES_CPU_LIMIT"]]
    );
    assert_eq!(
        rendered.runner("sets")["kubernetes"],
        json!({"cpu_limit": "2", "namespace": "ci", "privileged": false})
    );
    assert_eq!(rendered.runner("removes")["kubernetes"], json!({"namespace": "ci", "privileged": true}));
}

#[test]
fn lists_merge_by_their_identity_or_are_replaced() {
    let runner = render(
        "defaults:
  config:
    environment: [A=1, B=2, C=3]
    kubernetes:
      cap_add: [NET_ADMIN]
      services: [{name: redis, alias: cache}, {name: mysql}]
      volumes:
        empty_dir: [{name: a, mount_path: /a, medium: Memory}, {name: b, mount_path: /b}, {name: c, mount_path: /c}]
runners:
- name: a
  config:
    environment: [B=two, C-, D=4]
    kubernetes:
      cap_add: [SYS_TIME]
      services: [{name: redis, command: [x]}, {name: mysql, $patch: delete}]
      volumes:
        empty_dir: [{mount_path: /a, size_limit: 1Gi}, {mount_path: /c, $patch: delete}]
        pvc: [{name: claim, mount_path: /b}]",
    )
    .runner("a");
    assert_eq!(runner["environment"], json!(["A=1", "B=two", "D=4"]));
    assert_eq!(runner["kubernetes"]["cap_add"], json!(["SYS_TIME"]));
    assert_eq!(
        runner["kubernetes"]["services"],
        json!([{"name": "redis", "alias": "cache", "command": ["x"]}])
    );
    assert_eq!(
        runner["kubernetes"]["volumes"],
        json!({"empty_dir": [{"name": "a", "mount_path": "/a", "medium": "Memory", "size_limit": "1Gi"}], "pvc": [{"name": "claim", "mount_path": "/b"}]})
    );
}

#[test]
fn keys_match_in_any_case_but_entries_of_maps_exactly() {
    let runner = render(
        "defaults: {config: {cache: {Type: s3, Path: a}, kubernetes: {pod_labels: {team: a}}}}
runners: [{NAME: a, Config: {CACHE: {path: b}, Kubernetes: {POD_LABELS: {Team: b}}}}]",
    )
    .runner("a");
    assert_eq!(runner["cache"], json!({"Type": "s3", "Path": "b"}));
    assert_eq!(runner["kubernetes"]["pod_labels"], json!({"team": "a", "Team": "b"}));
}

#[test]
fn false_zero_and_empty_are_values_and_null_removes() {
    let rendered = render(
        "global: {check_interval: null}
defaults: {arch: arm64, config: {limit: 4, debug_trace_disabled: true, clone_url: x, output_limit: 1}}
runners: [{name: a, arch: null, config: {limit: 0, debug_trace_disabled: false, clone_url: '', output_limit: null, kubernetes: {image: null}}}]",
    );
    assert_eq!(
        rendered.runner("a"),
        json!({"name": "a", "limit": 0, "debug_trace_disabled": false, "clone_url": "", "kubernetes": {"namespace": "ci", "node_selector": {}}})
    );
    assert_eq!(rendered.data("config.toml"), "concurrent = 10\n");
}

#[test]
fn an_environment_adds_disables_and_changes() {
    let spec = "runners: [{name: a}, {name: b}, {name: c, enabled: false}]
environments:
  base: {}
  prod: {global: {concurrent: 50}, runners: [{name: a, enabled: false}, {name: c, enabled: true}, {name: d}]}";
    assert_eq!(Rendered::of(with_spec(&["--env=base"], spec, &chart())).slugs(), ["a", "b"]);
    let sandbox = Sandbox::new();
    let mut by_variables = sandbox.write("set.yaml", set(spec)).command(crate::support::BINARY);
    let prod = Rendered::of(crate::support::run(
        by_variables.env("RUNNERMUX_FILE", "set.yaml").env("RUNNERMUX_ENV", "prod"),
        chart(),
    ));
    assert_eq!(prod.slugs(), ["b", "c", "d"]);
    assert!(prod.data("config.toml").contains("concurrent = 50"));
}

#[test]
fn files_of_every_format_are_peers() {
    let sandbox = Sandbox::new();
    sandbox
        .write("fleet/1.yaml", set("defaults: {config: {limit: 4}}\nrunners: [{name: a}]"))
        .write(
            "fleet/sub/2.json",
            r#"{"apiVersion": "runnermux/v1", "kind": "RunnerSet", "spec": {"runners": [{"name": "b"}]}}"#,
        )
        .write(
            "fleet/3.toml",
            "concurrent = 12\n[[runners]]\nlimit = 4\noutput_limit = 9\n[[runners]]\nname = \"c\"\n",
        )
        .write("fleet/Cargo.toml", "[package]\nname = \"other\"\n")
        .write("fleet/kustomization.yaml", "kind: Kustomization\n")
        .write("fleet/README.md", "# Runners\n");
    let rendered = Rendered::of(sandbox.runnermux(&["-f", "fleet"], chart()));
    assert_eq!(rendered.slugs(), ["a", "b", "c"]);
    assert!(rendered.runners().values().all(|runner| runner["limit"] == 4 && runner["output_limit"] == 9));

    sandbox.write("more.yaml", set("defaults: {config: {limit: 5}}\nrunners: [{name: a}]"));
    let message = sandbox.runnermux(&["-f", "fleet/1.yaml", "-f", "more.yaml"], chart()).refused();
    for part in [
        "`limit` is given two values",
        "more.yaml:4:30",
        "fleet/1.yaml:4:30",
        "`a` is defined twice",
        "more.yaml:5:20",
        "fleet/1.yaml:5:20",
    ] {
        assert!(message.contains(part), "{part}:\n{message}");
    }
}

#[test]
fn a_stronger_layer_may_give_a_token_or_secret_in_another_way() {
    let rendered = render(
        "defaults:
  token: {secret: shared}
  secrets: {cache.s3.bucketname: {secret: s3, key: bucket}}
runners:
- {name: a}
- {name: b, token: {key: other}, config: {cache: {s3: {BucketName: own}}}}
- {name: c, registrationToken: {}, gitlab: {tags: [x, y], protected: true}}
- {name: d, gitlab: {group: platform}}",
    );
    assert!(rendered.secrets("a").contains(&"key BucketName /runnermux/secrets/s3/bucket"));
    assert!(!rendered.settings("b").iter().any(|line| line.starts_with("secret ")));
    let tokens =
        ["a", "b", "c", "d"].map(|slug| rendered.settings(slug)[1].replace("/runnermux/secrets/", ""));
    assert_eq!(
        tokens,
        [
            "token shared/a",
            "token shared/other",
            "registration-token runner-gitlab-runner-tokens/runner-registration-token",
            "token runnermux-managed-tokens/d"
        ]
    );
    assert!(
        rendered.settings("c").contains(&"server RUNNER_TAG_LIST x,y")
            && rendered.settings("c").contains(&"server REGISTER_ACCESS_LEVEL ref_protected")
    );
    assert!(rendered.all("Secret").is_empty());
    assert!(
        with_spec(&[], "runners: [{name: a, token: {}, registrationToken: {}}]", &chart())
            .refused()
            .contains("cannot both be given")
    );
}

/// A random layer of plain keys, with removals.
fn layer(random: &mut fastrand::Rng) -> serde_json::Value {
    let mut config = json!({"kubernetes": {"pod_labels": {}}, "environment": []});
    for name in ["a", "b", "c"] {
        match random.u8(0..3) {
            0 => config["kubernetes"]["pod_labels"][name] = json!(format!("v{}", random.u8(0..3))),
            1 => config["kubernetes"]["pod_labels"][name] = json!(null),
            _ => {}
        }
        let entry =
            [format!("{name}={}", random.u8(0..3)), format!("{name}-")].get(random.usize(0..3)).cloned();
        config["environment"].as_array_mut().unwrap().extend(entry.map(Into::into));
    }
    config
}

#[test]
fn merging_obeys_its_laws() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..12 {
        let (weak, strong) = (layer(&mut random), layer(&mut random));
        let spec = json!({
            "defaults": {"config": weak},
            "runners": [{"name": "once", "config": strong}, {"name": "twice", "config": strong}, {"name": "same", "config": weak}, {"name": "empty", "config": {}}],
            "environments": {"e": {"runners": [{"name": "twice", "config": strong}]}},
        });
        let rendered = Rendered::of(with_spec(&["--env=e"], &spec.to_string(), &chart()));
        let settings = |slug: &str| {
            (rendered.runner(slug)["environment"].clone(), rendered.runner(slug)["kubernetes"].clone())
        };
        assert_eq!(settings("once"), settings("twice"), "a layer applied twice: {spec}");
        assert_eq!(settings("same"), settings("empty"), "a layer over itself: {spec}");
        // Maps merge as in RFC 7386, for which there is an independent implementation.
        let mut expected = json!({});
        [&weak, &strong]
            .iter()
            .for_each(|config| json_patch::merge(&mut expected, &config["kubernetes"]["pod_labels"]));
        assert_eq!(settings("once").1["pod_labels"], expected, "{spec}");
    }
}

#[test]
fn an_empty_list_in_enforced_removes_and_an_environment_may_change_enforced() {
    let spec = "enforced: {config: {limit: 10, kubernetes: {volumes: {host_path: []}}}}
runners: [{name: a, config: {kubernetes: {volumes: {host_path: [{name: root, mount_path: /host, host_path: /}]}}}}]
environments: {prod: {global: {concurrent: 11}, enforced: {config: {limit: 11}}}}";
    let rendered = Rendered::of(with_spec(&["--env=prod"], spec, &chart()));
    assert_eq!(
        (&rendered.runner("a")["kubernetes"]["volumes"], &rendered.runner("a")["limit"]),
        (&json!({}), &json!(11))
    );
    assert_eq!(rendered.stderr.matches("warning[").count(), 1, "{}", rendered.stderr);
}

#[test]
fn peers_that_say_one_thing_in_two_ways_are_refused() {
    let pairs = [
        ("token: {secret: one}", "registrationToken: {}"),
        ("gitlab: {group: 1}", "token: {secret: one}"),
        ("ca: {secret: a}", "ca: {configMap: b}"),
        ("config: {limit: 1}", "template: limit = 5"),
        (
            "config: {kubernetes: {volumes: {secret: [{name: x, mount_path: /m}]}}}",
            "config: {kubernetes: {volumes: {pvc: [{name: x, mount_path: /m}]}}}",
        ),
    ];
    for (one, other) in pairs {
        let sandbox = Sandbox::new();
        sandbox
            .write("dir/1.yaml", set(&format!("defaults: {{{one}}}")))
            .write("dir/2.yaml", set(&format!("defaults: {{{other}}}")));
        let message = sandbox.runnermux(&["-f", "dir"], chart()).refused();
        assert!(message.contains("dir/1.yaml:4") && message.contains("dir/2.yaml:4"), "{one}:\n{message}");
    }
}

#[test]
fn a_path_that_gives_no_configuration_or_a_misnamed_one_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("empty/README.md", "").write("empty.toml", "").write("empty.yaml", "# nothing\n");
    sandbox
        .write("typo/a.yaml", "apiVersion: runnermux.io/v1\nkind: RunerSet\n")
        .write("bare/a.yaml", "runners: [{name: b}]\n");
    for path in ["empty", "empty.toml", "empty.yaml", "typo", "bare"] {
        assert!(
            sandbox.runnermux(&["-f", path], chart()).refused().contains("error[unknown-document]"),
            "{path}"
        );
    }
}

#[test]
fn a_variable_that_we_cannot_read_is_left_to_the_pod() {
    let variable = "            - {name: KUBERNETES_NAMESPACE, valueFrom: {configMapKeyRef: {name: c, key: k}}}\n          lifecycle:";
    let rendered = Rendered::of(with_spec(
        &[],
        "runners: [{name: a}]",
        &chart_with_config("").replace("          lifecycle:", variable),
    ));
    assert_eq!((rendered.runner("a"), rendered.unset("a")), (json!({"name": "a"}), vec![]));
    assert!(rendered.stderr.contains("warning[dynamic-namespace]"));
}
