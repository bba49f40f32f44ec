//! A tree as block YAML that kubectl and both Helms read back unchanged.

use crate::base::node::{Node, Value};

/// Longer keys need YAML's explicit `? key` form.
const LONGEST_SIMPLE_KEY: usize = 1000;

pub fn to_string(node: &Node) -> String {
    let mut out = String::new();
    write(&mut out, node);
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Manifest,
    People,
}

/// For a file that people keep, and that does not pass through Helm: what is short stands on one
/// line, and an indented script is still a block.
pub fn for_people(node: &Node) -> String {
    let mut out = String::new();
    value(&mut out, node, 0, Style::People);
    out
}

/// A value in YAML's flow style.
pub fn on_one_line(node: &Node) -> String {
    let quoted = |text: &str| {
        let mut out = String::new();
        string(&mut out, text);
        // Some readers end a plain word at a `:` here.
        if out.contains(':') && !out.starts_with('"') { format!("\"{out}\"") } else { out }
    };
    match &node.value {
        Value::List(items) => {
            format!("[{}]", items.iter().map(on_one_line).collect::<Vec<String>>().join(", "))
        }
        Value::Map(map) => {
            let entries = map.iter().map(|(key, child)| format!("{}: {}", quoted(key), on_one_line(child)));
            format!("{{{}}}", entries.collect::<Vec<String>>().join(", "))
        }
        Value::Str(text) => quoted(text),
        _ => {
            let mut out = String::new();
            inline(&mut out, node);
            out
        }
    }
}

fn is_short(node: &Node, indent: usize) -> bool {
    const LONGEST_LINE: usize = 90;
    if indent == 0 || !(node.is_map() || node.is_list()) || node.size() > LONGEST_LINE * 4 {
        return false;
    }
    let line = on_one_line(node);
    indent + line.len() <= LONGEST_LINE && !line.contains("\\n")
}

/// Appends one document, without a `---`.
pub fn write(out: &mut String, node: &Node) {
    value(out, node, 0, Style::Manifest);
}

/// Writes a value whose first line continues the current one, and whose others are at `indent`.
fn value(out: &mut String, node: &Node, indent: usize, style: Style) {
    match &node.value {
        _ if style == Style::People && is_short(node, indent) => out.extend([&on_one_line(node), "\n"]),
        Value::Map(map) if !map.is_empty() => {
            for (index, (key, child)) in map.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                entry(out, key, child, indent, style);
            }
        }
        Value::List(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                value(out, item, indent + 2, style);
            }
        }
        Value::Str(text) if fits_block(text) || (style == Style::People && fits_indented_block(text)) => {
            out.push_str(if text.starts_with(char::is_whitespace) { "|2" } else { "|" });
            out.push_str(if text.ends_with('\n') { "\n" } else { "-\n" });
            for line in text.split_terminator('\n') {
                pad(out, if line.is_empty() { 0 } else { indent.max(2) });
                out.extend([line, "\n"]);
            }
        }
        _ => {
            inline(out, node);
            out.push('\n');
        }
    }
}

fn entry(out: &mut String, key: &str, child: &Node, indent: usize, style: Style) {
    let start = out.len();
    string(out, key);
    if out.len() - start > LONGEST_SIMPLE_KEY {
        out.insert_str(start, "? ");
        out.push('\n');
        pad(out, indent);
    }
    out.push(':');
    let inner = if child.is_list() { indent } else { indent + 2 };
    if (child.is_map() || child.is_list())
        && !child.is_empty()
        && !(style == Style::People && is_short(child, inner))
    {
        out.push('\n');
        pad(out, inner);
    } else {
        out.push(' ');
    }
    value(out, child, inner, style);
}

fn pad(out: &mut String, indent: usize) {
    out.extend(std::iter::repeat_n(' ', indent));
}

fn inline(out: &mut String, node: &Node) {
    match &node.value {
        Value::Null => out.push_str("null"),
        Value::Map(_) => out.push_str("{}"),
        Value::List(_) => out.push_str("[]"),
        Value::Str(text) | Value::Datetime(text) => string(out, text),
        Value::Float(number) if number.is_nan() => out.push_str(".nan"),
        Value::Float(number) if number.is_infinite() => {
            out.push_str(if *number < 0.0 { "-.inf" } else { ".inf" })
        }
        _ => out.push_str(&node.scalar_text().unwrap_or_default()),
    }
}

/// Characters that some YAML reader refuses, or takes for a line break.
fn needs_escape(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Helm trims the white space around each document, so a block must not begin or end in any.
fn fits_block(text: &str) -> bool {
    let body = text.strip_suffix('\n').unwrap_or(text);
    text.contains('\n')
        && !body.is_empty()
        && body.trim().len() == body.len()
        && has_only_block_characters(body)
}

fn fits_indented_block(text: &str) -> bool {
    text.trim().contains('\n') && !text.ends_with("\n\n") && has_only_block_characters(text)
}

fn has_only_block_characters(text: &str) -> bool {
    text.chars().all(|letter| matches!(letter, ' '..='~' | '\n' | '\t') || !needs_escape(letter))
}

fn is_plain(text: &str) -> bool {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && text.bytes().all(|byte| {
            byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.' | b'/' | b':' | b'@' | b'+')
        })
        && !text.ends_with(':')
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

fn string(out: &mut String, text: &str) {
    if is_plain(text) {
        return out.push_str(text);
    }
    out.push('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' => out.extend(['\\', letter]),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            _ if needs_escape(letter) => out.push_str(&format!("\\u{:04X}", u32::from(letter))),
            _ => out.push(letter),
        }
    }
    out.push('"');
}
