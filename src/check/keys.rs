//! Keys of `config.toml`: their names, places, types and versions.

use crate::base::diagnostic::{Diagnostic, Id, Report, nearest, suggest};
use crate::base::node::{Node, Value};
use crate::base::source::{Sources, Span};
use crate::base::units::{self, Version};
use crate::catalog::keys::{self, Key, Kind, Scalar};
use crate::catalog::server_settings::ServerSetting;
use crate::input::Input;
use crate::model::{Fleet, Runner};
use crate::syntax::toml;

const FIRST_WITH_TOML_1_1: Version = Version(18, 9);

pub fn as_written(input: &Input, report: &mut Report) {
    let checker = Checker { version: None, is_in_use: false };
    for config in input.configs() {
        checker.table(&config, keys::runner(), report);
    }
    for global in input.globals() {
        checker.table(global, keys::root(), report);
    }
    for (name, value) in input.sections.global.entries() {
        if keys::root().child(name).is_none() {
            unknown(name, value, keys::root(), report);
        } else {
            let message = format!("the top-level key `{name}` has no effect in `runners.config`");
            let help = "set it with the chart's own value, or in a RunnerSet's `spec.global`";
            report.add(Id::DroppedKey, value.key_place(), message, help);
        }
    }
}

pub fn fleet(fleet: &Fleet, report: &mut Report) {
    Checker { version: fleet.runner_version, is_in_use: true }.table(&fleet.global, keys::root(), report);
}

pub fn runner(runner: &Runner, fleet: &Fleet, report: &mut Report) {
    Checker { version: fleet.runner_version, is_in_use: true }.table(&runner.config, keys::runner(), report);
}

pub fn toml_versions(fleet: &Fleet, input: &Input, sources: &Sources, report: &mut Report) {
    if fleet.runner_version.is_none_or(|version| version >= FIRST_WITH_TOML_1_1) {
        return;
    }
    for source in input.toml_sources() {
        for (range, what) in toml::scan::newer_syntax(&sources.text(source)) {
            let help =
                "keep an inline table on one line with no comma at its end, and write escapes as `\\uXXXX`";
            report.push(
                Diagnostic::new(
                    Id::NewerToml,
                    Span::new(source, range),
                    format!("{what} needs TOML 1.1"),
                    help,
                )
                .masked(),
            );
        }
    }
}

/// Reports a key or flag that this version of gitlab-runner does not have. Returns whether it has.
pub(super) fn check_version(
    name: &str,
    place: Span,
    (since, removed): (Option<Version>, Option<Version>),
    instead: Option<&str>,
    version: Option<Version>,
    report: &mut Report,
) -> bool {
    if let Some((since, version)) = since.zip(version).filter(|(since, version)| version < since) {
        let message = format!("`{name}` needs gitlab-runner {since}, and the manager runs {version}");
        report.add(Id::NewerKey, place, message, "use a newer image, or remove it");
    } else if let Some(removed) = removed.filter(|removed| version.is_none_or(|version| version >= *removed))
    {
        let help = instead.map_or("remove it".to_owned(), |instead| format!("use {instead}"));
        report.add(Id::RemovedKey, place, format!("`{name}` was removed in gitlab-runner {removed}"), help);
    } else {
        return true;
    }
    false
}

struct Checker {
    version: Option<Version>,
    /// Whether these values reach the manager, so that its version matters.
    is_in_use: bool,
}

impl Checker {
    fn table(&self, table: &Node, parent: &'static Key, report: &mut Report) {
        for (name, value) in table.entries() {
            match parent.child(name) {
                None if &**name == "$patch"
                    && parent.kind == Kind::Tables
                    && value.as_str() == Some("delete") => {}
                None => unknown(name, value, parent, report),
                Some(_) if value.is_null() => {}
                Some(key) => {
                    let exists = !self.is_in_use || self.age(key, value, report);
                    Self { is_in_use: self.is_in_use && exists, ..*self }.value(value, key, report);
                }
            }
        }
    }

    fn age(&self, key: &Key, value: &Node, report: &mut Report) -> bool {
        let replacement = key.replacement();
        let exists = check_version(
            key.name,
            value.key_place(),
            (key.since, key.removed),
            replacement.map(|(instead, _)| instead),
            self.version,
            report,
        );
        if let Some((instead, _)) =
            replacement.filter(|(_, since)| exists && self.version.is_none_or(|version| version >= *since))
        {
            report.add(
                Id::DeprecatedKey,
                value.key_place(),
                format!("`{}` is deprecated", key.name),
                format!("use {instead}"),
            );
        }
        exists
    }

