//! `runnermux check`: every diagnostic, then the runners and their budget.

use std::collections::HashMap;

use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::inputs::Inputs;
use super::terminal::{self, Outcome};
use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Finding, Id, Severity};
use crate::base::source::Location;
use crate::base::table::columns;
use crate::model::{Fleet, Runner, Share};
use crate::pipeline::Purpose;

#[derive(clap::Args)]
pub struct Arguments {
    /// How to print the result; `gitlab` is a Code Quality report
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    inputs: Inputs,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    Text,
    Json,
    Gitlab,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let mut context = Context::default();
    let mut loaded = arguments.inputs.with_purpose(Purpose::Check).searching().load(&mut context);
    // Patches and sizes show their faults only in a render.
    loaded.render_without_digests(&mut context);
    loaded.estimate_sizes(&mut context.report);
    if loaded.fleets.is_empty() && context.report.errors() == 0 {
        context.report.push(Diagnostic::general(
            Id::NoRunners,
            "the directory holds no configuration",
            "name a directory with RunnerSets, claims or a config.toml",
        ));
    }
    let findings = context.findings(Severity::Note);
    let runners =
        || loaded.fleets.iter().flat_map(|fleet| fleet.runners.iter().map(move |runner| (fleet, runner)));
    let unchecked = unchecked(&loaded.fleets);
    let stdout = match arguments.format {
        Format::Text => {
            let tables = loaded.fleets.iter().map(|fleet| table(fleet, loaded.fleets.len() > 1));
            context.secrets.mask(&tables.collect::<String>()) + &describe(&unchecked) + &summary(&findings)
        }
        Format::Json => {
            let report = json!({
                "diagnostics": findings.iter().map(finding_json).collect::<Json>(),
                "runners": runners().map(|(fleet, runner)| runner_json(fleet, runner, &context)).collect::<Json>(),
                "budgets": loaded.fleets.iter().map(budget_json).collect::<Json>(),
                "tenants": loaded.fleets.iter().flat_map(tenants_json).collect::<Json>(),
                "unchecked": unchecked.iter().map(|(id, _)| *id).collect::<Json>(),
            });
            format!("{report:#}\n")
        }
        Format::Gitlab => format!("{:#}\n", code_quality(&findings, &arguments.inputs)),
    };
    let outcome =
        Outcome::new(stdout, String::new(), terminal::has_failed(&context, arguments.inputs.strict));
    if matches!(arguments.format, Format::Json) { outcome } else { outcome.after(&context, Severity::Note) }
}

/// The checks that need more than we were given: an id for JSON, and words.
fn unchecked(fleets: &[Fleet]) -> Vec<(&'static str, &'static str)> {
    let any = |lacks: fn(&Fleet) -> bool| fleets.iter().any(|fleet| !fleet.is_standalone && lacks(fleet));
    let mut unchecked = Vec::new();
    if any(|fleet| fleet.release().is_none()) {
        unchecked.push(("chart", "the chart's variables and `runners.config`"));
    }
    if any(|fleet| fleet.release().is_none() && fleet.runner_version.is_none()) {
        unchecked.push(("version", "the version of gitlab-runner"));
    }
    if any(|fleet| fleet.release().is_none_or(|release| release.objects.is_none())) {
        unchecked.extend([("rbac", "RBAC"), ("patches", "`spec.patches`"), ("size", "the exact size")]);
    }
    unchecked
}

fn describe(unchecked: &[(&str, &str)]) -> String {
    if unchecked.is_empty() {
        return String::new();
    }
    let words: Vec<&str> = unchecked.iter().map(|(_, words)| *words).collect();
    format!("Not checked without --manifests: {}\n", words.join("; "))
}

