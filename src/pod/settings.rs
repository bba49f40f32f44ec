//! `runnermux.settings`: what the pod's scripts need to know, as lines of `keyword value`.
//! The scripts read it as data, and `lib/pod/runnermux-runners.sh` gives each runner its lines.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use super::mounts::StoredKey;
use crate::base::node::Node;
use crate::model::turn::Terms;

/// Its key in the ConfigMap.
pub const KEY: &str = "runnermux.settings";
/// The key of the global settings that go over the chart's `config.toml`, under the split Flux export.
pub const GLOBALS_KEY: &str = "runnermux.globals";

/// The key of a runner's template.
pub fn template_key(slug: &str) -> String {
    format!("config.template.{slug}.toml")
}

pub fn is_template_key(key: &str) -> bool {
    key.starts_with("config.template.")
}

/// Whether a running pod takes up a change of this entry of ours.
pub fn is_live_key(key: &str) -> bool {
    matches!(key, KEY | GLOBALS_KEY) || is_template_key(key)
}

#[derive(Debug, Default, PartialEq)]
pub struct Settings {
    /// The checksum of the pod template that they were made for. [`stamp`] adds this and the revision.
    pub pod_template: Option<String>,
    pub revision: Option<String>,
    pub registration: Registration,
    /// Whether the pod leaves GitLab when it stops.
    pub unregisters: bool,
    pub is_stock: bool,
    /// Whether the user has given the manager a metrics listener, which ours must not replace.
    pub has_own_listener: bool,
    /// The digest of the variables that the templates were completed with.
    pub variables: Option<String>,
    /// The most requests that GitLab may hold, for a fleet without a broker that has more to hold.
    pub most_held: Option<i64>,
    /// The manager's name in the labels of job pods. A stock release gives them none.
    pub manager: Option<String>,
    /// The slugs of the runners that the files pause.
    pub paused: Vec<String>,
    /// With one, the pod runs the broker.
    pub budget: Option<Budget>,
    pub runners: Vec<RunnerSettings>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Budget {
    pub jobs: i64,
    /// The least seconds between two requests to GitLab for an idle runner.
    pub check_interval: i64,
    pub lease: String,
    /// The terms that are not the default, by the tenant's name and by the runner's slug.
    pub tenants: BTreeMap<String, Terms>,
    pub runners: BTreeMap<String, Terms>,
}

/// `spec.registration` with its defaults.
#[derive(Debug, Default, PartialEq)]
pub struct Registration {
    pub parallel: i64,
    pub timeout: i64,
    pub startup_wait: i64,
    pub min_ready: i64,
}

#[derive(Debug, Default, PartialEq)]
pub struct RunnerSettings {
    pub slug: String,
    /// `None` if a stock release leaves it to the pod.
    pub name: Option<String>,
    pub token: TokenPlace,
    /// The requests that it keeps open while it is idle, beyond the first.
    pub further_requests: i64,
    pub tenant: Option<String>,
    /// Whether it needs `register`. The fields below are for that, since any runner may have to fall back on it.
    pub registers: bool,
    /// The same word for all runners that call one GitLab.
    pub gitlab: String,
    /// Variables and their values, for where the pod has none.
    pub defaults: Vec<(String, String)>,
    /// The pod's variables that `register` must not see.
    pub unset: Vec<String>,
    /// The variables that tell GitLab about a new runner. An empty value unsets one.
    pub server: Vec<(String, String)>,
    pub description: Option<String>,
    /// Variables whose values are secrets.
    pub secrets: Vec<(String, StoredKey)>,
}

#[derive(Debug, Default, PartialEq)]
pub enum TokenPlace {
    #[default]
    Chart,
    Key(StoredKey),
    RegistrationKey(StoredKey),
    Variable(String),
}

impl Registration {
    pub fn entries(&self) -> [(&'static str, i64); 4] {
        [
            ("parallel", self.parallel),
            ("timeout", self.timeout),
            ("startup-wait", self.startup_wait),
            ("min-ready", self.min_ready),
        ]
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (keyword, number) in self.registration.entries() {
            writeln!(out, "{keyword} {number}")?;
        }
        writeln!(out, "unregister {}", if self.unregisters { "yes" } else { "no" })?;
        writeln!(out, "stock {}", if self.is_stock { "yes" } else { "no" })?;
        writeln!(out, "listener {}", if self.has_own_listener { "own" } else { "none" })?;
        if let Some(digest) = &self.variables {
            writeln!(out, "variables {digest}")?;
        }
        if let Some(most) = self.most_held {
            writeln!(out, "most-held {most}")?;
        }
        if let Some(name) = &self.manager {
            writeln!(out, "manager {name}")?;
        }
        if !self.paused.is_empty() {
            writeln!(out, "paused {}", self.paused.join(" "))?;
        }
        if let Some(budget) = &self.budget {
            budget.fmt(out)?;
        }
        self.runners.iter().try_for_each(|runner| runner.fmt(out))
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "budget {}\ncheck-interval {}\nlease {}", self.jobs, self.check_interval, self.lease)?;
        for (keyword, all) in [("tenant-share", &self.tenants), ("runner-share", &self.runners)] {
            for (name, Terms { weight, reserve, limit }) in all {
                let limit = limit.map(|limit| format!(" {limit}")).unwrap_or_default();
                writeln!(out, "{keyword} {name} {weight} {reserve}{limit}")?;
            }
        }
        Ok(())
    }
}

/// Reads `NAME WEIGHT RESERVE [LIMIT]`.
fn read_share(line: &str) -> Option<(String, Terms)> {
    let (name, numbers) = first_word(line);
    let mut numbers = numbers.split(' ').map_while(|number| number.parse::<usize>().ok());
    Some((name.into(), Terms { weight: numbers.next()?, reserve: numbers.next()?, limit: numbers.next() }))
}

impl fmt::Display for RunnerSettings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |words: &[&str]| writeln!(out, "{}", words.join(" ").trim_end_matches(' '));
        line(&["runner", &self.slug])?;
        if let Some(name) = &self.name {
            line(&["name", &escape(name)])?;
        }
        match &self.token {
            TokenPlace::Chart => line(&["chart-token"])?,
            TokenPlace::Key(key) => line(&["token", &key.path()])?,
            TokenPlace::RegistrationKey(key) => line(&["registration-token", &key.path()])?,
            TokenPlace::Variable(name) => line(&["token-variable", name])?,
        }
        if let Some(tenant) = &self.tenant {
            line(&["tenant", &escape(tenant)])?;
        }
        if self.further_requests > 0 {
            line(&["further-requests", &self.further_requests.to_string()])?;
        }
        if self.registers {
            line(&["register"])?;
        }
        line(&["gitlab", &self.gitlab])?;
        for (name, value) in &self.defaults {
            line(&["default", name, &escape(value)])?;
        }
        if !self.unset.is_empty() {
            line(&["unset", &self.unset.join(" ")])?;
        }
        for (name, value) in &self.server {
            line(&["server", name, &escape(value)])?;
        }
        if let Some(description) = &self.description {
            line(&["description", &escape(description)])?;
        }
        self.secrets.iter().try_for_each(|(name, key)| line(&["secret", name, &key.path()]))
    }
}

