//! Files as people really save them, and the limits on input.

use std::os::unix::fs::symlink;
use std::process::Stdio;

use serde_json::json;

use crate::support::fleet::*;
use crate::support::{BINARY, Output, Sandbox, objects, repo, run};

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

/// The ways in which any text file may be saved.
fn encodings(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let windows = text.replace('\n', "\r\n");
    vec![
        ("BOM", format!("\u{feff}{text}").into()),
        ("CRLF", windows.clone().into()),
        ("UTF-16 from PowerShell", utf16(&format!("\u{feff}{windows}"), u16::to_le_bytes)),
        ("UTF-16, big-endian", utf16(&format!("\u{feff}{text}"), u16::to_be_bytes)),
        ("no final newline", text.trim_end().into()),
        ("blank lines around", format!("\n\n{text}\n  \n").into()),
    ]
}

fn yaml_forms(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let documents = objects(text);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": documents});
    let forms = [
        ("markers", format!("%YAML 1.1\n--- # first\n{}...\n---\n---\n", text.trim_start_matches("---\n"))),
        ("comments", format!("# žluťoučký\n{text}# end")),
        (
            "indented",
            text.split("---\n").map(|document| indent(document, 3)).collect::<Vec<_>>().join("---\n"),
        ),
        ("a List in JSON", list.to_string()),
        ("a List in YAML", format!("apiVersion: v1\nitems: {}\nkind: List\n", list["items"])),
        (
            "JSON with tabs",
            format!("{list:#}").lines().map(|line| format!("\t{}\n", line.trim_start())).collect(),
        ),
        ("a JSON stream", documents.iter().map(|document| format!("{document:#}\n")).collect()),
        ("joined files with marks", text.replace("---\n", "---\n\u{feff}")),
    ];
    forms.into_iter().map(|(name, text)| (name, text.into())).chain(encodings(text)).collect()
}

#[test]
fn every_example_gives_the_same_result_however_it_is_saved() {
    for (example, arguments) in examples() {
        let expected = Sandbox::new().runnermux(&strs(&arguments), chart()).ok();
        let folder =
            arguments[1].strip_prefix(repo("examples").to_str().unwrap()).unwrap().split('/').nth(1).unwrap();
        let original = repo("examples").join(folder);
        let files = walkdir::WalkDir::new(&original)
            .into_iter()
            .map(|entry| entry.unwrap().into_path())
            .filter(|path| path.is_file());
        let files: Vec<_> = files
            .map(|path| {
                (
                    path.strip_prefix(&original).unwrap().to_str().unwrap().to_owned(),
                    std::fs::read_to_string(&path).unwrap(),
                )
            })
            .collect();
        for variant in 0..yaml_forms("{}").len() {
            let (sandbox, mut form) = (Sandbox::new(), "");
            for (name, text) in &files {
                let mut forms = if name.ends_with(".yaml") { yaml_forms(text) } else { encodings(text) };
                let (label, bytes) = forms.swap_remove(variant % forms.len());
                // A script is a setting's text, so its final newline counts.
                let bytes = if name.ends_with(".sh") { text.clone().into_bytes() } else { bytes };
                form = if name.ends_with(".yaml") || form.is_empty() { label } else { form };
                sandbox.write(&format!("příklad/{name}"), bytes);
            }
            let moved: Vec<String> =
                arguments.iter().map(|word| word.replace(original.to_str().unwrap(), "příklad")).collect();
            let output = sandbox.runnermux(&strs(&moved), chart());
            assert!(output.stdout == expected, "{example}, {form}:\n{}", output.stderr);
        }
    }
}

#[test]
fn the_stream_gives_the_same_objects_however_it_is_saved() {
    let spec = "runners: [{name: a, config: {kubernetes: {namespace: other}}}]";
    for (form, bytes) in yaml_forms(&chart()) {
        let output = Sandbox::new().write("set.yaml", set(spec)).runnermux(&["-f", "set.yaml"], bytes);
        assert_eq!(output.code, 0, "{form}: {}", output.stderr);
        let flat: Vec<_> = objects(&output.stdout)
            .into_iter()
            .flat_map(|object| object["items"].as_array().cloned().unwrap_or(vec![object]))
            .collect();
        assert!(flat == render(spec).objects, "{form}");
    }
}

