//! Others write to config.toml too: pre-entrypoint-script, and the manager.

use std::time::Duration;

use serde_json::json;

use super::{A, B, C, CONFIG_MAP, SECRET, gitlab_with, three};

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
fn a_runner_that_the_manager_saved_over_joins_again() {
    let gitlab = gitlab_with(&[A, B, C]);
    let mut pod = three(&gitlab, json!({}));
    pod.set("Secret", SECRET, "b", None).start().wait_for_polls(&gitlab, &[A]);
    let in_its_memory = pod.config_text();
    pod.set_secret(SECRET, "b", B).wait_until("b", |pod| pod.runner_names().len() == 3);

    // As a manager before 18.1 does when it rotates another runner's token.
    std::fs::write(pod.config_path(), in_its_memory).unwrap();
    pod.wait_until("b's return", |pod| pod.runner_names() == ["a", "b", "c"]);
    pod.wait_for_polls(&gitlab, &[A, B, C]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_runner_joins_though_the_clock_was_set_back() {
    let gitlab = gitlab_with(&[A, B, C]);
    let mut pod = three(&gitlab, json!({}));
    pod.set("Secret", SECRET, "b", None).start().wait_for_polls(&gitlab, &[A]);
    let tomorrow = std::time::SystemTime::now() + Duration::from_secs(86400);
    std::fs::File::open(pod.config_path()).unwrap().set_modified(tomorrow).unwrap();
    pod.wait_until("a reload", |pod| pod.log().matches("Configuration loaded").count() > 1);
    pod.set_secret(SECRET, "b", B).wait_for_polls(&gitlab, &[B]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn what_the_script_adds_stays_and_is_added_once_after_a_restart() {
    let (added, new) = ("glrt-xxxxxxxxxAdded", super::NEW);
    let gitlab = gitlab_with(&[A, B, C, added, new]);
    let mut pod = three(&gitlab, json!({}));
    let section =
        format!("[[runners]]\nname='added'\nurl='{}'\ntoken='{added}'\nexecutor='shell'", gitlab.url());
    let script = format!(
        "cat >>~/.gitlab-runner/config.toml <<END\n[session_server]\nsession_timeout=7\n{section}\nEND"
    );
    pod.set("ConfigMap", CONFIG_MAP, "pre-entrypoint-script", Some(&script));
    pod.start().wait_for_states(&["3 of 3"]);

    pod.set_secret(SECRET, "c", new).wait_for_polls(&gitlab, &[new, added]);
    assert_eq!(pod.config()["session_server"]["session_timeout"], 7);
    pod.crash().start().wait_for_polls(&gitlab, &[new, added]);
    assert_eq!(pod.runner_names(), ["a", "added", "b", "c"]);
}
