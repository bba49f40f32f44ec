//! Jsonnet as configuration and as patches, and the built-in library.

use serde_json::{Value, json};

use crate::support::fleet::*;
use crate::support::{Output, Sandbox, repo, run};

fn fleet(spec: &str) -> String {
    format!("{{apiVersion: 'runnermux/v1', kind: 'RunnerSet', spec: {spec}}}")
}

fn evaluate(program: &str, flags: &[&str]) -> Output {
    let sandbox = Sandbox::new();
    sandbox
        .write("fleet/main.jsonnet", program)
        .write("fleet/a.libsonnet", "import 'b.libsonnet'")
        .write("fleet/b.libsonnet", "import 'a.libsonnet'");
    sandbox.write("vendor/limit.libsonnet", "7").write("outside.libsonnet", "1");
    std::os::unix::fs::symlink("../outside.libsonnet", sandbox.path("fleet/link.libsonnet")).unwrap();
    sandbox.runnermux(&[&["-f", "fleet/main.jsonnet"], flags].concat(), chart())
}

#[test]
fn a_program_gets_its_search_path_variables_and_arguments() {
    let spec = "{runners: [{name: name + std.extVar('suffix'), config: {limit: import 'limit.libsonnet', output_limit: size * std.extVar('times')}}]}";
    let flags = [
        "-J",
        "vendor",
        "--tla-str",
        "name=a'",
        "--tla-code",
        "size=2+1",
        "--ext-str",
        "suffix=b=c",
        "--ext-code",
        "times=4",
    ];
    let runner =
        Rendered::of(evaluate(&format!("function(name, size) {}", fleet(spec)), &flags)).runner("a-b-c");
    assert_eq!(
        [&runner["name"], &runner["limit"], &runner["output_limit"]],
        [&json!("a'b=c"), &json!(7), &json!(12)]
    );
}

#[test]
fn a_runaway_or_trespassing_program_is_stopped() {
    let cases = [
        ("local f(n) = 1 + f(n + 1); f(0)", "the recursion does not end"),
        ("local f(n) = f(n + 1) tailstrict; f(0)", "the program was stopped"),
        ("std.length(std.range(0, 1e9))", "more than 768 MiB of memory"),
        ("import 'a.libsonnet'", "a cycle of imports"),
        ("import '../outside.libsonnet'", "outside the directories"),
        ("importstr 'link.libsonnet'", "outside the directories"),
        ("import '../vendor/limit.libsonnet'", "outside the directories"),
    ];
    for (program, cause) in cases {
        let flags: &[&str] =
            if program.contains("tailstrict") { &["--jsonnet-timeout=1"] } else { &["--jsonnet-timeout=60"] };
        let message = evaluate(program, flags).refused();
        assert!(message.contains(cause) && message.contains("--> fleet/"), "{program}:\n{message}");
    }
}

#[test]
fn errors_have_a_line_and_a_trace_or_else_a_key_path() {
    let message =
        evaluate("local inner() = error 'no such team';\nlocal outer() = inner() + 1;\n{a: outer()}", &[])
            .refused();
    for part in ["no such team", "--> fleet/main.jsonnet:1:17", "reached from fleet/main.jsonnet:2:17"] {
        assert!(message.contains(part), "{part}:\n{message}");
    }
    let message = evaluate(&fleet("{runners: [{name: 'a', config: {limit: 'x'}}]}"), &[]).refused();
    assert!(message.contains("--> fleet/main.jsonnet, at spec.runners[0].config.limit"), "{message}");
}

#[test]
fn a_patch_changes_adds_and_removes_and_leaves_the_rest_byte_for_byte() {
    let odd = "---\nkind: Widget   # ours\napiVersion: v1\nmetadata: {name: w, namespace: one}\nmode: 0400\nbig: 9007199254740993\n";
    let patch = "function(objects) objects {
        Widget+: { 'two/w'+: { a: 1 } },
        ServiceAccount:: null,
        Secret: { new: { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'new' } } },
    }";
    let sandbox = Sandbox::new();
    sandbox
        .write("dir/patch.jsonnet", patch)
        .write("dir/set.yaml", set("patches: [{jsonnet: patch.jsonnet}]"));
    let rendered = Rendered::of(
        sandbox.runnermux(&["-f", "dir"], format!("{}{odd}{}", chart(), odd.replace("one", "two"))),
    );
    let changed = "---\nkind: Widget\napiVersion: v1\nmetadata:\n  name: w\n  namespace: two\nmode: 0400\nbig: 9007199254740993\na: 1\n";
    assert!(rendered.text.contains(&format!("{odd}{changed}")), "{}", rendered.text);
    assert_eq!((rendered.all("ServiceAccount").len(), rendered.all("Secret").len()), (0, 1));
}

const LIBRARY_CASES: &str = "
local lib = import 'runnermux.libsonnet';
local object(kind, name, namespace='n') = { kind: kind, metadata: { name: name, namespace: namespace } };
local tree = lib.arrayByKindAndName([object('Role', 'z'), object('Pod', 'p'), object('Role', 'a', 'x'), object('Role', 'a', 'y')]);
local names(tree) = [item.kind + '/' + item.metadata.name for item in lib.arrayFromKindAndName(tree)];
local data = { a: { 'b.c': 1, none: null, hidden:: 2 } };
{
  keys: std.objectFields(tree.Role),
  order: names(tree),
  changed: names(tree { Pod+: { p+: { spec: {} }, added: object('Pod', 'added') }, Role+: { z:: null } }),
  empty: lib.arrayByKindAndName([]),
  paths: [lib.getByPath(data, ['a', 'b.c']), lib.getByPath(data, 'a.none', 5), lib.gbp(data, 'a.hidden', 5), lib.getByPath(data, 'x.y'), lib.getByPath(1, [])],
  matrix: lib.matrix({ b: [1, 2], a: ['x', 'y'] }, function(each) each.a + each.b),
}";

fn library_results() -> Value {
    json!({
        "keys": ["x/a", "y/a", "z"],
        "order": ["Role/z", "Pod/p", "Role/a", "Role/a"],
        "changed": ["Pod/p", "Role/a", "Role/a", "Pod/added"],
        "empty": {},
        "paths": [1, null, 5, null, 1],
        "matrix": ["x1", "x2", "y1", "y2"],
    })
}

#[test]
fn the_library_is_built_in() {
    let program = fleet(&format!(
        "{{runners: [{{name: 'a', config: {{pre_build_script: std.toString({LIBRARY_CASES})}}}}]}}"
    ));
    let runner = Rendered::of(evaluate(&program, &[])).runner("a");
    assert_eq!(
        serde_json::from_str::<Value>(runner["pre_build_script"].as_str().unwrap()).unwrap(),
        library_results()
    );
}

#[test]
#[ignore = "needs go-jsonnet"]
fn the_library_runs_under_go_jsonnet() {
    let sandbox = Sandbox::new();
    sandbox
        .write("cases.jsonnet", LIBRARY_CASES)
        .write("runnermux.libsonnet", std::fs::read(repo("lib/runnermux.libsonnet")).unwrap());
    let output = run(sandbox.command("go-jsonnet").arg("cases.jsonnet"), "").ok();
    assert_eq!(serde_json::from_str::<Value>(&output).unwrap(), library_results());
}
