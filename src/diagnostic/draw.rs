//! A diagnostic as text, in the manner of the Rust compiler.

use super::excerpt::excerpt;
use super::{Finding, Severity};
use crate::source::{Location, Span};

const BLUE: &str = "1;34";

pub fn draw(finding: &Finding<'_>, colour: bool) -> String {
    let Finding { report, diagnostic, .. } = finding;
    let paint =
        |code: &str, text: &str| if colour { format!("\x1b[{code}m{text}\x1b[0m") } else { text.to_owned() };
    let accent = match diagnostic.severity() {
        Severity::Error => "1;31",
        Severity::Warning => "1;33",
        Severity::Note => "1;32",
    };

    let mut places: Vec<(Location, Span, &str)> = (diagnostic.labels.iter())
        .filter_map(|(span, words)| Some((report.sources.locate(*span)?, *span, words.as_str())))
        .collect();
    let main = finding.location.as_ref();
    places.sort_by_key(|(location, ..)| {
        (main.is_some_and(|main| main.file != location.file), location.clone())
    });
    let last_line = places.iter().filter_map(|(location, ..)| location.position).map(|(line, _)| line).max();
    let margin = " ".repeat(last_line.unwrap_or(0).to_string().len());
    let bar = paint(BLUE, &format!("{margin} |"));

    let kind = paint(accent, &format!("{}[{}]", diagnostic.severity().name(), diagnostic.id.name()));
    let mut lines: Vec<String> = vec![format!("{kind}: {}", paint("1", &finding.title()))];
    lines.extend(main.map(|main| format!("{margin}{} {main}", paint(BLUE, "-->"))));

    let mut previous: Option<(&str, usize)> = None;
    for (location, span, words) in &places {
        let is_main = *span == diagnostic.span();
        let words = finding.safe(words);
        let (Some((line, _)), Some(excerpt)) = (location.position, excerpt(report, diagnostic, *span)) else {
            lines.extend((!is_main).then(|| format!("{margin}{} {location}: {words}", paint(BLUE, ":::"))));
            continue;
        };
        match previous.filter(|(file, _)| **file == *location.file) {
            Some((_, before)) => lines.extend((line > before + 1).then(|| paint(BLUE, "..."))),
            None => {
                let is_elsewhere = main.is_none_or(|main| main.file != location.file);
                lines.extend(is_elsewhere.then(|| format!("{margin}{} {location}", paint(BLUE, ":::"))));
                lines.push(bar.clone());
            }
        }
        let quoted =
            format!("{} {}", paint(BLUE, &format!("{line:>0$} |", margin.len())), excerpt.text.trim_end());
        if lines.iter().rev().nth(1) != Some(&quoted) {
            lines.push(quoted);
        }
        let (sign, code) = if is_main { ("^", accent) } else { ("-", BLUE) };
        let underline = format!("{} {words}", sign.repeat(excerpt.marked.len().max(1)));
        lines.push(format!(
            "{bar} {}{}",
            " ".repeat(excerpt.marked.start),
            paint(code, underline.trim_end())
        ));
        previous = Some((&location.file, line));
    }
    lines.extend(previous.map(|_| bar));

    let equals = paint(BLUE, &format!("{margin} ="));
    lines.push(format!("{equals} note: {}", diagnostic.id.consequence()));
    lines.push(format!("{equals} help: {}", finding.help().replace('\n', &format!("\n{margin}         "))));
    lines.join("\n") + "\n\n"
}
