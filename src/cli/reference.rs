//! `runnermux help ID`: one entry of the reference of checks, for someone who has only the binary.

use crate::base::diagnostic::Id;

const REFERENCE: &str = include_str!("../../docs/checks.md");

/// The line that ends a run's messages.
pub fn pointer(id: Id) -> String {
    format!("For an example and its remedy, run `runnermux help {}`.\n", id.name())
}

/// The entry of a check, with its fenced blocks indented instead.
pub fn entry(id: &str) -> Option<String> {
    let mut lines = REFERENCE.lines().skip_while(|line| line.strip_prefix("### ") != Some(id));
    lines.next()?;
    let mut text = format!("{id}\n");
    let mut is_in_block = false;
    for line in lines {
        if line.starts_with("```") {
            is_in_block = !is_in_block;
        } else if is_in_block {
            text += format!("    {line}").trim_end();
            text.push('\n');
        } else if line.starts_with("##") {
            break;
        } else {
            text += &format!("{line}\n");
        }
    }
    Some(format!("{}\n", text.trim_end()))
}
