//! Helm 3, Helm 4 and helmfile.

use serde_json::{Value, json};

use super::{Host, assert_is_the_example};
use crate::support::fleet::*;
use crate::support::{golden, kubeconfig, objects, repo, run};

#[test]
#[ignore = "needs Helm"]
fn the_examples_manifests_are_the_example_charts() {
    golden(
        &repo("examples/manifests.yaml"),
        &Host::new("helm3").sh("helm template runner examples/chart --namespace ci"),
    );
}

#[test]
#[ignore = "needs Helm and helmfile"]
fn both_helms_and_helmfile_give_the_same_runners_and_the_same_scripts() {
    let scripts = |rendered: &Rendered| rendered.config_map()["data"].clone();
    let direct = assert_is_the_example(
        Host::new("helm3").sh("runnermux -f examples/three-runners < examples/manifests.yaml"),
    );
    for helm in ["helm3", "helm4"] {
        let host = Host::new(helm);
        let set = objects(&std::fs::read_to_string(repo("examples/three-runners/runnermux.yaml")).unwrap());
        host.0.write("inline.json", json!({"extraObjects": set}).to_string());
        let template = "helm template runner examples/chart -n ci --post-renderer runnermux";
        for line in [
            &format!("{template} --post-renderer-args=--file=examples/three-runners"),
            &format!("{template} -f inline.json"),
            "cd examples/helmfile && helmfile template",
        ] {
            let rendered = assert_is_the_example(host.sh(line));
            assert_eq!(
                (scripts(&rendered), rendered.checksum()),
                (scripts(&direct), direct.checksum()),
                "{helm}: {line}"
            );
            assert!(rendered.all("RunnerSet").is_empty());
        }
    }
}

fn install_upgrade_and_roll_back(helm: &str) {
    let host = Host::new(helm);
    let [home, jobs, third] = ["home", "jobs", "third"].map(|name| format!("{helm}-{name}"));
    [&home, &jobs, &third]
        .iter()
        .for_each(|name| _ = host.0.kubectl(&["create", "namespace", name], "").ok());
    let helm_in_cluster = |arguments: &[&str]| {
        run(
            host.command("helm").env("KUBECONFIG", kubeconfig()).args(arguments).args(["--namespace", &home]),
            "",
        )
    };
    let deploy = |runners: &str| {
        host.0.write("set.yaml", set(runners));
        helm_in_cluster(&[
            "upgrade",
            "--install",
            "r",
            "examples/chart",
            "--post-renderer",
            "runnermux",
            "--post-renderer-args=--file=set.yaml",
        ])
    };
    let live = || {
        let list: Value = serde_json::from_str(
            &host.0.kubectl(&["get", "configmap,deployment", "-n", &home, "-o", "json"], "").ok(),
        )
        .unwrap();
        let rendered = Rendered {
            objects: list["items"].as_array().unwrap().clone(),
            text: String::new(),
            stderr: String::new(),
        };
        (rendered.slugs(), rendered.checksum().to_owned())
    };
    let can = |verb: &str, resource: &str, namespace: &str| {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let account = format!("system:serviceaccount:{home}:r-gitlab-runner");
        host.0
            .kubectl(
                &[
                    "auth",
                    "can-i",
                    verb,
                    resource,
                    "--subresource",
                    subresource,
                    "-n",
                    namespace,
                    "--as",
                    &account,
                ],
                "",
            )
            .stdout
            .trim()
            == "yes"
    };

    let two =
        format!("runners:\n- {{name: a}}\n- {{name: b, config: {{kubernetes: {{namespace: {jobs}}}}}}}");
    deploy(&two).ok();
    let first = live();
    assert_eq!(first.0, ["a", "b"]);
    let needs = "create pods,delete pods,watch pods,create pods/exec,create pods/attach,get pods/log,update secrets,create services,get serviceaccounts,list events";
    for (verb, resource) in needs.split(',').map(|need| need.split_once(' ').unwrap()) {
        assert_eq!(
            [&home, &jobs, &third].map(|namespace| can(verb, resource, namespace)),
            [true, true, false],
            "{verb} {resource}"
        );
    }
    assert!(!can("list", "secrets", &jobs) && !can("create", "configmaps", &jobs));

    deploy(&format!("{two}\n- {{name: c, token: {{value: literal}}}}\nrollout: restart")).ok();
    let second = live();
    assert!(second.0 == ["a", "b", "c"] && second.1 != first.1);

    let typo = deploy(&two.replace("runners", "runers"));
    assert!(
        typo.code != 0
            && typo.stderr.contains("`runers` is not a field of `spec`")
            && typo.stderr.contains("set.yaml:4:3"),
        "{typo:?}"
    );
    assert_eq!(live(), second);
    assert_eq!(
        serde_json::from_str::<Value>(&helm_in_cluster(&["history", "r", "-o", "json"]).ok())
            .unwrap()
            .as_array()
            .unwrap()
            .len(),
        2
    );

    helm_in_cluster(&["rollback", "r", "1"]).ok();
    assert_eq!(live(), first);
}

