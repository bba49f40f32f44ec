//! Finds the credentials inside a text: a variable's value, a script, TOML, JSON or a comment.

use std::ops::Range;

use super::names::{Hint, is_ordinary, is_variable_name};
use super::shapes;
use crate::base::node::Text;

/// The places of the credentials in `text`, in order and apart. What is given to one of the names
/// `not_secret` is left alone, unless it is one of GitLab's tokens or a private key.
pub(super) fn credentials(text: &str, not_secret: &[Text]) -> Vec<Range<usize>> {
    let mut scan = Scan { text, not_secret, found: shapes::likely(text), spared: Vec::new() };
    scan.assignments();
    if text.contains(' ') {
        scan.commands();
    }
    let Scan { mut found, spared, .. } = scan;
    found.retain(|each| !spared.iter().any(|value| value.contains(&each.start)));
    found.extend(shapes::sure(text));
    found.sort_by_key(|each| each.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    found
}

/// The same in the value of a variable, which may be a credential as a whole.
pub(super) fn in_variable(name: &str, value: &str, not_secret: &[Text]) -> Vec<Range<usize>> {
    if is_listed(name, not_secret) {
        return shapes::sure(value);
    }
    if Hint::of(name).is_some_and(|hint| hint.holds_for(name, value)) {
        return whole(value);
    }
    // A proxy's address may lack its scheme.
    let is_proxy = name.to_ascii_lowercase().ends_with("_proxy") && !value.contains("://");
    let login = value.rsplit_once('@').filter(|_| is_proxy).and_then(|(login, _)| shapes::password_in(login));
    login.map_or_else(|| credentials(value, not_secret), |password| vec![password])
}

pub(super) fn whole(text: &str) -> Vec<Range<usize>> {
    std::iter::once(0..text.len()).collect()
}

pub(super) fn is_listed(name: &str, not_secret: &[Text]) -> bool {
    not_secret.iter().any(|listed| &**listed == name)
}

/// The name in an option such as `--password`.
pub(super) fn option_name(word: &str) -> Option<&str> {
    word.strip_prefix('-')
        .map(|name| name.trim_start_matches('-'))
        .filter(|name| name.chars().all(is_name_char))
}

fn is_name_char(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-' | '.')
}

struct Scan<'a> {
    text: &'a str,
    not_secret: &'a [Text],
    found: Vec<Range<usize>>,
    /// The values of the names that are `not_secret`.
    spared: Vec<Range<usize>>,
}

/// What the words so far say about the next one.
#[derive(Default)]
struct Command {
    logs_in: bool,
    is_mysql: bool,
    is_redis: bool,
    is_curl: bool,
    /// As in `npm config set NAME VALUE`.
    sets: bool,
    /// Where the last argument of `echo` begins.
    echoed: Option<usize>,
}

