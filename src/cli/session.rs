//! The flags that `sync` and `status` share, and the way from them to a session.

use std::time::Duration;

use super::gitlab_flags::{self, GitLabFlags};
use super::inputs::Inputs;
use super::surroundings;
use super::terminal::{self, Outcome};
use crate::base::context::Context;
use crate::base::diagnostic::Severity;
use crate::base::secret_store::SecretStore;
use crate::gitlab::identity::Identity;
use crate::gitlab::session::{self, Session};
use crate::model::Fleet;
use crate::pipeline::Loaded;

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
    /// Runs a command unless the configuration has errors: a claim that cannot be read must not look
    /// like one that was removed.
    pub fn run(
        &self,
        inputs: &Inputs,
        adopts: bool,
        command: impl FnOnce(&Session, &Loaded, &Context) -> Result<Outcome, String>,
    ) -> Outcome {
        let mut context = Context::default();
        let loaded = inputs.load(&mut context);
        if terminal::has_failed(&context, inputs.strict) {
            return Outcome::of(&context, inputs.strict, None);
        }
        terminal::warn(&terminal::draw(&context, Severity::Warning));
        let kubectl = surroundings::kubectl(self.kube_context.as_deref());
        let session = self.session(&loaded.fleets, &kubectl, adopts);
        let outcome = session.and_then(|session| command(&session, &loaded, &context));
        outcome.unwrap_or_else(|message| Outcome::error(&message)).sealed(&context)
    }

    fn session<'a>(
        &self,
        fleets: &'a [Fleet],
        secrets: &'a dyn SecretStore,
        adopts: bool,
    ) -> Result<Session<'a>, String> {
        let fleet = session::choose(fleets)?;
        let gitlab = gitlab_flags::address("--gitlab-url", &self.gitlab_url)?;
        Ok(Session {
            fleet,
            client: self.gitlab.client(&gitlab)?,
            identity: Identity::new(fleet, gitlab, self.gitlab.aliases()?, adopts),
            secrets,
            workers: surroundings::workers(self.parallel.into()),
            renew_before: Duration::from_secs(u64::from(self.renew_before) * 86_400),
        })
    }
}
