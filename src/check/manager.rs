//! The manager's own pod: how it starts and how it stops.

use super::kubernetes::{requests_over_limits, runner_labels};
use crate::base::diagnostic::{Diagnostic, Id, Report};
use crate::base::node::Node;
use crate::catalog::field_checks::check_fields;
use crate::catalog::kubernetes::Type;
use crate::input::chart::StopHook;
use crate::resolve::Plan;

/// GitLab's default timeout for a project's jobs.
const DEFAULT_JOB_SECONDS: i64 = 3600;

pub fn fleet(plan: &Plan, report: &mut Report) {
    runner_labels(&plan.global, report);
    for (field, of) in
        [("manager.resources", "ResourceRequirements"), ("manager.securityContext", "SecurityContext")]
    {
        plan.spec
            .at(field)
            .into_iter()
            .for_each(|value| check_fields(value, Type(of), Id::InvalidField, report));
    }
    if plan.spec.at("manager.resources").is_some() {
        plan.manager_container()
            .get("resources")
            .into_iter()
            .for_each(|resources| requests_over_limits(resources, report));
    }
    if let Some(wanted) = plan
        .spec
        .at("registration.minReady")
        .filter(|wanted| wanted.as_int() > Some(plan.runners.len() as i64) && !plan.runners.is_empty())
    {
        report.add(
            Id::InvalidField,
            wanted.place(),
            format!(
                "`minReady` is more than the {} runners, so the pod would never be ready",
                plan.runners.len()
            ),
            "lower it, or write `all`",
        );
    }
    grace_period(plan, report);

    let Some(release) = plan.release() else { return };
    if let Some(script) =
        release.pre_entrypoint_script.as_ref().filter(|script| edits_config(script.as_str().unwrap_or("")))
    {
        report.add(
            Id::ScriptEditsConfig,
            script.key_place(),
            "`pre-entrypoint-script` edits config.toml",
            "say the same in `defaults` or `global`, and a credential in `secrets`",
        );
    }
    if let StopHook::Own(hook) = &release.stop_hook
        && hook
            .items_at("exec.command")
            .iter()
            .filter_map(Node::as_str)
            .any(|word| word.contains("unregister"))
    {
        report.add(Id::HookUnregisters, hook.key_place(), "your `preStop` hook unregisters runners", "remove the chart's `deploymentLifecycle.preStop`; runnermux's hook deletes only the runners that the pod registered");
    }
    for runner in plan.runners.iter().filter(|runner| {
        runner.fields.is_true("jobs.webTerminal") && plan.global.at("session_server.listen_address").is_none()
    }) {
        let Some(wanted) = runner.fields.at("jobs.webTerminal") else { continue };
        report.runner = Some(runner.name.clone());
        let help = "set the chart's `sessionServer.enabled`, with one replica; it holds for all of the manager's runners";
        report.add(
            Id::WebTerminal,
            wanted.place(),
            format!("`{}` needs the session server, which is off", wanted.field_name("jobs.webTerminal")),
            help,
        );
    }
    report.runner = None;
}

fn grace_period(plan: &Plan, report: &mut Report) {
    let grace = plan
        .spec
        .at("manager.terminationGracePeriodSeconds")
        .or_else(|| plan.release()?.grace_period.as_ref());
    let Some((node, seconds)) = grace.and_then(|node| Some((node, node.as_int()?))) else { return };
    let longest = plan.runners.iter().map(|runner| {
        let timeouts =
            ["jobs.timeout", "gitlab.maximumTimeout"].into_iter().filter_map(|field| runner.fields.at(field));
        let shortest = timeouts
            .filter_map(|timeout| Some((timeout.as_int().filter(|seconds| *seconds > 0)?, timeout.place())))
            .min();
        shortest.unwrap_or((DEFAULT_JOB_SECONDS, Default::default()))
    });
    if let Some((longest, place)) = longest.max().filter(|(longest, _)| *longest > seconds) {
        let message = format!("a stopping manager waits {seconds} s, and a job may run for {longest} s");
        let help = format!(
            "raise `terminationGracePeriodSeconds` to {longest}, or give the runners a shorter `jobs.timeout`"
        );
        report.push(
            Diagnostic::new(Id::ShortGracePeriod, node.place(), message, help).also(place, "the longest job"),
        );
    }
}

/// Whether a line of the script writes to config.toml, named outright or through a variable.
fn edits_config(script: &str) -> bool {
    let lines = || script.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let assigned = lines()
        .filter(|line| line.contains("config.toml"))
        .filter_map(|line| line.trim_start_matches("export ").split_once('='));
    let variables = assigned
        .filter(|(name, _)| crate::base::secrets::is_variable_name(name))
        .flat_map(|(name, _)| [format!("${name}"), format!("${{{name}}}")]);
    let names: Vec<String> =
        variables.chain(["config.toml".to_owned(), "CONFIG_FILE".to_owned()]).take(100).collect();
    let is_config = |text: &str| names.iter().any(|name| text.contains(name));
    script.replace("\\\n", " ").lines().filter(|line| !line.trim_start().starts_with('#')).any(|line| {
        let words: Vec<&str> = line.split_whitespace().collect();
        let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
        let in_place = has(&["sed", "perl", "yq"])
            && words.iter().any(|word| {
                word.starts_with("--in-place")
                    || word.starts_with('-') && word.len() < 8 && word.contains('i')
            });
        let redirected =
            line.split('>').skip(1).filter_map(|target| target.split_whitespace().next()).any(is_config);
        let copied = has(&["cp", "mv", "tee"])
            && words.iter().rev().find(|word| !word.contains(['>', '<'])).is_some_and(|word| is_config(word));
        redirected || copied || (in_place && is_config(line))
    })
}
