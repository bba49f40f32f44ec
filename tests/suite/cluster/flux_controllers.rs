//! Both Flux exports under Flux's own source-controller and helm-controller, which run as plain processes.
//! Kustomize and kubectl do the work of kustomize-controller.

use std::fs::File;
use std::net::TcpListener;
use std::process::Child;

use serde_json::{Value, json};

use super::live::{live, marked};
use super::release::{DEPLOYMENT, Release, chart};
use crate::support::{objects, run};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; see .ci/cluster"))
}

/// The controllers, watching one release's namespace, and a chart repository there.
struct Flux<'a> {
    release: &'a Release,
    controllers: Vec<Child>,
}

impl<'a> Flux<'a> {
    fn start(release: &'a Release) -> Self {
        let definitions = variable("FLUX_CRDS");
        release.kubectl(&["apply", "--server-side", "--filename", &definitions]).ok();
        release.wait_until("Flux's resource definitions", || {
            release.kubectl(&["wait", "--for=condition=Established", "--filename", &definitions]).code == 0
        });
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let storage = release.host.0.path("storage").display().to_string();
        let mut flux = Self { release, controllers: Vec::new() };
        flux.publish_chart("0.92.0");
        flux.spawn(
            "FLUX_SOURCE_CONTROLLER",
            &["--storage-path", &storage, "--storage-addr", &address, "--storage-adv-addr", &address],
        );
        flux.spawn("FLUX_HELM_CONTROLLER", &["--requeue-dependency=2s"]);
        release.apply(json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1",
            "kind": "HelmRepository",
            "metadata": {"name": "charts"},
            "spec": {"interval": "3s", "url": format!("http://{address}/charts")},
        }));
        flux
    }

    fn spawn(&mut self, program: &str, flags: &[&str]) {
        let mut command = self.release.command(&variable(program));
        command
            .args(["--metrics-addr=127.0.0.1:0", "--health-addr=127.0.0.1:0", "--watch-all-namespaces=false"])
            .args(flags)
            .env("RUNTIME_NAMESPACE", &self.release.namespace)
            .stderr(File::create(self.release.host.0.path(program)).unwrap());
        self.controllers.push(command.spawn().unwrap());
    }

    /// source-controller serves its storage directory, so a repository in there needs no other server.
    fn publish_chart(&self, version: &str) {
        let package = ["package", &chart(), "--version", version, "--destination=storage/charts"];
        self.release.helm(&package).ok();
        self.release.helm(&["repo", "index", "storage/charts"]).ok();
    }

    fn export(&self, spec: &Value, flags: &[&str]) -> String {
        let release = self.release;
        release.write_set(spec.clone());
        let template =
            ["template", "runner", "storage/charts/gitlab-runner-0.92.0.tgz", "--values=values.json"];
        let arguments = ["export", "--format=flux", "--file=set.json", "--manifests=-"];
        run(release.command("runnermux").args(arguments).args(flags), release.helm(&template).ok()).ok()
    }

    fn helm_release(&self) -> Value {
        let source = json!({"kind": "HelmRepository", "name": "charts"});
        json!({
            "apiVersion": "helm.toolkit.fluxcd.io/v2",
            "kind": "HelmRelease",
            "metadata": {"name": "runner", "namespace": self.release.namespace},
            "spec": {
                "interval": "10m",
                "chart": {"spec": {"chart": "gitlab-runner", "version": "0.92.x", "sourceRef": source}},
                "values": self.release.values,
            },
        })
    }

    /// Applies a HelmRelease with the split export as its component.
    fn apply_split(&self, helm_release: &Value) {
        let kustomization = json!({"resources": ["helmrelease.json"], "components": ["runnermux"]});
        let host = &self.release.host;
        host.0.write("git/helmrelease.json", helm_release.to_string());
        host.0.write("git/kustomization.yaml", kustomization.to_string());
        host.sh("kustomize build git >built.yaml");
        run(self.release.command("kubectl").args(["apply", "--server-side", "--filename=built.yaml"]), "")
            .ok();
    }

    fn apply_one_piece(&self, spec: &Value) {
        let exported = objects(&self.export(spec, &[])).remove(0);
        let mut helm_release = self.helm_release();
        helm_release["spec"]["postRenderers"] = exported["spec"]["postRenderers"].clone();
        helm_release["spec"]["values"]["extraObjects"] = exported["spec"]["values"]["extraObjects"].clone();
        self.release.apply(helm_release);
    }

    /// Waits until the HelmRelease's `Ready` has this status and this in its message. Returns the HelmRelease.
    #[track_caller]
    fn wait_for_ready(&self, status: &str, message: &str) -> Value {
        let mut seen = Value::Null;
        self.release.wait_until(&format!("Ready to be {status}, with {message:?}"), || {
            seen = self.release.get(&["helmrelease", "runner"]);
            let mut conditions = seen["status"]["conditions"].as_array().into_iter().flatten();
            conditions.any(|condition| {
                condition["type"] == "Ready"
                    && condition["observedGeneration"] == seen["metadata"]["generation"]
                    && condition["status"] == status
                    && condition["message"].as_str().unwrap().contains(message)
            })
        });
        seen
    }
}

impl Drop for Flux<'_> {
    #[expect(clippy::print_stderr, reason = "a failed test shows the controllers' logs")]
    fn drop(&mut self) {
        for controller in &mut self.controllers {
            _ = controller.kill();
            _ = controller.wait();
        }
        if std::thread::panicking() {
            eprintln!("{}", self.release.host.sh("tail -n 15 FLUX_*"));
        }
    }
}