impl Settings {
    /// Passes over the lines that it does not know.
    pub fn parse(text: &str) -> Self {
        let mut settings = Self::default();
        for (keyword, value) in text.lines().map(first_word) {
            if keyword == "runner" {
                settings.runners.push(RunnerSettings { slug: value.into(), ..RunnerSettings::default() });
            } else if let Some(runner) = settings.runners.last_mut() {
                runner.read_line(keyword, value);
            } else {
                settings.read_line(keyword, value);
            }
        }
        settings
    }

    fn read_line(&mut self, keyword: &str, value: &str) {
        let number = value.parse().unwrap_or_default();
        match keyword {
            "pod-template" => self.pod_template = Some(value.into()),
            "revision" => self.revision = Some(value.into()),
            "parallel" => self.registration.parallel = number,
            "timeout" => self.registration.timeout = number,
            "startup-wait" => self.registration.startup_wait = number,
            "min-ready" => self.registration.min_ready = number,
            "unregister" => self.unregisters = value == "yes",
            "stock" => self.is_stock = value == "yes",
            "listener" => self.has_own_listener = value == "own",
            "most-held" => self.most_held = Some(number),
            "budget" => self.budget.get_or_insert_default().jobs = number,
            "manager" => self.manager = Some(value.into()),
            "paused" => self.paused.extend(value.split(' ').map(str::to_owned)),
            "lease" => self.budget.get_or_insert_default().lease = value.into(),
            "tenant-share" => self.budget.get_or_insert_default().tenants.extend(read_share(value)),
            "runner-share" => self.budget.get_or_insert_default().runners.extend(read_share(value)),
            "check-interval" => self.budget.get_or_insert_default().check_interval = number,
            "variables" => self.variables = Some(value.into()),
            _ => {}
        }
    }
}

