//! `runnermux explain`: each final setting with its origin, or the pod that a job would get.

use super::load::{self, Inputs};
use super::terminal::{self, Outcome};
use crate::diagnostic::{Diagnostic, Id, Report, Result, suggest};
use crate::node::{Node, table};
use crate::plan::{PatchOrigin, Plan, Runner, Token, job_pod};
use crate::schema::{flags, keys};
use crate::secrecy::{self, MASK};
use crate::source::Span;
use crate::{toml, units, yaml};

const WIDEST_SETTING: usize = 72;

#[derive(clap::Args)]
pub struct Arguments {
    /// A runner's name or slug [default: every runner]
    runner: Option<String>,
    /// Print the pod that a job would get
    #[arg(long)]
    pod: bool,
    #[command(flatten)]
    inputs: Inputs,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let mut report = Report::default();
    let loaded = load::load(&arguments.inputs, &mut report);
    let output = (report.errors() == 0)
        .then(|| explain(arguments, &loaded.plans, &report))
        .and_then(|output| report.keep(output));
    terminal::leave_behind(loaded);
    Outcome::of(&report, arguments.inputs.strict, output.map(|text| report.secrets.scrub(&text)))
}

fn explain(arguments: &Arguments, plans: &[Plan], report: &Report) -> Result<String> {
    let wanted = arguments.runner.as_deref();
    let is_wanted = |runner: &&Runner| wanted.is_none_or(|name| units::slug(name) == runner.slug);
    let mut out = String::new();
    for plan in plans.iter().filter(|plan| plan.runners.iter().any(|runner| is_wanted(&runner))) {
        if !arguments.pod {
            let mut page = Page { report, rows: Vec::new() };
            page.settings("", &plan.global);
            for field in ["manager", "registration", "storage", "rbac", "allowedNamespaces"] {
                plan.spec.get(field).into_iter().for_each(|value| page.settings(field, value));
            }
            out += &page.finish(&format!("manager {}", plan.describe()));
        }
        for runner in plan.runners.iter().filter(is_wanted) {
            match arguments.pod {
                true if wanted.is_none() && runner.executor() != "kubernetes" => {}
                true => out += &pod(runner)?,
                false => out += &settings(runner, plan, report),
            }
        }
    }
    if !out.is_empty() {
        return Ok(out.trim_end().to_owned() + "\n");
    }
    let names = plans.iter().flat_map(|plan| &plan.runners).map(|runner| &*runner.name);
    let message = wanted.map_or("there is no runner to explain".to_owned(), |name| {
        format!("no enabled runner is called `{name}`")
    });
    Err(Diagnostic::general(
        Id::NoRunners,
        message,
        suggest(wanted.unwrap_or(""), names, "`runnermux check` lists the runners"),
    ))
}

struct Page<'a> {
    report: &'a Report,
    rows: Vec<[String; 2]>,
}

impl Page<'_> {
    fn place(&self, span: Span) -> String {
        self.report.sources.locate(span).map_or("default".to_owned(), |location| location.without_column())
    }

    fn origin(&self, node: &Node) -> String {
        let through = node.field_name("");
        let through = if keys::by_variable(through).is_some() {
            format!(" (the pod's {through})")
        } else if through.is_empty() {
            String::new()
        } else {
            format!(" ({through})")
        };
        self.place(node.key_place()) + &through
    }

    fn row(&mut self, setting: String, origin: String) {
        self.rows.push([format!("  {setting}"), format!("# {origin}")]);
    }

    /// A row for each value, and for each item of a list that merges.
    fn settings(&mut self, path: &str, node: &Node) {
        self.masked(path, "", node, &secrecy::mask_tree(node, ""));
    }

    fn masked(&mut self, path: &str, key: &str, node: &Node, shown: &Node) {
        if node.is_map() {
            let mut entries: Vec<_> = node.entries().zip(shown.entries()).collect();
            entries.sort_by_key(|((name, _), _)| crate::node::key_order(name));
            for ((name, child), (_, shown)) in entries {
                self.masked(
                    &format!("{path}{}{}", if path.is_empty() { "" } else { "." }, toml::key(name)),
                    name,
                    child,
                    shown,
                );
            }
        } else if key == "environment" && node.is_list() || node.items().iter().any(Node::is_map) {
            for (index, (item, shown)) in node.items().iter().zip(shown.items()).enumerate() {
                self.masked(&format!("{path}[{index}]"), key, item, shown);
            }
        } else if !node.is_null() {
            let weaker =
                std::iter::successors(Some(node), |node| node.extra.as_ref()?.overrode.as_ref()).skip(1);
            let hides = shown.as_str() == Some(MASK);
            let overrode = |old: &Node| {
                format!(
                    "; overrides {} from {}",
                    if hides { MASK.to_owned() } else { toml::inline(&secrecy::mask_tree(old, key)) },
                    self.origin(old)
                )
            };
            let origin = self.origin(node) + &weaker.map(overrode).collect::<String>();
            self.row(format!("{path} = {}", toml::inline(shown)), origin);
        }
    }

    fn finish(self, title: &str) -> String {
        format!(
            "{}\n{}\n",
            title.trim_end().replace(char::is_control, " "),
            terminal::columns(&self.rows, WIDEST_SETTING)
        )
    }
}

