//! Argo CD's own plugin server, spoken to as its repo server speaks to it.

use std::process::{Child, Stdio};
use std::time::Duration;

use base64::Engine;
use serde_json::{Value, json};
use sha2::Digest;

use super::{Host, assert_is_the_example};
use crate::support::fleet::*;
use crate::support::{Output, objects, repo, run};

/// The fields of the server's protocol that these tests use.
const PROTOCOL: &str = r#"syntax = "proto3";
package plugin;
message Variable { string name = 1; string value = 2; }
message Metadata { string appName = 1; string appRelPath = 2; string checksum = 3; int64 size = 4; repeated Variable env = 5; }
message File { bytes chunk = 1; }
message Request { oneof request { Metadata metadata = 1; File file = 2; } }
message Manifests { repeated string manifests = 1; }
message Match { bool isSupported = 1; }
service ConfigManagementPluginService {
  rpc GenerateManifest(stream Request) returns (Manifests);
  rpc MatchRepository(stream Request) returns (Match);
}"#;

struct Server {
    host: Host,
    process: Child,
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

impl Server {
    fn start() -> Self {
        let host = Host::new("helm3");
        host.sh("mkdir config work && runnermux setup argocd --only plugin > config/plugin.yaml");
        host.0.write("plugin.proto", PROTOCOL);
        let mut server = host.command("argocd");
        server
            .env("ARGOCD_BINARY_NAME", "argocd-cmp-server")
            .env("ARGOCD_PLUGINSOCKFILEPATH", host.0.path(""))
            .env("ARGOCD_CMP_WORKDIR", host.0.path("work"));
        let process = server
            .args(["--config-dir-path", "config"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let server = Self { host, process };
        let is_up = (0..600).any(|_| {
            std::thread::sleep(Duration::from_millis(100));
            server.host.0.path("runnermux.sock").exists()
        });
        assert!(is_up, "the plugin server made no socket");
        server
    }

    fn call(&self, method: &str, path: &str, parameters: &Value) -> Output {
        self.host.sh("tar czf repository.tgz examples");
        let archive = std::fs::read(self.host.0.path("repository.tgz")).unwrap();
        let checksum: String =
            sha2::Sha256::digest(&archive).iter().map(|byte| format!("{byte:02x}")).collect();
        let variables = [
            ("ARGOCD_APP_NAME", "team_runner"),
            ("ARGOCD_APP_NAMESPACE", "ci"),
            ("ARGOCD_APP_SOURCE_PATH", path),
            ("ARGOCD_APP_PARAMETERS", &parameters.to_string()),
            ("KUBE_VERSION", "1.34"),
            ("KUBE_API_VERSIONS", "v1,apps/v1"),
        ];
        let env = variables.map(|(name, value)| json!({"name": name, "value": value}));
        let metadata = json!({"metadata": {"appName": "runner", "appRelPath": path, "checksum": checksum, "size": archive.len(), "env": env}});
        let file = json!({"file": {"chunk": base64::engine::general_purpose::STANDARD.encode(&archive)}});
        let socket = format!("unix://{}", self.host.0.path("runnermux.sock").display());
        let method = format!("plugin.ConfigManagementPluginService/{method}");
        run(
            self.host.command("grpcurl").args([
                "-plaintext",
                "-proto",
                "plugin.proto",
                "-d",
                "@",
                &socket,
                &method,
            ]),
            format!("{metadata}{file}"),
        )
    }
}

#[test]
#[ignore = "needs Argo CD, grpcurl and Helm"]
fn the_plugin_server_discovers_the_example_and_generates_it() {
    let server = Server::start();
    let application =
        objects(&std::fs::read_to_string(repo("examples/argocd/application.yaml")).unwrap()).remove(0);
    let (path, parameters) = (
        application["spec"]["source"]["path"].as_str().unwrap(),
        &application["spec"]["source"]["plugin"]["parameters"],
    );
    let matches = |path: &str| server.call("MatchRepository", path, &Value::Null).ok().contains("true");
    assert_eq!([matches(path), matches("examples/chart")], [true, false]);

    let reply: Value = serde_json::from_str(&server.call("GenerateManifest", path, parameters).ok()).unwrap();
    let manifests: String = reply["manifests"]
        .as_array()
        .unwrap()
        .iter()
        .map(|manifest| format!("---\n{}\n", manifest.as_str().unwrap()))
        .collect();
    assert_eq!(
        assert_is_the_example(manifests).all("Deployment")[0]["metadata"]["name"],
        "runner-gitlab-runner"
    );

    server.host.0.write("examples/chart/templates/broken.yaml", "{{ fail \"the chart is broken\" }}");
    let failed = server.call("GenerateManifest", path, parameters);
    assert!(
        failed.code != 0 && failed.stdout.is_empty() && failed.stderr.contains("the chart is broken"),
        "{failed:?}"
    );
}

pub fn generate(host: &Host, app: &str, parameters: Value) -> Output {
    let mut command = host.command("runnermux");
    command.arg("argocd").current_dir(host.0.path("examples").join(app));
    command.envs([
        ("ARGOCD_APP_NAME", "runner"),
        ("ARGOCD_APP_NAMESPACE", "ci"),
        ("ARGOCD_APP_SOURCE_PATH", app),
    ]);
    run(command.env("ARGOCD_APP_PARAMETERS", parameters.to_string()), "")
}

#[test]
#[ignore = "needs Helm"]
fn parameters_stay_text_and_name_no_file_outside_the_repository() {
    let host = Host::new("helm4");
    host.0
        .write("outside.yaml", set("{}"))
        .write("examples/argocd/reaches.yaml", set("defaults: {templateFile: ../../outside.yaml}"));
    host.0
        .write("examples/argocd/-v $(id).yaml", "checkInterval: 7")
        .write("examples/nothing/Chart.yaml", "apiVersion: v2\nname: nothing\nversion: 1.0.0\n");
    std::os::unix::fs::symlink("../../outside.yaml", host.0.path("examples/argocd/link.yaml")).unwrap();
    let with = |name: &str, value: &str| {
        generate(
            &host,
            "argocd",
            json!([{"name": "chart", "string": "../chart"}, {"name": name, "string": value}]),
        )
    };

    assert!(
        Rendered::of(with("values-files", "-v $(id).yaml"))
            .data("config.toml")
            .contains("check_interval = 7")
    );
    assert_eq!(
        Rendered::of(with("values", "preEntrypointScript: '$(id); `id`'")).data("pre-entrypoint-script"),
        "$(id); `id`"
    );
    assert_eq!(
        Rendered::of(with("release-name", "other")).all("Deployment")[0]["metadata"]["name"],
        "other-gitlab-runner"
    );
    let outside = host.0.path("outside.yaml");
    for (name, path) in [
        ("values-files", "../../outside.yaml"),
        ("files", outside.to_str().unwrap()),
        ("claims", "link.yaml"),
        ("files", "reaches.yaml"),
        ("chart", "../.."),
    ] {
        assert!(with(name, path).refused().contains("outside the repository"), "{name}: {path}");
    }
    assert!(with("value-files", "values.yaml").refused().contains("did you mean `values-files`?"));
    assert!(with("env", "prod").refused().contains("no environment is called `prod`"));
    assert!(with("chart", "../nothing").refused().contains("the input holds no objects"));
}

#[test]
#[ignore = "needs Helm"]
fn a_charts_dependencies_are_built_first() {
    let host = Host::new("helm3");
    let wrapper = "apiVersion: v2\nname: wrapper\nversion: 1.0.0\ndependencies: [{name: gitlab-runner, version: 0.90.0, repository: 'file://../chart'}]\n";
    host.0.write("examples/argocd/Chart.yaml", wrapper);
    assert_is_the_example(generate(&host, "argocd", Value::Null).ok());
}

#[test]
#[ignore = "needs Helm and Python"]
fn a_chart_comes_from_a_repository() {
    let host = Host::new("helm3");
    host.sh("helm package examples/chart -d charts && helm repo index charts");
    let mut server = host
        .command("python3")
        .args(["-u", "-m", "http.server", "--bind", "127.0.0.1", "--directory", "charts", "0"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut greeting = String::new();
    std::io::BufRead::read_line(&mut std::io::BufReader::new(server.stdout.take().unwrap()), &mut greeting)
        .unwrap();
    let url = greeting.split(['(', ')']).nth(1).unwrap_or("");
    let output = generate(
        &host,
        "argocd",
        json!([{"name": "chart", "string": "gitlab-runner"}, {"name": "repo", "string": url}, {"name": "version", "string": "0.90.0"}]),
    );
    _ = server.kill();
    _ = server.wait();
    assert_is_the_example(output.ok());
}

#[test]
#[ignore = "needs kubectl"]
fn the_sidecar_patch_adds_a_container_beside_the_repo_server() {
    let host = Host::new("helm3");
    host.0.write("server.yaml", "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: argocd-repo-server}\nspec: {template: {spec: {containers: [{name: server}]}}}");
    let patched = objects(&host.sh("runnermux setup argocd --only sidecar --image r.example.com/x:1 > patch.yaml && kubectl patch --local -f server.yaml --patch-file patch.yaml -o yaml"));
    let containers = &patched[0]["spec"]["template"]["spec"]["containers"];
    assert_eq!([&containers[0]["image"], &containers[1]["name"]], ["r.example.com/x:1", "server"]);
}
