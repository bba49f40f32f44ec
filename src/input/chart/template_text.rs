//! The text of a template, in any tool's language: where its expressions are, and what is left without them.
//! Every line keeps its number, so that a finding in the rest points to the user's own line.

use std::collections::HashSet;

use crate::base::context::Context;
use crate::input::config::sections;
use crate::syntax::toml::{self, scan};

/// How SOPS begins a value.
const ENCRYPTED: &str = "ENC[";
/// Of Go's templates, Terraform's and Jinja's.
const DIRECTIVE_STARTS: [&str; 3] = ["{{", "%{", "{%"];

/// How to tell the expressions that a tool fills in before Helm runs.
#[derive(Clone, Copy, Default)]
pub struct Markers {
    pub starts: &'static [&'static str],
    /// Whether the tool is known to fill in every `${NAME}`, and to read `$${NAME}` as text.
    /// Otherwise one in a script or in a string of `runners.config` is the shell's or a job's.
    pub fills_variables: bool,
}

impl Markers {
    pub fn are_in(self, text: &str) -> bool {
        let text = self.without_escapes(text);
        text.starts_with(ENCRYPTED) || self.starts.iter().any(|start| text.contains(start))
    }

    /// The tool's expressions in a text that has variables of its own, and may have Helm's expressions too.
    pub fn in_script(self, text: &str) -> Vec<String> {
        if text.starts_with(ENCRYPTED) {
            return vec![ENCRYPTED.to_owned()];
        }
        let text = self.without_escapes(text);
        let mut found = Vec::new();
        for start in self.starts.iter().filter(|start| **start != "${" || self.fills_variables) {
            for rest in text.split(start).skip(1) {
                let name = rest.split(['}', '\n']).next().unwrap_or("");
                match *start {
                    "${" => found.push(format!("${{{name}}}")),
                    "{{" if name.contains(".Release.") => {}
                    _ => found.push((*start).to_owned()),
                }
            }
        }
        found.sort();
        found.dedup();
        found
    }

    fn without_escapes(self, text: &str) -> String {
        if self.fills_variables { text.replace("$${", "").replace("%%{", "") } else { text.to_owned() }
    }
}

/// A text as a template that gives just that text.
pub fn escaped(text: &str) -> String {
    text.replace("${", "$${").replace("%{", "%%{")
}

pub fn unescaped(text: &str) -> String {
    text.replace("$${", "${").replace("%%{", "%{")
}

/// YAML with quotes around each value that begins with `{{`, which would otherwise begin a table.
pub fn quoted_in_yaml(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len());
    // The indentation of the line that began a block of text.
    let mut block: Option<usize> = None;
    for line in text.split_inclusive('\n') {
        let body = line.trim_end();
        let indent = indent_of(line);
        block = block.filter(|outer| body.is_empty() || indent > *outer);
        let value = body.find("{{").filter(|at| body[..*at].ends_with(": ") || body[..*at].ends_with("- "));
        let is_quoted_already = |at: &usize| body[..*at].contains(['"', '\'', '#']);
        match value.filter(|at| block.is_none() && !is_quoted_already(at)) {
            Some(at) => quoted.extend([&body[..at], "'", &body[at..].replace('\'', "''"), "'\n"]),
            None => quoted.push_str(line),
        }
        if block.is_none() && body.trim_end_matches(['-', '+']).ends_with(['|', '>']) {
            block = Some(indent);
        }
    }
    quoted
}

pub fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

fn begins_with_an_expression(line: &str) -> bool {
    DIRECTIVE_STARTS.iter().chain(&["${"]).any(|start| line.trim_start().starts_with(start))
}

/// YAML without the lines that an expression gives, or makes conditional.
pub fn known_yaml(text: &str) -> String {
    let lies_below = |removed: &str, line: &str| {
        let content =
            removed.lines().filter(|line| !line.trim().is_empty() && !begins_with_an_expression(line));
        // In a block of text, the lines after a header of TOML belong to that.
        let belongs_to_header = has_header(removed) && !is_header(line) && line.contains('=');
        belongs_to_header || content.map(indent_of).min().is_some_and(|outer| indent_of(line) > outer)
    };
    without_blocks(text, &|_, line| begins_with_an_expression(line), &lies_below).0
}

