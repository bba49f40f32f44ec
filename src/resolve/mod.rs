//! From configuration as written to the runners of one manager, each setting with its origin.

mod credentials;
mod fleet;
mod inherited;

mod jobs;
mod layers;
pub mod merge;
mod pod;
mod pod_patches;

mod targets;

use std::collections::BTreeSet;

use crate::base::context::Context;
use crate::base::diagnostic::{Id, Report};
use crate::base::limits;
use crate::base::node::{Node, Text};
use crate::base::source::{SourceId, Span};
use crate::base::units::Version;
use crate::catalog::keys;
pub use crate::input::Input;
use crate::input::chart::Release;
use crate::input::config::Kind;
use merge::Rule;

pub use crate::model::{Destination, SecretSetting, Store, Stored, Token, job_pod};
pub use credentials::{generated_secret, literal_credentials};
pub use fleet::join_peers;
pub use layers::BOOKKEEPING;
pub use pod_patches::{PatchOrigin, PodPatch};
pub use targets::assign;

const DEFAULT_MANAGED_SECRET: &str = "runnermux-managed-tokens";

/// What the command line adds to the configuration.
#[derive(Clone, Default)]
pub struct Options {
    pub environment: Option<String>,
    pub runner_version: Option<Version>,
}

pub struct Plan {
    pub input: Input,
    /// The manager's Deployment.
    pub name: Option<Text>,
    pub namespace: Option<Text>,
    pub environment: Option<String>,
    pub runner_version: Option<Version>,
    /// The sets' `spec` with the environment applied, less the runners and their layers.
    pub spec: Node,
    /// The top-level keys of `config.toml`.
    pub global: Node,
    /// Whether this is one runner that works as the chart alone would have it.
    pub is_stock: bool,
    /// Sorted by slug, so that reordering them changes no byte of the output.
    pub runners: Vec<Runner>,
}

pub struct Runner {
    pub name: Text,
    pub slug: String,
    pub span: Span,
    /// The final `[[runners]]` table, with what the pod's variables add and without its secrets.
    pub config: Node,
    /// The part of it that the runner's template holds; the rest reaches `register` as variables.
    pub template: Node,
    /// The merged runner fields, such as `gitlab`, `jobs` and `arch`.
    pub fields: Node,
    pub token: Token,
    pub secrets: Vec<SecretSetting>,
    pub ca: Option<Stored>,
    /// What the runner's `pod_spec` does, in order.
    pub patches: Vec<PodPatch>,
    /// The variables that must not reach `register`, because they would beat a setting.
    pub unset: BTreeSet<&'static str>,
    /// The keys that the runner's own layers give.
    pub own: Vec<Node>,
    pub enforced: Enforced,
}

/// What `enforced` says by itself.
pub struct Enforced {
    /// Its plain keys, removals included.
    pub config: Node,
    /// The part of its `pod` that has no plain keys, as a pod's `spec`.
    pub pod: Option<Node>,
}

impl Runner {
    pub fn executor(&self) -> &str {
        self.config.str_at("executor").filter(|name| !name.is_empty()).unwrap_or("kubernetes")
    }

    /// `[runners.kubernetes]`, if that is the executor.
    pub fn kubernetes(&self) -> Option<&Node> {
        self.config.get("kubernetes").filter(|_| self.executor() == "kubernetes")
    }

    pub fn namespace(&self) -> Option<&Node> {
        self.kubernetes()?.get("namespace").filter(|name| name.as_str().is_some_and(|name| !name.is_empty()))
    }

    /// The namespace in this cluster where the runner's jobs run, if it is known beforehand.
    pub fn local_namespace(&self) -> Option<&str> {
        let kubernetes = self.kubernetes()?;
        let is_local =
            kubernetes.get("host").is_none_or(Node::is_empty) && !kubernetes.is_true("namespace_per_job");
        self.namespace()?.as_str().filter(|name| is_local && !crate::base::units::is_opaque(name))
    }

    /// The runner's cap, if it has one.
    pub fn limit(&self) -> Option<i64> {
        self.config.int_at("limit").filter(|limit| *limit > 0)
    }

    /// How many requests for jobs the runner keeps open.
    pub fn requests(&self) -> i64 {
        self.config.int_at("request_concurrency").unwrap_or(1).max(1)
    }

    /// A feature flag's value in `feature_flags`, where no variable of a job can change it.
    pub fn pinned_flag(&self, name: &str) -> Option<bool> {
        self.config.get("feature_flags")?.get(name)?.as_bool()
    }

