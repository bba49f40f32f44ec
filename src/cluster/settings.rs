//! Reading `runnermux.settings` from a deployed ConfigMap. `render/settings.rs` writes it.

use std::fmt;

use crate::model::{Store, Stored};

pub(crate) const KEY: &str = "runnermux.settings";

#[derive(Default)]
pub(crate) struct Settings {
    /// The checksum of the pod template that they were made for. The first release wrote neither this nor a revision.
    pub pod_template: Option<String>,
    pub revision: Option<String>,
    pub runners: Vec<RunnerSettings>,
}

pub(crate) struct RunnerSettings {
    pub slug: String,
    pub name: String,
    /// Each line's keyword, and the rest as it was written.
    lines: Vec<(String, String)>,
}

impl Settings {
    pub(crate) fn parse(text: &str) -> Self {
        let mut settings = Self::default();
        for line in text.lines() {
            let (keyword, value) = line.split_once(' ').unwrap_or((line, ""));
            match (keyword, settings.runners.last_mut()) {
                ("runner", _) => settings.runners.push(RunnerSettings {
                    slug: value.into(),
                    name: value.into(),
                    lines: Vec::new(),
                }),
                ("name", Some(runner)) => runner.name = unescape(value),
                (_, Some(runner)) => runner.lines.push((keyword.into(), value.into())),
                ("pod-template", None) => settings.pod_template = Some(value.into()),
                ("revision", None) => settings.revision = Some(value.into()),
                (_, None) => {}
            }
        }
        settings
    }
}

impl RunnerSettings {
    /// The values of the lines with this keyword.
    pub(crate) fn all<'a>(&'a self, keyword: &'a str) -> impl Iterator<Item = &'a str> {
        self.lines.iter().filter(move |(own, _)| own == keyword).map(|(_, value)| value.as_str())
    }

    /// The lines of the form `keyword NAME value`, as names and values.
    pub(crate) fn variables<'a>(&'a self, keyword: &'a str) -> impl Iterator<Item = (&'a str, String)> {
        self.all(keyword).map(|line| {
            let (name, value) = line.split_once(' ').unwrap_or((line, ""));
            (name, unescape(value))
        })
    }
}

/// Undoes the escapes that the pod hands to `printf %b`: `\\`, and `\0` with three octal digits.
pub(super) fn unescape(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        plain.push_str(before);
        match after.get(..4).and_then(|digits| u8::from_str_radix(digits, 8).ok()) {
            Some(code) => {
                plain.push(code.into());
                rest = &after[4..];
            }
            None => {
                plain.push('\\');
                rest = after.strip_prefix('\\').unwrap_or(after);
            }
        }
    }
    plain + rest
}

/// One key of a Secret or ConfigMap in the manager's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub store: Store,
    pub object: String,
    pub key: String,
}

impl Key {
    pub(crate) fn in_secret(secret: &str, key: &str) -> Self {
        Self { store: Store::Secret, object: secret.into(), key: key.into() }
    }

    /// The reverse of [`Stored::path`].
    pub(crate) fn at_path(path: &str) -> Option<Self> {
        let (directory, key) = path.strip_prefix(Stored::DIRECTORY)?.strip_prefix('/')?.split_once('/')?;
        Some(match directory.strip_prefix("configmap_") {
            Some(name) => Self { store: Store::ConfigMap, object: name.into(), key: key.into() },
            None => Self::in_secret(directory, key),
        })
    }

    pub(super) fn kind(&self) -> &'static str {
        if self.store == Store::Secret { "Secret" } else { "ConfigMap" }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the key `{}` of the {} `{}`", self.key, self.kind(), self.object)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runners_lines_are_its_own_and_its_name_is_unescaped() {
        let text =
            "revision r1\nrunner a\nname \\0040A\\\\0101\\0012é\nrevision r2\nrunner b\ndefault X y z\n";
        let settings = Settings::parse(text);
        assert_eq!(settings.revision.as_deref(), Some("r1"));
        assert_eq!(settings.runners[0].name, " A\\0101\né");
        assert_eq!(settings.runners[0].variables("default").count(), 0);
        assert_eq!(settings.runners[1].name, "b");
        assert_eq!(Vec::from_iter(settings.runners[1].variables("default")), [("X", "y z".to_owned())]);
    }
}
