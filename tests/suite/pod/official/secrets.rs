//! What goes into config.toml, and what must never come out of the pod.

use std::time::Duration;

use serde_json::json;

use super::{A, B, C, CONFIG_MAP, SECRET, assert_has, calls, gitlab_with, pod_with, three};
use crate::pod::rig::Shell;

#[test]
#[ignore = "needs bubblewrap"]
fn an_unreadable_template_fails_alone() {
    let gitlab = gitlab_with(&[A, B, C]);
    let mut pod = three(&gitlab, json!({}));
    // What a runner version with other types would make of a template.
    pod.set("ConfigMap", CONFIG_MAP, "config.template.b.toml", Some("[[runners]]\nlimit = \"many\"\n"));
    pod.start().wait_for_polls(&gitlab, &[A, C]);
    assert_eq!(pod.runner_names(), ["a", "c"]);
    assert_has(&pod.readiness().ok(), "b: bad template: gitlab-runner cannot read runners.limit\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_usage_error_puts_no_token_in_the_log() {
    let gitlab = gitlab_with(&[A, B]);
    let runners = json!([{"name": "a", "config": {"kubernetes": {"poll_timeout": 2}}}, {"name": "b"}]);
    let mut pod = pod_with(&gitlab, json!({"runners": runners}), &[("a", A), ("b", B)]);
    // The help shows only the values of the flags before the bad one, and the token's comes early.
    pod.set_env("KUBERNETES_POLL_TIMEOUT", "Hidden").start().wait_for_polls(&gitlab, &[A]);
    let cause = "bad template: a variable holds a bad value for --kubernetes-poll-timeout";
    assert_has(&pod.log(), &format!("runner \"b\": {cause}"));
    pod.assert_hides(&["Hidden"]);

    let script = format!("CI_SERVER_TOKEN={B} /entrypoint register --non-interactive");
    assert_has(&pod.exec(&["/bin/sh", "-c", &script]).stdout, B);
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_expiring_token_is_never_rotated_and_its_date_is_shown() {
    let gitlab = gitlab_with(&[B, C]);
    // The manager would rotate it after 12 s, and looks every 3 s.
    gitlab.add_expiring_runner(A, Duration::from_secs(16));
    let date = gitlab.runner(A).unwrap().expiry().unwrap();
    let mut pod = three(&gitlab, json!({}));
    pod.start().wait_for_polls(&gitlab, &[A]);

    let note = format!("ready: its token expires {}", &date[..19]);
    assert_has(&pod.readiness().ok(), &note);
    assert_has(&pod.log(), &note);
    pod.wait_until("the token's end", |_| gitlab.runner(A).is_none());
    assert_eq!(calls(&gitlab, "POST", "/runners/reset_authentication_token"), 0);
    assert_eq!(pod.runner("a")["token"], A);
    assert!(pod.runner("a").get("token_expires_at").is_none());
}

#[test]
#[ignore = "needs bubblewrap"]
fn edits_by_pre_entrypoint_script_survive() {
    let (new_a, new_c) = ("glrt-nnnnnnnnnA", "glrt-mmmmmmmmmC");
    let gitlab = gitlab_with(&[A, B, C, new_a, new_c]);
    let mut pod = three(&gitlab, json!({}));
    // It holds a copy of the file until the test lets it go on.
    let script = r#"
        cd ~/.gitlab-runner
        sed -e 's/^concurrent = .*/concurrent = 77/' -e 's/name = "a"/name = "renamed"/' config.toml >edited
        printf '[[runners.kubernetes.volumes.empty_dir]]\nname = "a"\nmount_path = """\n[[runners]]\n"""' >>edited
        echo editing
        until [ -f /tmp/go-on ]; do sleep 0.1; done
        cat edited >config.toml
        rm edited
    "#;
    pod.set("ConfigMap", CONFIG_MAP, "pre-entrypoint-script", Some(script)).set("Secret", SECRET, "b", None);
    pod.start().wait_for_log("editing");
    pod.set_secret(SECRET, "b", B);
    pod.wait_until("b", |pod| pod.readiness().stdout.contains("b: registered; joins when the manager runs"));
    assert_eq!(pod.readiness().code, 1);
    pod.exec(&["touch", "/tmp/go-on"]).ok();

    pod.wait_for_polls(&gitlab, &[A, B, C]);
    assert_eq!(pod.runner_names(), ["b", "c", "renamed"]);
    pod.set_secret(SECRET, "a", new_a).wait_for_polls(&gitlab, &[new_a]);
    assert_eq!(pod.runner_names(), ["a", "b", "c"]);
    assert_eq!(pod.runner("c")["kubernetes"]["volumes"]["empty_dir"][0]["mount_path"], "[[runners]]\n");

    // A runner's own section is replaced whole, with what was added to it.
    pod.set_secret(SECRET, "c", new_c).wait_for_polls(&gitlab, &[new_c]);
    assert_eq!(pod.runner_names(), ["a", "b", "c"]);
    assert!(!pod.config_text().contains("mount_path"), "{}", pod.config_text());
    assert_eq!(pod.config()["concurrent"], 77);
}

#[test]
#[ignore = "needs bubblewrap"]
fn secret_values_hold_a_runner_back_and_register_it_again() {
    let gitlab = gitlab_with(&[A, B]);
    let secrets = json!({
        "cache.s3.SecretKey": {"secret": "cache", "key": "key"},
        "environment.DEPLOY": {"secret": "jobs", "key": "deploy"},
    });
    let config = json!({"environment": ["PLAIN=1"], "cache": {"Type": "s3", "s3": {"BucketName": "b"}}});
    let ca = json!({"secret": "ca", "key": "ca.crt"});
    let runners = json!([{"name": "a", "secrets": secrets, "config": config, "ca": ca}, {"name": "b"}]);
    let mut pod = pod_with(&gitlab, json!({"runners": runners}), &[("a", A), ("b", B)]);
    pod.set_secret("cache", "key", "Hidden1\n").set_secret("ca", "ca.crt", "none").start();
    pod.wait_for_polls(&gitlab, &[B]);
    assert_has(&pod.readiness().ok(), "a: no secret: /runnermux/secrets/jobs/deploy is missing");

    pod.set_secret("jobs", "deploy", "Hidden2\n").wait_for_polls(&gitlab, &[A]);
    assert_eq!(pod.runner("a")["environment"], json!(["PLAIN=1", "DEPLOY=Hidden2"]));
    assert_eq!(pod.runner("a")["cache"]["s3"]["SecretKey"], "Hidden1");
    assert!(!pod.runner("b").to_string().contains("Hidden1"));

    pod.set_secret("cache", "key", "Hidden3");
    pod.wait_until("the new key", |pod| pod.runner("a")["cache"]["s3"]["SecretKey"] == "Hidden3");
    let before = calls(&gitlab, "POST", "/runners/verify");
    pod.set_secret("ca", "ca.crt", "another");
    pod.wait_until("a new call", |_| calls(&gitlab, "POST", "/runners/verify") > before);
    assert_eq!(pod.runner_names(), ["a", "b"]);
    pod.assert_hides(&["Hidden"]);
}

fn awkward_text_arrives_as_text(shell: Shell) {
    let text = "it's \"$(touch /tmp/ran)\" `touch /tmp/ran`; \\n\\c %s * é日本\t\u{1}\n[[runners]]\n  name = \"b\"\n'''|end";
    let gitlab = gitlab_with(&[A, B, C]);
    gitlab.add_registration_token("GR1348941register");
    let legacy = format!("legacy {text}");
    let runners = json!([
        {
            "name": text,
            "token": {"key": "a"},
            "config": {"pre_build_script": text},
            "secrets": {"environment.X": {"secret": "x", "key": "x"}, "clone_url": {"secret": "x", "key": "x"}},
        },
        {"name": "b"},
        {"name": legacy, "registrationToken": {}, "gitlab": {"description": text, "note": text}},
    ]);
    let keys = [("a", A), ("b", B), ("runner-registration-token", "GR1348941register")];
    let mut pod = pod_with(&gitlab, json!({"runners": runners}), &keys);
    pod.shell = shell;
    pod.set_secret("x", "x", text).start().wait_for_polls(&gitlab, &[A, B]);
    pod.set_secret(SECRET, "a", C).wait_for_polls(&gitlab, &[C]);

    assert_eq!(pod.runner_names(), ["b", text, &legacy]);
    let runner = pod.runner(text);
    assert_eq!([&runner["pre_build_script"], &runner["clone_url"]], [text, text]);
    assert_eq!(runner["environment"], json!([format!("X={text}")]));
    let created = gitlab.runners().pop().unwrap();
    assert_eq!((created.description.as_str(), created.note.as_deref()), (text, Some(text)));
    assert_eq!(pod.readiness().ok().lines().count(), 4);
    assert!(!pod.path("/tmp/ran").exists());
}

#[test]
#[ignore = "needs bubblewrap"]
fn awkward_text_arrives_as_text_under_dash() {
    awkward_text_arrives_as_text(Shell::Dash);
}

#[test]
#[ignore = "needs bubblewrap"]
fn awkward_text_arrives_as_text_under_busybox() {
    awkward_text_arrives_as_text(Shell::BusyBox);
}

#[test]
#[ignore = "needs bubblewrap"]
fn awkward_text_arrives_as_text_under_bash() {
    awkward_text_arrives_as_text(Shell::Bash);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_secret_that_is_not_text_holds_back_only_its_runners() {
    let gitlab = gitlab_with(&[A, B, C]);
    let secret = json!({"secret": "jobs", "key": "deploy"});
    let cache = json!({"cache": {"Type": "s3", "s3": {"BucketName": "b"}}});
    let runners = json!([
        {"name": "a", "secrets": {"environment.DEPLOY": secret}},
        {"name": "b"},
        {"name": "c", "secrets": {"cache.s3.SecretKey": secret}, "config": cache},
    ]);
    let mut pod = pod_with(&gitlab, json!({"runners": runners}), &[("a", A), ("b", B), ("c", C)]);
    pod.set_secret_bytes("jobs", "deploy", b"caf\xe9").start();
    pod.wait_for_polls(&gitlab, &[B]);
    for name in ["a", "c"] {
        let state = format!("{name}: no secret: /runnermux/secrets/jobs/deploy is not UTF-8 text");
        assert_has(&pod.readiness().ok(), &state);
    }

    pod.set_secret("jobs", "deploy", "café€🦀").wait_for_polls(&gitlab, &[A, C]);
    assert_eq!(pod.runner("c")["cache"]["s3"]["SecretKey"], "café€🦀");
    assert_eq!(pod.runner("a")["environment"], json!(["DEPLOY=café€🦀"]));
}
