//! What `sync` and `status` share: their flags, and the way from a plan to GitLab and the cluster.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use super::gitlab_flags::{self, GitLabFlags};
use super::inputs::Inputs;
use super::surroundings::{self, Surroundings};
use super::terminal::{self, Outcome};
use crate::base::context::Context;
use crate::base::diagnostic::Severity;
use crate::pipeline::Loaded;

use crate::base::workers::Workers;
use crate::cluster::kubectl::Kubectl;
use crate::gitlab::changes::Situation;
use crate::gitlab::fleet::{Declared, Fleet, Place, Wanted};
use crate::gitlab::http::Client;
use crate::gitlab::observe::{self, Actual};
use crate::gitlab::store::Store;
use crate::model::{self, GitLabSettings, Runner, Scope, TokenSource};

#[derive(clap::Args)]
#[command(next_help_heading = "GitLab and the cluster")]
pub struct Connection {
    /// GitLab's address. The access token is sent nowhere else
    #[arg(long, value_name = "URL", env = "CI_SERVER_URL", hide_env_values = true)]
    gitlab_url: String,
    #[command(flatten)]
    gitlab: GitLabFlags,
    /// kubectl's context [default: the current one]
    #[arg(long, value_name = "NAME")]
    kube_context: Option<String>,
    /// A token is due for renewal this long before it expires
    #[arg(long, value_name = "DAYS", default_value_t = 7)]
    renew_before: u16,
    /// How many requests to send at a time
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u8).range(1..=64))]
    parallel: u8,
}

impl Connection {
    pub fn kubectl(&self) -> Kubectl {
        surroundings::kubectl(self.kube_context.as_deref())
    }
}

/// One manager's configuration, ready to be compared with GitLab. Nothing has been called yet.
pub struct Session<'a> {
    pub plan: &'a model::Fleet,
    pub empty_directories: &'a [PathBuf],
    pub passed_over: &'a [PathBuf],
    pub fleet: Fleet,
    pub client: Client,
    pub surroundings: &'a Surroundings<'a>,
    pub workers: Workers,
    pub context: &'a Context,
    namespace: &'a str,
    renew_before: Duration,
}

/// Runs a command unless the configuration has errors: a claim that cannot be read must not look
/// like one that was removed.
pub fn with(
    inputs: &Inputs,
    connection: &Connection,
    surroundings: &Surroundings,
    command: impl FnOnce(&Session) -> Result<Outcome, String>,
) -> Outcome {
    let mut context = Context::default();
    let loaded = inputs.load(&mut context);
    if terminal::has_failed(&context, inputs.strict) {
        return Outcome::of(&context, inputs.strict, None);
    }
    (surroundings.warn)(&terminal::draw(&context, Severity::Warning));
    let session = choose(&loaded.fleets)
        .and_then(|plan| Session::new(plan, &loaded, connection, surroundings, &context));
    let Outcome { stdout, stderr, failed } = session
        .and_then(|session| command(&session))
        .unwrap_or_else(|message| Outcome::new(String::new(), format!("error: {message}\n"), true));
    Outcome { stdout, stderr: context.secrets.mask(&stderr), failed }
}

fn choose(plans: &[model::Fleet]) -> Result<&model::Fleet, String> {
    let managing = |plan: &&model::Fleet| plan.owner().is_some() || plan.runners.iter().any(is_managed);
    match (plans, plans.iter().filter(managing).collect::<Vec<_>>().as_slice()) {
        ([plan], _) | (_, &[plan]) => Ok(plan),
        ([], _) => Err("the directory holds no configuration; name the RunnerSet with `-f`".into()),
        _ => Err("the files describe several managers; pass those of one at a time, and give each a `spec.managed.owner` of its own".into()),
    }
}

pub fn is_managed(runner: &Runner) -> bool {
    matches!(*runner.token, TokenSource::Managed(..))
}

