//! `spec.patches` of the three kinds.

use serde_json::{Value, json};

use crate::support::fleet::*;
use crate::support::{Sandbox, run};

#[test]
fn patches_of_each_kind_apply_last_and_in_order() {
    let rendered = render(
        "runners: [{name: a, config: {kubernetes: {namespace: other}}}]
patches:
- target: {kind: Deployment}
  patch: {spec: {template: {spec: {containers: [{name: manager, env: [{name: A, value: '1'}]}], volumes: [{name: config, $patch: delete}]}}}}
- {target: {kind: Deployment, name: runner-gitlab-runner}, type: json, patch: [{op: replace, path: /spec/template/spec/containers/0/env/0/value, value: '2'}]}
- {target: {kind: Role, namespace: other}, type: merge, patch: 'metadata: {labels: {app: null, added: x}}'}
- {target: {kind: ServiceAccount}, patch: {$patch: delete}}",
    );
    let spec = &rendered.pod()["spec"];
    assert_eq!(
        (&spec["containers"][0]["env"][0], spec["containers"][0]["env"].as_array().unwrap().len()),
        (&json!({"name": "A", "value": "2"}), 7)
    );
    assert_eq!(spec["volumes"][0]["name"], "configmaps");
    let labels = |index: usize| {
        rendered.all("Role")[index]["metadata"]["labels"]
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [labels(0), labels(1)],
        [
            vec!["app", "chart", "release"],
            vec!["chart", "release", "runnermux/manager", "runnermux/manager-namespace", "added"]
        ]
    );
    assert!(rendered.all("ServiceAccount").is_empty());
}

#[test]
fn a_patch_counts_in_the_checksum_if_the_pod_reads_it() {
    let checksum = |kind: &str, patch: &str| {
        render(&format!("patches: [{{target: {{kind: {kind}}}, patch: {patch}}}]")).checksum().to_owned()
    };
    let plain = render("{}").checksum().to_owned();
    assert_ne!(checksum("ConfigMap", "{data: {pre-entrypoint-script: date}}"), plain);
    assert_ne!(checksum("Deployment", "{spec: {template: {spec: {hostname: x}}}}"), plain);
    assert_eq!(checksum("Role", "{metadata: {labels: {a: b}}}"), plain);
}

#[test]
fn a_patch_that_cannot_apply_is_refused() {
    let cases = [
        ("{target: {kind: Deploymnt}, patch: {}}", "did you mean `Deployment`?"),
        ("{target: {kind: Role, namespace: x}, patch: {}}", "matches no object"),
        (
            "{target: {kind: Role}, type: json, patch: [{op: remove, path: /nothing}]}",
            "the operation on `/nothing` fails",
        ),
        ("{target: {kind: Role}, patch: {metadata: {name: null}}}", "without `metadata.name`"),
        ("{target: {kind: Deployment}, patch: {spec: {replicas: many}}}", "`replicas` must be an integer"),
        ("{target: {kind: Deployment}, patch: {$patch: delete}}", "removes the manager's Deployment"),
    ];
    for (patch, cause) in cases {
        let message = with_spec(&[], &format!("patches: [{patch}]"), &chart()).refused();
        assert!(message.contains(cause), "{cause}:\n{message}");
    }
}

/// Makes a pod template, or with `is_patch` a patch on one.
struct Generator {
    random: fastrand::Rng,
    is_patch: bool,
}

