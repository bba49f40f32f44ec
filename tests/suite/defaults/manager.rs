//! The manager keeps running through a change, outlasts its jobs, and keeps its runners.

use super::*;

fn grace_period(spec: &str, chart: &str) -> serde_json::Value {
    Rendered::of(with_spec(&[], spec, chart)).pod()["spec"]["terminationGracePeriodSeconds"].clone()
}

#[test]
fn a_fleet_is_live_and_a_stock_release_is_not() {
    assert_eq!(render("runners: [{name: a}]").pod(), render(&fleet_with("config: {limit: 2}")).pod());
    let [first, second] = ["limit = 1", "limit = 2"].map(|line| Rendered::of(stock(line)));
    assert_ne!(first.checksum(), second.checksum());
    assert!(first.pod()["metadata"]["annotations"]["checksum/configmap"].is_string());
}

#[test]
fn the_grace_period_covers_the_longest_timeout() {
    for (fields, seconds) in [
        ("jobs: {timeout: 14400}", 14400),
        ("jobs: {timeout: 600}", 3600),
        ("gitlab: {group: 1, maximumTimeout: 7200}", 7200),
        ("gitlab: {group: 1, maximumTimeout: 7200}, jobs: {timeout: 9000}", 7200),
        ("pod: {spec: {activeDeadlineSeconds: 5000}}", 5000),
    ] {
        assert_eq!(grace_period(&fleet_with(fields), &chart()), seconds, "{fields}");
        assert_eq!(render(&fleet_with(fields)).stderr, "");
    }
    let long = fleet_with("jobs: {timeout: 14400}");
    assert!(with_spec(&["export"], &long, &chart()).ok().contains("terminationGracePeriodSeconds: 14400"));
    let old_chart = chart().replace("      terminationGracePeriodSeconds: 3600\n", "");
    assert_eq!(grace_period("runners: [{name: a}]", &old_chart), 3600);
    assert!(Rendered::of(Sandbox::new().runnermux(&[], &old_chart)).stderr.contains("waits 30 s"));
}

#[test]
fn a_grace_period_that_the_user_set_stays() {
    let long = fleet_with("jobs: {timeout: 14400}");
    let own = format!("{long}\nmanager: {{terminationGracePeriodSeconds: 3600}}");
    assert_eq!(grace_period(&own, &chart()), 3600);
    assert!(render(&own).stderr.contains("warning[short-grace-period]"));
    assert_eq!(
        grace_period(&long, &chart().replace("GracePeriodSeconds: 3600", "GracePeriodSeconds: 900")),
        900
    );
}

#[test]
fn the_runner_of_the_charts_own_token_is_not_dropped() {
    let name = "runner-tokens";
    let volume = format!(
        "{{name: t, projected: {{sources: [{{secret: {{name: {name}, items: [{{key: runner-token, path: runner-token}}]}}}}]}}}}"
    );
    let chart = chart().replace("      volumes:\n", &format!("      volumes:\n        - {volume}\n"));
    let secret = format!(
        "---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {name}, namespace: ci}}\ndata: {{runner-token: Z2xydC1h}}\n"
    );
    assert_refused_on(&(chart.clone() + &secret), "runners: [{name: a}]", "chart-token-unused", true);
    with_spec(&[], "runners: [{name: a, token: {key: runner-token}}]", &(chart.clone() + &secret)).ok();
    // A Secret of the user's own may hold nothing under that key.
    with_spec(&[], "runners: [{name: a}]", &chart).ok();
}

#[test]
fn a_stop_hook_that_would_delete_the_runners_is_refused() {
    let own = chart().replace("--all-runners", "--all-runners=true");
    assert_refused_on(&own, "runners: [{name: a}]", "hook-unregisters", true);
    Sandbox::new().runnermux(&[], &own).ok();
}
