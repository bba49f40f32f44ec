//! What `sync` and `status` share: their flags, and the way from a plan to GitLab and the cluster.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use super::disk::Disk;
use super::inputs::Inputs;
use super::surroundings::{self, Surroundings, TOKEN_VARIABLE};
use super::terminal::{self, Outcome};
use crate::base::context::Context;
use crate::base::diagnostic::Severity;
use crate::base::files;
use crate::pipeline::Loaded;

use crate::base::secrets::Redacted;
use crate::base::source::Span;
use crate::base::url::GitLabUrl;
use crate::base::workers::Workers;
use crate::cluster::kubectl::Kubectl;
use crate::gitlab::changes::Situation;
use crate::gitlab::fleet::{Declared, Fleet, Place, Wanted};
use crate::gitlab::http::Client;
use crate::gitlab::observe::{self, Actual};
use crate::gitlab::store::Store;
use crate::gitlab::transport;
use crate::model::{self, GitLabSettings, Runner, Scope, TokenSource};

const TOKEN_FILE_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "GitLab and the cluster")]
pub struct Connection {
    /// The GitLab to call. The access token goes to no other
    #[arg(long, value_name = "URL", env = "CI_SERVER_URL", hide_env_values = true)]
    gitlab_url: String,
    /// Another address of the same GitLab, which a runner's `url` may name
    #[arg(long, value_name = "URL")]
    gitlab_alias: Vec<String>,
    /// Read the access token from this file [default: the variable GITLAB_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Also trust the certificate authorities in this PEM file [env: CI_SERVER_TLS_CA_FILE]
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// kubectl's context [default: the current one]
    #[arg(long, value_name = "NAME")]
    kube_context: Option<String>,
    /// A token is due for renewal this long before it expires
    #[arg(long, value_name = "DAYS", default_value_t = 7)]
    renew_before: u16,
    /// Requests at a time
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u8).range(1..=64))]
    parallel: u8,
    /// The time limit for one request
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
    request_timeout: u16,
}

impl Connection {
    pub fn kubectl(&self) -> Kubectl {
        surroundings::kubectl(self.kube_context.as_deref())
    }

    fn access_token(&self, surroundings: &Surroundings) -> Result<Redacted, String> {
        let (source, text) = match &self.token_file {
            // The path is not shown, since it is the likeliest place for a token pasted by mistake.
            Some(path) => files::read_text(&Disk, path, TOKEN_FILE_BYTES, Span::NONE)
                .map(|text| ("the file of --token-file", text))
                .map_err(|_| "cannot read the file of --token-file; it takes a path, not the token")?,
            None => (TOKEN_VARIABLE, surroundings.text_variable(TOKEN_VARIABLE).unwrap_or_default()),
        };
        match Redacted::token(&text) {
            Some(token) if token.fits_a_header() => Ok(token),
            Some(_) => Err(format!("{source} holds more than a token; remove the spaces and other lines")),
            None => {
                Err("there is no access token; put one in GITLAB_TOKEN, or in a file for --token-file".into())
            }
        }
    }

    fn client(
        &self,
        gitlab: &GitLabUrl,
        access_token: Redacted,
        surroundings: &Surroundings,
    ) -> Result<Client, String> {
        // A GitLab job can have this variable set, and empty.
        let of_job = (surroundings.variable)("CI_SERVER_TLS_CA_FILE").filter(|path| !path.is_empty());
        let ca_file = self.ca_file.as_deref().or(of_job.as_ref().map(Path::new));
        let timeout = Duration::from_secs(self.request_timeout.into());
        let agent = transport::agent(gitlab, ca_file, timeout, |name| surroundings.text_variable(name))?;
        Ok(Client::new(agent, gitlab.clone(), access_token))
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
        let address =
            |flag: &str, url: &str| GitLabUrl::parse(url).map_err(|problem| format!("{flag} {problem}"));
        let gitlab = address("--gitlab-url", &connection.gitlab_url)?;
        let aliases = connection.gitlab_alias.iter().map(|url| address("--gitlab-alias", url));
        let access_token = connection.access_token(surroundings)?;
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
            client: connection.client(&gitlab, access_token, surroundings)?,
            fleet: Fleet {
                gitlab,
                aliases: aliases.collect::<Result<_, _>>()?,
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
