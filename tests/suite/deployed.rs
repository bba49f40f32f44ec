//! The cluster as input: `--cluster`, `plan --base-cluster`, and `doctor` for a plain release.

use serde_json::{Value, json};

use crate::cluster::release::chart as chart_directory;
use crate::support::checkout::assert_has;
use crate::support::fleet::*;
use crate::support::host::Host;
use crate::support::{Output, kubeconfig, objects, run};

const TOKEN: &str = "glrt-Hidden1In2The3Cluster";

/// A namespace of the test API server, and a shell in which `helm` and `kubectl` use it.
struct Site {
    host: Host,
    namespace: String,
}

impl Site {
    fn new(namespace: &str) -> Self {
        let site = Self { host: Host::new("helm3"), namespace: namespace.to_owned() };
        std::fs::copy(kubeconfig(), site.host.0.path("kubeconfig")).unwrap();
        site.sh("kubectl create namespace $NS; kubectl config set-context --current --namespace $NS").ok();
        site
    }

    fn sh(&self, script: &str) -> Output {
        let mut command = self.host.command("bash");
        command
            .env("KUBECONFIG", self.host.0.path("kubeconfig"))
            .env("NS", &self.namespace)
            .env("CHART", chart_directory());
        let output = run(command.args(["-euo", "pipefail", "-c", script]), "");
        assert!(!format!("{output:?}").contains("Hidden"), "{output:?}");
        output
    }

    /// Writes `NAME.json`, the values of a release whose token is in a Secret of that name.
    fn prepare(&self, name: &str, config: &str, more: Value) {
        let config =
            format!("[[runners]]\nname = \"{name}\"\n[runners.kubernetes]\nimage = \"debian:13\"\n{config}");
        let mut values = json!({
            "gitlabUrl": "https://gitlab.example.com/", "rbac": {"create": true}, "concurrent": 4,
            "runners": {"secret": name, "config": config},
        });
        values.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.host.0.write(&format!("{name}.json"), values.to_string());
        let keys =
            format!("--from-literal=runner-token={TOKEN}{name} --from-literal=runner-registration-token=");
        self.sh(&format!("kubectl create secret generic {name} {keys}")).ok();
    }

    /// From now on, as a user with just these rights in the namespace.
    fn restrict(&self, rules: Value) {
        let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "reader"}, "rules": rules});
        self.host.0.write("role.json", role.to_string());
        self.sh("kubectl create -f role.json; kubectl create rolebinding reader --role reader --user reader
                 kubectl config set users.admin.act-as reader")
            .ok();
    }
}

#[track_caller]
fn assert_no_change(output: Output) {
    assert!(output.code == 0 && output.stdout.starts_with("0 of"), "{}\n{}", output.stdout, output.stderr);
}

