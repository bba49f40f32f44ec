//! Writing RunnerSets, and reading what was rendered from them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Output, Sandbox, objects, repo};

/// Our example chart, rendered as the release `runner` in the namespace `ci`.
pub fn chart() -> String {
    std::fs::read_to_string(repo("examples/manifests.yaml")).unwrap()
}

pub fn indent(text: &str, spaces: usize) -> String {
    text.lines().map(|line| format!("{:spaces$}{line}\n", "")).collect()
}

/// The same chart with another `runners.config`.
pub fn chart_with_config(config: &str) -> String {
    let chart = chart();
    let (from, to) =
        (chart.find("  config.template.toml:").unwrap(), chart.find("  register-the-runner:").unwrap());
    format!("{}  config.template.toml: {}\n{}", &chart[..from], Value::from(config), &chart[to..])
}

pub fn with_variables(chart: &str, variables: &[(&str, &str)]) -> String {
    let entry = |(name, value): &(&str, &str)| {
        format!("            - {{name: {name}, value: {}}}\n", Value::from(*value))
    };
    let anchor = "          lifecycle:\n";
    assert!(chart.contains(anchor));
    chart.replace(anchor, &(variables.iter().map(entry).collect::<String>() + anchor))
}

/// A RunnerSet whose spec starts on line 4.
pub fn set(spec: &str) -> String {
    format!("apiVersion: runnermux/v1\nkind: RunnerSet\nspec:\n{}", indent(spec, 2))
}

/// Runs a command on `set.yaml`, which holds `spec`, and on `chart`.
pub fn with_spec(command: &[&str], spec: &str, chart: &str) -> Output {
    let arguments = [command, &["-f", "set.yaml", "--manifests", "-"]].concat();
    Sandbox::new().write("set.yaml", set(spec)).runnermux(&arguments, chart)
}

#[track_caller]
pub fn render(spec: &str) -> Rendered {
    Rendered::of(with_spec(&["render"], spec, &chart()))
}

pub fn parse_toml(text: &str) -> Value {
    serde_json::to_value(text.parse::<toml::Table>().unwrap_or_else(|error| panic!("{error}\n{text}")))
        .unwrap()
}

/// Each diagnostic of `check --format json` as `id:line`, notes left out.
pub fn findings(output: &Output) -> Vec<String> {
    let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let found = report["diagnostics"].as_array().unwrap().iter().filter(|found| found["severity"] != "note");
    found.map(|found| format!("{}:{}", found["id"].as_str().unwrap(), found["line"])).collect()
}

pub struct Rendered {
    pub text: String,
    pub stderr: String,
    pub objects: Vec<Value>,
}

impl Rendered {
    #[track_caller]
    pub fn of(output: Output) -> Self {
        let stderr = output.stderr.clone();
        let text = output.ok();
        Self { objects: objects(&text), text, stderr }
    }

    pub fn all(&self, kind: &str) -> Vec<&Value> {
        self.objects.iter().filter(|object| object["kind"] == kind).collect()
    }

    pub fn config_map(&self) -> &Value {
        self.objects
            .iter()
            .find(|object| object["data"]["runnermux.settings"].is_string())
            .expect("no rendered ConfigMap")
    }

    pub fn data(&self, key: &str) -> &str {
        self.config_map()["data"][key].as_str().unwrap_or_else(|| panic!("no key {key}"))
    }

    /// The text of each template, by slug.
    pub fn templates(&self) -> BTreeMap<String, String> {
        let slug = |key: &str| Some(key.strip_prefix("config.template.")?.strip_suffix(".toml")?.to_owned());
        let data = self.config_map()["data"].as_object().unwrap();
        data.iter().filter_map(|(key, text)| Some((slug(key)?, text.as_str()?.to_owned()))).collect()
    }

    pub fn slugs(&self) -> Vec<String> {
        self.templates().into_keys().collect()
    }

    /// The one `[[runners]]` of a template, less what the chart's two variables give every runner.
    pub fn runner(&self, slug: &str) -> Value {
        let template = parse_toml(self.data(&format!("config.template.{slug}.toml")));
        let [runner] = &template["runners"].as_array().unwrap()[..] else {
            panic!("not one section: {template}")
        };
        let from_chart = [("url", "https://gitlab.example.com/"), ("executor", "kubernetes")];
        let mut keys = runner.as_object().unwrap().clone();
        keys.retain(|key, value| !from_chart.contains(&(key, value.as_str().unwrap_or(""))));
        keys.into()
    }

    pub fn runners(&self) -> BTreeMap<String, Value> {
        self.slugs().into_iter().map(|slug| (slug.clone(), self.runner(&slug))).collect()
    }

    /// A runner's lines of `runnermux.settings`.
    pub fn settings(&self, slug: &str) -> Vec<&str> {
        let from_runner =
            self.data("runnermux.settings").lines().skip_while(|line| *line != format!("runner {slug}"));
        from_runner.skip(1).take_while(|line| !line.starts_with("runner ")).collect()
    }

    /// What the pod is to fill into a runner's template, as `KIND NAME FILE`.
    pub fn secrets(&self, slug: &str) -> Vec<&str> {
        let lines = self.data(&format!("config.template.{slug}.toml")).lines();
        lines.filter_map(|line| line.trim_start().strip_prefix("# runnermux: ")).collect()
    }

    pub fn unset(&self, slug: &str) -> Vec<&str> {
        self.settings(slug)
            .iter()
            .filter_map(|line| line.strip_prefix("unset "))
            .flat_map(|names| names.split(' '))
            .collect()
    }

    /// The manager's pod template.
    pub fn pod(&self) -> &Value {
        let pods = self.all("Deployment").into_iter().map(|deployment| &deployment["spec"]["template"]);
        pods.into_iter()
            .find(|pod| pod["metadata"]["annotations"]["checksum/runnermux"].is_string())
            .expect("no rendered Deployment")
    }

    pub fn checksum(&self) -> &str {
        self.pod()["metadata"]["annotations"]["checksum/runnermux"].as_str().unwrap()
    }

    /// The patches of a runner's `pod_spec`, parsed.
    pub fn pod_patches(&self, slug: &str) -> Vec<Value> {
        let entries = self.runner(slug)["kubernetes"]["pod_spec"].as_array().cloned().unwrap_or_default();
        entries.iter().map(|entry| objects(entry["patch"].as_str().unwrap()).remove(0)).collect()
    }
}

/// Each example that describes a fleet, as arguments that work from any directory.
pub fn examples() -> Vec<(&'static str, Vec<String>)> {
    let path = |path: &str| repo("examples").join(path).to_str().unwrap().to_owned();
    let file = |name: &str| vec!["-f".to_owned(), path(name)];
    vec![
        ("three-runners", file("three-runners")),
        ("template", [file("template"), vec!["--env=test".to_owned()]].concat()),
        ("template-prod", [file("template"), vec!["--env=prod".to_owned()]].concat()),
        ("matrix", file("matrix")),
        ("gpu-sidecar", file("gpu-sidecar")),
        ("jsonnet-matrix", file("jsonnet-matrix/fleet.jsonnet")),
        ("operator", file("operator")),
        (
            "claims",
            [file("claims/runnermux.yaml"), vec!["--claims".to_owned(), path("claims/claims")]].concat(),
        ),
        ("kustomize", file("kustomize")),
        ("argocd", file("argocd")),
    ]
}

/// The claims of tenants cannot become plain runners.
pub fn importable_examples() -> Vec<(&'static str, Vec<String>)> {
    examples().into_iter().filter(|(name, _)| *name != "claims").collect()
}

pub fn strs(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}
