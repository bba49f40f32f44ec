//! `runnermux doctor`: gather what the cluster and GitLab know of each runner, and have it judged.

mod deployed;
mod print;

use jiff::Timestamp;

use super::findings::{self, Format, Printout};
use super::gitlab_flags::{self, GitLabFlags};
use super::inputs::Inputs;
use super::subject::{self, ClusterFlags, Subject};
use super::surroundings;
use super::terminal::Outcome;
use crate::base::context::Context;
use crate::base::diagnostic::suggest;
use crate::base::url::GitLabUrl;
use crate::base::workers::Workers;
use crate::cluster::doctor::diagnosis::Diagnosis;
use crate::cluster::doctor::facts::{Credential, Examined};
use crate::cluster::doctor::gather::Examiner;
use crate::cluster::doctor::job::Job;
use crate::cluster::doctor::judge::Judge;
use crate::cluster::doctor::{roles, tenants};
use crate::cluster::finding::{Finding, Id};
use crate::cluster::kubectl::Kubectl;
use crate::cluster::lookup::Lookup;
use crate::cluster::manager::Manager;
use crate::gitlab::http::Client;
use crate::model::in_gitlab::{InGitLab, JobFilter, split_tags};
use crate::model::{Runner, TokenSource};

const RIGHTS: &str = "in the manager's namespace, `doctor` needs at least `get` and `list` on deployments, `get` on configmaps \
    and `list` on pods; it names any further right as it misses it";
const CALLS_AT_A_TIME: usize = 8;

#[derive(clap::Args)]
pub struct Arguments {
    /// Look at this runner only
    runner: Option<String>,
    /// Say which runners would take a job with these tags; '' is a job without tags
    #[arg(long, value_name = "A,B")]
    tags: Option<Vec<String>>,
    /// The job of `--tags` is for a protected branch or tag
    #[arg(long)]
    protected: bool,
    /// How to print the result
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    cluster: ClusterFlags,
    /// GitLab's address, used if there is an access token. That token is sent nowhere else
    #[arg(long, value_name = "URL", env = "CI_SERVER_URL", hide_env_values = true, help_heading = "GitLab")]
    gitlab_url: Option<String>,
    #[command(flatten, next_help_heading = "GitLab")]
    gitlab: GitLabFlags,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let mut context = Context::default();
    match arguments.cluster.subjects(&arguments.inputs, &mut context) {
        Ok(subjects) => findings::finish(examine_all(arguments, &subjects), arguments.format, &context),
        Err(outcome) => outcome,
    }
}

fn examine_all(arguments: &Arguments, subjects: &[Subject]) -> Result<Printout, String> {
    let kubectl = arguments.cluster.kubectl();
    let doctor = Doctor {
        kubectl: &kubectl,
        workers: surroundings::workers(CALLS_AT_A_TIME),
        gitlab: GitLab::connect(arguments)?,
        only: arguments.runner.as_deref(),
    };
    let mut lookups = Vec::new();
    for subject in subjects {
        match kubectl
            .find_manager(&subject.target)
            .map_err(|failure| subject::cannot_ask(&failure, RIGHTS))?
        {
            Lookup::Found(manager) => lookups.push((subject, Ok(manager))),
            Lookup::Absent(finding) => lookups.push((subject, Err(finding))),
            Lookup::Ambiguous(names) => return Err(subject::ambiguous(&names)),
        }
    }
    if let Some(wanted) = doctor.only {
        keep_managers_of(wanted, &mut lookups)?;
    }
    let mut diagnoses = Vec::new();
    for (subject, lookup) in lookups {
        diagnoses.push(match lookup {
            Ok(manager) => doctor.examine(subject, *manager),
            Err(absence) => doctor.examine_absence(subject, absence),
        });
    }
    let mut job = None;
    if arguments.tags.is_some() || arguments.protected {
        let tags = split_tags(arguments.tags.iter().flatten().map(String::as_str));
        job = Some(Job { tags, protected: arguments.protected });
    }
    if let Some(job) = &job {
        job.offer(&mut diagnoses);
    }
    let gitlab = match (&doctor.gitlab, arguments.gitlab.has_token()) {
        (Some(_), _) => None,
        (None, true) => Some("GitLab was not asked: pass --gitlab-url."),
        (None, false) => {
            Some("GitLab was not asked: pass --gitlab-url, with an access token in GITLAB_TOKEN.")
        }
    };
    Ok(print::printout(&diagnoses, job.as_ref(), gitlab))
}

/// The runners that the files name. With none, the chart's one runner stands in their fleet.
fn declared(subject: &Subject) -> &[Runner] {
    subject.fleet.as_ref().filter(|fleet| !fleet.is_stock).map_or(&[], |fleet| &fleet.runners)
}