impl Generator {
    fn some<const N: usize>(&mut self, names: [&'static str; N]) -> Vec<&'static str> {
        let mut names = names.to_vec();
        self.random.shuffle(&mut names);
        names.truncate(self.random.usize(1..=N));
        names
    }

    fn chance(&mut self, one_in: u8) -> bool {
        self.random.u8(..one_in) == 0
    }

    fn word(&mut self) -> Value {
        json!(format!("w{}", self.random.u8(..4)))
    }

    /// An original has every field, so that a patch's directives always meet something.
    fn object(&mut self, fields: Vec<(&str, Value)>) -> Value {
        let mut object = json!({});
        for (name, value) in fields {
            match self.random.u8(..8) {
                0..4 if self.is_patch => {}
                4 if self.is_patch => object[name] = Value::Null,
                _ => object[name] = value,
            }
        }
        object
    }

    fn labels(&mut self) -> Value {
        let fields = self.some(["a", "b", "c"]).into_iter().map(|name| (name, self.word())).collect();
        let mut labels = self.object(fields);
        if self.is_patch && self.chance(6) {
            labels = json!({"$patch": if self.chance(2) { "replace" } else { "delete" }, "z": "z"});
        }
        labels
    }

    /// Items `a` to `c` are in every original; only a patch has `d` and `e`, and they hold no directive.
    fn list(&mut self, key: &str, item: fn(&mut Self) -> Value) -> Value {
        let mut names = vec!["a", "b", "c"];
        self.random.shuffle(&mut names);
        let names = if self.is_patch { self.some(["a", "b", "c", "d", "e"]) } else { names };
        let replaces = self.is_patch && self.chance(8);
        let mut items = Vec::new();
        for name in names {
            let is_patch = self.is_patch;
            self.is_patch &= name < "d" && !replaces;
            let mut value =
                if self.is_patch && self.chance(5) { json!({"$patch": "delete"}) } else { item(self) };
            self.is_patch = is_patch;
            value[key] = if key == "containerPort" { json!(name.as_bytes()[0]) } else { json!(name) };
            items.push(value);
        }
        items.extend(replaces.then(|| json!({"$patch": "replace"})));
        items.into()
    }

    fn container(&mut self) -> Value {
        let fields = vec![
            ("image", self.word()),
            ("args", json!([self.word(), self.word()])),
            ("env", self.list("name", |this| json!({"value": this.word()}))),
            ("ports", self.list("containerPort", |this| json!({"name": this.word()}))),
            ("volumeMounts", self.list("mountPath", |this| json!({"name": this.word()}))),
        ];
        self.object(fields)
    }

    fn volume(&mut self) -> Value {
        match (self.is_patch, self.chance(2)) {
            (true, true) => json!({"$retainKeys": ["name", "secret"], "secret": {"secretName": self.word()}}),
            _ => json!({"emptyDir": {"medium": self.word()}}),
        }
    }

    fn template(&mut self) -> Value {
        let fields = vec![
            ("nodeSelector", self.labels()),
            ("tolerations", json!([{"key": self.word()}])),
            ("containers", self.list("name", Self::container)),
            ("volumes", self.list("name", Self::volume)),
            ("hostAliases", self.list("ip", |this| json!({"hostnames": [this.word()]}))),
        ];
        let mut template = json!({"metadata": {"labels": self.labels(), "finalizers": self.some(["a", "b", "c"])}, "spec": self.object(fields)});
        if self.is_patch && self.chance(4) {
            template["metadata"] = json!({"$deleteFromPrimitiveList/finalizers": self.some(["a", "b"])});
        }
        if self.is_patch && template["spec"].get("volumes").is_none() && self.chance(2) {
            template["spec"]["$setElementOrder/volumes"] =
                self.some(["a", "b", "c"]).iter().map(|name| json!({"name": name})).collect();
        }
        template
    }
}

#[test]
#[ignore = "needs kubectl"]
fn strategic_merge_agrees_with_kubectl() {
    let mut generator = Generator { random: fastrand::Rng::with_seed(5), is_patch: false };
    let (mut stream, mut cases) = (chart(), Vec::new());
    for index in 0..300 {
        generator.is_patch = false;
        let original = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": format!("case-{index}")}, "spec": {"template": generator.template()}});
        generator.is_patch = true;
        stream += &format!("---\n{original}\n");
        cases.push((original, json!({"spec": {"template": generator.template()}})));
    }
    let patches: Vec<Value> = cases.iter().map(|(original, patch)| json!({"target": {"kind": "DaemonSet", "name": original["metadata"]["name"]}, "patch": patch})).collect();
    let rendered = Rendered::of(with_spec(&[], &json!({"patches": patches}).to_string(), &stream));
    let sandbox = Sandbox::new();
    assert_eq!(rendered.all("DaemonSet").len(), cases.len());
    for ((original, patch), ours) in cases.iter().zip(rendered.all("DaemonSet")) {
        let arguments =
            ["patch", "--local", "-f", "-", "--type=strategic", "-o", "json", "-p", &patch.to_string()];
        let theirs: Value =
            serde_json::from_str(&run(sandbox.command("kubectl").args(arguments), original.to_string()).ok())
                .unwrap();
        assert!(*ours == theirs, "original: {original}\npatch: {patch}\nours: {ours}\nkubectl: {theirs}");
    }
}
