//! The values that the chart reads, by its version, and where the others belong.

use std::sync::LazyLock;

use crate::base::node::{Node, Value};
use crate::base::units::Version;

use super::keys::{self, Key};

/// The first and the last version whose templates the table was made from.
pub const OLDEST: Version = Version(0, 10);
pub const NEWEST: Version = Version(0, 92);
/// From this version on, `image` must be a table.
pub const FIRST_WITHOUT_IMAGE_AS_TEXT: Version = Version(0, 53);

/// A value that becomes a top-level key of `config.toml`.
pub struct Global {
    pub value: &'static str,
    pub key: &'static str,
    /// Whether the chart writes it in quotes, which makes it a string whatever it was.
    pub is_quoted: bool,
}

pub const GLOBALS: [Global; 7] = [
    Global { value: "concurrent", key: "concurrent", is_quoted: false },
    Global { value: "checkInterval", key: "check_interval", is_quoted: false },
    Global { value: "shutdown_timeout", key: "shutdown_timeout", is_quoted: false },
    Global { value: "logLevel", key: "log_level", is_quoted: true },
    Global { value: "logFormat", key: "log_format", is_quoted: true },
    Global { value: "sentryDsn", key: "sentry_dsn", is_quoted: true },
    Global { value: "connectionMaxAge", key: "connection_max_age", is_quoted: true },
];

pub fn is_global(name: &str) -> bool {
    GLOBALS.iter().any(|global| global.value == name)
}

/// Where a setting belongs.
#[derive(Clone, Copy)]
pub enum Home {
    Value(&'static str),
    /// A key of `[[runners]]`.
    Key(&'static Key),
}

/// A value, with all that is below it.
pub struct Row {
    pub path: &'static str,
    /// `None` for a common mistake, which no version reads.
    from: Option<Version>,
    pub removed: Option<Version>,
    pub home: Option<Home>,
}

impl Row {
    pub fn is_read_by(&self, version: Version) -> bool {
        self.from.is_some_and(|from| from <= version) && self.removed.is_none_or(|removed| version < removed)
    }

    /// The rest of this value's path, if it is below the table at `parent`. The root is `""`.
    pub fn below(&self, parent: &str) -> Option<&'static str> {
        if parent.is_empty() { Some(self.path) } else { self.path.strip_prefix(parent)?.strip_prefix('.') }
    }
}

pub fn all() -> &'static [Row] {
    static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
        let row = |[path, from, removed, value, key]: [&'static str; 5]| Row {
            path,
            from: if from.is_empty() { Some(OLDEST) } else { Version::parse(from) },
            removed: Version::parse(removed),
            home: if value.is_empty() {
                keys::runner().at(key).map(Home::Key)
            } else {
                Some(Home::Value(value))
            },
        };
        super::table::rows(include_str!("../../lib/chart-values.tsv")).map(row).collect()
    });
    &ROWS
}

pub fn row(path: &str) -> Option<&'static Row> {
    all().iter().find(|row| row.path == path)
}

/// The names that a version reads in the table at `parent`. A name may come several times.
pub fn names_in(parent: &str, version: Version) -> impl Iterator<Item = &'static str> {
    let read = all().iter().filter(move |row| row.is_read_by(version));
    read.filter_map(move |row| row.below(parent)?.split('.').next())
}

/// Whether the newest chart reads a top-level value.
pub fn is_known(name: &str) -> bool {
    names_in("", NEWEST).any(|known| known == name)
}

/// Whether a template's `if` takes a value for true. The string `"false"` is.
pub fn is_on(value: &Node) -> bool {
    !value.is_empty() && !matches!(value.value, Value::Bool(false) | Value::Int(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_that_the_newest_chart_does_not_read_has_a_home_that_works() {
        for dead in all().iter().filter(|row| !row.is_read_by(NEWEST)) {
            match dead.home {
                Some(Home::Key(key)) => assert!(key.removed.is_none(), "{}", dead.path),
                Some(Home::Value(path)) => {
                    let holds_it =
                        |row: &Row| path == row.path || path.starts_with(&format!("{}.", row.path));
                    assert!(all().iter().any(|row| row.is_read_by(NEWEST) && holds_it(row)), "{path}");
                }
                None => panic!("{} has no home", dead.path),
            }
        }
        assert!(
            GLOBALS.iter().all(|global| is_known(global.value) && keys::root().child(global.key).is_some())
        );
    }
}