impl RunnerSettings {
    /// What to call it in a message.
    pub fn title(&self) -> &str {
        self.name.as_ref().unwrap_or(&self.slug)
    }

    fn read_line(&mut self, keyword: &str, value: &str) {
        let (variable, rest) = first_word(value);
        match (keyword, StoredKey::at_path(value)) {
            ("name", _) => self.name = Some(unescape(value)),
            ("token", Some(key)) => self.token = TokenPlace::Key(key),
            ("registration-token", Some(key)) => self.token = TokenPlace::RegistrationKey(key),
            ("token-variable", _) => self.token = TokenPlace::Variable(value.into()),
            ("tenant", _) => self.tenant = Some(unescape(value)),
            ("further-requests", _) => self.further_requests = value.parse().unwrap_or_default(),
            ("register", _) => self.registers = true,
            ("gitlab", _) => self.gitlab = value.into(),
            ("default", _) => self.defaults.push((variable.into(), unescape(rest))),
            ("unset", _) => self.unset.extend(value.split(' ').map(str::to_owned)),
            ("server", _) => self.server.push((variable.into(), unescape(rest))),
            ("description", _) => self.description = Some(unescape(value)),
            ("secret", _) => self.secrets.extend(StoredKey::at_path(rest).map(|key| (variable.into(), key))),
            _ => {}
        }
    }
}

pub(super) fn first_word(line: &str) -> (&str, &str) {
    line.split_once(' ').unwrap_or((line, ""))
}

/// Says in a ConfigMap which pod template its settings were made for, and which version of them this is.
pub fn stamp(config_map: &mut Node, pod_template: &str, revision: &str) {
    let text = config_map.child("data").child(KEY);
    *text =
        format!("pod-template {pod_template}\nrevision {revision}\n{}", text.as_str().unwrap_or("")).into();
}

pub fn remove_stamp(config_map: &mut Node) {
    let text = config_map.child("data").child(KEY);
    let is_stamp = |line: &&str| matches!(first_word(line).0, "pod-template" | "revision");
    *text = text.as_str().unwrap_or("").split_inclusive('\n').skip_while(is_stamp).collect::<String>().into();
}

/// Text on one line, for `printf %b`.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, letter) in text.char_indices() {
        match letter {
            '\\' => escaped.push_str("\\\\"),
            ' ' if at > 0 && at + 1 < text.len() => escaped.push(' '),
            _ if letter == ' ' || letter.is_ascii_control() => {
                _ = write!(escaped, "\\0{:03o}", u32::from(letter))
            }
            _ => escaped.push(letter),
        }
    }
    escaped
}

fn unescape(text: &str) -> String {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_is_read_back() {
        let text = "parallel 1\ntimeout 2\nstartup-wait 3\nmin-ready 4\nunregister yes\nstock no\nlistener own\n\
                    variables abc\nmost-held 7\nmanager m\nbudget 5\ncheck-interval 6\nlease l\n\
                    tenant-share web 1 2 3\nrunner-share a 4 0\nrunner a\nname \\0040A\\\\0101\\0012é\nregistration-token /runnermux/secrets/s/k\n\
                    register\ngitlab 12\ndefault X y z\nunset A B\nserver TAGS\ndescription d\n\
                    secret V /runnermux/secrets/configmap_c/k\nrunner b\ntoken-variable T\ntenant web\nfurther-requests 2\ngitlab 34\n";
        let settings = Settings::parse(text);
        assert_eq!(settings.to_string(), text);
        assert_eq!([settings.runners[0].title(), settings.runners[1].title()], [" A\\0101\né", "b"]);
    }
}
