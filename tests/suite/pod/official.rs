//! What only the official chart's output can show: its old versions, and the umbrella chart.

use rustix::process::Signal;
use serde_json::json;

use super::rig::{Chart, Pod, Shell};
use super::stock::{REGISTER, assert_same_without_us};
use super::{A, B, CONFIG_MAP, SECRET, gitlab_with, registering, render};

super::tokens::variants! {
    chart_0_30: Official("chart-0.30.0-default.yaml"), BusyBox, AsCharted;
    chart_0_64: Official("chart-0.64.1-default.yaml"), Dash, AsCharted;
    chart_0_92: Official("chart-0.92.0-default.yaml"), BusyBox, AsCharted;
    umbrella: Official("umbrella-9.10.0-default.yaml"), BusyBox, AsCharted;
    root_on_chart_0_26: Official("chart-0.26.0-default.yaml"), Dash, Root;
}

#[test]
#[ignore = "needs bubblewrap"]
fn old_charts_register_as_without_us_and_delete_nothing() {
    let files = [
        "chart-0.26.0-default.yaml",
        "chart-0.30.0-default.yaml",
        "chart-0.52.0-default.yaml",
        "chart-0.64.1-default.yaml",
    ];
    for file in files {
        assert_same_without_us(|gitlab| Chart::Official(file).with(gitlab), ["", REGISTER], &[]);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_stop_during_registration_ends_a_container_without_an_init_process() {
    super::stopping::stop_during_registration(
        Chart::Official("chart-0.30.0-default.yaml"),
        Shell::BusyBox,
        Signal::QUIT,
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_umbrella_chart_registers_as_without_us() {
    let runner = assert_same_without_us(
        |gitlab| Chart::Official("umbrella-9.10.0-default.yaml").with(gitlab),
        ["", REGISTER],
        &[],
    );
    assert_eq!(runner["cache"]["s3"]["SecretKey"], "secret");
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_old_register_gets_the_url_and_the_executor_without_the_template() {
    let (of_the_pod, own) = (gitlab_with(&[B]), gitlab_with(&[A]));
    let runners = json!([{"name": "a", "config": {"url": own.url(), "executor": "shell"}}, {"name": "b"}]);
    let rendered =
        render(&Chart::Official("chart-0.30.0-default.yaml").with(&of_the_pod), json!({"runners": runners}));
    let mut pod = registering(Pod::new(&rendered));
    // Its gitlab-runner 14.0 needs both before it reads the template, which the stand-in does first.
    pod.set("ConfigMap", CONFIG_MAP, "config.template.a.toml", Some("[[runners]]\n"));
    pod.set_secret(SECRET, "a", A).set_secret(SECRET, "b", B).start();
    pod.wait_for_polls(&own, &[A]);
    pod.wait_for_polls(&of_the_pod, &[B]);
    assert_eq!([&pod.runner("a")["executor"], &pod.runner("b")["executor"]], ["shell", "kubernetes"]);
}
