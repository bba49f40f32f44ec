//! Users' text stays text, on its way through YAML, TOML and templates.

use serde_json::{Value, json};

use crate::support::fleet::*;
use crate::support::{Sandbox, objects, run};

const PIECES: [&str; 44] = [
    "\"",
    "'",
    "\"\"\"",
    "'''",
    "\\",
    "\\n",
    "\n",
    "\n\n",
    "\r",
    "\r\n",
    "\t",
    " ",
    "  ",
    "#",
    ": ",
    "- ",
    "---",
    "...",
    "|",
    ">",
    "{",
    "}",
    "[[runners]]",
    "yes",
    "0400",
    "1e3",
    "~",
    "null",
    "ž",
    "😀",
    "\u{85}",
    "\u{2028}",
    "\u{feff}",
    "\u{1b}",
    "\u{7f}",
    "$(id)",
    "`id`",
    "${A}",
    "%",
    "%(x)s",
    "{{",
    "a = 1",
    "x",
    "# runnermux: key url /etc/hosts",
];

fn texts(seed: u64, count: usize) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count)
        .map(|_| (0..random.usize(0..7)).map(|_| PIECES[random.usize(..PIECES.len())]).collect())
        .collect()
}

/// JSON in ASCII alone, so that the input does not depend on how YAML treats odd characters.
fn ascii(value: &Value) -> String {
    let escape = |letter: char| match letter {
        ' '..='~' => letter.to_string(),
        _ => letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
    };
    value.to_string().chars().map(escape).collect()
}

fn render_texts(texts: &[String]) -> Rendered {
    let runners: Vec<Value> = texts.iter().enumerate().map(|(index, text)| json!({"name": format!("r{index}"), "config": {"pre_build_script": text, "future": {text: [text]}}})).collect();
    let entries: serde_json::Map<String, Value> =
        texts.iter().map(|text| (text.clone(), json!([text, {"k": text}]))).collect();
    let patch = json!({"target": {"kind": "ServiceAccount"}, "type": "merge", "patch": {"extra": entries}});
    Rendered::of(with_spec(&[], &ascii(&json!({"runners": runners, "patches": [patch]})), &chart()))
}

fn assert_survived(texts: &[String], rendered: &Rendered) {
    for (index, text) in texts.iter().enumerate() {
        let runner = rendered.runner(&format!("r{index}"));
        assert_eq!((&runner["pre_build_script"], &runner["future"]), (&json!(text), &json!({text: [text]})));
        assert_eq!(rendered.all("ServiceAccount")[0]["extra"][text], json!([text, {"k": text}]));
    }
}

#[test]
fn any_text_survives_toml_and_yaml() {
    let texts = texts(1, 400);
    assert_survived(&texts, &render_texts(&texts));
}

#[test]
#[ignore = "needs kubectl"]
fn any_text_survives_kubectls_reader() {
    let texts = texts(2, 1500);
    let mut rendered = render_texts(&texts);
    let arguments = ["patch", "--local", "-f", "-", "--type=merge", "-p", "{}", "-o", "json"];
    let json = run(Sandbox::new().command("kubectl").args(arguments), &rendered.text).ok();
    rendered.objects = serde_json::Deserializer::from_str(&json).into_iter().map(Result::unwrap).collect();
    assert_survived(&texts, &rendered);
}

#[test]
#[ignore = "needs kubectl"]
fn unquoted_scalars_mean_to_us_what_they_mean_to_kubectl() {
    let scalars = "yEs yes Off 089 0400 0o400 0x1F 0b11 1_000 1_000.5 1e3 1.10 .5 +1 -0 1234e567 12:30:45 2026-01-01 123456789012345678901234567890 = ~ 1. 0x";
    let entries: String =
        scalars.split(' ').enumerate().map(|(index, scalar)| format!("  k{index}: {scalar}\n")).collect();
    let odd = format!(
        "odd:\n{entries}  on: 1\n  010: 2\n  merged: {{a: 1, <<: {{a: 2, b: 3}}}}\n  twice: 1\n  twice: 2\nspec:\n  selector:"
    );
    let before = chart().replace("spec:\n  selector:", &odd);
    let read = |stream: &str| {
        let yaml = run(
            Sandbox::new().command("kubectl").args([
                "patch",
                "--local",
                "-f",
                "-",
                "--type=merge",
                "-p",
                "{}",
                "-o",
                "json",
            ]),
            stream,
        )
        .ok();
        serde_json::Deserializer::from_str(&yaml)
            .into_iter::<Value>()
            .map(Result::unwrap)
            .find(|object| object["kind"] == "Deployment")
            .unwrap()["odd"]
            .clone()
    };
    assert_eq!(read(&Sandbox::new().runnermux(&[], &before).ok()), read(&before));
}