#[test]
#[ignore = "needs Helm and the API server"]
fn helm_3_installs_upgrades_and_rolls_back() {
    install_upgrade_and_roll_back("helm3");
}

#[test]
#[ignore = "needs Helm and the API server"]
fn helm_4_installs_upgrades_and_rolls_back() {
    install_upgrade_and_roll_back("helm4");
}

#[test]
#[ignore = "needs Helm"]
fn exported_values_give_the_settings_of_render_through_the_charts_tpl() {
    let spec = r#"manager: {image: "mirror.example.com:5000/runner:v19.3.0"}
runners:
- {name: a, token: {value: LITERAL-TOKEN}, ca: {value: "CERT {{ x }}"}, config: {pre_build_script: "docker inspect -f '{{ .Id }}' {{{`}}\n  second line\n"}}
- {name: b, pod: {spec: {hostname: x}}, config: {kubernetes: {namespace: other}}}"#;
    for helm in ["helm3", "helm4"] {
        let host = Host::new(helm);
        let chart = host.sh("helm template runner examples/chart -n ci --set runners.secret=tokens");
        let (rendered, exported) =
            (Rendered::of(with_spec(&[], spec, &chart)), with_spec(&["export"], spec, &chart).ok());
        assert!(!exported.contains("LITERAL-TOKEN"));
        host.0.write("exported.yaml", exported).write("old.yaml", "runners: {secret: tokens}");
        let deployed =
            objects(&host.sh("helm template runner examples/chart -n ci -f old.yaml -f exported.yaml"));
        let of_kind =
            |kind: &str| deployed.iter().filter(|object| object["kind"] == kind).collect::<Vec<_>>();

        let config = parse_toml(of_kind("ConfigMap")[0]["data"]["config.toml"].as_str().unwrap());
        for (runner, slug) in config["runners"].as_array().unwrap().iter().zip(["a", "b"]) {
            let mut expected = rendered.runner(slug);
            let from_the_pod = json!({"url": "https://gitlab.example.com/", "executor": "kubernetes", "token": format!("${{RUNNERMUX_TOKEN_{}}}", slug.to_uppercase())});
            json_patch::merge(&mut expected, &from_the_pod);
            if let Some(ca) =
                rendered.secrets(slug).iter().find_map(|line| line.strip_prefix("file tls-ca-file "))
            {
                expected["tls-ca-file"] = json!(ca);
            }
            assert_eq!(*runner, expected);
        }
        let container = &of_kind("Deployment")[0]["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(
            container["env"][3],
            json!({"name": "RUNNERMUX_TOKEN_B", "valueFrom": {"secretKeyRef": {"name": "tokens", "key": "b"}}})
        );
        assert!(!container["volumeMounts"].to_string().contains("projected-secrets"));
        assert_eq!(container["image"], "mirror.example.com:5000/runner:v19.3.0");
        assert!(of_kind("Role").contains(&rendered.all("Role")[1]));
        assert_eq!(of_kind("Secret")[0]["stringData"], json!({"a.ca.crt": "CERT {{ x }}"}));
    }
}

#[test]
#[ignore = "needs Helm and the API server"]
fn a_release_with_the_guard_refuses_an_upgrade_that_would_lose_its_runners() {
    for helm in ["helm3", "helm4"] {
        let host = Host::new(helm);
        let namespace = format!("guarded-{helm}");
        host.0.kubectl(&["create", "namespace", &namespace], "").ok();
        host.0.write("set.yaml", set("runners: [{name: a}, {name: b}]"));
        host.0.write("values.yaml", host.0.runnermux(&["init", "--values"], "").ok());
        let upgrade = |flags: &str| {
            let mut command = host.command("helm");
            command.env("KUBECONFIG", crate::support::kubeconfig());
            command.args(["upgrade", "--install", "r", "examples/chart", "--namespace", &namespace]);
            run(command.args(flags.split(' ')), "")
        };
        let deployed = || {
            host.0
                .kubectl(
                    &["get", "configmaps,deployments", "-n", &namespace, "-o=jsonpath={..data} {..template}"],
                    "",
                )
                .ok()
        };
        upgrade("--values=values.yaml --post-renderer=runnermux --post-renderer-args=--file=set.yaml").ok();
        let before = deployed();
        assert!(before.contains("config.template.b.toml"));

        for (flags, cause) in [
            ("--reuse-values", "deploy-this-release-with-runnermux"),
            ("--values=values.yaml", "deploy-this-release-with-runnermux"),
            ("--reuse-values --post-renderer=runnermux", "error[no-runners]"),
        ] {
            let refused = upgrade(flags);
            assert!(refused.code != 0 && refused.stderr.contains(cause), "{helm} {flags}: {refused:?}");
            assert_eq!(deployed(), before);
        }
    }
}
