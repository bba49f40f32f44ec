//! What `render` writes, and what it leaves alone.

use serde_json::json;

use crate::support::fleet::*;
use crate::support::{Sandbox, golden, repo};

const TWO: &str = "runners:\n- {name: a}\n- {name: b, config: {limit: 2, kubernetes: {namespace: other}}}";

fn piped(stream: &str) -> crate::support::Output {
    Sandbox::new().runnermux(&[], stream)
}

#[test]
fn each_example_renders_to_its_golden() {
    for (name, arguments) in examples() {
        let rendered =
            Rendered::of(Sandbox::new().runnermux(&[&["--strict"], &strs(&arguments)[..]].concat(), chart()));
        // These two follow every byte of the pod's scripts.
        let is_digest = |line: &&str| line.starts_with("pod-template ") || line.starts_with("revision ");
        let settings: String =
            rendered.data("runnermux.settings").split_inclusive('\n').skip_while(is_digest).collect();
        let mut summary = format!("{}\n{settings}", rendered.data("config.toml"));
        rendered.templates().values().for_each(|template| summary += &format!("\n{template}"));
        golden(&repo("tests/goldens").join(name).join("runners.txt"), &summary);
    }
}

#[test]
fn the_deployment_and_the_added_objects_are_the_golden_ones() {
    let rendered = render(
        "runners:\n- {name: a, ca: {configMap: company-ca}}\n- {name: b, config: {kubernetes: {namespace: other}}}",
    );
    let from_deployment = &rendered.text[rendered.text.find("apiVersion: apps/v1").unwrap()..];
    golden(
        &repo("tests/goldens/deployment/objects.yaml"),
        // A checksum is quoted when it starts with a digit.
        &from_deployment.replace(rendered.checksum(), "CHECKSUM").replace("\"CHECKSUM\"", "CHECKSUM"),
    );
}

#[test]
fn sections_become_runners_and_the_unnamed_one_is_their_base() {
    let config = "[[runners]]\n limit = 5\n[[runners]]\n # Ours.\n name = \"Team A\"\n[[runners]]\n name = \"b\"\n limit = 7\n [runners.runnermux]\n arch = \"arm64\"\n";
    let rendered = Rendered::of(piped(&chart_with_config(config)));
    assert_eq!(
        rendered.runner("team-a"),
        json!({"name": "Team A", "limit": 5, "kubernetes": {"namespace": "ci"}})
    );
    assert_eq!(rendered.runner("b")["kubernetes"]["node_selector"], json!({"kubernetes.io/arch": "arm64"}));
    assert_eq!(
        rendered.settings("b")[..2],
        ["name b", "token /runnermux/secrets/runner-gitlab-runner-tokens/b"]
    );
    assert!(rendered.config_map()["data"]["config.template.toml"].is_null());
}

#[test]
fn a_runner_set_in_the_stream_is_consumed() {
    let rendered = Rendered::of(piped(&format!("{}---\n{}", chart(), set(TWO))));
    assert_eq!(rendered.text, render(TWO).text);
    let misspelt = piped(&format!("{}---\n{}", chart(), set(TWO).replace("RunnerSet", "RunerSet")));
    assert!(misspelt.refused().contains("did you mean `kind: RunnerSet`?"));
}

#[test]
fn unrelated_documents_pass_through_byte_for_byte() {
    let odd = "---\n# note\nkind:   \"Widget\"  \nspec: {mode: 0400, on: yes,   hash: 1234e567}\ntext: |\n  ---\n  ž\t\n...\n---\n# only a comment\n";
    let odd = &format!(
        "{odd}---\napiVersion: actions.summerwind.dev/v1alpha1\nkind: RunnerSet\nmetadata: {{name: github}}\n"
    );
    let rendered = piped(&format!("{odd}{}{odd}", chart())).ok();
    assert!(rendered.starts_with(odd) && rendered.ends_with(odd));
    let role =
        chart().split("---\n").find(|document| document.contains("kind: Role\nmetadata")).unwrap().to_owned();
    assert!(rendered.contains(&role));
}

#[test]
fn rewritten_documents_keep_their_meaning_for_a_yaml_1_1_reader() {
    let chart =
        chart().replace("          configMap:\n", "          configMap:\n            defaultMode: 0400\n");
    let values =
        ["yes", "no", "on", "y", "0400", "1_000", "1e3", "12:30:45", "null", "~", "2026-01-01", "", " x"];
    let names: Vec<String> = (0..values.len()).map(|index| format!("V{index}")).collect();
    let rendered = Rendered::of(piped(&with_variables(
        &chart,
        &strs(&names).into_iter().zip(values).collect::<Vec<_>>(),
    )));
    values
        .iter()
        .for_each(|value| assert!(rendered.text.contains(&format!("value: \"{value}\"\n")), "{value}"));
    assert_eq!(rendered.pod()["spec"]["volumes"][1]["configMap"]["defaultMode"], 256);
}

