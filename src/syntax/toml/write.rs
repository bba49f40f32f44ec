//! A tree as TOML 1.0, laid out as gitlab-runner lays out its own file.

use std::fmt::Write;

use toml_writer::{TomlKeyBuilder, TomlStringBuilder, TomlWrite};

use crate::base::node::{Node, Text, Value, key_order};
use crate::base::secrets;

/// Starts a comment that the pod's scripts look for. No user's text may start a line with it.
pub const OUR_COMMENT: &str = "# runnermux:";

/// The document whose top-level table is `root`. Nulls are left out, and keys are sorted, so
/// that the order in which they were written changes no byte.
pub fn write(root: &Node) -> String {
    let mut out = String::new();
    table(&mut out, root, &mut String::new(), 0);
    out
}

fn is_table_list(node: &Node) -> bool {
    !node.items().is_empty() && node.items().iter().all(Node::is_map)
}

fn is_plain_value(node: &Node) -> bool {
    !node.is_null() && !node.is_map() && !is_table_list(node)
}

fn table(out: &mut String, node: &Node, path: &mut String, depth: usize) {
    let mut entries: Vec<(&Text, &Node)> = node.entries().collect();
    entries.sort_unstable_by_key(|(name, _)| key_order(name));
    push_script_comments(out, node, depth);
    for (name, child) in entries.iter().filter(|(_, child)| is_plain_value(child)) {
        line(out, child, depth, |out| {
            push_key(out, name);
            out.push_str(" = ");
            // The pod reads a name from one line.
            if &***name == "name" { push_inline(out, child) } else { block(out, child, depth) }
        });
    }
    for (name, child) in entries.into_iter().filter(|(_, child)| child.is_map() || is_table_list(child)) {
        let outer = path.len();
        if outer > 0 {
            path.push('.');
        }
        push_key(path, name);
        let (tables, open, close) = if child.is_map() {
            (std::slice::from_ref(child), "[", "]")
        } else {
            (child.items(), "[[", "]]")
        };
        for member in tables {
            if depth == 0 && !out.is_empty() {
                out.push('\n');
            }
            line(out, member, depth, |out| out.extend([open, path, close]));
            table(out, member, path, depth + 1);
        }
        path.truncate(outer);
    }
}

fn pad(out: &mut String, depth: usize) {
    out.extend(std::iter::repeat_n("  ", depth));
}

/// Writes one line, with the comments that `node` had around it.
fn line(out: &mut String, node: &Node, depth: usize, body: impl FnOnce(&mut String)) {
    // A commented-out token is a token still.
    let safe = |comment: &Text| {
        secrets::mask_document(comment).replace(is_unsafe_in_yaml, " ").replace(OUR_COMMENT, "#  runnermux:")
    };
    let extra = node.extra.as_deref();
    for comment in extra.and_then(|extra| extra.above.as_ref()).map(safe).iter().flat_map(|text| text.lines())
    {
        pad(out, depth);
        out.extend([if comment.starts_with('#') { "" } else { "# " }, comment, "\n"]);
    }
    pad(out, depth);
    body(out);
    for comment in
        extra.and_then(|extra| extra.beside.as_ref()).map(safe).iter().flat_map(|text| text.lines())
    {
        out.extend([if comment.starts_with('#') { " " } else { " # " }, comment]);
    }
    out.push('\n');
}

/// Writes a value that may take several lines.
fn block(out: &mut String, node: &Node, depth: usize) {
    match &node.value {
        Value::Str(text) if fits_lines(text) => out.extend(["'''\n", text, "'''"]),
        Value::List(items) if !script_comments(node).is_empty() || items.iter().any(has_comment) => {
            out.push_str("[\n");
            for item in items.iter().filter(|item| !item.is_null()) {
                line(out, item, depth + 1, |out| out.extend([inline(item).as_str(), ","]));
            }
            push_script_comments(out, node, depth + 1);
            pad(out, depth);
            out.push(']');
        }
        _ => push_inline(out, node),
    }
}

fn has_comment(node: &Node) -> bool {
    node.extra.as_ref().is_some_and(|extra| extra.above.is_some() || extra.beside.is_some())
}

fn script_comments(node: &Node) -> &[String] {
    node.extra.as_ref().map_or(&[], |extra| &extra.script_comments)
}

fn push_script_comments(out: &mut String, node: &Node, depth: usize) {
    for comment in script_comments(node) {
        pad(out, depth);
        out.extend([OUR_COMMENT, " ", comment, "\n"]);
    }
}

/// Whether a string can stand between `'''`. Text that looks like a table's header stays on one
/// line, for the sake of tools that read config.toml line by line.
fn fits_lines(text: &str) -> bool {
    text.trim_end().contains('\n')
        && !text.ends_with('\'')
        && !["'''", "[runners", OUR_COMMENT].iter().any(|part| text.contains(part))
        && !text.chars().any(|letter| (letter.is_control() && letter != '\n') || is_unsafe_in_yaml(letter))
}

/// A value on one line.
pub fn inline(node: &Node) -> String {
    let mut out = String::new();
    push_inline(&mut out, node);
    out
}

fn push_inline(out: &mut String, node: &Node) {
    match &node.value {
        Value::Null => out.push_str("null"),
        Value::Bool(flag) => _ = write!(out, "{flag}"),
        Value::Int(number) => _ = write!(out, "{number}"),
        Value::Float(number) => out.push_str(&format!("{number:?}").to_lowercase()),
        Value::Datetime(text) => out.push_str(text),
        Value::Str(text) => push_escaped(out, |out| _ = out.value(TomlStringBuilder::new(text).as_basic())),
        Value::List(items) => {
            out.push('[');
            for (index, item) in items.iter().filter(|item| !item.is_null()).enumerate() {
                out.push_str(if index == 0 { "" } else { ", " });
                push_inline(out, item);
            }
            out.push(']');
        }
        Value::Map(map) => {
            out.push('{');
            for (index, (name, child)) in map.iter().filter(|(_, child)| !child.is_null()).enumerate() {
                out.push_str(if index == 0 { "" } else { ", " });
                push_key(out, name);
                out.push_str(" = ");
                push_inline(out, child);
            }
            out.push('}');
        }
    }
}

/// One step of a dotted key, quoted if it must be.
pub fn key(name: &str) -> String {
    let mut out = String::new();
    push_key(&mut out, name);
    out
}

fn push_key(out: &mut String, name: &str) {
    let builder = TomlKeyBuilder::new(name);
    push_escaped(out, |out| _ = out.key(builder.as_unquoted().unwrap_or_else(|| builder.as_basic())));
}

/// TOML takes these as they are, but the chart puts it into a YAML block, where they end a line or are refused.
fn is_unsafe_in_yaml(letter: char) -> bool {
    matches!(letter, '\u{80}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Runs `write`, which adds a basic string, and escapes those letters in it.
fn push_escaped(out: &mut String, write: impl FnOnce(&mut String)) {
    let start = out.len();
    write(out);
    if out[start..].is_ascii() {
        return;
    }
    for letter in out.split_off(start).chars() {
        if is_unsafe_in_yaml(letter) {
            _ = write!(out, "\\u{:04X}", u32::from(letter));
        } else {
            out.push(letter);
        }
    }
}
