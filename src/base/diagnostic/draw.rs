//! A diagnostic as text, in the manner of the Rust compiler.

use std::collections::HashSet;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Padding, Renderer, Snippet};

use super::finding::{Finding, start_of_line};
use super::ids::{Id, Severity};
use crate::base::secrets::{Caution, Excerpt};
use crate::base::source::{Location, Span};
use crate::base::text::on_one_line;

/// Wide enough for any excerpt, so that the renderer cuts no line a second time.
const WIDTH: usize = 1000;

/// One line of a file, with the places on it.
struct QuotedLine {
    location: Location,
    number: usize,
    text: String,
    marks: Vec<Mark>,
}

struct Mark {
    kind: AnnotationKind,
    bytes: std::ops::Range<usize>,
    words: String,
}

impl Finding<'_> {
    /// `is_known_word` tells the names of keys and fields, which a doubtful line may show.
    pub fn draw(&self, colour: bool, is_known_word: fn(&str) -> bool) -> String {
        let level = match self.diagnostic.severity() {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let mut head =
            Group::with_title(level.clone().primary_title(self.title()).id(self.diagnostic.id.name()));
        if let Some(location) = &self.location {
            head = head.element(origin(location));
        }
        // A line may be cut, or stand inside another file's string, so the renderer cannot work its
        // column out. Each line is therefore a group of its own, with no path.
        let mut groups = vec![head];
        let (lines, unquoted) = self.quote_lines(is_known_word);
        let mut file = self.location.as_ref().map(|location| location.file.clone());
        for line in lines {
            if file.as_ref() != Some(&line.location.file) {
                groups.push(Group::with_level(level.clone()).element(origin(&line.location)));
                file = Some(line.location.file.clone());
            }
            let annotations = line.marks.into_iter().map(|Mark { kind, bytes, words }| {
                if words.is_empty() { kind.span(bytes) } else { kind.span(bytes).label(words) }
            });
            let snippet = Snippet::source(line.text).line_start(line.number).annotations(annotations);
            groups.push(Group::with_level(level.clone()).element(snippet));
        }
        let foot = Group::with_level(level)
            .element(Padding)
            .elements(unquoted.into_iter().map(|place| Level::NOTE.message(place)))
            .element(Level::NOTE.message(self.diagnostic.id.consequence()))
            .element(Level::HELP.message(self.help()));
        groups.push(foot);
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let drawn = renderer.term_width(WIDTH).render(&groups);
        // Where two groups meet, each draws an empty gutter line.
        let mut lines: Vec<&str> = drawn.lines().collect();
        lines.dedup_by(|next, line| next == line && line.contains('|'));
        lines.join("\n") + "\n\n"
    }

    /// The lines to quote, those of the problem's own file first, and words for the related places
    /// that have no line.
    fn quote_lines(&self, is_known_word: fn(&str) -> bool) -> (Vec<QuotedLine>, Vec<String>) {
        let diagnostic = self.diagnostic;
        let is_among = |lines: &HashSet<Span>, span: Span| {
            start_of_line(span, self.sources).is_some_and(|line| lines.contains(&line))
        };
        let caution = |span: Span| Caution {
            is_doubtful: is_among(&self.doubts.masked, span),
            has_unknown_field: is_among(&self.doubts.with_unknown_field, span),
            is_place_parsed: !matches!(diagnostic.id, Id::Syntax | Id::Jsonnet | Id::RegisterFlag),
            is_program: diagnostic.id == Id::Jsonnet,
            is_known_word,
        };
        let mut places: Vec<(Location, Span, &str)> = (diagnostic.labels.iter())
            .filter_map(|(span, words)| Some((self.sources.locate(*span)?, *span, words.as_str())))
            .collect();
        let main = self.location.as_ref();
        places.sort_by_key(|(location, ..)| {
            (main.is_some_and(|main| main.file != location.file), location.clone())
        });

        let mut lines: Vec<QuotedLine> = Vec::new();
        let mut unquoted: Vec<String> = Vec::new();
        for (location, span, words) in places {
            let is_main = span == diagnostic.span();
            let words = self.safe(words);
            let (Some((number, _)), Some(line)) = (location.position, self.sources.line(span)) else {
                if !is_main {
                    unquoted.push(format!("{}: {words}", on_one_line(&location.to_string())));
                }
                continue;
            };
            let Excerpt { text, marked } = self.secrets.excerpt(&line, span, caution(span));
            let kind = if is_main { AnnotationKind::Primary } else { AnnotationKind::Context };
            let mark = Mark { kind, bytes: marked, words };
            match lines.last_mut() {
                Some(last)
                    if last.location.file == location.file && last.number == number && last.text == text =>
                {
                    last.marks.push(mark);
                }
                _ => lines.push(QuotedLine { location, number, text, marks: vec![mark] }),
            }
        }
        (lines, unquoted)
    }
}

fn origin(location: &Location) -> Origin<'static> {
    match location.position {
        Some((line, column)) => Origin::path(on_one_line(&location.file)).line(line).char_column(column),
        None => Origin::path(on_one_line(&location.to_string())),
    }
}