#[test]
fn a_parameter_arrives_unchanged_in_each_kind_of_string_and_adds_no_key() {
    let template = "clone_url = \"<%(p)s>\"\nbuilds_dir = '<%(p)s>'\ncache_dir = \"\"\"<%(p)s>\"\"\"\npre_build_script = '''<%(p)s>'''\npost_build_script = %(p)s";
    let texts = [texts(3, 100), vec!["\"\nprivileged = true\n'''\"\"\"\\".to_owned()]].concat();
    let runners: Vec<Value> = texts
        .iter()
        .enumerate()
        .map(|(index, text)| json!({"name": format!("r{index}"), "params": {"p": text}}))
        .collect();
    let rendered = Rendered::of(with_spec(
        &[],
        &ascii(&json!({"defaults": {"template": template}, "runners": runners})),
        &chart_with_config(""),
    ));
    for (index, text) in texts.iter().enumerate() {
        let (name, inside) = (format!("r{index}"), format!("<{text}>"));
        let expected = json!({
            "name": name, "clone_url": inside, "builds_dir": inside, "cache_dir": inside, "pre_build_script": inside, "post_build_script": text,
            "kubernetes": {"namespace": "ci"},
        });
        assert_eq!(rendered.runner(&name), expected);
    }
}

#[test]
fn a_template_keeps_its_comments_and_every_other_percent_and_dollar() {
    let rendered = render(
        r#"runners:
- name: a
  params: {jobs: 3, tag: 1.10, flag: true, label: team}
  config: {output_limit: 2}
  template: |
    [[runners]]
      # Why three: %(unfilled)s
      limit = %(jobs)d # and beside
      output_limit = 1
      pre_build_script = "date +%s; echo 100% %% %(x) ${VAR} %(name)s"
      [runners.kubernetes]
        image = "go:%(tag)s"
        privileged = %(flag)s
        pod_labels = { %(label)s = "%(jobs)d" }"#,
    );
    let runner = rendered.runner("a");
    assert_eq!(runner["pre_build_script"], "date +%s; echo 100% %% %(x) ${VAR} a");
    assert_eq!(
        runner["kubernetes"],
        json!({"namespace": "ci", "image": "go:1.10", "privileged": true, "pod_labels": {"team": "3"}})
    );
    assert_eq!(runner["output_limit"], 2);
    assert!(
        rendered
            .data("config.template.a.toml")
            .contains("  # Why three: %(unfilled)s\n  limit = 3 # and beside\n")
    );
}

#[test]
fn one_fleet_in_yaml_as_a_template_and_in_jsonnet_gives_the_same_settings() {
    let plain = render(
        "runners:
- {name: amd64, arch: amd64, config: {limit: 6, kubernetes: {image: 'img:amd64'}}}
- {name: arm64, arch: arm64, config: {limit: 4, kubernetes: {image: 'img:arm64'}}}",
    );
    let template = render(
        r#"defaults:
  params: {limit: 4}
  template: |
    limit = %(limit)d
    [kubernetes]
    image = "img:%(name)s"
    node_selector = { "kubernetes.io/arch" = "%(name)s" }
runners: [{name: amd64, params: {limit: 6}}, {name: arm64}]"#,
    );
    let program = "{apiVersion: 'runnermux/v1', kind: 'RunnerSet', spec: {runners: [
        {name: arch, arch: arch, config: {limit: if arch == 'amd64' then 6 else 4, kubernetes: {image: 'img:' + arch}}} for arch in ['arm64', 'amd64']]}}";
    let jsonnet =
        Sandbox::new().write("fleet.jsonnet", program).runnermux(&["-f", "fleet.jsonnet"], chart()).ok();
    assert_eq!(objects(&template.text), plain.objects);
    assert_eq!(jsonnet, plain.text);
}