#[test]
#[ignore = "needs Helm and the test API server"]
fn releases_are_imported_from_the_cluster_and_an_edit_there_shows_in_the_plan() {
    let site = Site::new("deployed-import");
    let resources = json!({"resources": {"limits": {"cpu": "1000m", "memory": "1024Mi"}}});
    site.prepare("a", "memory_limit = \"1Gi\"", resources.clone());
    site.prepare(
        "b",
        "privileged = true",
        json!({"envVars": [{"name": "KUBERNETES_CPU_LIMIT", "value": "2"}]}),
    );
    site.sh("helm install a $CHART -f a.json; helm template b $CHART -n $NS -f b.json | kubectl apply -f -
             kubectl create deployment unrelated --image nginx")
        .ok();

    assert_has(&site.sh("runnermux check --cluster").ok(), &["a-gitlab-runner", "b-gitlab-runner"]);
    assert_has(
        &site.sh("runnermux explain b --cluster -n $NS --kube-context test").ok(),
        &["privileged = true", "cpu_limit"],
    );
    assert_no_change(site.sh(
        "helm template a $CHART -n $NS -f a.json | runnermux plan --manifests - --base-cluster --exit-code",
    ));
    site.sh("runnermux import --cluster --out new").ok();
    let values = objects(&std::fs::read_to_string(site.host.0.path("new/values.yaml")).unwrap()).remove(0);
    assert_eq!(values["resources"]["limits"], json!({"cpu": "1", "memory": "1Gi"}));
    let before = site.sh("runnermux plan -f new --base-cluster").ok();
    assert_has(&before, &["0 of 2 runners change", "now serves a fleet", "1 manager goes"]);

    site.sh("helm upgrade a $CHART -f new/values.yaml --post-renderer runnermux --post-renderer-args=--file=new/runnermux.yaml").ok();
    let with_chart = "helm template a $CHART -n $NS -f new/values.yaml | runnermux plan -f new/runnermux.yaml --manifests -";
    let plans = ["runnermux plan -f new", "runnermux plan -f new/runnermux.yaml", with_chart]
        .map(|plan| format!("{plan} --base-cluster --exit-code"));
    plans.iter().for_each(|plan| assert_no_change(site.sh(plan)));
    site.sh("runnermux check --cluster --deployment a-gitlab-runner").ok();
    let again = objects(&site.sh("runnermux import --cluster --deployment a-gitlab-runner").ok()).remove(0);
    assert_eq!(again["spec"]["runners"].as_array().unwrap().len(), 2);

    site.sh(r#"kubectl get configmap a-gitlab-runner -o json | sed 's/memory_limit = \\"1Gi/memory_limit = \\"9Gi/' | kubectl replace -f -
               kubectl scale deployment a-gitlab-runner --replicas 2
               kubectl patch deployment a-gitlab-runner -p '{"spec": {"template": {"spec": {"nodeSelector": {"pool": "x"}}}}}'"#).ok();
    for plan in &plans {
        let output = site.sh(plan);
        assert_eq!(output.code, 1, "{output:?}");
        assert_has(&output.stdout, &["kubernetes.memory_limit 9Gi -> 1Gi"]);
    }
    assert_has(&site.sh(&plans[0]).stdout, &["replicas 2 -> 1"]);
    assert_has(&site.sh(&plans[2]).stdout, &["pod.nodeSelector.pool x -> (none)", "is replaced"]);
}

#[test]
#[ignore = "needs Helm and the test API server"]
fn each_example_reads_back_from_the_cluster_as_it_was_deployed() {
    let site = Site::new("deployed-examples");
    site.host.0.write(
        "chart.yaml",
        chart()
            .replace("namespace: ci\n", "namespace: deployed-examples\n")
            .replace("namespace: \"ci\"", "namespace: deployed-examples"),
    );
    site.host.0.write("literal.yaml", set("rollout: restart\nrunners: [{name: a, token: {value: glrt-Hidden1234}}, {name: b, registrationToken: {secret: s}, gitlab: {tags: [x]}}]"));
    site.host.0.write("budget.yaml", set("budget: {jobs: 7, image: runnermux}\nrunners: [{name: a, share: {weight: 3, reserve: 1}}, {name: b, paused: true}]"));
    let file = |name| (name, vec![format!("-f={name}.yaml")]);
    let own = [file("budget"), file("literal"), ("stock", Vec::new())];
    let mut tried = 0;
    for (_, arguments) in examples().into_iter().chain(own) {
        let files = format!("{} --manifests chart.yaml", arguments.join(" "));
        let rendered = run(site.host.command("sh").args(["-c", &format!("runnermux render {files}")]), "");
        // It is bound to the namespace `ci`, which other tests use.
        if rendered.stderr.contains("error[target]") {
            continue;
        }
        let mut kept = objects(&rendered.ok());
        kept.retain(|object| object["kind"] == "Deployment" || object["kind"] == "ConfigMap");
        site.host
            .0
            .write("kept.json", json!({"apiVersion": "v1", "kind": "List", "items": kept}).to_string());
        site.sh("kubectl delete deployments --all; kubectl apply --server-side -f kept.json").ok();
        assert_no_change(site.sh(&format!("runnermux plan {files} --base-cluster --exit-code")));
        site.sh("runnermux check --cluster; runnermux import --cluster").ok();
        tried += 1;
    }
    assert!(tried >= 8, "{tried}");
}

#[test]
#[ignore = "needs Helm, Kustomize and the test API server"]
fn the_split_flux_export_reads_back_too() {
    let site = Site::new("deployed-flux");
    site.prepare("a", "", json!({"runners": {"secret": "a", "config": ""}}));
    let spec = "global: {concurrent: 7}\nrunners: [{name: x, config: {limit: 3}}, {name: y}]";
    site.host.0.write("set.yaml", set(spec)).write("other.yaml", set(&spec.replace('3', "2")));
    site.sh("mkdir post; helm template a $CHART -n $NS -f a.json >post/chart.yaml
             runnermux export --format flux --out flux -f set.yaml --manifests post/chart.yaml
             kubectl apply --server-side -f flux/objects.yaml")
        .ok();
    let release = objects(&site.host.sh("cat flux/patch.yaml")).remove(0);
    let patches = &release["spec"]["postRenderers"][0]["kustomize"]["patches"];
    site.host.0.write(
        "post/kustomization.yaml",
        json!({"resources": ["chart.yaml"], "patches": patches}).to_string(),
    );
    site.sh("kustomize build post | kubectl apply --server-side -f -; runnermux check --cluster").ok();
    assert_no_change(site.sh("runnermux plan -f set.yaml -f a.json --base-cluster --exit-code"));
    assert_has(&site.sh("runnermux plan -f other.yaml -f a.json --base-cluster").ok(), &["~ x limit 3 -> 2"]);
}

#[test]
#[ignore = "needs Helm and the test API server"]
fn the_rights_in_the_manual_are_enough_and_a_secret_only_adds_its_kind() {
    let site = Site::new("deployed-rights");
    site.prepare("a", "", json!({}));
    site.sh(r#"helm install a $CHART -f a.json --set runners.tags=old
               kubectl patch secret a -p '{"stringData": {"runner-token": "", "runner-registration-token": "GR1348941Hidden"}}'"#).ok();
    let runner = |output: Output| objects(&output.ok())[0]["spec"]["runners"][0].clone();
    assert_eq!(runner(site.sh("runnermux import --cluster"))["gitlab"]["tags"], json!(["old"]));

    site.restrict(json!([
        {"apiGroups": ["apps", "autoscaling"], "resources": ["deployments", "horizontalpodautoscalers"], "verbs": ["list"]},
        {"apiGroups": [""], "resources": ["configmaps", "serviceaccounts"], "verbs": ["get"]},
    ]));
    assert!(site.sh("kubectl get secret a").code != 0);
    let checked = site.sh("runnermux check --cluster");
    assert!(
        checked.code == 0 && checked.stderr.contains("cannot see all of the managers' rights"),
        "{checked:?}"
    );
    site.sh("runnermux explain --cluster").ok();
    assert_no_change(site.sh("runnermux plan -f a.json --base-cluster --exit-code"));
    assert_eq!(
        runner(site.sh("runnermux import --cluster --registration-tokens"))["registrationToken"]["secret"],
        "a"
    );
    assert_has(
        &site.sh("runnermux import --cluster --out new").refused(),
        &["partial-reading", "rolebindings"],
    );
    assert_has(
        &site.sh("runnermux check --cluster -n default").refused(),
        &["too few rights", "`list` on deployments"],
    );
}

#[test]
#[ignore = "needs Helm and the test API server"]
fn doctor_serves_a_plain_release_and_names_a_missing_secret_once() {
    let site = Site::new("deployed-doctor");
    assert_has(&site.sh("runnermux check --cluster").refused(), &["no release of the GitLab Runner chart"]);
    site.prepare("a", "service_account = \"absent\"", json!({}));
    site.sh("helm install a $CHART -f a.json; kubectl delete secret a").ok();
    let plain = site.sh("runnermux doctor").stdout;
    assert_has(
        &plain,
        &["runner `a`: the Secret `a` is missing", "fault[no-service-account]", "looked at 1 runner"],
    );
    assert!(!plain.contains("not-deployed") && plain.matches("missing-key").count() == 1, "{plain}");

    site.host.0.write("set.yaml", set("runners: [{name: x}, {name: y}, {name: z}]"));
    assert_has(
        &site.sh("runnermux doctor -f set.yaml --deployment a-gitlab-runner").stdout,
        &["was not rendered by runnermux"],
    );
    site.sh("helm upgrade a $CHART -f a.json --set runners.config= --post-renderer runnermux --post-renderer-args=--file=set.yaml").ok();
    let fleet = site.sh("runnermux doctor").stdout;
    assert!(
        fleet.contains("`x`, `y`, `z`: the Secret `a` is missing")
            && fleet.matches("missing-key").count() == 1,
        "{fleet}"
    );
}
