//! What goes into config.toml, and what must never come out of the pod.

use serde_json::json;

use super::rig::Shell;
use super::{A, B, C, CONFIG_MAP, SECRET, gitlab_with, pod_with, registering, three};

#[test]
#[ignore = "needs bubblewrap"]
fn an_unreadable_template_fails_alone() {
    let gitlab = gitlab_with(&[A, B, C]);
    for mut pod in [three(&gitlab, json!({})), registering(three(&gitlab, json!({})))] {
        // What a runner version with other types would make of a template.
        pod.set("ConfigMap", CONFIG_MAP, "config.template.b.toml", Some("[[runners]]\nlimit = \"many\"\n"));
        pod.start()
            .wait_for_states(&["2 of 3", "b: bad template: gitlab-runner cannot read runners.limit\n"]);
        pod.wait_for_polls(&gitlab, &[A, C]);
        assert_eq!(pod.runner_names(), ["a", "c"]);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn secret_values_hold_a_runner_back_and_are_followed() {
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
    pod.wait_for_states(&["a: no secret: /runnermux/secrets/jobs/deploy is missing"]);

    pod.set_secret("jobs", "deploy", "Hidden2\n").wait_for_polls(&gitlab, &[A]);
    assert_eq!(pod.runner("a")["environment"], json!(["PLAIN=1", "DEPLOY=Hidden2"]));
    assert_eq!(pod.runner("a")["cache"]["s3"]["SecretKey"], "Hidden1");
    assert!(!pod.runner("b").to_string().contains("Hidden1"));

    pod.set_secret("cache", "key", "Hidden3");
    pod.wait_until("the new key", |pod| pod.runner("a")["cache"]["s3"]["SecretKey"] == "Hidden3");
    let ca_file = |pod: &super::Pod| pod.path(pod.runner("a")["tls-ca-file"].as_str().unwrap());
    let first = ca_file(&pod);
    pod.set_secret("ca", "ca.crt", "another");
    pod.wait_until("the new CA", |pod| std::fs::read(ca_file(pod)).unwrap() == b"another");
    // A job that began earlier still reads this one.
    assert_eq!(std::fs::read(first).unwrap(), b"none");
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
        {
            "name": legacy,
            "registrationToken": {},
            "gitlab": {"description": text, "note": text},
            "secrets": {"environment.X": {"secret": "x", "key": "x"}, "clone_url": {"secret": "x", "key": "x"}},
        },
    ]);
    let keys = [("a", A), ("b", B), ("runner-registration-token", "GR1348941register")];
    let mut pod = pod_with(&gitlab, json!({"runners": runners}), &keys);
    pod.shell = shell;
    pod.set_secret("x", "x", text).start().wait_for_polls(&gitlab, &[A, B]);
    pod.set_secret(SECRET, "a", C).wait_for_polls(&gitlab, &[C]);

    assert_eq!(pod.runner_names(), ["b", text, &legacy]);
    assert_eq!(pod.runner(text)["pre_build_script"], text);
    for runner in [pod.runner(text), pod.runner(&legacy)] {
        assert_eq!(runner["clone_url"], text);
        // gitlab-runner expands the variables in these once, and `$$` is its dollar sign.
        assert_eq!(runner["environment"], json!([format!("X={}", text.replace('$', "$$"))]));
    }
    let created = gitlab.runners().pop().unwrap();
    assert_eq!((created.description.as_str(), created.note.as_deref()), (text, Some(text)));
    assert_eq!(pod.wait_for_states(&["3 of 3"]).lines().count(), 4);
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
        pod.wait_for_states(&[&state]);
    }

    pod.set_secret("jobs", "deploy", "café€🦀").wait_for_polls(&gitlab, &[A, C]);
    assert_eq!(pod.runner("c")["cache"]["s3"]["SecretKey"], "café€🦀");
    assert_eq!(pod.runner("a")["environment"], json!(["DEPLOY=café€🦀"]));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_token_is_read_as_people_save_it() {
    let gitlab = gitlab_with(&[A, B, C]);
    let mut pod = three(&gitlab, json!({}));
    pod.set_secret(SECRET, "a", &format!("{A}\r\n")).set_secret(SECRET, "b", &format!("\n  {B} \n\n"));
    pod.set_secret(SECRET, "c", &format!("\"{C}\"")).start();
    pod.wait_for_states(&[
        "2 of 3",
        "c: no token: /runnermux/secrets/runner-tokens/c holds characters that no",
    ]);
    pod.assert_hides(&["Hidden"]);
}
