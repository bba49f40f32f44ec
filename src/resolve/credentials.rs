//! Resolves each runner's token, secrets and CA. A literal is taken out of the configuration
//! here, and bound for a generated Secret.

use std::collections::HashMap;

use super::fleet::Member;
use super::layers::{Layer, State};
use super::{Plan, Runner};
use crate::base::diagnostic::{Diagnostic, Id, Report, suggest};
use crate::base::node::{Map, Node, Text, table};
use crate::base::secrets;
use crate::base::source::Span;
use crate::catalog::keys::{self, Key, Kind, Scalar};
use crate::input::chart::REGISTRATION_TOKEN_KEY;
use crate::model::{Destination, SecretSetting, Store, Stored, Token, can_be_secret};

const SCOPES: [&str; 3] = ["gitlab.group", "gitlab.project", "gitlab.instance"];

/// The name of the Secret that holds the literals.
pub fn generated_secret(plan: &Plan) -> Text {
    format!("{}-runnermux", plan.name.as_deref().unwrap_or("<Deployment>")).into()
}

/// Turns a layer's `config.token` into its `token` field, and checks the keys of its `secrets`.
pub(super) fn lower(layer: &mut Layer, plan: &Plan, report: &mut Report) {
    if let Some(token) = layer.config.get("token").filter(|token| token.as_str().is_some()).cloned() {
        layer.config.take("token");
        let other =
            ["token", "registrationToken"].iter().chain(&SCOPES).find_map(|field| layer.fields.at(field));
        if token.is_empty() {
        } else if layer.yields && plan.release().is_some_and(|release| release.token_secret.is_some()) {
            report.add(
                Id::DroppedKey,
                token.key,
                "a release with one runner uses the chart's token, not the template's",
                "remove it, and replace the token if others could read it",
            );
        } else if let Some(other) = other {
            report.push(
                Diagnostic::new(
                    Id::Conflict,
                    token.key,
                    "the runner's token is given in two ways",
                    "keep one of them",
                )
                .also(other.key_place(), "the other"),
            );
        } else {
            let variable = token
                .as_str()
                .and_then(secrets::variable_reference)
                .map(|name| table! { "variable" => token.derive(name) });
            layer
                .fields
                .set("token", token.derive(variable.unwrap_or_else(|| table! { "value" => token.clone() })));
        }
    }
    let Some(secrets) = layer.fields.at_mut("secrets") else { return };
    for (name, reference) in std::mem::take(secrets.map_mut()) {
        let Some(destination) = Destination::parse(&name) else {
            let mut candidates: Vec<&str> = Vec::new();
            keys::runner().each(&mut |key| candidates.extend(can_be_secret(key).then(|| key.short_path())));
            let help = suggest(
                &name,
                candidates,
                "use a config key that has a variable, such as `cache.s3.SecretKey`, or `environment.NAME`",
            );
            report.add(
                Id::InvalidField,
                reference.key_place(),
                format!("`{name}` cannot be read from a Secret"),
                help,
            );
            continue;
        };
        if let Some(plain) =
            destination.setting_in(&layer.config).filter(|plain| !plain.is_null() && !reference.is_null())
        {
            let both = Diagnostic::new(
                Id::Conflict,
                reference.key_place(),
                format!("`{destination}` is both a plain setting and a secret"),
                "keep one of them",
            );
            report.push(both.also(plain.key_place(), "the plain setting"));
        }
        *secrets.child(&destination.to_string()) = reference;
    }
}

