//! The comments in a runner's template that stand for secrets, as in `# runnermux: key SecretKey FILE`.
//! `lib/pod/runnermux-fill.sh` replaces each with the setting and the file's text.

use super::mounts::{self, StoredKey};
use crate::base::node::Node;
use crate::catalog::keys;
use crate::model::{Destination, SecretSetting, Stored};
use crate::syntax::toml::OUR_COMMENT;

const CA_KEY: &str = "tls-ca-file";

/// Marks a secret's place in a `[[runners]]` table.
pub fn add_secret(section: &mut Node, secret: &SecretSetting) {
    let file = mounts::path(&secret.stored);
    match &secret.destination {
        Destination::Key(key) => {
            let table = match key.short_path().rsplit_once('.') {
                Some((parent, _)) => section.slot(parent),
                None => section,
            };
            table.map_mut();
            table.extra_mut().script_comments.push(format!("key {} {file}", key.name));
        }
        Destination::JobVariable(name) => {
            let kind = if secret.is_declared { "variable" } else { "expanded-variable" };
            let environment = section.child("environment");
            environment.list_mut();
            environment.extra_mut().script_comments.push(format!("{kind} {name} {file}"));
        }
    }
}

pub fn add_ca(section: &mut Node, ca: &Stored) {
    section.take(CA_KEY);
    section.extra_mut().script_comments.push(format!("file {CA_KEY} {}", mounts::path(ca)));
}

#[derive(Default)]
pub struct Marked {
    pub secrets: Vec<(Destination, StoredKey)>,
    pub ca: Option<StoredKey>,
}

pub fn read(template: &str) -> Marked {
    let mut marked = Marked::default();
    let mut table = Some(keys::runner());
    for line in template.lines().map(str::trim_start) {
        if let Some(header) = line.strip_prefix("[runners.") {
            table = header.split_once(']').and_then(|(path, _)| keys::runner().at(path));
        }
        let words = Vec::from_iter(line.strip_prefix(OUR_COMMENT).unwrap_or("").split_whitespace());
        let [kind, name, file] = words[..] else { continue };
        let stored = StoredKey::at_path(file);
        match kind {
            "file" => marked.ca = stored,
            "key" => {
                marked.secrets.extend(table.and_then(|it| it.child(name)).map(Destination::Key).zip(stored))
            }
            _ => marked.secrets.extend(Some(Destination::JobVariable(name.into())).zip(stored)),
        }
    }
    marked
}
