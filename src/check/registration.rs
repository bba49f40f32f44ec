//! What `gitlab-runner register` needs and drops, and the settings that live in GitLab.

use crate::base::diagnostic::{Id, Report};
use crate::base::node::Node;
use crate::base::units;
use crate::catalog::keys::Kind;
use crate::resolve::{Plan, Runner, Token};

/// Each executor's table, and the executors for which `register` keeps it.
const EXECUTOR_TABLES: [(&str, &[&str]); 7] = [
    ("kubernetes", &["kubernetes"]),
    (
        "docker",
        &[
            "docker",
            "docker-windows",
            "docker+machine",
            "docker-autoscaler",
            "docker-ssh",
            "docker-ssh+machine",
        ],
    ),
    ("machine", &["docker+machine", "docker-ssh+machine"]),
    ("ssh", &["ssh", "parallels", "virtualbox", "docker-ssh", "docker-ssh+machine"]),
    ("parallels", &["parallels"]),
    ("virtualbox", &["virtualbox"]),
    ("custom", &["custom"]),
];
const DROPPED_IF_ZERO: [&str; 3] = [
    "kubernetes.pod_termination_grace_period_seconds",
    "kubernetes.cleanup_resources_timeout",
    "unhealthy_interval",
];
const MOST_TAGS: usize = 50;
const LONGEST_TEXT: usize = 1024;

pub fn fleet(plan: &Plan, report: &mut Report) {
    let uses_them =
        plan.runners.iter().any(|runner| matches!(runner.token, Token::Chart | Token::Registration(_)));
    let tags = plan
        .release()
        .and_then(|release| release.variable("RUNNER_TAG_LIST")?.get("value"))
        .filter(|tags| !tags.is_empty());
    if let Some(tags) = tags.filter(|_| !uses_them) {
        report.add(
            Id::IgnoredGitlabSettings,
            tags.place(),
            "the chart's `runners.tags` reach no runner",
            "set the tags in GitLab, or manage the runners with `sync`, and remove the value",
        );
    }
}

pub fn runner(runner: &Runner, plan: &Plan, report: &mut Report) {
    dropped(runner, report);
    if !plan.is_standalone() {
        needed(runner, plan, report);
    }
    let Some(gitlab) = runner.fields.get("gitlab") else { return };
    if matches!(runner.token, Token::Supplied(_) | Token::Variable(_)) {
        let mut given = gitlab
            .entries()
            .filter(|(name, value)| &***name != "instance" && !(value.is_list() && value.is_empty()));
        if let Some((name, value)) = given.next() {
            let help = "set them in GitLab, or give a group, project or instance in place of the token, and run `runnermux sync`";
            let more = if given.next().is_some() { " and the settings beside it" } else { "" };
            report.add(
                Id::IgnoredGitlabSettings,
                value.key_place(),
                format!(
                    "a runner with its own token cannot carry `{}`{more}",
                    value.field_name(&format!("gitlab.{name}"))
                ),
                help,
            );
        }
    } else {
        gitlab_settings(gitlab, report);
    }
}

fn dropped(runner: &Runner, report: &mut Report) {
    if let Some(referees) = runner.config.get("referees").filter(|referees| !referees.is_empty()) {
        report.add(
            Id::DroppedKey,
            referees.key_place(),
            "`referees` does not survive registration",
            "remove it",
        );
    }
    for path in DROPPED_IF_ZERO {
        if let Some(zero) = runner.config.at(path).filter(|value| {
            value.as_int() == Some(0) || value.as_str().and_then(units::duration) == Some(0.0)
        }) {
            report.add(
                Id::DroppedKey,
                zero.place(),
                format!("a zero `{path}` does not survive registration, so the default applies"),
                "give the smallest value above zero",
            );
        }
    }
    // A table that all runners inherit is simply not for this one.
    let Some(executor) = runner.config.str_at("executor").filter(|name| !units::is_opaque(name)) else {
        return;
    };
    for (table, _) in EXECUTOR_TABLES.iter().filter(|(_, executors)| !executors.contains(&executor)) {
        for written in runner
            .own
            .iter()
            .filter_map(|config| config.get(table))
            .filter(|written| !written.is_empty() && is_executor(executor))
        {
            report.add(
                Id::DroppedKey,
                written.key_place(),
                format!("`{table}` is not a table of the `{executor}` executor"),
                "remove it, or set `executor`",
            );
        }
    }
}

