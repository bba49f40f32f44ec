//! The stand-in for gitlab-runner does what the real one does, as far as the pod's scripts can tell.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::rig::standin;
use super::{A, B, gitlab_with};
use crate::support::fleet::parse_toml;
use crate::support::gitlab::{Fault, GitLab, Rule};
use crate::support::{Sandbox, run};

const PLAIN: &str = "pppppppppPlain";
const REGISTER: &str = "GR1348941register";
/// What `lib/pod` looks for in the output.
const PHRASES: [&str; 15] = [
    "runner... is valid",
    "runner... is alive",
    "runner... is not valid",
    "runner... is removed",
    "runner... forbidden",
    "runner... failed",
    "configuration merging from template",
    "runners.limit",
    " for flag ",
    "Invalid executor",
    "access-level is not valid",
    " needs to be entered",
    "503 Service Unavailable",
    "Listing configured runners",
    "Version:      19.3",
];
const KEYS: [&str; 9] = [
    "/name",
    "/token",
    "/id",
    "/executor",
    "/limit",
    "/environment",
    "/kubernetes/image",
    "/kubernetes/namespace",
    "/kubernetes/node_selector",
];

/// Runs one command. Returns its exit code, its phrases, its calls to GitLab and the runners that it saved.
fn observe(program: &Path, arguments: &str, variables: &[(&str, &str)], file: &str) -> Value {
    let gitlab = gitlab_with(&[A, PLAIN]);
    gitlab.add_registration_token(REGISTER);
    gitlab.inject(Rule::new(Fault::Status(503)).token("down"));
    let sandbox = Sandbox::new();
    sandbox.write("given.toml", file.replace("URL", &gitlab.url())).write("new.toml", "");
    let mut command = sandbox.command(program);
    command
        .args(arguments.split(' '))
        .env("CI_SERVER_URL", gitlab.url())
        .env("RUNNER_EXECUTOR", "kubernetes");
    let output = run(command.env("RUNNER_NAME", "named").envs(variables.iter().copied()), "");

    let said = output.stdout + &output.stderr;
    let phrases: Vec<&str> = PHRASES.into_iter().filter(|phrase| said.contains(phrase)).collect();
    let mut calls: Vec<String> =
        gitlab.requests().iter().map(|call| format!("{} {}", call.method, call.path)).collect();
    calls.dedup();
    let saved = if arguments.starts_with("register") { "new.toml" } else { "given.toml" };
    let saved = parse_toml(&std::fs::read_to_string(sandbox.path(saved)).unwrap());
    let is_set = |value: &&Value| **value != json!("") && **value != json!(0);
    let keys = |runner: &Value| KEYS.map(|key| runner.pointer(key).filter(is_set).cloned());
    let saved: Vec<_> = saved["runners"].as_array().into_iter().flatten().map(keys).collect();
    let in_gitlab: Vec<_> =
        gitlab.runners().into_iter().map(|runner| (runner.description, runner.tags, runner.locked)).collect();
    json!({"code": output.code, "phrases": phrases, "calls": calls, "saved": saved, "gitlab": in_gitlab})
}

fn get_metrics(address: &str) -> String {
    let mut text = String::new();
    if let Ok(mut stream) = TcpStream::connect(address) {
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut text).unwrap();
    }
    text
}

