//! YAML events to a tree with places.

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{Event, Options, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::scalar::resolve;
use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id, Result};
use crate::base::limits;
use crate::base::node::{Map, Node, Text, Value};
use crate::base::source::{SourceId, Span};

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// Written by a person: a key given twice is a mistake, and keys are text.
    Authored,
    /// Bound for kubectl, and read as it would: the last of two keys wins, and `on:` means `true:`.
    Manifest,
}

/// Reads every document of a source. Empty documents are left out.
pub fn read(source: SourceId, dialect: Dialect, context: &mut Context) -> Result<Vec<Node>> {
    let length = context.sources.text(source).len();
    read_part(source, 0..length, dialect, context)
}

/// The same for a part of a source.
pub fn read_part(
    source: SourceId,
    part: Range<usize>,
    dialect: Dialect,
    context: &mut Context,
) -> Result<Vec<Node>> {
    // kubectl reads a file line by line, so a block at its very end gets a final newline too.
    read_with(Options::default(), source, part, dialect, context)
}

/// Reads YAML that is the value of a string, such as a patch. Kustomize and gitlab-runner parse
/// that as it stands, so a block at its very end gets no final newline.
pub fn read_embedded(source: SourceId, context: &mut Context) -> Result<Vec<Node>> {
    let mut options = Options::default();
    options.block_scalar_eof_without_line_feed = true;
    read_with(options, source, 0..context.sources.text(source).len(), Dialect::Authored, context)
}

fn read_with(
    options: Options,
    source: SourceId,
    part: Range<usize>,
    dialect: Dialect,
    context: &mut Context,
) -> Result<Vec<Node>> {
    let whole = context.sources.text(source);
    let text = &whole[part.clone()];
    let parser = Parser::new_from_str_with_options(text, options);
    let mut reader =
        Reader { parser, text, source, offset: part.start, dialect, anchors: HashMap::new(), context };
    let mut documents: Vec<Node> = Vec::new();
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(documents),
            (event, span) if event.is_node() => {
                documents.extend(Some(reader.node(event, span, 0)?.node).filter(|node| !node.is_null()));
            }
            _ => {}
        }
    }
}

/// A value, with what it would cost to repeat it.
#[derive(Clone)]
struct Measured {
    node: Node,
    values: usize,
    height: usize,
}

struct Reader<'a, 'r> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    source: SourceId,
    offset: usize,
    dialect: Dialect,
    anchors: HashMap<usize, Measured>,
    context: &'r mut Context,
}