/// Where a setting can be given in several ways, takes the weaker layers' ways out for the new layer's.
pub(super) fn make_room(state: &mut State, layer: &Layer, replaced: &mut dyn FnMut(&Node, &Node)) {
    let mut drop_others =
        |node: &mut Node, given: &Node, ways: &[&str], keeps: &dyn Fn(&str, &str) -> bool| {
            let Some((way, new)) = ways
                .iter()
                .find_map(|way| Some((way, given.at(way).filter(|new| new.as_bool() != Some(false))?)))
            else {
                return;
            };
            ways.iter()
                .filter(|other| !keeps(way, other))
                .filter_map(|other| node.remove(other))
                .for_each(|old| replaced(&old, new));
        };
    drop_others(
        &mut state.fields,
        &layer.fields,
        &["token", "registrationToken", SCOPES[0], SCOPES[1], SCOPES[2]],
        &|way, other| way == other,
    );
    // A `key` goes with either kind of object.
    let sources = ["value", "variable", "secret", "configMap", "key"];
    let goes_with = |way: &str, other: &str| {
        way == other
            || (![way, other].iter().any(|one| matches!(*one, "value" | "variable"))
                && [way, other].contains(&"key"))
    };
    for field in ["token", "registrationToken", "ca"] {
        if let Some((old, new)) = state.fields.at_mut(field).zip(layer.fields.get(field)) {
            drop_others(old, new, &sources, &goes_with);
        }
    }
    for (name, new) in layer.fields.entries_at("secrets").filter(|(_, new)| !new.is_null()) {
        if state.fields.get("secrets").is_some_and(|secrets| secrets.get(name).is_some()) {
            drop_others(state.fields.child("secrets").child(name), new, &sources, &goes_with);
        }
    }

    if let Some(secrets) = state.fields.at_mut("secrets") {
        secrets.map_mut().retain(|name, old| {
            Destination::parse(name)
                .and_then(|destination| destination.setting_in(&layer.config))
                .inspect(|new| replaced(old, new))
                .is_none()
        });
    }
    if let Some((new, old)) =
        layer.config.entry("tls-ca-file").and_then(|new| Some((new, state.fields.take("ca")?)))
    {
        replaced(&old, new);
    }
}

struct Resolution<'a> {
    plan: &'a Plan,
    slug: &'a str,
}

impl Resolution<'_> {
    fn chart_secret(&self) -> Text {
        let release = self.plan.release();
        let deployment =
            release.and_then(|release| release.written_name.as_deref()).or(self.plan.name.as_deref());
        let own = release.and_then(|release| release.token_secret.as_ref()?.as_str());
        own.map_or_else(|| format!("{}-tokens", deployment.unwrap_or("<Deployment>")).into(), Text::from)
    }

    fn literal(&self, value: &Node, text: &str, purpose: &str) -> Stored {
        let key = format!("{}.{purpose}", self.slug).into();
        Stored {
            store: Store::Secret,
            name: generated_secret(self.plan),
            key,
            span: value.key_place(),
            literal: Some(text.into()),
        }
    }

    fn stored(&self, reference: &Node, default_key: &str, purpose: &str) -> Stored {
        if let Some(value) = reference.get("value") {
            return self.literal(value, value.as_str().unwrap_or(""), purpose);
        }
        let store = if reference.get("configMap").is_some() { Store::ConfigMap } else { Store::Secret };
        let name = reference
            .str_at("configMap")
            .or(reference.str_at("secret"))
            .map_or_else(|| self.chart_secret(), Text::from);
        let key = reference.str_at("key").unwrap_or(default_key).into();
        Stored { store, name, key, span: reference.place(), literal: None }
    }

    fn token(&self, fields: &Node, span: Span) -> Token {
        let scope =
            SCOPES.iter().find_map(|scope| fields.at(scope).filter(|scope| scope.as_bool() != Some(false)));
        if let Some(scope) = scope {
            let (name, key) = (self.plan.managed_secret().into(), self.slug.into());
            return Token::Managed(Stored {
                store: Store::Secret,
                name,
                key,
                span: scope.place(),
                literal: None,
            });
        }
        match (fields.get("token"), fields.get("registrationToken")) {
            (_, Some(reference)) => {
                Token::Registration(self.stored(reference, REGISTRATION_TOKEN_KEY, "registration-token"))
            }
            (None, _) if self.plan.is_stock => Token::Chart,
            (None, _) => Token::Supplied(self.stored(&Node::map().placed(span), self.slug, "token")),
            (Some(reference), _) => match reference.get("variable") {
                None => Token::Supplied(self.stored(reference, self.slug, "token")),
                Some(name) => self.token_in_variable(name),
            },
        }
    }

    /// The Secret behind a variable is the better source: the pod sees it change.
    fn token_in_variable(&self, name: &Node) -> Token {
        let source = self
            .plan
            .release()
            .and_then(|release| release.variable(name.as_str()?)?.at("valueFrom.secretKeyRef"));
        match source.and_then(|source| source.str_at("name").zip(source.str_at("key"))) {
            Some((secret, key)) => Token::Supplied(Stored {
                store: Store::Secret,
                name: secret.into(),
                key: key.into(),
                span: name.span,
                literal: None,
            }),
            None => Token::Variable(name.clone()),
        }
    }

    fn declared(&self, state: &mut State, report: &mut Report) -> Vec<SecretSetting> {
        let mut settings: Vec<SecretSetting> = Vec::new();
        for (name, reference) in state.fields.take("secrets").unwrap_or_default().entries() {
            let Some(destination) = Destination::parse(name) else { continue };
            if reference.get("value").or(reference.get("key")).is_none() {
                report.add(
                    Id::InvalidField,
                    reference.place(),
                    format!("the secret for `{name}` needs `key`"),
                    "write `{secret: NAME, key: KEY}`",
                );
            }
            match &destination {
                Destination::Key(key) => {
                    state.config.remove(key.short_path());
                    state.unset.insert(key.variable);
                }
                Destination::JobVariable(variable) => {
                    state.set_key("environment", vec![format!("{variable}-").into()].into())
                }
            }
            settings.push(SecretSetting { stored: self.stored(reference, "", name), destination });
        }
        settings
    }

    /// Takes the literal credentials out of the plain keys that the template would hold.
    fn literals(&self, state: &mut State) -> Vec<SecretSetting> {
        let mut settings: Vec<SecretSetting> = Vec::new();
        let found = literal_credentials(&state.config, keys::runner());
        for (key, value) in found.into_iter().filter(|(key, _)| state.written.contains(key.variable)) {
            state.config.remove(key.short_path());
            let stored = self.literal(&value, value.as_str().unwrap_or(""), key.short_path());
            settings.push(SecretSetting { destination: Destination::Key(key), stored });
        }
        let is_secret = |entry: &Node| entry.as_str().and_then(secrets::secret_variable).is_some();
        if state.written.contains("RUNNER_ENV") && state.config.items_at("environment").iter().any(is_secret)
        {
            let mut moved = Map::default();
            for entry in state.config.child("environment").list_mut().extract_if(.., |entry| is_secret(entry))
            {
                moved.extend(
                    entry
                        .as_str()
                        .and_then(secrets::secret_variable)
                        .map(|(name, value)| (name.into(), entry.derive(value))),
                );
            }
            for (name, value) in moved {
                let destination = Destination::JobVariable(name);
                let stored = self.literal(&value, value.as_str().unwrap_or(""), &destination.to_string());
                settings.push(SecretSetting { destination, stored });
            }
        }
        settings
    }
}

