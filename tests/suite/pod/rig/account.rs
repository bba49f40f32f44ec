//! A place in a real API server for a sandboxed pod, as the kubelet would give it.

use serde_json::{Value, json};

use super::Pod;
use crate::support::{Sandbox, kubeconfig, objects};

/// A namespace of the test's own, with the RBAC of some manifests.
pub struct Namespace {
    pub name: String,
    files: Sandbox,
    token: String,
}

impl Namespace {
    /// The manifests' own namespace is replaced. Only the Roles whose names `keeps` are applied.
    pub fn new(manifests: &str, keeps: fn(&str) -> bool) -> Self {
        let name = format!("pods-{}", fastrand::u32(..));
        let mut namespace = Self { name, files: Sandbox::new(), token: String::new() };
        namespace.kubectl(&["create", "namespace", &namespace.name], "");
        namespace.kubectl(&["create", "serviceaccount", "default"], "");
        namespace.kubectl(&["create", "serviceaccount", "manager"], "");
        namespace.grant(manifests, keeps);
        namespace.token = namespace.kubectl(&["create", "token", "manager"], "");
        namespace
    }

    pub fn grant(&self, manifests: &str, keeps: fn(&str) -> bool) {
        for role in objects(manifests).iter().filter(|object| object["kind"] == "Role") {
            let name = role["metadata"]["name"].as_str().unwrap();
            if keeps(name) {
                self.apply(json!({"apiVersion": role["apiVersion"], "kind": "Role", "metadata": {"name": name}, "rules": role["rules"]}));
                let account = format!("--serviceaccount={}:manager", self.name);
                self.kubectl(&["create", "rolebinding", name, "--role", name, &account], "");
            }
        }
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str], input: &str) -> String {
        self.files.kubectl(&[&["--namespace", &self.name], arguments].concat(), input).ok()
    }

    pub fn apply(&self, object: Value) {
        self.kubectl(&["apply", "--filename=-"], &object.to_string());
    }

    pub fn add_pod(&self, name: &str, labels: Value) {
        let spec = json!({"containers": [{"name": "build", "image": "job"}]});
        self.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}, "spec": spec}));
    }

    /// Makes the pod a member of this namespace, under this name.
    pub fn admit(&self, pod: &mut Pod, name: &str) {
        let config: Value = objects(&std::fs::read_to_string(kubeconfig()).unwrap()).remove(0);
        let cluster = &config["clusters"][0]["cluster"];
        let authority = std::fs::read_to_string(cluster["certificate-authority"].as_str().unwrap()).unwrap();
        let (_, port) = cluster["server"].as_str().unwrap().rsplit_once(':').unwrap();
        for (key, value) in [("token", self.token.trim()), ("ca.crt", &authority), ("namespace", &self.name)]
        {
            pod.set_secret("account", key, value);
        }
        let volume = json!({"name": "account", "secret": {"secretName": "account"}});
        pod.spec["volumes"].as_array_mut().unwrap().push(volume);
        let mount = json!({"name": "account", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"});
        pod.container()["volumeMounts"].as_array_mut().unwrap().push(mount);
        pod.set_env("KUBERNETES_SERVICE_HOST", "127.0.0.1").set_env("KUBERNETES_SERVICE_PORT", port);
        pod.set_env("RUNNERMUX_POD", name).set_env("RUNNERMUX_NAMESPACE", &self.name);
    }
}