fn is_executor(name: &str) -> bool {
    crate::catalog::keys::runner().child("executor").is_some_and(|key| key.choices().contains(&name))
}

fn needed(runner: &Runner, plan: &Plan, report: &mut Report) {
    let config = &runner.config;
    if let Some(url) = config.get("url").filter(|url| {
        url.as_str().is_some_and(|url| !url.is_empty() && !url.contains("://") && !units::is_opaque(url))
    }) {
        report.add(Id::BadUrl, url.place(), "GitLab's URL has no scheme", "begin it with `https://`");
    }
    let Some(release) = plan.release().filter(|release| release.objects.is_some()) else { return };
    if let Token::Variable(name) = &runner.token
        && let Some(text) = name.as_str().filter(|text| {
            *text != "CI_SERVER_TOKEN" && release.variable(text).is_none() && !release.has_unseen_variables()
        })
    {
        report.add(
            Id::MissingKey,
            name.span,
            format!("the pod has no variable `{text}` for the token"),
            "write `token: {secret: NAME, key: KEY}` among the runner's fields",
        );
    }
    for (key, variable) in plan.hidden_settings().filter(|(key, _)| {
        runner.unset.contains(key.variable) && (key.name == "environment" || matches!(key.kind, Kind::Map(_)))
    }) {
        let message = format!(
            "the pod's {} cannot be read here, so `{}` replaces it instead of merging with it",
            key.variable,
            key.short_path()
        );
        report.add(
            Id::NotCarriedOver,
            variable.span,
            message,
            "move its entries to `defaults`, and remove the variable",
        );
    }
    let mut needs = vec![("url", "CI_SERVER_URL"), ("executor", "RUNNER_EXECUTOR")];
    needs.extend(runner.executor().starts_with("docker").then_some(("docker.image", "DOCKER_IMAGE")));
    for (key, variable) in needs.into_iter().filter(|(key, _)| config.at(key).is_none_or(Node::is_empty)) {
        let is_from_secret = runner.secrets.iter().any(|secret| secret.destination.to_string() == key);
        let may_be_in_pod = release.has_unseen_variables()
            || release.variable(variable).is_some_and(|variable| variable.get("valueFrom").is_some());
        if !is_from_secret && (runner.unset.contains(variable) || !may_be_in_pod) {
            report.add(
                Id::MissingKey,
                runner.span,
                format!("nothing gives `{key}`"),
                format!("set `config.{key}`"),
            );
        }
    }
}

fn gitlab_settings(gitlab: &Node, report: &mut Report) {
    let mut refuse = |node: &Node, field: &str, fault: &str, help: &str| {
        report.add(
            Id::BadGitlabSettings,
            node.place(),
            format!("`{}` {fault}", node.field_name(&format!("gitlab.{field}"))),
            help,
        );
    };
    if let Some(tags) = gitlab.get("tags") {
        if tags.items().len() > MOST_TAGS {
            refuse(tags, "tags", "holds more than 50 tags", "remove some");
        }
        if tags.items().iter().filter_map(Node::as_str).any(|tag| tag.contains(',') || tag.trim().is_empty())
        {
            refuse(
                tags,
                "tags",
                "holds a tag that is empty or has a comma",
                "make each tag an item of its own",
            );
        }
    }
    if let Some(untagged) = gitlab
        .get("runUntagged")
        .filter(|untagged| untagged.as_bool() == Some(false) && gitlab.items_at("tags").is_empty())
    {
        refuse(
            untagged,
            "runUntagged",
            "is false and there are no tags, so no job matches",
            "add a tag, or let the runner take untagged jobs",
        );
    }
    if let Some(timeout) = gitlab
        .get("maximumTimeout")
        .filter(|timeout| timeout.as_int().is_some_and(|seconds| (1..600).contains(&seconds)))
    {
        refuse(
            timeout,
            "maximumTimeout",
            "is below 600 seconds",
            "raise it; `jobs.timeout` can end a job sooner",
        );
    }
    for field in ["description", "note"] {
        if let Some(text) = gitlab
            .get(field)
            .filter(|text| text.as_str().is_some_and(|text| text.chars().count() > LONGEST_TEXT))
        {
            refuse(text, field, "is longer than 1,024 characters", "shorten it");
        }
    }
}