#[test]
fn anchors_and_merge_keys_mean_what_they_spell_out() {
    let short = "x-base: &base {arch: amd64, config: &config {limit: 5}}\nrunners:\n- {<<: *base, name: a}\n- {name: b, arch: arm64, <<: [*base], config: {<<: *config, output_limit: 1}}";
    let long = "runners:\n- {name: a, arch: amd64, config: {limit: 5}}\n- {name: b, arch: arm64, config: {limit: 5, output_limit: 1}}";
    assert_eq!(render(short).text, render(long).text);
}

#[test]
fn a_directory_is_read_once_through_links_and_past_backups() {
    let (sandbox, one) = (Sandbox::new(), set("runners: [{name: žluť}]"));
    sandbox.write("dir/..2026_01_01/a.YAML", &one).write("dir/B.TOML", "[[runners]]\nname = \"b\"\n");
    for backup in ["a.YAML~", "a.YAML.bak", "a.YAML.orig", ".a.YAML.swp", "#a.YAML#", "._a.YAML"] {
        sandbox.write(&format!("dir/{backup}"), &one);
    }
    for (target, link) in [
        ("..2026_01_01", "..data"),
        ("..data/a.YAML", "a.YAML"),
        ("a.YAML", "again.yml"),
        ("nobody@host.1", ".#a.YAML"),
    ] {
        symlink(target, sandbox.path("dir").join(link)).unwrap();
    }
    let rendered = Rendered::of(sandbox.runnermux(&["-f", "dir", "-f", "dir/B.TOML"], chart()));
    assert_eq!(
        (rendered.slugs(), &rendered.runner("lu")["name"]),
        (vec!["b".to_owned(), "lu".to_owned()], &json!("žluť"))
    );
    symlink(".", sandbox.path("dir/loop")).unwrap();
    assert!(sandbox.runnermux(&["-f", "dir"], chart()).refused().contains("leads back to its own directory"));
}

#[test]
fn what_is_ambiguous_is_read_as_meant_or_named() {
    let rendered =
        render("runners: [{name: 1.10, registrationToken: {key: 007}, gitlab: {tags: [1.10, no, 0400]}}]");
    assert_eq!(
        rendered.settings("1-10")[..2],
        ["name 1.10", "registration-token /runnermux/secrets/runner-gitlab-runner-tokens/007"]
    );
    assert!(rendered.settings("1-10").contains(&"server RUNNER_TAG_LIST 1.10,no,0400"));
    let cases: [(&[u8], &str); 6] = [
        (b"spec:\xc2\xa0{}\nmetadata: {}\n", "a no-break space"),
        (b"spec:\n\trunners: []\n", "a tab is used for indentation"),
        (b"spec: {}\nspec: {}\n", "`spec` is given twice"),
        (b"spec: {defaults: {config: {kubernetes: {node_selector: {version: 1.10}}}}}", "put it in quotes"),
        (b"spec: {}\n# caf\xe9\n", "not UTF-8 text: see line 4"),
        (b"s\0p\0e\0c\0:\0", "as UTF-16 without a byte order mark does"),
    ];
    for (rest, cause) in cases {
        let sandbox = Sandbox::new();
        let message = sandbox
            .write("set.yaml", [b"apiVersion: runnermux/v1\nkind: RunnerSet\n", rest].concat())
            .runnermux(&["-f", "set.yaml"], chart())
            .refused();
        assert!(message.contains(cause), "{cause}:\n{message}");
    }
}

/// Renders with at most 1 GB of address space.
fn capped(sandbox: &Sandbox, path: &str, stream: &str) -> Output {
    run(
        sandbox.command("sh").args(["-c", "ulimit -v 1000000 && exec \"$0\" -f \"$1\"", BINARY, path]),
        stream,
    )
}

#[track_caller]
fn assert_too_large(name: &str, content: &str, stream: &str, cause: &str) {
    let message = capped(Sandbox::new().write(name, content), name, stream).refused();
    assert!(
        message.contains("error[too-large]") && message.contains(cause),
        "{cause}:\n{}",
        &message[..message.len().min(2000)]
    );
}