    fn value(&self, value: &Node, key: &'static Key, report: &mut Report) {
        match (key.kind, &value.value) {
            (Kind::Table, Value::Map(_)) => self.table(value, key, report),
            (Kind::Tables, Value::List(items)) => {
                for item in items.iter() {
                    if item.is_map() {
                        self.table(item, key, report);
                    } else {
                        wrong_type(item, &format!("each item of `{}`", key.name), "a table", report);
                    }
                }
            }
            (Kind::One(kind), _) => scalar(value, kind, key, report),
            (Kind::List(kind), Value::List(items)) => {
                items.iter().for_each(|item| scalar(item, kind, key, report))
            }
            (Kind::StringOrList, Value::List(items)) => {
                items.iter().for_each(|item| scalar(item, Scalar::String, key, report))
            }
            (Kind::StringOrList, _) => scalar(value, Scalar::String, key, report),
            (Kind::Map(kind), Value::Map(map)) => map
                .iter()
                .filter(|(_, item)| !item.is_null())
                .for_each(|(name, item)| map_entry(name, item, kind, key, report)),
            (Kind::Table | Kind::Map(_), _) => {
                wrong_type(value, &format!("`{}`", key.name), "a table", report)
            }
            (Kind::Tables, _) => wrong_type(value, &format!("`{}`", key.name), "a list of tables", report),
            (Kind::List(_), _) => wrong_type(value, &format!("`{}`", key.name), "a list", report),
        }
    }
}

/// What was expected, if `value` is not of that kind.
fn mismatch(value: &Node, kind: Scalar) -> Option<&'static str> {
    Some(match (kind, &value.value) {
        (Scalar::Any, _)
        | (Scalar::String, Value::Str(_))
        | (Scalar::Integer | Scalar::Float | Scalar::Duration, Value::Int(_))
        | (Scalar::Float, Value::Float(_))
        | (Scalar::Boolean, Value::Bool(_))
        | (Scalar::Datetime, Value::Datetime(_)) => return None,
        (Scalar::Datetime, Value::Str(text)) if text.parse::<toml_edit::Datetime>().is_ok() => return None,
        (Scalar::Duration, Value::Str(text)) if units::duration(text).is_some() || text.contains("{{") => {
            return None;
        }
        (Scalar::Strings, Value::List(items)) if items.iter().all(|item| item.as_str().is_some()) => {
            return None;
        }
        (Scalar::String, _) => "a string",
        (Scalar::Integer, _) => "an integer",
        (Scalar::Float, _) => "a number",
        (Scalar::Boolean, _) => "true or false",
        (Scalar::Duration, _) => "a duration such as \"90s\"",
        (Scalar::Datetime, _) => "a date and time",
        (Scalar::Strings, _) => "a list of strings",
    })
}

fn wrong_type(value: &Node, subject: &str, expected: &str, report: &mut Report) {
    let help = match (expected, &value.value) {
        ("a string", Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::Datetime(_)) => {
            "put it in quotes".to_owned()
        }
        ("an integer" | "a number" | "true or false", Value::Str(_)) => {
            format!("write {expected}, without quotes")
        }
        ("a list of tables", Value::Map(_)) => {
            "in TOML give its header two pairs of brackets; in YAML begin it with `- `".to_owned()
        }
        ("a list", Value::Str(_)) => "put it in brackets".to_owned(),
        _ => format!("write {expected}"),
    };
    report.add(
        Id::WrongType,
        value.place(),
        format!("{subject} must be {expected}, not {}", value.type_name()),
        help,
    );
}

fn scalar(value: &Node, kind: Scalar, key: &Key, report: &mut Report) {
    if let Some(expected) = mismatch(value, kind) {
        let subject = if matches!(key.kind, Kind::List(_)) { "each item of " } else { "" };
        return wrong_type(value, &format!("{subject}`{}`", key.name), expected, report);
    }
    if let Some(number) =
        value.as_int().filter(|number| kind == Scalar::Duration && (1..1_000_000).contains(number))
    {
        report.add(
            Id::BareDuration,
            value.span,
            format!("`{}` has no unit", key.name),
            format!("for seconds, write \"{number}s\""),
        );
    }
    let Some(text) = value.as_str().filter(|text| !text.is_empty() && !units::is_opaque(text)) else {
        return;
    };
    let is_it =
        |choice: &&str| *choice == text || (key.choices_ignore_case() && choice.eq_ignore_ascii_case(text));
    if !key.choices().is_empty() && !key.choices().iter().any(is_it) {
        let all = format!("use one of {}", crate::base::diagnostic::quoted_list(key.choices()));
        report.add(
            Id::BadChoice,
            value.span,
            format!("`{text}` is not a choice for `{}`", key.name),
            suggest(text, key.choices().iter().copied(), &all),
        );
    }
}