fn summary(findings: &[Finding<'_>]) -> String {
    let count = |severity: Severity| {
        let count = findings.iter().filter(|finding| finding.diagnostic.severity() == severity).count();
        format!("{count} {}{}", severity.name(), if count == 1 { "" } else { "s" })
    };
    [Severity::Error, Severity::Warning, Severity::Note].map(count).join(", ") + "\n"
}

fn table(fleet: &Fleet, is_one_of_several: bool) -> String {
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
    let row = |runner: &Runner| {
        let namespace = runner.namespace().and_then(|name| name.as_str()).map(str::to_owned);
        let limit = runner.limit().map(|limit| limit.to_string());
        [
            runner.name.to_string(),
            runner.executor().to_owned(),
            or_dash(namespace),
            or_dash(limit),
            runner.requests().to_string(),
            runner.token.to_string(),
        ]
    };
    let heading = ["RUNNER", "EXECUTOR", "NAMESPACE", "LIMIT", "REQUESTS", "TOKEN"].map(str::to_owned);
    let rows: Vec<[String; 6]> = std::iter::once(heading).chain(fleet.runners.iter().map(row)).collect();
    let budget = match (fleet.concurrent(), fleet.jobs_per_pod(), fleet.replicas()) {
        (Some(concurrent), Some(jobs), pods @ 2..) => format!(
            "concurrent = {concurrent}; at most {jobs} jobs in each of {pods} pods, {} in all",
            jobs.saturating_mul(pods)
        ),
        (Some(concurrent), Some(jobs), _) => {
            format!("concurrent = {concurrent}; at most {jobs} jobs at a time")
        }
        _ => "`concurrent` is the chart's; pass its values or manifests to check it".to_owned(),
    };
    let title = if is_one_of_several { format!("Manager {}\n", fleet.title()) } else { String::new() };
    format!("{title}{}\nBudget: {budget}\n{}", columns(&rows, 60), tenant_table(fleet))
}

fn tenant_table(fleet: &Fleet) -> String {
    if fleet.tenants.is_empty() {
        return String::new();
    }
    let or_dash = |number: Option<i64>| number.map_or("-".to_owned(), |number| number.to_string());
    let mut rows = vec![["TENANT", "NAMESPACE", "RUNNERS", "AT MOST", "SURE OF"].map(str::to_owned)];
    for tenant in &fleet.tenants {
        let Share { runners, ceiling, guaranteed } = tenant.share(fleet);
        let of_all = fleet.concurrent().map(|all| format!(" of {all}")).unwrap_or_default();
        rows.push([
            tenant.name.to_string(),
            tenant.rules.namespace.name.as_ref().map_or("-".to_owned(), |name| name.to_string()),
            runners.to_string(),
            or_dash(ceiling) + &of_all,
            or_dash(guaranteed),
        ]);
    }
    let mut text = format!("\n{}\n", columns(&rows, 60));
    if let Some(runner) = fleet.runners.iter().find(|runner| runner.limit().is_none()) {
        text += &format!("`{}` has no `limit`, so it can take every worker.\n", runner.name.value);
    }
    text
}

fn tenants_json(fleet: &Fleet) -> impl Iterator<Item = Json> {
    fleet.tenants.iter().map(|tenant| {
        let Share { runners, ceiling, guaranteed } = tenant.share(fleet);
        json!({
            "name": &*tenant.name.value,
            "manager": fleet.name.as_deref(),
            "namespace": tenant.rules.namespace.name.as_ref().map(|name| &*name.value),
            "runners": runners,
            "maxJobs": tenant.rules.max_jobs.as_deref(),
            "ceiling": ceiling,
            "guaranteed": guaranteed,
        })
    })
}

fn runner_json(fleet: &Fleet, runner: &Runner, context: &Context) -> Json {
    let safe = |text: &str| context.secrets.mask(text);
    json!({
        "name": safe(&runner.name.value),
        "slug": safe(&runner.slug),
        "manager": fleet.name.as_deref(),
        "tenant": runner.tenant.as_deref(),
        "executor": safe(runner.executor()),
        "namespace": runner.namespace().and_then(|name| name.as_str()).map(safe),
        "limit": runner.limit(),
        "requestConcurrency": runner.requests(),
        "token": safe(&runner.token.to_string()),
    })
}

fn budget_json(fleet: &Fleet) -> Json {
    let ceiling = fleet.jobs_per_pod().map(|jobs| jobs.saturating_mul(fleet.replicas()));
    json!({"manager": fleet.name.as_deref(), "namespace": fleet.namespace.as_deref(), "concurrent": fleet.concurrent(), "replicas": fleet.replicas(), "ceiling": ceiling})
}

fn finding_json(finding: &Finding<'_>) -> Json {
    let position = finding.location.as_ref().and_then(|location| location.position);
    let runners = finding.runners();
    json!({
        "id": finding.diagnostic.id.name(),
        "severity": finding.diagnostic.severity().name(),
        "message": finding.message(),
        "file": finding.location.as_ref().map(|location| &*location.file),
        "line": position.map(|(line, _)| line),
        "column": position.map(|(_, column)| column),
        "path": finding.location.as_ref().and_then(|location| location.path.as_deref()),
        "runner": if runners.len() == 1 { runners.first() } else { None },
        "help": finding.help(),
        "related": finding.related().iter().map(place_json).collect::<Json>(),
    })
}

fn place_json(location: &Location) -> Json {
    json!({
        "file": &*location.file,
        "line": location.position.map(|(line, _)| line),
        "column": location.position.map(|(_, column)| column),
    })
}

/// GitLab compares fingerprints between branches, so one must not change when its line moves.
fn code_quality(findings: &[Finding<'_>], inputs: &Inputs) -> Json {
    let mut seen: HashMap<String, usize> = HashMap::new();
    let fallback = inputs.files.first().map_or("runnermux".into(), |path| path.to_string_lossy());
    let issue = |finding: &Finding<'_>| {
        let path = finding.location.as_ref().map_or(&*fallback, |location| &location.file);
        let identity = format!("{} {path} {}", finding.diagnostic.id.name(), finding.title());
        let repeats = *seen.entry(identity.clone()).and_modify(|count| *count += 1).or_default();
        json!({
            "description": format!("{}; {}", finding.title(), finding.help()),
            "check_name": finding.diagnostic.id.name(),
            "fingerprint": crate::base::units::hex(&Sha256::digest(format!("{identity} {repeats}"))),
            "severity": match finding.diagnostic.severity() {
                Severity::Error => "critical",
                Severity::Warning => "minor",
                Severity::Note => "info",
            },
            "location": {"path": path, "lines": {"begin": finding.location.as_ref().and_then(|location| location.position).map_or(1, |(line, _)| line)}},
        })
    };
    findings.iter().map(issue).collect()
}