/// Where an expression begins in TOML, outside its strings and comments.
pub fn starts_in_code(text: &str, starts: &[&str]) -> Vec<usize> {
    let mut found: Vec<usize> = Vec::new();
    scan::walk(text, |at, within| {
        let rest = text.get(at..)?;
        if within == scan::Within::Code && starts.iter().any(|start| rest.starts_with(start)) {
            found.push(at);
            return Some(rest.find('\n').unwrap_or(rest.len()));
        }
        // Quotes inside a Helm expression end no string.
        rest.strip_prefix("{{")?.lines().next()?.find("}}").map(|end| end + 4)
    });
    found
}

/// TOML without the lines that an expression gives or makes conditional, and those lines. An expression
/// inside a string stays as text. `None` if what is left is no TOML.
pub fn known_toml(text: &str, markers: Markers) -> Option<(String, Vec<String>)> {
    if text.starts_with(ENCRYPTED) {
        return None;
    }
    let starts = starts_in_code(text, &[markers.starts, &["{{"]].concat());
    if starts.is_empty() {
        return Some((text.to_owned(), Vec::new()));
    }
    let line_starts: HashSet<usize> =
        starts.iter().map(|at| text[..*at].rfind('\n').map_or(0, |end| end + 1)).collect();
    // A key belongs to the last header above it, and a table to the last `[[runners]]`.
    let lies_below = |removed: &str, line: &str| match removed.contains("[[runners]]") {
        true => !line.contains("[[runners]]"),
        false => has_header(removed) && !is_header(line),
    };
    let (known, removed) = without_blocks(text, &|at, _| line_starts.contains(&at), &lies_below);

    let mut scratch = Context::default();
    let source = scratch.sources.add("", sections::without_helm_quotes(&known));
    toml::read(source, &mut scratch).is_ok().then_some((known, removed))
}

/// The key, if these lines of TOML do nothing but give its value.
pub fn only_key(lines: &str) -> Option<&str> {
    let key = lines.split_once('=')?.0.trim();
    let is_plain = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    (is_plain && lines.trim().lines().count() == 1).then_some(key)
}

fn is_header(line: &str) -> bool {
    line.trim_start().starts_with('[') && line.contains("runners")
}

fn has_header(lines: &str) -> bool {
    lines.lines().any(is_header)
}

/// Empties each line that `begins` a block, the lines up to the end of its `if` or loop, and those
/// after it that `lie_below` something in it. Returns the rest, and what each block held.
fn without_blocks(
    text: &str,
    begins: &dyn Fn(usize, &str) -> bool,
    lies_below: &dyn Fn(&str, &str) -> bool,
) -> (String, Vec<String>) {
    let mut known = String::with_capacity(text.len());
    let mut removed: Vec<String> = Vec::new();
    // The last block, for as long as the lines after it may lie below it.
    let mut block = String::new();
    let (mut at, mut depth): (usize, isize) = (0, 0);
    for line in text.split_inclusive('\n') {
        if depth > 0 || begins(at, line) {
            if depth <= 0 {
                removed.push(String::new());
            }
            depth = depth.max(0) + blocks_opened(line);
            removed.last_mut().into_iter().chain([&mut block]).for_each(|lines| lines.push_str(line));
            known.push('\n');
        } else if line.trim().is_empty() || line.trim_start().starts_with('#') {
            known.push_str(line);
        } else if lies_below(&block, line) {
            known.push('\n');
        } else {
            block.clear();
            known.push_str(line);
        }
        at += line.len();
    }
    (known, removed)
}

/// How many more conditions and loops a line opens than it closes.
fn blocks_opened(line: &str) -> isize {
    let directives = DIRECTIVE_STARTS.iter().flat_map(|start| line.split(start).skip(1));
    let change = |directive: &str| {
        let mut words =
            directive.trim_start_matches(['-', '~', ' ']).split(|letter: char| !letter.is_alphabetic());
        match words.next() {
            Some("if" | "range" | "with" | "define" | "for") => 1,
            Some("end" | "endif" | "endfor") => -1,
            _ => 0,
        }
    };
    directives.map(change).sum()
}