impl Scan<'_> {
    /// The value that begins at `start`, less its quotes, and whether it had any.
    fn value_at(&self, start: usize, ends: &[char]) -> (Range<usize>, bool) {
        let rest = &self.text[start..];
        for quote in ["\"\"\"", "'''", "\\\"", "\"", "'"] {
            let Some(inside) = rest.strip_prefix(quote) else { continue };
            let is_end = |(at, letter): &(usize, char)| {
                (*letter == '\n' && quote.len() < 3)
                    || (inside[*at..].starts_with(quote) && !(quote == "\"" && inside[..*at].ends_with('\\')))
            };
            let length = inside.char_indices().find(is_end).map_or(inside.len(), |(at, _)| at);
            return (start + quote.len()..start + quote.len() + length, true);
        }
        let is_end =
            |letter: char| letter.is_whitespace() || "\"';".contains(letter) || ends.contains(&letter);
        let word = rest.split(is_end).next().unwrap_or("");
        let closers: &[char] =
            if word.contains(['{', '(']) { &[',', '\\'] } else { &[',', '\\', '}', ']', ')'] };
        (start..start + word.trim_end_matches(closers).len(), false)
    }

    /// `name=value`, `name = "value"`, `"name": "value"`, `<name>value</name>`, and the `value` that
    /// follows a `name` as in a pod's variables.
    fn assignments(&mut self) {
        let text = self.text;
        let mut done = 0;
        let mut variable: Option<&str> = None;
        for (at, sign) in text.match_indices(['=', ':', '>']) {
            if at < done {
                continue;
            }
            let quoted_name = text[..at].trim_end_matches([' ', '\t']);
            let head = quoted_name.trim_end_matches(['"', '\'', '\\']);
            let before = head.trim_end_matches(is_name_char);
            let written = head[before.len()..].trim_start_matches('-');
            let rest = text[at + 1..].trim_start_matches([' ', '\t']);
            let start = text.len() - rest.len();
            let is_assignment = match sign {
                // `NAME= command` sets nothing.
                "=" => start == at + 1 || quoted_name.len() < at,
                // The tag of an image follows its colon at once.
                ":" => start > at + 1 || head.len() < quoted_name.len(),
                _ => before.ends_with('<'),
            };
            if !is_assignment || written.is_empty() || rest.starts_with(['=', '`', '{', '[', '|', '>', '@']) {
                continue;
            }
            let ends: &[char] = match before.chars().next_back() {
                Some('?' | '&') => &['&'],
                Some('<') => &['<'],
                _ => &[],
            };
            if written == "name" && sign == ":" {
                let (value, _) = self.value_at(start, &[':']);
                variable = Some(&text[value]).filter(|name| is_variable_name(name));
                continue;
            }
            let of_pod = variable.take().filter(|_| written == "value");
            let name = of_pod.unwrap_or(written);
            let is_toml = sign == "=" && start > at + 1 && rest.starts_with(['"', '\'']);
            let hint = match before.ends_with('/') {
                // The key of a label or an annotation may only sound like a credential's.
                true if before.ends_with("checksum/") => None,
                true => Hint::of(name).map(|_| Hint::Likely),
                false if is_toml => Hint::of_key(name),
                false => Hint::of(name),
            };
            let is_spared = is_listed(name, self.not_secret);
            if hint.is_none() && !is_spared {
                continue;
            }
            let (mut value, is_quoted) = self.value_at(start, ends);
            done = value.end;
            let is_prose = !is_quoted && start > at + 1 && of_pod.is_none() && self.is_prose(name, &value);
            let holds =
                |value: &Range<usize>| hint.is_some_and(|hint| hint.holds_for(name, &text[value.clone()]));
            let is_credential = !is_prose && holds(&value);
            // In `"NAME=two words"`, the value goes on to the quote.
            if let Some(quote @ ('"' | '\'')) = before.chars().next_back()
                && (is_credential || is_spared)
                && !is_quoted
                && let Some(length) = text[value.end..].find([quote, '\n'])
            {
                value.end += length;
                done = value.end;
            }
            if is_spared {
                self.spared.push(value);
            } else if is_credential && holds(&value) {
                self.found.push(value);
            }
        }
    }

    /// Whether a bare word after `name: ` is part of a sentence, as in `token: see the wiki`.
    fn is_prose(&self, name: &str, value: &Range<usize>) -> bool {
        let goes_on = self.text[value.end..].trim_start_matches(' ').starts_with(char::is_alphanumeric);
        is_ordinary(&self.text[value.clone()]) && (goes_on || !name.to_ascii_lowercase().contains("pass"))
    }

    /// Credentials that stand as a word of their own, as in `docker login -p WORD`.
    fn commands(&mut self) {
        let text = self.text;
        let mut command = Command::default();
        let mut piped: Option<usize> = None;
        let (mut previous, mut end, mut done) = ("", 0, 0);
        for (at, raw) in shapes::runs(text, |letter| !letter.is_whitespace()) {
            let is_new_line = text[end..at].contains('\n');
            end = at + raw.len();
            if raw == "\\" {
                end += text[end..].len() - text[end..].trim_start().len();
                continue;
            }
            if is_new_line || previous.ends_with([';', '&', '|']) {
                piped = command.echoed.filter(|_| previous == "|");
                (command, previous) = (Command::default(), "");
            }
            let word = raw.trim_matches(['"', '\'']);
            if word == "--password-stdin" {
                piped.take().into_iter().for_each(|start| _ = self.argument(start, "password", Hint::Sure));
            } else if at < done {
                // A part of the last value.
            } else if command.is_mysql && raw.starts_with("-p") && raw.len() > 2 {
                done = self.argument(at + 2, "password", Hint::Sure);
            } else if command.is_curl && matches!(previous, "-u" | "--user" | "-U" | "--proxy-user") {
                let (login, _) = self.value_at(at, &[]);
                let password = shapes::password_in(&text[login.clone()]);
                self.found.extend(password.map(|part| login.start + part.start..login.start + part.end));
                done = login.end;
            } else if !raw.starts_with(['-', '|', '&', '<', '>', '@', '`', '{'])
                && let Some((name, hint)) = command.hint_after(previous)
            {
                done = self.argument(at, name, hint);
            }
            command.read(word, previous, at);
            previous = word;
        }
    }

    /// Notes the word at `start` if it is a credential, and returns where it ends.
    fn argument(&mut self, start: usize, name: &str, hint: Hint) -> usize {
        let (value, _) = self.value_at(start, &[]);
        let text = &self.text[value.clone()];
        // `docker build --secret id=...` names a file.
        if !is_listed(name, self.not_secret) && !text.starts_with("id=") && hint.holds_for(name, text) {
            self.found.push(value.clone());
        }
        value.end
    }
}

impl Command {
    fn read(&mut self, word: &str, previous: &str, at: usize) {
        match word.rsplit(['/', '(', '"', '\'']).next().unwrap_or(word) {
            "login" | "sshpass" => self.logs_in = true,
            "mysql" | "mysqldump" | "mysqladmin" | "mariadb" => self.is_mysql = true,
            "redis-cli" => self.is_redis = true,
            "curl" => self.is_curl = true,
            "set" | "config" | "setx" => self.sets = true,
            // What `sshpass` runs has a `-p` of its own.
            "ssh" | "scp" | "sftp" | "rsync" => self.logs_in = false,
            _ => {}
        }
        if previous.ends_with("echo") || (previous == "-n" && self.echoed.is_some()) {
            self.echoed = Some(at);
        }
    }

    /// What a word says about the one after it, and under which name.
    fn hint_after<'a>(&self, word: &'a str) -> Option<(&'a str, Hint)> {
        let name = word.rsplit(|letter| !is_name_char(letter)).next().unwrap_or(word);
        match word {
            "-p" if self.logs_in => Some(("password", Hint::Sure)),
            "-a" if self.is_redis => Some(("password", Hint::Sure)),
            // A line of `.netrc`.
            "password" if self.logs_in => Some((word, Hint::Likely)),
            _ if matches!(name, "Bearer" | "Basic") => Some((name, Hint::Likely)),
            _ if word.starts_with('-') => option_name(word).and_then(|name| Some((name, Hint::of(name)?))),
            _ if self.sets && !word.contains('=') => Hint::of(name).map(|_| (name, Hint::Likely)),
            _ => None,
        }
    }
}