/// The keys of `table` that hold a literal credential, and that a Secret could give instead.
pub fn literal_credentials(table: &Node, parent: &'static Key) -> Vec<(&'static Key, Node)> {
    let mut found: Vec<(&'static Key, Node)> = Vec::new();
    for (key, value) in table.entries().filter_map(|(name, value)| Some((parent.child(name)?, value))) {
        let literal =
            value.as_str().filter(|text| !text.is_empty() && secrets::variable_reference(text).is_none());
        match (key.kind, literal) {
            (Kind::Table, _) => found.extend(literal_credentials(value, key)),
            (Kind::One(Scalar::String), Some(text))
                if can_be_secret(key) && (key.is_credential() || secrets::looks_secret(text)) =>
            {
                found.push((key, value.clone()));
            }
            _ => {}
        }
    }
    found
}

pub(super) fn resolve(
    state: &mut State,
    member: &Member,
    plan: &Plan,
    report: &mut Report,
) -> (Token, Vec<SecretSetting>, Option<Stored>) {
    let resolution = Resolution { plan, slug: &member.slug };
    let token = resolution.token(&state.fields, member.span);
    if let Some(stored) =
        token.stored().filter(|stored| stored.literal.as_ref().is_some_and(|text| text.trim().is_empty()))
    {
        report.add(Id::InvalidField, stored.span, "the token is empty", "write `{secret: NAME, key: KEY}`");
    }
    let mut secrets = resolution.declared(state, report);
    secrets.extend(resolution.literals(state));
    secrets.sort_by_cached_key(|secret| secret.destination.to_string());
    let ca = state.fields.get("ca").map(|reference| resolution.stored(reference, "ca.crt", "ca.crt"));
    if let Some(ca) = &ca {
        state.set_key("tls-ca-file", Node::from(ca.path()).placed(ca.span));
    }
    (token, secrets, ca)
}

/// Stores a literal certificate once, however many runners inherit it.
pub(super) fn share_certificates(runners: &mut [Runner]) {
    let mut first: HashMap<Text, Text> = HashMap::new();
    for runner in runners {
        let Some((ca, text)) = runner.ca.as_mut().and_then(|ca| ca.literal.clone().map(|text| (ca, text)))
        else {
            continue;
        };
        ca.key = first.entry(text).or_insert(ca.key.clone()).clone();
        for config in [&mut runner.config, &mut runner.template] {
            config.child("tls-ca-file").value = Node::from(ca.path()).value;
        }
    }
}
