//! Which values of a tree are credentials.
//!
//! What may be one is masked. What is one by its name or its looks is also moved, or warned about.
//! `not_secret` is always the user's list of names whose values are neither.

use std::ops::Range;

use super::names::{
    Hint, REFERENCE_FIELDS, is_literal, is_ordinary, is_secret_name, is_switch, is_template,
    is_variable_name, resembles_secret_name, variable_reference,
};
use super::{scan, shapes};
use crate::base::node::{Node, Text, Value};

/// Whether the value of an unknown key is most likely a credential. A key that ends in `secret`
/// may only name one.
pub fn is_stray_credential(name: &str, value: &Node) -> bool {
    let names_one = name.to_ascii_lowercase().ends_with("secret")
        && value.as_str().is_some_and(crate::base::units::is_dns_name);
    let is_text = !value.is_map() && value.as_bool().is_none();
    is_text && (resembles_secret_name(name) && !names_one || !secrets_in(value).is_empty())
}

/// The two halves of a `NAME=value` that holds a credential.
pub fn secret_variable<'a>(entry: &'a str, not_secret: &[Text]) -> Option<(&'a str, &'a str)> {
    let (name, value) = entry.split_once('=').filter(|(name, _)| is_variable_name(name))?;
    (!scan::in_variable(name, value, not_secret).is_empty()).then_some((name, value))
}

/// Whether a string under a key of `config.toml` or of a pod is a credential, or has one in it.
pub fn is_credential_text(key: &str, text: &str, not_secret: &[Text]) -> bool {
    !Position::under(key).found_in(text, not_secret).is_empty()
}

/// Each scalar of `node` that may hold a credential.
pub fn secrets_in(node: &Node) -> Vec<&Node> {
    let mut found: Vec<&Node> = Vec::new();
    each_scalar(node, Position::default(), &mut |scalar, position| {
        if !position.doubtful_in(scalar, &[]).is_empty() {
            found.push(scalar);
        }
    });
    found
}

/// Each string of `node` that does hold one, with the name of its variable or else of its key.
pub fn credentials_in<'a>(node: &'a Node, not_secret: &[Text]) -> Vec<(&'a str, &'a Node)> {
    let mut found: Vec<(&str, &Node)> = Vec::new();
    each_scalar(node, Position::default(), &mut |scalar, position| {
        if let Some(text) = scalar.as_str().filter(|text| !position.found_in(text, not_secret).is_empty()) {
            let name = position.variable.or(position.entry(text).map(|(name, _)| name));
            found.push((name.unwrap_or(position.key), scalar));
        }
    });
    found
}

pub(super) fn each_scalar<'a>(
    node: &'a Node,
    position: Position<'a>,
    visit: &mut impl FnMut(&'a Node, Position<'a>),
) {
    if !node.is_list() && !node.is_map() {
        return visit(node, position);
    }
    for (index, item) in node.items().iter().enumerate() {
        each_scalar(item, position.of_item(node, index), visit);
    }
    for (key, child) in node.entries() {
        each_scalar(child, position.of_entry(node, key), visit);
    }
}

/// Where a value stands in a tree, as far as that says whether it is a secret.
#[derive(Clone, Copy, Default)]
pub(super) struct Position<'a> {
    key: &'a str,
    /// The variable or the option that this is the value of.
    variable: Option<&'a str>,
    /// Whether a key further up says that its whole table is secret, as in `token: {value: ...}`.
    is_in_secret_table: bool,
}

impl<'a> Position<'a> {
    pub(super) fn under(key: &'a str) -> Self {
        Self { key, ..Self::default() }
    }

    fn is_secret(self) -> bool {
        is_secret_name(self.key) || (self.is_in_secret_table && !REFERENCE_FIELDS.contains(&self.key))
    }

