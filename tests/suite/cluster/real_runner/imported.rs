//! From plain releases to one manager, by `import --cluster`.

use serde_json::{Value, json};

use crate::cluster::release::{Release, chart, token};
use crate::support::fleet::parse_toml;
use crate::support::run;

/// The `[[runners]]` that gitlab-runner runs with, less what only `register` notes down or fills with a zero.
fn runners(release: &Release, place: &str) -> Vec<Value> {
    fn drop_zeros(value: &mut Value) {
        if let Some(table) = value.as_object_mut() {
            table.values_mut().for_each(drop_zeros);
            table.retain(|_, value| ![json!(0), json!(""), json!(false), json!({})].contains(value));
        }
    }
    let config = release.exec(place, "cat ~/.gitlab-runner/config.toml");
    let mut all = parse_toml(&config.stdout)["runners"].as_array().cloned().unwrap_or_default();
    for runner in &mut all {
        // A fleet's job pods also get labels that name their manager.
        if let Some(Value::Object(labels)) = runner.pointer_mut("/kubernetes/pod_labels") {
            labels.retain(|key, _| !key.starts_with("runnermux/"));
        }
        drop_zeros(runner);
        runner.as_object_mut().unwrap().retain(|key, _| key != "id" && !key.starts_with("token_"));
    }
    all
}

#[test]
#[ignore = "needs the test cluster and the real gitlab-runner"]
fn imported_releases_end_up_with_the_same_settings() {
    let mut release = Release::under("helm3", "imported");
    let template = release.values["runners"]["config"].as_str().unwrap().to_owned();
    release.values["concurrent"] = json!(4);
    for (name, helm_release, keys) in
        [("a", "runner", "memory_limit = \"64Mi\""), ("b", "second", "pod_labels = {team = \"b\"}")]
    {
        release.gitlab.add_runner(&token(name));
        release.set_secret(name, "runner-token", &token(name));
        release.set_secret(name, "runner-registration-token", "");
        release.values["runners"] =
            json!({"name": name, "secret": name, "config": format!("{template}    {keys}\n")});
        release.helm(&["install", helm_release, &chart(), "--values=values.json"]).ok();
        release.values["envVars"] = json!([{"name": "RUNNER_OUTPUT_LIMIT", "value": "77"}]);
    }
    let old = || {
        ["runner", "second"]
            .map(|name| runners(&release, &format!("deployment/{name}-gitlab-runner")))
            .concat()
    };
    release.wait_until("both registrations", || old().len() == 2);
    let mut before = old();
    // The one key that our pod gives every runner.
    before.iter_mut().for_each(|runner| runner["unhealthy_interval"] = json!("1m"));

    let runnermux = |arguments: &[&str]| run(release.command("runnermux").args(arguments), "").ok();
    runnermux(&["import", "--cluster", "-n=imported", "--out=new"]);
    let ours = ["--post-renderer=runnermux", "--post-renderer-args=--file=new/runnermux.yaml"];
    release.helm(&[&["upgrade", "runner", &chart(), "--values=new/values.yaml"], &ours[..]].concat()).ok();
    runnermux(&["wait", "-f=new/runnermux.yaml", "--timeout=150"]);
    let pod = release.managers().remove(0);
    assert_eq!(runners(&release, &pod), before);
    assert!(runnermux(&["plan", "-f=new", "--base-cluster", "--exit-code"]).starts_with("0 of 2 runners"));
}