    /// Whether the runner's settings turn a feature flag on.
    pub fn flag(&self, name: &str) -> bool {
        flag_setting(&self.config, name).is_some_and(|(_, is_on)| is_on)
    }

    /// The runner's table for a place where no variable adds to it.
    pub fn standalone_config(&self) -> Node {
        let mut everything: BTreeSet<&'static str> = BTreeSet::new();
        inherited::variables_of(&self.config, keys::runner(), &mut everything);
        inherited::for_template(&self.config, keys::runner(), &everything)
            .unwrap_or_else(|| self.config.clone())
    }

    /// Where the token and the secret settings are stored.
    pub fn credentials(&self) -> impl Iterator<Item = &Stored> {
        self.token.stored().into_iter().chain(self.secrets.iter().map(|secret| &secret.stored))
    }

    /// Every Secret or ConfigMap value that the runner needs.
    pub fn stored(&self) -> impl Iterator<Item = &Stored> {
        self.credentials().chain(&self.ca)
    }
}

/// Where a runner's config sets a feature flag, and to what. The table beats `environment`.
fn flag_setting<'a>(config: &'a Node, name: &str) -> Option<(&'a Node, bool)> {
    let in_table = config.get("feature_flags").and_then(|flags| flags.get(name));
    let in_environment = |entry: &'a Node| {
        Some((
            entry,
            crate::catalog::flags::parse_bool(entry.as_str()?.strip_prefix(name)?.strip_prefix('=')?)?,
        ))
    };
    in_table
        .and_then(|node| Some((node, node.as_bool()?)))
        .or_else(|| config.items_at("environment").iter().rev().find_map(in_environment))
}

impl Plan {
    pub fn build(input: Input, options: &Options, context: &mut Context) -> Self {
        let fleet = fleet::assemble(&input, options.environment.as_deref(), context);
        let release = input.release.as_ref();
        let of_target = |field: &str| fleet.spec.get("target")?.str_at(field).map(Text::from);
        let image = fleet.spec.str_at("manager.image").or_else(|| release?.container.str_at("image"));
        let mut global =
            release.map(|release| release.global.clone()).filter(Node::is_map).unwrap_or_else(Node::map);
        fleet
            .spec
            .get("global")
            .into_iter()
            .for_each(|own| merge::merge(&mut global, own, Rule::Key(keys::root())));

        let mut plan = Self {
            name: release.and_then(|release| release.name.clone()).or_else(|| of_target("name")),
            namespace: release
                .and_then(|release| release.namespace.clone())
                .or_else(|| of_target("namespace")),
            environment: options.environment.clone(),
            runner_version: options.runner_version.or_else(|| Version::of_image(image?)),
            spec: fleet.spec.clone(),
            global,
            is_stock: fleet.is_stock,
            runners: Vec::new(),
            input,
        };
        plan.runners = plan.resolve(&fleet, context);
        plan
    }

    fn resolve(&self, fleet: &fleet::Fleet, context: &mut Context) -> Vec<Runner> {
        let mut resolver = layers::Resolver::new(self, fleet, context);
        let mut runners: Vec<Runner> = Vec::new();
        let mut size: usize = 0;
        for member in &fleet.members {
            context.report.runner = Some(member.name.clone());
            let runner = resolver.runner(member, context);
            context.report.runner = None;
            size += runner.as_ref().map_or(0, |runner| {
                let literals: usize =
                    runner.credentials().filter_map(|stored| stored.literal.as_deref()).map(str::len).sum();
                runner.config.size() + runner.fields.size() + literals
            });
            runners.extend(runner);
            if size > limits::RESOLVED_BYTES {
                let message =
                    format!("the runners' settings come to more than {} MiB", limits::RESOLVED_BYTES >> 20);
                context.report.add(
                    Id::TooLarge,
                    member.span,
                    message,
                    "shorten `defaults`, or split the fleet over several releases",
                );
                return Vec::new();
            }
        }
        if let Some(member) = fleet.members.first().filter(|_| runners.is_empty()) {
            context.report.add(
                Id::NoRunners,
                member.span,
                "every runner is disabled",
                "enable one, or scale the Deployment to zero",
            );
        }
        resolver.finish(context);
        credentials::share_certificates(&mut runners);
        runners
    }

    pub fn release(&self) -> Option<&Release> {
        self.input.release.as_ref()
    }

    /// Whether all that we know of is a `config.toml`, which may never meet the chart.
    pub fn is_standalone(&self) -> bool {
        self.release().is_none_or(|release| release.config_override.is_some())
            && self.input.sets.iter().all(|set| matches!(set.kind, Kind::Toml(_)))
    }

