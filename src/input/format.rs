//! The formats of configuration files, and how to tell them apart.

use std::path::Path;

use crate::base::files;

/// In the order in which the files of a directory are read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    /// JSON too.
    Yaml,
    Jsonnet,
    Toml,
}

impl Format {
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "yaml" | "yml" | "json" => Some(Self::Yaml),
            "toml" => Some(Self::Toml),
            "jsonnet" => Some(Self::Jsonnet),
            _ => None,
        }
    }

    /// For a pipe, or a name that does not tell.
    pub fn of_text(text: &str) -> Self {
        let is_toml = |line: &str| {
            line.starts_with("[[")
                || line
                    .split_once('=')
                    .is_some_and(|(key, _)| crate::base::secrets::is_variable_name(key.trim()))
        };
        let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
        if first.is_some_and(is_toml) { Self::Toml } else { Self::Yaml }
    }
}

/// Whether a file of this name is read when it is found in a directory.
pub fn has_name_that_is_read(path: &Path) -> bool {
    Format::of_path(path).is_some() && !files::is_hidden(path)
}
