//! `runnermux status`: each runner's phase and conditions.

use std::collections::BTreeMap;

use serde_json::json;

use super::inputs::Inputs;
use super::session::{self, Connection, Session};
use super::surroundings::Surroundings;
use super::terminal::Outcome;
use crate::base::node::Text;
use crate::base::table::columns;
use crate::catalog::release::TOKEN_KEY;
use crate::gitlab::status::{self, Aspect, Phase, Status, Supplied, Truth, Unmanaged};
use crate::model::{self, Runner, TokenSource};

#[derive(clap::Args)]
pub struct Arguments {
    /// How to print the result
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Exit with 1 unless every runner is Ready
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    #[value(alias = "table")]
    Text,
    Json,
}

pub fn run(arguments: &Arguments) -> Outcome {
    run_in(&Surroundings::real(&arguments.connection.kubectl()), arguments)
}

pub fn run_in(surroundings: &Surroundings, arguments: &Arguments) -> Outcome {
    session::with(&arguments.inputs, &arguments.connection, surroundings, |session| {
        let (store, actual) = session.observe(false)?;
        let situation = session.situation(&store, &actual);
        let mut runners = status::of_managed(&session.client, &session.workers, &situation);
        runners.extend(status::of_unmanaged(
            &session.client,
            &session.workers,
            &unmanaged(session),
            situation.now,
        ));
        add_tenants(&mut runners, session.plan);
        runners.sort_by(|a, b| a.name.cmp(&b.name));

        let stdout = match arguments.format {
            Format::Text => table(&runners),
            Format::Json => format!("{:#}\n", json!({"runners": runners})),
        };
        let stderr = session.client.given_up().map(|reason| format!("error: {reason}\n")).unwrap_or_default();
        let is_ready = runners.iter().all(|runner| runner.phase == Phase::Ready);
        let failed = !stderr.is_empty() || (arguments.exit_code && !is_ready);
        Ok(Outcome::new(session.context.secrets.mask(&stdout), stderr, failed))
    })
}

/// Names each runner's tenant, and adds the claims that are left out.
fn add_tenants(runners: &mut Vec<Status>, plan: &model::Fleet) {
    let tenants: BTreeMap<&str, &str> = plan
        .runners
        .iter()
        .filter_map(|runner| Some((&*runner.name.value, runner.tenant.as_deref()?)))
        .collect();
    for runner in runners.iter_mut() {
        runner.tenant = tenants.get(runner.name.as_str()).map(ToString::to_string);
    }
    for tenant in &plan.tenants {
        for claim in &tenant.left_out {
            // A claim may be left out for taking the name of a runner that has a row already.
            let is_free = |name: &&Text| runners.iter().all(|runner| runner.name != ***name);
            let name = claim.runner.as_ref().filter(is_free).unwrap_or(&claim.file);
            runners.push(status::of_left_out(name, &tenant.name, &claim.file));
        }
    }
}

/// Reads each Secret once, however many runners have a key in it.
fn unmanaged(session: &Session) -> Vec<Unmanaged> {
    let mut secrets = BTreeMap::new();
    let mut supplied = |runner| -> Result<Supplied, String> {
        let (name, key) = source(session.plan, runner)?;
        let secret = secrets.entry(name).or_insert_with(|| session.open(name));
        let secret = secret.as_ref().map_err(String::clone)?;
        let Some(token) = secret.contents().token(key) else {
            return Ok(Supplied::Missing(format!("{secret} has no key `{key}`")));
        };
        match runner.written_url() {
            Some(url) if session.fleet.is_gitlab(url) => Ok(Supplied::Present(token)),
            Some(_) => {
                Err("the token is for another `url`; if that is this GitLab, pass --gitlab-alias".into())
            }
            None => Err("the token's GitLab is not known; set `url`, or pass --manifests".into()),
        }
    };
    let runners = session.plan.runners.iter().filter(|runner| !session::is_managed(runner));
    let describe = |runner| Unmanaged {
        token: supplied(runner).unwrap_or_else(Supplied::Unchecked),
        name: runner.name.to_string(),
    };
    runners.map(describe).collect()
}

/// The Secret and key of a runner's own token, or why there are none to read.
fn source<'a>(plan: &'a model::Fleet, runner: &'a Runner) -> Result<(&'a str, &'a str), &'static str> {
    const UNNAMED: &str = "the token's Secret is named by the chart; pass --manifests";
    match &*runner.token {
        TokenSource::Registration(_) => Err("only the pod has the token of a runner that it registered"),
        TokenSource::Variable(_) => Err("the token is in a variable of the pod"),
        TokenSource::Chart => {
            let secret = plan.release().and_then(|release| release.token_secret.as_ref()?.as_str());
            Ok((secret.ok_or(UNNAMED)?, TOKEN_KEY))
        }
        TokenSource::Secret(stored) | TokenSource::Managed(_, stored) => {
            if stored.is_name_guessed {
                Err(UNNAMED)
            } else {
                Ok((&stored.name, &stored.key))
            }
        }
    }
}

fn table(runners: &[Status]) -> String {
    let row = |runner: &Status| {
        let truth = |aspect| {
            let condition = runner.conditions.iter().find(|condition| condition.kind == aspect);
            condition.map_or("-".to_owned(), |condition| format!("{:?}", condition.status))
        };
        let untrue = runner.conditions.iter().filter(|condition| condition.status != Truth::True);
        let mut notes: Vec<_> = untrue.map(|condition| condition.message.clone()).collect();
        if let Some(expiry) = &runner.token_expires_at {
            notes.insert(0, format!("the token expires at {expiry}"));
        }
        [
            runner.name.clone(),
            format!("{:?}", runner.phase),
            runner.id.map_or("-".to_owned(), |id| id.to_string()),
            truth(Aspect::Registered),
            truth(Aspect::TokenValid),
            truth(Aspect::Synced),
            truth(Aspect::Online),
            notes.join("; "),
        ]
    };
    let heading =
        ["RUNNER", "PHASE", "ID", "REGISTERED", "TOKEN", "SYNCED", "ONLINE", "MESSAGE"].map(str::to_owned);
    columns(&std::iter::once(heading).chain(runners.iter().map(row)).collect::<Vec<_>>(), 40)
}