#[test]
fn the_checksum_follows_settings_and_not_their_order_or_comments() {
    let checksum = |spec: &str| render(&format!("{spec}\nrollout: restart")).checksum().to_owned();
    assert_eq!(
        render(TWO).text,
        render("runners:\n- {config: {kubernetes: {namespace: other}, limit: 2}, name: b}\n- {name: a}").text
    );
    for change in ["limit: 3", "limit: 2, output_limit: 1"] {
        assert_ne!(checksum(TWO), checksum(&TWO.replace("limit: 2", change)));
    }
    for more in
        ["global: {concurrent: 9}", "registration: {timeout: 5}", "defaults: {token: {secret: other}}"]
    {
        assert_ne!(checksum(TWO), checksum(&format!("{TWO}\n{more}")), "{more}");
    }
    assert_eq!(
        checksum("runners: [{name: a, template: \"# why\\nlimit = 1 # one\"}]"),
        checksum("runners: [{name: a, template: limit = 1}]")
    );
}

#[test]
fn bad_input_is_refused_with_its_cause_and_no_output() {
    let cases = [
        (String::new(), "the input holds no objects"),
        ("kind: Service\nmetadata: {name: web}\n".to_owned(), "no release of the GitLab Runner chart"),
        (render(TWO).text, "already rendered"),
        (chart().replace("      serviceAccountName", "     serviceAccountName"), "invalid YAML"),
        (format!("{}---\nnot: [closed\n", chart()), "invalid YAML"),
        (chart_with_config("[[runners]]\nlimit = \n"), "runners.config:2:9"),
        (
            chart_with_config("[[runners]]\nname = \"A b\"\n[[runners]]\nname = \"a-b\"\n"),
            "the same slug, `a-b`",
        ),
        (chart_with_config("[[runners]]\n[[runners]]\n"), "has no `name`"),
        (chart_with_config("[[runners]]\n[[runners]]\nname = \"ž\"\n"), "no usable slug"),
        (chart().replace("--non-interactive", "--name=\"$(hostname)\""), "computed by the shell"),
    ];
    for (stream, cause) in cases {
        let message = piped(&stream).refused();
        assert!(message.contains(cause) && message.contains("= help:"), "{cause}:\n{message}");
    }
}

#[test]
fn a_stock_release_keeps_its_name_its_token_and_its_variables() {
    let stock = with_variables(
        &chart_with_config("[[runners]]\nname = \"only\"\n[runners.kubernetes]\nimage = \"mine\"\n"),
        &[("KUBERNETES_IMAGE", "pods")],
    );
    let rendered = Rendered::of(piped(&stock));
    assert_eq!(rendered.settings("only")[..2], ["chart-token", "register"]);
    assert_eq!(rendered.unset("only"), [""; 0]);
    assert_eq!(rendered.runner("only")["kubernetes"], json!({"image": "pods"}));
    for config in ["", "[[runners]]\n", "[[runners]]\nname = \"构建\"\n"] {
        assert_eq!(Rendered::of(piped(&chart_with_config(config))).slugs(), ["default"]);
    }
}

#[test]
fn the_flags_of_the_charts_script_are_carried_over() {
    let flags = r#"--name="a \"b\"" --env="A"="1 2" --kubernetes-node-selector="pool":"ci" --kubernetes-image-pull-secrets=x --kubernetes-image-pull-secrets=y --run-untagged"#;
    let chart = chart().replace("--non-interactive", flags);
    let stock = Rendered::of(piped(&chart));
    assert!(
        stock.settings("default").contains(&"name a \"b\"")
            && stock.settings("default").contains(&"server REGISTER_RUN_UNTAGGED true")
    );
    let fleet = Rendered::of(with_spec(&[], "runners: [{name: a, arch: arm64}]", &chart));
    assert_eq!(fleet.runner("a")["environment"], json!(["A=1 2"]));
    assert_eq!(
        fleet.runner("a")["kubernetes"]["node_selector"],
        json!({"pool": "ci", "kubernetes.io/arch": "arm64"})
    );
    assert_eq!(fleet.runner("a")["kubernetes"]["image_pull_secrets"], json!(["x", "y"]));
}

