//! Tokens and other secrets: used twice, left unused, or written out.

use std::collections::HashMap;

use crate::base::diagnostic::{Diagnostic, Id, Report};
use crate::base::secrets;
use crate::base::source::Span;
use crate::input::chart::{REGISTRATION_TOKEN_KEY, TOKEN_KEY};
use crate::resolve::{Plan, Runner, Token};

pub fn fleet(plan: &Plan, report: &mut Report) {
    duplicate_tokens(plan, report);
    let Some(release) = plan.release() else { return };
    for variable in plan.literal_variables() {
        let message = format!(
            "the pod's variable `{}` holds a credential; it is moved into a Secret",
            variable.str_at("name").unwrap_or("")
        );
        let place = variable.get("value").map_or(Span::NONE, |value| value.key_place());
        report.push(
            Diagnostic::new(Id::LiteralSecret, place, message, "give it through the chart's `extraEnvFrom`")
                .discreet(),
        );
    }
    let Some(secret) = release.token_secret.as_ref().filter(|_| !plan.is_stock && !plan.runners.is_empty())
    else {
        return;
    };
    let name = secret.as_str().unwrap_or("");
    let mut tokens = plan.runners.iter().filter_map(|runner| runner.token.stored());
    if !tokens.any(|token| &*token.name == name && [TOKEN_KEY, REGISTRATION_TOKEN_KEY].contains(&&*token.key))
    {
        let help = format!(
            "to keep that runner, give one `token: {{key: {TOKEN_KEY}}}`; if there is none, add `{}` to `spec.ignore`",
            Id::ChartTokenUnused.name()
        );
        report.add(
            Id::ChartTokenUnused,
            secret.place(),
            format!("no runner uses the chart's own token, `{TOKEN_KEY}` in the Secret `{name}`"),
            help,
        );
    }
}

fn duplicate_tokens(plan: &Plan, report: &mut Report) {
    let mut seen: HashMap<(bool, String), (&Runner, Span)> = HashMap::new();
    for runner in &plan.runners {
        let (identity, place) = match &runner.token {
            Token::Supplied(stored) | Token::Managed(stored) => (
                stored
                    .literal
                    .as_ref()
                    .map_or((false, stored.to_string()), |text| (true, text.trim().to_owned())),
                stored.span,
            ),
            Token::Variable(name) => ((false, runner.token.to_string()), name.span),
            // Each registration makes a runner of its own.
            Token::Registration(_) | Token::Chart => continue,
        };
        let (mut first, mut second) = (*seen.entry(identity).or_insert((runner, place)), (runner, place));
        if first.0.slug != runner.slug {
            if second.1 < first.1 {
                std::mem::swap(&mut first, &mut second);
            }
            report.runner = Some(second.0.name.clone());
            let twice = Diagnostic::new(
                Id::DuplicateToken,
                second.1,
                format!("the token is that of `{}` too", first.0.name),
                "create a runner in GitLab for each, and give each its own key",
            );
            report.push(twice.also(first.1, "the same token"));
        }
    }
    report.runner = None;
}

pub fn runner(runner: &Runner, plan: &Plan, report: &mut Report) {
    // In a config.toml of its own, a token has nowhere else to be.
    if plan.is_standalone() {
        return;
    }
    let token = runner.token.stored().map(|stored| {
        (
            stored,
            "the token".to_owned(),
            "store it in a Secret, and write `token: {secret: NAME, key: KEY}`".to_owned(),
        )
    });
    let secrets = runner.secrets.iter().map(|secret| {
        (
            &secret.stored,
            format!("`{}`", secret.destination),
            format!(
                "store it in a Secret, and write `secrets: {{{}: {{secret: NAME, key: KEY}}}}`",
                secret.destination
            ),
        )
    });
    for (stored, subject, help) in token
        .filter(|(stored, ..)| stored.literal.is_some())
        .into_iter()
        .chain(secrets.filter(|(stored, ..)| stored.literal.is_some()))
    {
        report.push(
            Diagnostic::new(
                Id::LiteralSecret,
                stored.span,
                format!("{subject} is written out; it is moved into a Secret"),
                help,
            )
            .discreet(),
        );
    }

    let mut stays = |place: Span, name: &str| {
        let help = "in a pod, use `valueFrom.secretKeyRef`; for a job's variable, use the runner's `secrets`";
        report.push(
            Diagnostic::new(
                Id::UnmovableSecret,
                place,
                format!("`{name}` holds a credential that cannot be moved into a Secret"),
                help,
            )
            .discreet(),
        );
    };
    for body in runner.patches.iter().filter_map(|patch| patch.body.as_ref()) {
        body.walk("", &mut |_, node| {
            let variable = node.str_at("name").zip(node.str_at("value"));
            if let Some((name, _)) = variable
                .filter(|(name, value)| secrets::secret_variable(&format!("{name}={value}")).is_some())
            {
                stays(node.get("value").map_or(node.span, |value| value.key_place()), name);
            }
        });
    }
    runner.template.walk("", &mut |key, node| {
        if key != "patch" && node.as_str().is_some_and(|text| secrets::is_credential_text(key, text)) {
            stays(node.key_place(), key);
        }
    });
}
