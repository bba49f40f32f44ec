//! A tree as block YAML that kubectl and both Helms read back unchanged.

use crate::base::node::{Node, Value};

/// Longer keys need YAML's explicit `? key` form.
const LONGEST_SIMPLE_KEY: usize = 1000;

pub fn to_string(node: &Node) -> String {
    let mut out = String::new();
    write(&mut out, node);
    out
}

/// Appends one document, without a `---`.
pub fn write(out: &mut String, node: &Node) {
    value(out, node, 0);
}

/// Writes a value whose first line continues the current one, and whose others are at `indent`.
fn value(out: &mut String, node: &Node, indent: usize) {
    match &node.value {
        Value::Map(map) if !map.is_empty() => {
            for (index, (key, child)) in map.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                entry(out, key, child, indent);
            }
        }
        Value::List(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                value(out, item, indent + 2);
            }
        }
        Value::Str(text) if fits_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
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

fn entry(out: &mut String, key: &str, child: &Node, indent: usize) {
    let start = out.len();
    string(out, key);
    if out.len() - start > LONGEST_SIMPLE_KEY {
        out.insert_str(start, "? ");
        out.push('\n');
        pad(out, indent);
    }
    out.push(':');
    let inner = if child.is_list() { indent } else { indent + 2 };
    if (child.is_map() || child.is_list()) && !child.is_empty() {
        out.push('\n');
        pad(out, inner);
    } else {
        out.push(' ');
    }
    value(out, child, inner);
}

fn pad(out: &mut String, indent: usize) {
    out.push_str(&" ".repeat(indent));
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
        && !body.chars().any(|letter| needs_escape(letter) && !matches!(letter, '\n' | '\t'))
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
