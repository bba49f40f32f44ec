//! Under default settings, no runner, limit or token is lost in silence.

mod access;
mod claims;
mod input;
mod keys;
mod manager;
mod terminal;

use crate::support::fleet::*;
use crate::support::{Output, Sandbox};

/// The ids of the errors of a run that must have been refused.
#[track_caller]
fn errors(output: Output) -> Vec<String> {
    let message = output.refused();
    let ids =
        message.lines().filter_map(|line| Some(line.strip_prefix("error[")?.split_once(']')?.0.to_owned()));
    ids.collect()
}

/// Also that `ignore` does not get round the error, and that `allow` does exactly if the message says so.
#[track_caller]
fn assert_refused_on(chart: &str, spec: &str, id: &str, can_be_allowed: bool) {
    let output = with_spec(&[], spec, chart);
    assert_eq!(output.stderr.contains("`spec.allow`"), can_be_allowed, "{spec}\n{}", output.stderr);
    assert_eq!(errors(output), [id], "{spec}");
    with_spec(&[], &format!("{spec}\nignore: [{id}]"), chart).refused();
    let allowed = with_spec(&[], &format!("{spec}\nallow: [{id}]"), chart);
    assert_eq!(allowed.code == 0, can_be_allowed, "{spec}\n{}", allowed.stderr);
    assert!(!can_be_allowed || !allowed.stderr.contains(&format!("[{id}]")), "{}", allowed.stderr);
}

#[track_caller]
fn assert_refused(spec: &str, id: &str) {
    assert_refused_on(&chart(), spec, id, false);
}

#[track_caller]
fn assert_needs_allow(spec: &str, id: &str) {
    assert_refused_on(&chart(), spec, id, true);
}

/// A fleet whose first runner has these fields.
fn fleet_with(fields: &str) -> String {
    format!("runners: [{{name: a, {fields}}}, {{name: b}}]")
}

fn stock(config: &str) -> Output {
    Sandbox::new().runnermux(&[], chart_with_config(&format!("[[runners]]\n{config}\n")))
}

#[test]
fn allow_lists_only_the_errors_that_say_so_and_adds_up_over_files() {
    for id in ["wrong-type", "unknown-key", "unmovable-secret", "enforced-bypass", "no-such-id"] {
        assert_eq!(
            errors(with_spec(&[], &format!("runners: [{{name: a}}]\nallow: [{id}]"), &chart())),
            ["invalid-field"]
        );
    }
    let both = "runners: [{name: a, config: {executor: shell}}, {name: b, config: {kubernetes: {service_account: runner-gitlab-runner}}}]";
    let files = [set(both), set("allow: [shell-executor]"), set("allow: [manager-account]")].join("---\n");
    Sandbox::new().write("set.yaml", files).runnermux(&["--strict", "-f", "set.yaml"], chart()).ok();
}