#[test]
fn input_past_a_limit_on_size_is_refused() {
    let empty = set("{}");
    assert_too_large("set.yaml", &empty, &"#".repeat(65 << 20), "larger than 64 MiB");
    assert_too_large("set.yaml", &"#".repeat(9 << 20), &chart(), "larger than 8 MiB");
    assert_too_large("set.yaml", &empty, &"---\n".repeat(200_001), "more than 200000 documents");
    assert_too_large(
        "set.yaml",
        &empty,
        &(0..501)
            .map(|index| chart().replace("runner-gitlab-runner", &format!("r{index}x")))
            .collect::<String>(),
        "more than 500 releases",
    );
    let targets: String =
        (0..501).map(|index| format!("---\n{}", set(&format!("target: {{name: r{index}}}")))).collect();
    assert!(
        Sandbox::new()
            .write("sets.yaml", targets)
            .runnermux(&["check", "-f", "sets.yaml"], "")
            .stderr
            .contains("more than 500 releases")
    );
    assert!(capped(&Sandbox::new(), "/dev/zero", &chart()).refused().contains("larger than 8 MiB"));
}

#[test]
fn deep_nesting_and_wide_aliases_are_refused() {
    assert_too_large("set.yaml", &"[".repeat(50_000), &chart(), "nested more than 100");
    assert_too_large("set.yaml", &"- ".repeat(50_000), &chart(), "nested more than 100");
    assert_too_large("config.toml", &format!("a = {}", "[".repeat(50_000)), &chart(), "invalid TOML");
    let chain = |first: &str, items: usize, levels: usize| {
        let level = |index: usize| {
            format!("a{}: &a{} [{}]\n", index + 1, index + 1, format!("*a{index},").repeat(items))
        };
        format!("a0: &a0 {first}\n{}", (0..levels).map(level).collect::<String>())
    };
    assert_too_large("set.yaml", &chain("x", 1, 200), &chart(), "nested more than 100");
    assert_too_large("set.yaml", &chain("x", 9, 20), &chart(), "more than 2000000 values");
    assert_too_large(
        "set.yaml",
        &chain(&"x".repeat(100_000), 50_000, 1),
        &chart(),
        "more than 2000000 values",
    );
    assert_too_large(
        "config.toml",
        &format!("a = [{}]", "1,".repeat(3_000_000)),
        &chart(),
        "more than 2000000 values",
    );
}

#[test]
fn too_many_runners_files_settings_or_problems_are_refused() {
    let runners = |count: usize| {
        format!("runners:\n{}", (0..count).map(|index| format!("- name: r{index}\n")).collect::<String>())
    };
    assert_too_large("set.yaml", &set(&runners(20_001)), &chart(), "more than 20000 runners");
    assert_too_large(
        "set.yaml",
        &set(&format!("defaults: {{config: {{clone_url: {}}}}}\n{}", "x".repeat(1 << 20), runners(100))),
        &chart(),
        "more than 64 MiB",
    );
    let secret = format!(
        "defaults: {{secrets: {{environment.A: {{value: {}}}}}}}\n{}",
        "x".repeat(1 << 20),
        runners(1500)
    );
    assert_too_large("set.yaml", &set(&secret), &chart(), "more than 64 MiB");
    let template = format!(
        "runners: [{{name: a, params: {{p: {}}}, template: 'clone_url = \"{}\"'}}]",
        "x".repeat(100_000),
        "%(p)s".repeat(100_000)
    );
    assert_too_large("set.yaml", &set(&template), &chart(), "the filled template is larger");
    let sandbox = Sandbox::new();
    (0..20_001).for_each(|index| _ = sandbox.write(&format!("many/{index}.yaml"), ""));
    assert!(capped(&sandbox, "many", &chart()).refused().contains("more than 20000 files"));
    (0..5).for_each(|index| _ = sandbox.write(&format!("large/{index}.toml"), "#".repeat(7 << 20)));
    assert!(capped(&sandbox, "large", &chart()).refused().contains("or 32 MiB"));
    sandbox.write("set.yaml", set(&(0..5_001).map(|index| format!("field{index}: 1\n")).collect::<String>()));
    assert!(capped(&sandbox, "set.yaml", &chart()).refused().contains("more than 5000 problems"));
}

#[test]
fn a_closed_pipe_or_a_full_disk_is_an_error_and_no_panic() {
    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    for stdout in [Stdio::from(closed), Stdio::from(full)] {
        let output = Sandbox::new()
            .command(BINARY)
            .arg("--manifests")
            .arg(repo("examples/manifests.yaml"))
            .stdout(stdout)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).starts_with("error[io]: cannot write the output"));
    }
}