/// A runner in the manager's namespace, and one that needs a Role in another.
fn fleet(jobs: &str, mark: &str) -> Value {
    let mut elsewhere = marked("b", mark);
    elsewhere["config"]["kubernetes"] = json!({"namespace": jobs});
    live(&[marked("a", mark), elsewhere])
}

/// The manager's pod template, and the config.toml that it runs with.
fn what_runs(release: &Release) -> (Value, toml::Table) {
    let pod = release.wait_for_rollout();
    release.wait_for_states(&pod, &["a: ready", "b: ready"]);
    let config = release.exec(&pod, "cat ~/.gitlab-runner/config.toml").ok();
    (release.get(&["deployment", DEPLOYMENT])["spec"]["template"].clone(), config.parse().unwrap())
}

/// Deploys the same chart through the post-renderer, and removes all of it again.
fn what_runs_without_flux(release: &Release, spec: &Value, jobs: &str) -> (Value, toml::Table) {
    release.write_set(spec.clone());
    let install = ["install", "runner", "storage/charts/gitlab-runner-0.92.0.tgz", "--values=values.json"];
    let ours = ["--post-renderer=runnermux", "--post-renderer-args=--file=set.json"];
    release.helm(&[&install[..], &ours].concat()).ok();
    let running = what_runs(release);
    release.helm(&["uninstall", "runner"]).ok();
    release.kubectl(&["delete", "roles,rolebindings", "--all", "--namespace", jobs]).ok();
    release.wait_until("the manager's end", || release.manager_pods().is_empty());
    running
}

#[test]
#[ignore = "needs the test cluster and Flux's controllers"]
fn the_split_export_gives_the_post_renderers_pod_and_changes_without_its_helm_release() {
    let release = Release::new("controllers-split");
    let jobs = release.create_namespace("controllers-split-jobs");
    release.add_runners(&["a", "b"]);
    let flux = Flux::start(&release);
    let (mut wanted, wanted_config) = what_runs_without_flux(&release, &fleet(&jobs, "first"), &jobs);

    flux.export(&fleet(&jobs, "first"), &["--out=git/runnermux"]);
    flux.apply_split(&flux.helm_release());
    let installed = flux.wait_for_ready("True", "runner.v1 with chart gitlab-runner@0.92.0");
    let (mut template, config) = what_runs(&release);
    assert_eq!(config, wanted_config);
    // They differ in where the scripts come from, and in the digests of that.
    for template in [&mut template, &mut wanted] {
        let annotations = template["metadata"]["annotations"].as_object_mut().unwrap();
        annotations.retain(|name, _| !["checksum/runnermux", "checksum/configmap"].contains(&name.as_str()));
        template["spec"]["volumes"].as_array_mut().unwrap().retain(|volume| volume["name"] != "configmaps");
    }
    assert_eq!(template, wanted);
    release.assert_new_jobs_see("a", "first");
    release.assert_new_jobs_see("b", "first");

    let processes = release.manager_processes();
    flux.export(&fleet(&jobs, "second"), &["--out=git/runnermux"]);
    flux.apply_split(&flux.helm_release());
    release.wait_for_settings().ok();
    release.assert_new_jobs_see("b", "second");
    assert_eq!(release.manager_processes(), processes);
    let after = flux.wait_for_ready("True", "runner.v1 ");
    assert_eq!(after["metadata"]["generation"], installed["metadata"]["generation"]);

    // An outside value and the chart's patch version, with no new export.
    let mut helm_release = flux.helm_release();
    helm_release["spec"]["values"]["checkInterval"] = json!(2);
    flux.apply_split(&helm_release);
    flux.wait_for_ready("True", "runner.v2 ");
    flux.publish_chart("0.92.1");
    flux.wait_for_ready("True", "gitlab-runner@0.92.1");
    assert_eq!(what_runs(&release).1["check_interval"].as_integer(), Some(2));
    release.assert_new_jobs_see("a", "second");

    // A value that the runners' templates were made from.
    helm_release["spec"]["values"]["runners"]["config"] = json!("[[runners]]\n  limit = 1\n");
    flux.apply_split(&helm_release);
    flux.wait_for_ready("False", "config.template.toml");
    release.assert_new_jobs_see("a", "second");
}

#[test]
#[ignore = "needs the test cluster and Flux's controllers"]
fn the_one_piece_export_gives_the_post_renderers_pod_and_stops_an_upgrade_to_another_chart() {
    let release = Release::new("controllers-whole");
    let jobs = release.create_namespace("controllers-whole-jobs");
    release.add_runners(&["a", "b"]);
    let flux = Flux::start(&release);
    let wanted = what_runs_without_flux(&release, &fleet(&jobs, "first"), &jobs);

    flux.apply_one_piece(&fleet(&jobs, "first"));
    flux.wait_for_ready("True", "runner.v1 ");
    assert_eq!(what_runs(&release), wanted);
    release.assert_new_jobs_see("b", "first");

    let processes = release.manager_processes();
    flux.apply_one_piece(&fleet(&jobs, "second"));
    flux.wait_for_ready("True", "runner.v2 ");
    release.wait_for_settings().ok();
    release.assert_new_jobs_see("b", "second");

    flux.publish_chart("0.92.1");
    flux.wait_for_ready("False", "/metadata/labels/chart");
    release.assert_new_jobs_see("a", "second");
    assert_eq!(release.manager_processes(), processes);
}