fn settings(runner: &Runner, plan: &Plan, report: &Report) -> String {
    let mut page = Page { report, rows: Vec::new() };
    page.row(
        format!("token: {}", runner.token),
        page.place(runner.token.stored().map_or(runner.span, |stored| stored.span)),
    );
    let call = plan.release().map(|release| &release.register);
    if plan.is_stock {
        let name = plan
            .registered_name(runner)
            .map_or("the pod's RUNNER_NAME, or else its host name".to_owned(), |name| {
                toml::inline(&name.into())
            });
        page.row(
            format!("name: {name}"),
            page.place(call.and_then(|call| call.name.as_ref()).map_or(runner.span, Node::place)),
        );
    }
    for (variable, value) in call
        .iter()
        .flat_map(|call| &call.server)
        .filter(|_| matches!(runner.token, Token::Chart | Token::Registration(_)))
    {
        page.row(format!("{variable}={value}"), "the chart's script, for a registration token".to_owned());
    }
    page.settings("", &runner.config);
    for (key, variable) in plan.hidden_settings().filter(|(key, _)| !runner.unset.contains(key.variable)) {
        page.row(format!("{}: from the pod's {}", key.short_path(), key.variable), page.place(variable.span));
    }
    for secret in &runner.secrets {
        page.row(
            format!("{}: from the Secret {}", secret.destination, secret.stored),
            page.place(secret.stored.span),
        );
    }
    for field in ["gitlab", "jobs"] {
        runner.fields.get(field).into_iter().for_each(|value| page.settings(field, value));
    }
    page.finish(&format!("runner {}", runner.name))
}

fn pod(runner: &Runner) -> Result<String> {
    if runner.executor() != "kubernetes" {
        return Err(Diagnostic::new(
            Id::InvalidField,
            runner.span,
            format!("the `{}` executor makes no pod", runner.executor()),
            "leave `--pod` out",
        ));
    }
    let kubernetes = runner.kubernetes().cloned().unwrap_or_default();
    let patches = if runner.flag(flags::POD_SPEC) { &runner.patches[..] } else { &[] };
    let failed = |(span, message)| {
        Diagnostic::new(
            Id::BadPodPatch,
            span,
            message,
            "the patch may need something that only a job's pod has; prefer a strategic patch",
        )
    };
    let body = job_pod::patched(&with_stand_ins(&kubernetes, ""), patches, 0).map_err(failed)?;

    let mut pod = table! { "apiVersion" => "v1", "kind" => "Pod", "metadata" => table! { "generateName" => "runner-" } };
    pod.child("metadata")
        .map_mut()
        .extend(body.entries_at("metadata").map(|(key, value)| (key.clone(), value.clone())));
    pod.set("spec", body.get("spec").cloned().unwrap_or_default());

    let mut notes = vec![
        "the pod's name, its own labels, and each container's command and variables".to_owned(),
        "the build container's image, if the job names one, and any service containers".to_owned(),
        "each value shown as `job-variable`, and the images `job-image` and `gitlab-runner-helper`"
            .to_owned(),
    ];
    let overwrites = kubernetes.entries().filter(|(key, value)| {
        key.contains("_overwrite_") && !value.is_empty() && value.as_bool() != Some(false)
    });
    notes.extend(
        overwrites
            .map(|(key, _)| format!("`{}`, within `{key}`", key.split("_overwrite_").next().unwrap_or(""))),
    );
    notes.extend(
        patches
            .iter()
            .filter(|patch| patch.body.is_none() && patch.origin == PatchOrigin::HandWritten)
            .map(|_| "a patch from `patch_path`, which is not applied here".to_owned()),
    );
    let notes: String =
        notes.iter().map(|note| format!("#   - {}\n", note.replace(char::is_control, " "))).collect();
    Ok(format!(
        "---\n# The pod of a job on the runner `{}`. Only a job decides:\n{notes}{}",
        runner.slug,
        yaml::to_string(&secrecy::mask_tree(&pod, ""))
    ))
}

/// The keys with a word in place of each job variable, so that the pod is valid as it stands.
fn with_stand_ins(node: &Node, key: &str) -> Node {
    let mut shown = node.clone();
    if let Some(text) = node.as_str().filter(|text| units::is_opaque(text) && key != "command") {
        shown = if text.starts_with('/') { "/job-variable" } else { "job-variable" }.into();
    } else if node.is_map() {
        shown.map_mut().iter_mut().for_each(|(key, value)| *value = with_stand_ins(value, key));
    } else if node.is_list() {
        shown.list_mut().iter_mut().for_each(|item| *item = with_stand_ins(item, key));
    }
    shown
}