impl<'a> Session<'a> {
    fn new(
        plan: &'a model::Fleet,
        loaded: &'a Loaded<'_>,
        connection: &Connection,
        surroundings: &'a Surroundings<'a>,
        context: &'a Context,
    ) -> Result<Self, String> {
        let gitlab = gitlab_flags::address("--gitlab-url", &connection.gitlab_url)?;
        let access_token = connection.gitlab.access_token(surroundings)?;
        let namespace = plan.namespace.as_deref().ok_or(
            "the manager's namespace is not known; set `spec.target.namespace`, or pass the chart with --manifests",
        )?;
        let (managed, unmanaged): (Vec<_>, Vec<_>) =
            plan.runners.iter().partition(|runner| is_managed(runner));
        if plan.owner().is_none() && !managed.is_empty() {
            return Err(NO_OWNER.into());
        }
        let borrowed = unmanaged.iter().filter_map(|runner| runner.token.stored());
        let borrowed = borrowed.filter(|stored| *stored.name == *plan.managed_secret());
        Ok(Self {
            plan,
            empty_directories: &loaded.empty_directories,
            passed_over: &loaded.passed_over,
            client: connection.gitlab.client(&gitlab, access_token, surroundings)?,
            fleet: Fleet {
                gitlab,
                aliases: connection.gitlab.aliases()?,
                owner: plan.owner().unwrap_or_default().to_owned(),
                environment: plan.environment.clone().unwrap_or_default(),
                runners: managed.into_iter().filter_map(wanted).collect(),
                borrowed: borrowed
                    .map(|stored| stored.key.to_string())
                    .chain(unmanaged.iter().map(|runner| runner.slug.clone()))
                    .collect(),
            },
            surroundings,
            namespace,
            workers: Workers { count: connection.parallel.into(), progress: surroundings.progress },
            context,
            renew_before: Duration::from_secs(u64::from(connection.renew_before) * 86_400),
        })
    }

    /// Reads a Secret in the manager's namespace.
    pub fn open(&self, name: &str) -> Result<Store<'a>, String> {
        Store::open(self.surroundings.secrets, self.namespace, name)
    }

    /// Reads the managed Secret, then GitLab.
    pub fn observe(&self, sweep: bool) -> Result<(Store<'a>, Actual), String> {
        let store = self.open(self.plan.managed_secret())?;
        let actual = observe::observe(&self.client, &self.workers, &self.fleet, store.contents(), sweep);
        Ok((store, actual))
    }

    pub fn situation<'s>(&self, store: &'s Store, actual: &'s Actual) -> Situation<'_, 's> {
        let (secret, now) = (store.contents(), Timestamp::now());
        Situation { fleet: &self.fleet, secret, actual, now, renew_before: self.renew_before }
    }
}

pub const NO_OWNER: &str = "the RunnerSet has no `spec.managed.owner`; set it to a lasting name, which marks this fleet's runners in GitLab";

/// `None` for a runner that is not managed.
fn wanted(runner: &Runner) -> Option<Wanted> {
    let TokenSource::Managed(scope, _) = &*runner.token else { return None };
    Some(Wanted {
        name: runner.name.to_string(),
        slug: runner.slug.clone(),
        place: match scope.clone() {
            Scope::Instance => Place::Instance,
            Scope::Group(group) => Place::Group(group),
            Scope::Project(project) => Place::Project(project),
        },
        url: runner.written_url().map(str::to_owned),
        declared: declared(&runner.gitlab),
    })
}

/// The settings without their places, so that the workers' threads can share them.
fn declared(gitlab: &GitLabSettings) -> Declared {
    Declared {
        tags: gitlab.tags().iter().map(ToString::to_string).collect(),
        run_untagged: gitlab.run_untagged.as_deref().copied(),
        protected: gitlab.protected.as_deref().copied(),
        locked: gitlab.locked.as_deref().copied(),
        paused: gitlab.paused.as_deref().copied(),
        maximum_timeout: gitlab.maximum_timeout.as_ref().and_then(|seconds| seconds.value.try_into().ok()),
        description: gitlab.description.as_deref().map(ToString::to_string),
        note: gitlab.note.as_deref().map(ToString::to_string),
    }
}