#[test]
fn several_releases_need_a_target() {
    let both = chart() + &chart().replace("\"ci\"", "\"team\"");
    assert!(
        with_spec(&[], TWO, &both)
            .refused()
            .contains("`ci/runner-gitlab-runner`, `team/runner-gitlab-runner`")
    );
    assert!(
        with_spec(&[], &format!("{TWO}\ntarget: {{name: runner-gitlab-runner}}"), &both)
            .refused()
            .contains("more than one release")
    );
    let rendered = Rendered::of(with_spec(&[], &format!("{TWO}\ntarget: {{namespace: team}}"), &both));
    let has = |index: usize, slug: &str| {
        rendered.all("ConfigMap")[index]["data"][format!("config.template.{slug}.toml")].is_string()
    };
    assert_eq!([has(0, "default"), has(0, "a"), has(1, "default"), has(1, "a")], [true, false, false, true]);
    assert_eq!(rendered.all("RoleBinding")[2]["subjects"][0]["namespace"], "team");
}

#[test]
fn rbac_is_added_only_where_the_charts_does_not_reach() {
    let namespaces = |rendered: Rendered| {
        rendered
            .all("Role")
            .iter()
            .map(|role| role["metadata"]["namespace"].to_string())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(namespaces(render(TWO)), r#""ci" "other""#);
    assert_eq!(
        namespaces(render(&TWO.replace("namespace: other", "namespace: other, host: https://elsewhere"))),
        r#""ci""#
    );
    let without: Vec<String> = chart()
        .split("---\n")
        .filter(|document| !document.contains("rbac.authorization"))
        .map(str::to_owned)
        .collect();
    assert_eq!(namespaces(Rendered::of(with_spec(&[], TWO, &without.join("---\n")))), "");
    assert_eq!(
        namespaces(Rendered::of(with_spec(&[], TWO, &chart().replace(": Role", ": ClusterRole")))),
        ""
    );
    let budgets = render(&TWO.replace("namespace: other", "namespace: other, pod_disruption_budget: true"));
    assert_eq!(
        budgets.all("Role")[1]["rules"].as_array().unwrap().last().unwrap()["resources"],
        json!(["poddisruptionbudgets"])
    );
}

#[test]
fn the_manager_takes_its_settings_and_a_small_one_registers_fewer_at_a_time() {
    let parallel = |more: &str| {
        render(&format!("{TWO}\n{more}")).data("runnermux.settings").lines().nth(2).unwrap().to_owned()
    };
    for (memory, expected) in [("128Mi", 1), ("256Mi", 2), ("4Gi", 4)] {
        assert_eq!(
            parallel(&format!("manager: {{resources: {{limits: {{memory: {memory}}}}}}}")),
            format!("parallel {expected}")
        );
    }
    assert_eq!(
        parallel("manager: {resources: {limits: {memory: 128Mi}}}\nregistration: {parallel: 8}"),
        "parallel 8"
    );
    let rendered = render(&format!(
        "{TWO}\nmanager: {{image: \"runner:v19.3.0\", terminationGracePeriodSeconds: 7200}}\nregistration: {{minReady: all}}"
    ));
    assert_eq!(rendered.pod()["spec"]["containers"][0]["image"], "runner:v19.3.0");
    assert_eq!(rendered.pod()["spec"]["terminationGracePeriodSeconds"], 7200);
    assert!(rendered.data("runnermux.settings").contains("min-ready 2\n"));
}

#[test]
fn runners_of_one_gitlab_share_a_queue() {
    let rendered = render(
        "runners:
  - {name: a, config: {url: 'https://one.example.com'}}
  - {name: b, config: {url: 'https://two.example.com'}}
  - {name: c, config: {url: 'https://ONE.example.com/'}}
  - {name: d, secrets: {url: {secret: urls, key: d}}}
  - {name: e, secrets: {url: {secret: urls, key: e}}}
  - {name: f, config: {url: 'https://two.example.com'}}",
    );
    let queue = |slug| rendered.settings(slug).into_iter().find_map(|line| line.strip_prefix("gitlab "));
    let queues = ["a", "b", "c", "d", "e", "f"].map(|slug| queue(slug).unwrap());
    let first_in_the_same = queues.map(|queue| queues.iter().position(|other| *other == queue).unwrap());
    assert_eq!(first_in_the_same, [0, 1, 0, 3, 4, 1]);
}

#[test]
fn a_register_that_reads_its_template_late_gets_what_it_needs_as_variables() {
    let early = |version: &str| {
        let rendered = render(&format!(
            "manager: {{image: 'runner:v{version}'}}
runners:
  - name: a
    ca: {{secret: certs, key: ca.crt}}
    config: {{url: 'https://one.example.com', executor: docker, docker: {{image: 'a b'}}, limit: 2}}
  - name: b"
        ));
        let lines = ["a", "b"].into_iter().flat_map(|slug| rendered.settings(slug));
        lines.filter_map(|line| line.strip_prefix("default ")).map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(
        early("14.7.0"),
        [
            "CI_SERVER_URL https://one.example.com",
            "CI_SERVER_TLS_CA_FILE /runnermux/secrets/certs/ca.crt",
            "RUNNER_EXECUTOR docker",
            "DOCKER_IMAGE a b",
        ]
    );
    assert_eq!(early("14.8.0"), [""; 0]);
}

#[test]
fn a_users_own_stop_hook_is_kept() {
    let rendered =
        Rendered::of(piped(&chart().replace("[/entrypoint, unregister, --all-runners]", "[sleep, \"5\"]")));
    assert_eq!(
        rendered.pod()["spec"]["containers"][0]["lifecycle"]["preStop"]["exec"]["command"],
        json!(["sleep", "5"])
    );
}

#[test]
fn warnings_travel_in_an_annotation_of_bounded_size() {
    let runners: String =
        (0..300).map(|index| format!("- {{name: r{index}, config: {{limt{index}: 1}}}}\n")).collect();
    let rendered = render(&format!("runners:\n{runners}"));
    let warnings = rendered.config_map()["metadata"]["annotations"]["runnermux/warnings"].as_str().unwrap();
    assert!(
        warnings.len() <= 4096
            && warnings.contains("unknown-key (300)\n")
            && warnings.contains("too-few-workers (1)\n"),
        "{warnings}"
    );
    assert!(render(TWO).config_map()["metadata"]["annotations"]["runnermux/warnings"].is_null());
}

#[test]
fn strict_fails_on_a_warning_unless_it_is_ignored() {
    let spec = "runners: [{name: a, config: {future: 1}}]";
    assert!(with_spec(&["--strict"], spec, &chart()).refused().contains("unknown-key"));
    let ignored = Rendered::of(with_spec(&["--strict"], &format!("{spec}\nignore: [unknown-key]"), &chart()));
    assert_eq!((ignored.stderr.as_str(), &ignored.runner("a")["future"]), ("", &json!(1)));
    assert!(
        with_spec(&[], &format!("{spec}\nignore: [wrong-type]"), &chart())
            .refused()
            .contains("cannot be ignored")
    );
}

#[test]
fn toml_1_1_syntax_never_reaches_the_runner() {
    let rendered = Rendered::of(piped(&chart_with_config(
        "[[runners]]\nlabels = {\n abc = \"x\",\n}\npre_build_script = \"\\e[1m\"\n",
    )));
    let template = rendered.data("config.template.default.toml");
    assert!(template.contains("\"\\u001B[1m\"") && template.contains("[runners.labels]\n"), "{template}");
}

#[test]
fn every_uid_but_root_gets_a_home() {
    let last_variable = |chart: &str| {
        Rendered::of(piped(chart)).pod()["spec"]["containers"][0]["env"]
            .as_array()
            .unwrap()
            .last()
            .unwrap()
            .clone()
    };
    for user in ["runAsUser: 1000680000", "runAsUser: 100", "runAsUser: 999", "runAsNonRoot: true"] {
        assert_eq!(
            last_variable(&chart().replace("runAsUser: 100", user)),
            json!({"name": "HOME", "value": "/home/gitlab-runner"})
        );
    }
    assert_ne!(last_variable(&chart().replace("runAsUser: 100", "runAsUser: 0"))["name"], "HOME");
}

#[test]
fn a_read_only_root_gets_a_place_for_the_jobs_logs() {
    let temporary_mounts = |spec: &str, chart: &str| {
        let rendered = Rendered::of(with_spec(&[], &format!("{TWO}\n{spec}"), chart));
        let mounts = rendered.pod()["spec"]["containers"][0]["volumeMounts"].as_array().unwrap();
        mounts.iter().filter(|mount| mount["mountPath"] == "/tmp").count()
    };
    let read_only = "manager: {securityContext: {readOnlyRootFilesystem: true}}";
    let own =
        chart().replace("volumeMounts:\n", "volumeMounts:\n            - {name: config, mountPath: /tmp}\n");
    assert_eq!(temporary_mounts("", &chart()), 0);
    assert_eq!(temporary_mounts(read_only, &chart()), 1);
    assert_eq!(temporary_mounts(read_only, &own), 1);
    assert_eq!(temporary_mounts(read_only, &with_variables(&chart(), &[("TMPDIR", "/scratch")])), 0);
}