/// Runs a manager with a good, a refused and an unreachable runner, and reloads it. Returns the series
/// that the loop reads, without their values, and the exit code after QUIT.
fn observe_manager(program: &Path) -> (Vec<String>, Option<i32>) {
    let (gitlab, far) = (gitlab_with(&[A]), GitLab::start());
    far.refuse_connections();
    let section = |name: &str, token: &str, gitlab: &GitLab| {
        format!(
            "[[runners]]\nname = '{name}'\ntoken = '{token}'\nurl = '{}'\nexecutor = 'shell'\n",
            gitlab.url()
        )
    };
    let sections =
        section("a", A, &gitlab) + &section("b \"/", B, &gitlab) + &section("c", "acme-glrt-ccc", &far);
    let sandbox = Sandbox::new();
    sandbox.write("config.toml", format!("concurrent = 9\ncheck_interval = 1\n{sections}"));
    sandbox.write(".runner_system_id", "r_0123456789ab");
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut command = sandbox.command(program);
    command.args(["run", "--config", "config.toml"]).env("LISTEN_ADDRESS", &address).stderr(Stdio::null());
    let mut manager = command.spawn().unwrap();
    let pid = Pid::from_child(&manager);

    let wait_for = |parts: &[&str]| {
        let start = Instant::now();
        while !parts.iter().all(|part| get_metrics(&address).contains(part)) {
            if start.elapsed().as_secs() >= 60 {
                let metrics = get_metrics(&address);
                kill_process(pid, Signal::KILL).unwrap();
                panic!("{} never showed {parts:?}:\n{metrics}", program.display());
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    };
    wait_for(&["status=\"204\"", "status=\"403\"", "status=\"-1\""]);
    kill_process(pid, Signal::HUP).unwrap();
    wait_for(&["configuration_loaded_total 2"]);
    let read = [
        "api_request_statuses_total{",
        "worker_feeds_total{",
        "worker_health_check_failures_total{",
        "configuration_loaded_total ",
    ];
    let metrics = get_metrics(&address);
    let mut series = Vec::new();
    for line in metrics.lines().filter_map(|line| line.strip_prefix("gitlab_runner_")) {
        let is_counted = read.iter().any(|name| line.starts_with(name)) && !line.ends_with(" 0");
        if is_counted || line.starts_with("request_concurrency{") || line.starts_with("limit{") {
            series.push(line.rsplit_once(' ').unwrap().0.to_owned());
        }
    }
    kill_process(pid, Signal::QUIT).unwrap();
    (series, manager.wait().unwrap().code())
}

#[test]
#[ignore = "needs the real gitlab-runner 19.3"]
fn it_answers_each_call_like_the_real_runner() {
    let real = std::env::var("GITLAB_RUNNER").expect("GITLAB_RUNNER names no program");
    let register = "register --non-interactive --config new.toml --template-config given.toml";
    let template = "[[runners]]\nlimit = 2\nenvironment = ['A=1']\n[runners.kubernetes]\nimage = 'own'\n\
                    [runners.kubernetes.node_selector]\npool = 'ci'\n";
    let bad = "[[runners]]\nlimit = 'many'\n";
    let three = [A, PLAIN, B]
        .map(|token| format!("[[runners]]\nname = '{token}'\nurl = 'URL'\ntoken = '{token}'\n"))
        .concat();
    let token = |token| ("CI_SERVER_TOKEN", token);
    let legacy = ("REGISTRATION_TOKEN", REGISTER);
    let overrides =
        [("KUBERNETES_IMAGE", "pod"), ("KUBERNETES_NODE_SELECTOR", "zone:a"), ("RUNNER_ENV", "B=2")];
    let calls: [(&str, &[_], &str); 20] = [
        (register, &[token(A)], template),
        (register, &[token(A), overrides[0], overrides[1], overrides[2]], template),
        (register, &[token(B)], template),
        (register, &[token(PLAIN)], template),
        (register, &[token("unknown")], template),
        (register, &[token("down")], template),
        (register, &[token(A), ("RUNNER_TAG_LIST", "x")], template),
        (register, &[token(A), ("RUNNER_LIMIT", "many")], template),
        (register, &[token(A)], bad),
        (register, &[], template),
        (register, &[legacy, ("RUNNER_TAG_LIST", "x,y"), ("REGISTER_LOCKED", "false")], template),
        (register, &[("REGISTRATION_TOKEN", "unknown")], template),
        (register, &[legacy, ("RUNNER_EXECUTOR", "unheard-of")], template),
        (register, &[legacy, ("RUNNER_EXECUTOR", "unheard-of"), ("REGISTER_LEAVE_RUNNER", "true")], template),
        (register, &[legacy, ("REGISTER_ACCESS_LEVEL", "all")], template),
        ("list --config given.toml", &[], template),
        ("list --config given.toml", &[], bad),
        ("unregister --all-runners --config given.toml", &[], &three),
        ("verify --config given.toml", &[], &three),
        ("--version", &[], ""),
    ];
    for (arguments, variables, file) in calls {
        let [ours, theirs] =
            [&standin(), Path::new(&real)].map(|program| observe(program, arguments, variables, file));
        assert_eq!(ours, theirs, "{arguments} with {variables:?}");
    }
    assert_eq!(observe_manager(&standin()), observe_manager(Path::new(&real)));
}