impl<'a> Reader<'a, '_> {
    fn span(&self, range: Range<usize>) -> Span {
        Span::new(self.source, self.offset + range.start..self.offset + range.end)
    }

    fn next(&mut self) -> Result<(Event<'a>, Span)> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, self.span(span.byte_range().unwrap_or_default()))),
            Some(Err(error)) => Err(self.syntax_error(&error)),
            None => Err(syntax(
                self.span(self.text.len()..self.text.len()),
                "the text ends too soon",
                "complete it",
            )),
        }
    }

    fn syntax_error(&self, error: &ScanError) -> Diagnostic {
        let at = self.text.floor_char_boundary(error.marker().byte_offset().unwrap_or(0));
        let line =
            self.text[self.text[..at].rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or("");
        let cause = error.info();
        let span = self.span(at..at);
        let no_break_space = |line: &str| line.contains(":\u{a0}") || line.starts_with('\u{a0}');
        if cause.contains("nesting") || cause.contains("recursion") {
            too_deep(span)
        } else if cause.contains("tab") || line.trim_start_matches(' ').starts_with('\t') {
            syntax(span, "a tab is used for indentation", "YAML allows only spaces there: replace the tab")
        } else if self.text[..at].lines().rev().take(2).chain([line]).any(no_break_space) {
            syntax(
                span,
                "a no-break space stands where YAML needs a space",
                "retype the spaces here and on the line before",
            )
        } else if line.contains("{{") {
            syntax(span, &cause, "quote a value that holds `{{`; a Helm template must go through Helm first")
        } else {
            syntax(span, &cause, "check the indentation, quotes and brackets here and on the line before")
        }
    }

    fn count(&mut self, values: usize, span: Span) -> Result<()> {
        self.context.budget.spend(values);
        if !self.context.budget.is_exceeded() {
            return Ok(());
        }
        let message = format!(
            "the input holds more than {} values, counting what aliases repeat",
            self.context.budget.most
        );
        Err(Diagnostic::new(
            Id::TooLarge,
            span,
            message,
            "put shared settings in `defaults`, or split the input",
        )
        .masked())
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Measured> {
        if depth > limits::NESTING {
            return Err(too_deep(span));
        }
        self.count(1, span)?;
        let (measured, anchor) = match event {
            Event::Alias { anchor_id, .. } => {
                let Some(mut measured) = self.anchors.get(&anchor_id).cloned() else {
                    return Err(syntax(span, "an alias stands inside its own anchor", "remove the alias"));
                };
                self.count(measured.values, span)?;
                if depth + measured.height > limits::NESTING {
                    return Err(too_deep(span));
                }
                measured.node.key = Span::NONE;
                return Ok(measured);
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let node = scalar(&value, style, tag.as_deref(), span);
                (Measured { node, values: 1 + value.len() / limits::BYTES_PER_VALUE, height: 0 }, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } => (self.sequence(span, depth)?, anchor_id),
            Event::MappingStart { anchor_id, .. } => (self.mapping(span, depth)?, anchor_id),
            _ => return Err(syntax(span, "a value is missing", "complete it")),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, measured.clone());
        }
        Ok(measured)
    }

    fn child(&mut self, event: Event<'a>, span: Span, depth: usize, parent: &mut Measured) -> Result<Node> {
        let child = self.node(event, span, depth + 1)?;
        parent.values += child.values;
        parent.height = parent.height.max(child.height + 1);
        Ok(child.node)
    }

    fn sequence(&mut self, start: Span, depth: usize) -> Result<Measured> {
        let mut whole = Measured { node: Node::default(), values: 1, height: 0 };
        let mut items: Vec<Node> = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => break,
                (event, span) => items.push(self.child(event, span, depth, &mut whole)?),
            }
        }
        whole.node = Node { span: start, ..items.into() };
        Ok(whole)
    }

    fn mapping(&mut self, start: Span, depth: usize) -> Result<Measured> {
        let mut whole = Measured { node: Node::default(), values: 1, height: 0 };
        let mut map = Map::default();
        let mut merged: Vec<Node> = Vec::new();
        loop {
            let (event, span) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                break;
            }
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let has_colon = matches!(event.scalar(), Some((text, ScalarStyle::Plain { .. })) if text.contains([':', '=']));
            let key = self.child(event, span, depth, &mut whole)?;
            let (event, value_span) = self.next()?;
            let value = Node { key: span, ..self.child(event, value_span, depth, &mut whole)? };
            // `{limit:4}` is one key with no value, which would silently remove nothing.
            if has_colon
                && self.dialect == Dialect::Authored
                && value.is_null()
                && !self.text[span.range().end - self.offset..].trim_start().starts_with(':')
            {
                return Err(syntax(
                    span,
                    "a key and its value have run together",
                    "write `key: value`, with a colon and a space",
                ));
            }
            if is_merge {
                let maps = if value.is_list() { value.items().to_vec() } else { vec![value] };
                if !maps.iter().all(Node::is_map) {
                    return Err(syntax(span, "`<<` merges only mappings", "give it an alias of a mapping"));
                }
                match self.dialect {
                    Dialect::Authored => merged.extend(maps),
                    // kubectl lets `<<` beat the keys that stand before it.
                    Dialect::Manifest => map.extend(maps.iter().rev().flat_map(owned_entries)),
                }
                continue;
            }
            let name = self.key_text(&key, span)?;
            if let Some(first) = map.insert(name.clone(), value)
                && self.dialect == Dialect::Authored
            {
                let twice = Diagnostic::new(
                    Id::DuplicateKey,
                    span,
                    format!("`{name}` is given twice"),
                    "keep one of them",
                );
                self.context.report.push(twice.also(first.key, "first given here").masked());
            }
        }
        for (key, value) in merged.iter().flat_map(owned_entries) {
            map.entry(key).or_insert(value);
        }
        let span =
            map.first().map_or(start, |(_, first)| if start.range().is_empty() { first.key } else { start });
        whole.node = Node { span, ..map.into() };
        Ok(whole)
    }

    fn key_text(&self, key: &Node, span: Span) -> Result<Text> {
        let text = match (&key.value, self.dialect) {
            (Value::Str(text), _) => return Ok(text.clone()),
            (Value::List(_) | Value::Map(_), _) => {
                let help = "quote a value that starts with `{{`; a Helm template must go through Helm first";
                return Err(syntax(span, "a key is a list or a mapping", help));
            }
            (Value::Null, _) => "null".into(),
            (_, Dialect::Authored) => key.scalar_text().unwrap_or_default(),
            (_, Dialect::Manifest) => key.to_json().to_string().into(),
        };
        Ok(text.into())
    }
}

fn owned_entries(map: &Node) -> impl Iterator<Item = (Text, Node)> {
    map.entries().map(|(key, value)| (key.clone(), value.clone()))
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>, span: Span) -> Node {
    let is_typed = match tag.map(Tag::core_suffix) {
        None => matches!(style, ScalarStyle::Plain { .. }),
        Some(suffix) => matches!(suffix, Some("int" | "float" | "bool" | "null")),
    };
    let typed = if is_typed { resolve(text) } else { None };
    let Some(value) = typed else {
        return Node::new(Value::Str(text.into()), span);
    };
    let mut node = Node::new(value, span);
    if node.scalar_text().is_some_and(|canonical| canonical != text) {
        node.extra_mut().raw = Some(text.into());
    }
    node
}

fn syntax(span: Span, cause: &str, help: &str) -> Diagnostic {
    Diagnostic::new(Id::Syntax, span, format!("invalid YAML: {cause}"), help).masked()
}

fn too_deep(span: Span) -> Diagnostic {
    let message = format!("values are nested more than {} levels deep", limits::NESTING);
    Diagnostic::new(Id::TooLarge, span, message, "flatten the document").masked()
}