fn map_entry(name: &str, item: &Node, kind: Scalar, map: &Key, report: &mut Report) {
    // In TOML a key belongs to the last header above it, however it is indented.
    let owner = map
        .path
        .rsplit_once('.')
        .and_then(|(parent, _)| keys::root().at(parent))
        .filter(|owner| owner.child(name).is_some());
    let moved = owner.map(|owner| {
        format!("it is a key of `[{}]`: move it above the header of `{}`", owner.path, map.name)
    });
    match (mismatch(item, kind), moved) {
        (Some(_), _) if item.is_map() && !item.is_empty() => {
            let mut whole = name.to_owned();
            std::iter::successors(item.entries().next(), |(_, inner)| inner.entries().next())
                .for_each(|(step, _)| whole.extend([".", step]));
            report.add(
                Id::DottedKey,
                item.key_place(),
                format!("the dot makes `{name}` a table inside `{}`", map.name),
                format!("quote the whole key: \"{whole}\""),
            );
        }
        (Some(expected), Some(help)) => report.add(
            Id::WrongType,
            item.place(),
            format!("`{name}` in `{}` must be {expected}, not {}", map.name, item.type_name()),
            help,
        ),
        (Some(expected), None) => wrong_type(item, &format!("`{name}` in `{}`", map.name), expected, report),
        (None, Some(help)) if name.contains('_') && map.name == "node_selector" => {
            report.add(
                Id::MisplacedKey,
                item.key_place(),
                format!("`{name}` has become an entry of `{}`", map.name),
                help,
            );
        }
        (None, _) => {}
    }
}

/// The key of this name that is nearest to `parent` in the tree.
fn elsewhere(name: &str, parent: &Key) -> Option<&'static Key> {
    let mut found: Vec<&'static Key> = Vec::new();
    keys::root().each(&mut |key| {
        if key.name.eq_ignore_ascii_case(name) {
            found.push(key);
        }
    });
    let distance = |key: &&Key| {
        let shared = key.path.split('.').zip(parent.path.split('.')).take_while(|(a, b)| a == b).count();
        let steps = key.path.matches('.').count() + parent.path.split('.').count()
            - 2 * shared.min(key.path.matches('.').count());
        (steps, !key.path.contains("kubernetes"))
    };
    found.into_iter().min_by_key(distance)
}

fn unknown(name: &str, value: &Node, parent: &'static Key, report: &mut Report) {
    let table = |path: &str| if path.is_empty() { "the top level".to_owned() } else { format!("`[{path}]`") };
    let near = nearest(name, parent.children.iter().map(|key| key.name));
    let is_same_word =
        |near: &str| near.replace(['_', '-'], "").eq_ignore_ascii_case(&name.replace(['_', '-'], ""));
    let proper = if near.is_some_and(is_same_word) { None } else { elsewhere(name, parent) };
    let (id, help) = if name.contains('.') && parent.at(name).is_some() {
        (Id::MisplacedKey, "a dot in a YAML or quoted key is part of its name: nest the tables".to_owned())
    } else if parent.path == "runners" && is_server_setting(name) {
        (
            Id::UnknownKey,
            "this setting lives in GitLab: set it there, or in the runner's `gitlab` field".to_owned(),
        )
    } else if let Some(proper) = proper {
        let or_near = near.map_or(String::new(), |near| format!(", or write `{near}`"));
        (
            Id::MisplacedKey,
            format!(
                "move it to {}{or_near}",
                table(proper.path.rsplit_once('.').map_or("", |(owner, _)| owner))
            ),
        )
    } else {
        (
            Id::UnknownKey,
            near.map_or("remove it, unless it is newer than this runnermux".to_owned(), |near| {
                format!("did you mean `{near}`?")
            }),
        )
    };
    let help = if crate::base::secrets::is_stray_credential(name, value) {
        format!("{help}\nit looks like a credential, so it is left out of the ConfigMap")
    } else {
        help
    };
    report.push(Diagnostic::new(
        id,
        value.key_place(),
        format!("`{name}` is not a key of {}", table(parent.path)),
        help,
    ));
}

/// Whether a key is called like a setting that lives in GitLab, such as `tags` or `run_untagged`.
fn is_server_setting(name: &str) -> bool {
    let names = ServerSetting::ALL.map(ServerSetting::names);
    names.iter().any(|names| name == names.field || name.replace('_', "-") == names.flag)
}