    /// The position of the entry `key` of `table`, which stands here.
    pub(super) fn of_entry(self, table: &'a Node, key: &'a str) -> Self {
        if self.only_names_a_secret(table, key) {
            return Self::default();
        }
        let variable = match self.key {
            "extraEnv" => Some(key),
            _ if key == "value" => table.str_at("name"),
            _ => None,
        };
        // A table of `[runners.secrets]` configures a store of secrets, and the chart's `secrets` list
        // files. An entry of our `secrets` names a setting.
        let is_store = || {
            let is_table = |entry: &Node| entry.is_map() && entry.get("value").is_none();
            key == "items" || (!key.contains('.') && table.get(key).is_some_and(is_table))
        };
        let is_in_secrets = self.key == "secrets" && !is_store();
        // That is a volume, which the kubelet fills.
        let is_secret = self.key != "serviceAccountToken" && self.is_secret();
        Self { key, variable, is_in_secret_table: is_secret || is_in_secrets }
    }

    /// Whether an entry only seems to hold a credential: a key of the Secret that an ExternalSecret makes,
    /// what a SealedSecret has encrypted, or an image in a table that is about secrets.
    fn only_names_a_secret(self, table: &Node, key: &str) -> bool {
        (key == "secretKey" && table.get("remoteRef").is_some())
            || self.key == "encryptedData"
            || (key == "image" && table.str_at(key).is_some_and(is_ordinary))
    }

    /// The position of an item of `list`, which stands here. It may be the value of an option.
    pub(super) fn of_item(self, list: &'a Node, index: usize) -> Self {
        let text = |index: usize| list.items().get(index)?.as_str();
        let is_value = text(index).is_some_and(|own| !own.starts_with('-'));
        let option = index.checked_sub(1).and_then(text).and_then(scan::option_name);
        Self { variable: option.filter(|_| is_value), ..self }
    }

    /// The halves of a text that sets one variable.
    fn entry(self, text: &str) -> Option<(&str, &str)> {
        let is_list_of_variables = self.key.eq_ignore_ascii_case("environment");
        text.split_once('=').filter(|(name, value)| {
            is_variable_name(name) && (is_list_of_variables || !value.contains(char::is_whitespace))
        })
    }

    /// The places of the credentials in a string that stands here.
    fn found_in(self, text: &str, not_secret: &[Text]) -> Vec<Range<usize>> {
        if is_template(text) {
            return shapes::sure(text);
        }
        if let Some(name) = self.variable {
            return scan::in_variable(name, text, not_secret);
        }
        if scan::is_listed(self.key, not_secret) {
            return shapes::sure(text);
        }
        // The key of a label or an annotation may only sound like a credential's.
        let name = self.key.rsplit('/').next().unwrap_or(self.key);
        let is_by_key = match name {
            "password" | "sentry_dsn" => !text.is_empty() && variable_reference(text).is_none(),
            _ => is_secret_name(name) && Hint::Likely.holds_for(name, text),
        };
        if is_by_key && !self.key.starts_with("checksum/") {
            return scan::whole(text);
        }
        match self.entry(text) {
            Some((name, value)) => {
                let shift = |place: Range<usize>| place.start + name.len() + 1..place.end + name.len() + 1;
                scan::in_variable(name, value, not_secret).into_iter().map(shift).collect()
            }
            None => scan::credentials(text, not_secret),
        }
    }

    /// The places of what may be a credential in the text of a scalar that stands here.
    pub(super) fn doubtful_in(self, node: &Node, not_secret: &[Text]) -> Vec<Range<usize>> {
        let is_by_key = || {
            let is_of_variable = self.variable == Some(self.key) && !self.is_in_secret_table;
            self.is_secret()
                && !is_of_variable
                && (self.is_in_secret_table || !scan::is_listed(self.key, not_secret))
        };
        match &node.value {
            Value::Str(text) if text.is_empty() || variable_reference(text).is_some() => Vec::new(),
            Value::Str(text) if is_template(text) => shapes::sure(text),
            Value::Str(text) => {
                let says_where = || is_ordinary(text) && !is_literal(text);
                if is_by_key() && (self.is_in_secret_table || !(is_switch(text) || says_where())) {
                    scan::whole(text)
                } else {
                    self.found_in(text, not_secret)
                }
            }
            Value::Int(_) if is_by_key() => scan::whole(&node.scalar_text().unwrap_or_default()),
            _ => Vec::new(),
        }
    }
}