    /// The TOML texts that were written for gitlab-runner itself.
    pub fn toml_sources(&self) -> impl Iterator<Item = SourceId> {
        let files = self
            .input
            .sets
            .iter()
            .filter_map(|set| if let Kind::Toml(source) = set.kind { Some(source) } else { None });
        files.chain(self.release().and_then(|release| release.template))
    }

    /// The manager's container, with `spec.manager` applied.
    pub fn manager_container(&self) -> Node {
        let mut container = self.release().map_or_else(Node::map, |release| release.container.clone());
        let mut own = self.spec.get("manager").cloned().unwrap_or_else(Node::map);
        own.take("terminationGracePeriodSeconds");
        merge::merge(&mut container, &own, Rule::Data);
        container
    }

    /// `namespace/name`, as far as they are known.
    pub fn describe(&self) -> String {
        [self.namespace.as_deref(), self.name.as_deref()]
            .into_iter()
            .flatten()
            .collect::<Vec<&str>>()
            .join("/")
    }

    /// The keys that the pod's variables set from somewhere that we cannot read, each with its variable.
    pub fn hidden_settings(&self) -> impl Iterator<Item = (&'static keys::Key, &Node)> {
        let variables = self.release().into_iter().flat_map(|release| release.container.items_at("env"));
        let is_hidden = |variable: &&Node| {
            variable
                .get("valueFrom")
                .is_some_and(|from| from.str_at("fieldRef.fieldPath") != Some("metadata.namespace"))
        };
        variables.filter(is_hidden).filter_map(|variable| Some((inherited::setting_of(variable)?, variable)))
    }

    /// The pod's variables that hold a credential as plain text, which we move into a Secret.
    pub fn literal_variables(&self) -> Vec<&Node> {
        let holds_a_token = |variable: &Node| {
            let is_named = |runner: &Runner| matches!(&runner.token, Token::Variable(name) if Some(name) == variable.get("name"));
            variable.get("value").is_some_and(|value| !value.is_empty()) && self.runners.iter().any(is_named)
        };
        let variables = self.release().into_iter().flat_map(|release| release.container.items_at("env"));
        variables
            .filter(|variable| Release::is_literal_credential(variable) || holds_a_token(variable))
            .collect()
    }

    /// The name under which a runner registers. A stock release may leave it to the pod.
    pub fn registered_name<'a>(&'a self, runner: &'a Runner) -> Option<&'a str> {
        let name =
            if self.is_stock { self.release()?.register.name.as_ref()?.as_str()? } else { &runner.name };
        Some(name).filter(|name| !name.is_empty())
    }

    pub fn managed_secret(&self) -> &str {
        self.spec.str_at("managed.secret").unwrap_or(DEFAULT_MANAGED_SECRET)
    }

    /// The claim behind `jobs.persistentDirs`, in each job namespace.
    pub fn storage_claim(&self) -> String {
        let generated = || {
            let parts = [self.name.as_deref().or(Some("runnermux")), self.namespace.as_deref()];
            let deployment = parts.into_iter().flatten().collect::<Vec<&str>>().join("-").replace('.', "-");
            // The claim's name is also a volume's, so at most 63 characters.
            format!("{}-storage", deployment[..deployment.floor_char_boundary(55)].trim_end_matches('-'))
        };
        self.spec.str_at("storage.claimName").map_or_else(generated, str::to_owned)
    }

    pub fn concurrent(&self) -> Option<i64> {
        self.global.int_at("concurrent")
    }

    /// The most manager pods that can run.
    pub fn replicas(&self) -> i64 {
        self.release().and_then(|release| release.replicas.as_ref()?.as_int()).unwrap_or(1)
    }

    /// The most jobs that one manager pod can run, if anything caps them.
    pub fn jobs_per_pod(&self) -> Option<i64> {
        let limits =
            self.runners.iter().try_fold(0_i64, |sum, runner| Some(sum.saturating_add(runner.limit()?)));
        self.concurrent().into_iter().chain(limits).min()
    }

    fn ignores(&self, id: Id) -> bool {
        self.spec.items_at("ignore").iter().any(|name| name.as_str() == Some(id.name()))
    }
}

/// Drops what `spec.ignore` names. A problem of no manager in particular can be ignored by any.
pub fn silence(plans: &[Plan], report: &mut Report) {
    report.silence(|diagnostic| {
        let is_concerned =
            |index: usize| diagnostic.manager.is_none_or(|manager| usize::from(manager) == index);
        plans.iter().enumerate().any(|(index, plan)| is_concerned(index) && plan.ignores(diagnostic.id))
    });
}