/// Leaves the managers that have this runner, deployed or in the files, and those that are absent.
fn keep_managers_of(
    wanted: &str,
    lookups: &mut Vec<(&Subject, Result<Box<Manager>, Finding>)>,
) -> Result<(), String> {
    let mut all_names = std::collections::BTreeSet::new();
    lookups.retain(|(subject, lookup)| {
        let Ok(manager) = lookup else { return true };
        let deployed = manager.settings.runners.iter().map(|runner| (runner.name.as_str(), &runner.slug));
        let in_files = declared(subject).iter().map(|runner| (&*runner.name.value, &runner.slug));
        let names: Vec<_> = deployed.chain(in_files).collect();
        all_names.extend(names.iter().map(|(name, _)| (*name).to_owned()));
        let mut left_out =
            subject.fleet.iter().flat_map(|fleet| &fleet.tenants).flat_map(|tenant| &tenant.left_out);
        names.iter().any(|(name, slug)| *name == wanted || *slug == wanted)
            || left_out.any(|claim| claim.runner.as_deref() == Some(wanted))
    });
    if lookups.is_empty() {
        let help =
            suggest(wanted, all_names.iter().map(String::as_str), "`runnermux check` lists the runners");
        return Err(format!("no runner is called `{wanted}`; {help}"));
    }
    Ok(())
}

struct Doctor<'a> {
    kubectl: &'a Kubectl,
    workers: Workers,
    gitlab: Option<GitLab>,
    /// The name or slug of the one runner to look at.
    only: Option<&'a str>,
}

impl Doctor<'_> {
    fn is_wanted(&self, name: &str, slug: &str) -> bool {
        self.only.is_none_or(|wanted| wanted == name || wanted == slug)
    }

    fn examine(&self, subject: &Subject, mut manager: Manager) -> Diagnosis {
        self.kubectl.read_reports(&mut manager, &self.workers, |_| true);
        let mut runners = deployed::runners(&manager);
        let mut findings = Vec::new();
        if self.only.is_none() {
            findings = roles::find_unused(self.kubectl, manager.namespace(), Some((&manager, &runners)));
        }
        runners.retain(|runner| self.is_wanted(&runner.name, &runner.slug));

        let examiner = Examiner { kubectl: self.kubectl, workers: &self.workers, manager: &manager };
        let mut examined = examiner.examine(runners);
        if let Some(gitlab) = &self.gitlab {
            let answers = self.workers.map("Asking GitLab", &examined, |runner| gitlab.inspect(runner));
            for (runner, answer) in examined.iter_mut().zip(answers) {
                runner.gitlab = answer;
            }
        }
        for written in
            declared(subject).iter().filter(|runner| self.is_wanted(&runner.name.value, &runner.slug))
        {
            match examined.iter_mut().find(|runner| runner.deployed.slug == written.slug) {
                Some(runner) if matches!(*written.token, TokenSource::Managed(..)) => {
                    runner.declared = Some(JobFilter::declared(&written.gitlab));
                }
                Some(_) => {}
                None => {
                    let fault = Finding::fault(
                        Id::NotDeployed,
                        "it is in the files, but not in the cluster",
                        "deploy them",
                    );
                    findings.push(fault.about(&written.name.value));
                }
            }
        }
        if let Some(fleet) = &subject.fleet {
            findings.extend(tenants::examine(self.kubectl, &self.workers, fleet, self.only));
        }

        let nodes = examiner.nodes();
        let judge = Judge { manager: &manager, nodes: &nodes, now: Timestamp::now() };
        let mut all = judge.manager(&subject.expected);
        let runners = examined.into_iter().map(|runner| judge.diagnose(runner)).collect();
        all.extend(findings);
        Diagnosis { target: subject.target.clone(), manager: Some(manager), findings: all, runners }
    }

    /// An uninstalled release leaves its generated Roles behind.
    fn examine_absence(&self, subject: &Subject, absence: Finding) -> Diagnosis {
        let mut findings = vec![absence];
        if let Some(namespace) = subject.target.namespace.as_deref().filter(|_| self.only.is_none()) {
            findings.extend(roles::find_unused(self.kubectl, namespace, None));
        }
        Diagnosis { target: subject.target.clone(), manager: None, findings, runners: Vec::new() }
    }
}

struct GitLab {
    client: Client,
    addresses: Vec<GitLabUrl>,
}

impl GitLab {
    /// `None` unless both an address and an access token are given.
    fn connect(arguments: &Arguments) -> Result<Option<Self>, String> {
        let flags = &arguments.gitlab;
        let url = arguments.gitlab_url.as_deref().filter(|url| !url.is_empty() && flags.has_token());
        let Some(url) = url else { return Ok(None) };
        let url = gitlab_flags::address("--gitlab-url", url)?;
        let client = flags.client(&url)?;
        Ok(Some(Self { client, addresses: [vec![url], flags.aliases()?].concat() }))
    }

    /// A runner's token goes only to the GitLab that its manager sends it to.
    fn inspect(&self, runner: &Examined) -> Option<InGitLab> {
        let Credential::Token(_, token) = &runner.credential else { return None };
        Some(match runner.deployed.url.as_deref().map(GitLabUrl::parse) {
            Some(Ok(url)) if self.addresses.contains(&url) => self.client.inspect(token),
            Some(_) => InGitLab::Unknown("its `url` is not that of --gitlab-url; if both lead to one GitLab, pass it with --gitlab-alias".into()),
            None => InGitLab::Unknown("only the manager's pod knows its `url`".into()),
        })
    }
}
