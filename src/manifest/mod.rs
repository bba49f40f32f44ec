//! A stream of Kubernetes objects, indexed by kind and name.
//!
//! A document is parsed only when something asks for it, and written anew only if it changed.
//! Every other byte of the input is copied.

mod object;
pub mod split;

use std::ops::Range;
use std::rc::Rc;

use crate::diagnostic::{Diagnostic, Id, Report, Result};
use crate::limits;
use crate::node::{Node, Text};
use crate::source::SourceId;
use crate::yaml::{self, Dialect};

pub use object::{answers_to, describe, name, namespace, written_name};

/// Names one object of a [`Stream`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId(usize);

struct Document {
    range: Range<usize>,
    /// The `List` or `ResourceList` whose items the objects are.
    wrapper: Option<Node>,
    objects: Range<usize>,
}

struct Object {
    /// The bytes to parse; empty if the object came parsed.
    range: Range<usize>,
    /// As it was read; `None` until it is parsed, and for an object that we added.
    original: Option<Node>,
    change: Change,
}

enum Change {
    None,
    Written(Node),
    Removed,
}

/// A part of the output.
pub struct Piece {
    text: Rc<String>,
    range: Range<usize>,
}

impl From<String> for Piece {
    fn from(text: String) -> Self {
        Self { range: 0..text.len(), text: Rc::new(text) }
    }
}

impl std::ops::Deref for Piece {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text[self.range.clone()]
    }
}

pub struct Stream {
    source: SourceId,
    text: Rc<String>,
    is_json: bool,
    documents: Vec<Document>,
    objects: Vec<Object>,
    by_kind: foldhash::HashMap<Text, Vec<ObjectId>>,
}

impl Stream {
    pub fn read(source: SourceId, report: &mut Report) -> Result<Self> {
        let text = report.sources.text(source);
        let json = split::json_documents(&text);
        let is_json = json.is_some();
        let ranges = json.unwrap_or_else(|| split::yaml_documents(&text));
        if ranges.len() > limits::DOCUMENTS {
            let message = format!("the stream holds more than {} documents", limits::DOCUMENTS);
            return Err(Diagnostic::general(Id::TooLarge, message, "render the runner's chart by itself"));
        }
        let mut stream = Self {
            source,
            text: text.clone(),
            is_json,
            documents: Vec::new(),
            objects: Vec::new(),
            by_kind: Default::default(),
        };
        for range in ranges {
            let first = stream.objects.len();
            let document = &text[range.clone()];
            let mut wrapper: Option<Node> = None;
            match split::kind(document).filter(|kind| !kind.ends_with("List")) {
                Some(kind) => _ = stream.push(kind, range.clone(), None, Change::None),
                None if split::preamble(document).len() == document.len() => {}
                None => wrapper = stream.push_parsed(range.clone(), report)?,
            }
            stream.documents.push(Document { range, wrapper, objects: first..stream.objects.len() });
        }
        Ok(stream)
    }

    /// Indexes a document that has to be parsed to tell what it is. Returns it if it is a list.
    fn push_parsed(&mut self, range: Range<usize>, report: &mut Report) -> Result<Option<Node>> {
        let Some(node) = self.parse(range, report)? else { return Ok(None) };
        let is_list =
            node.str_at("kind").is_some_and(|kind| kind.ends_with("List")) && node.entry("items").is_some();
        for object in if is_list { node.items_at("items") } else { std::slice::from_ref(&node) } {
            self.push(object.str_at("kind").unwrap_or(""), 0..0, Some(object.clone()), Change::None);
        }
        Ok(is_list.then_some(node))
    }

    fn parse(&self, range: Range<usize>, report: &mut Report) -> Result<Option<Node>> {
        let is_ours = split::kind(&self.text[range.clone()]) == Some(crate::schema::runner_set::KIND);
        let dialect = if is_ours { Dialect::Authored } else { Dialect::Manifest };
        let mut nodes = yaml::read_part(self.source, range, dialect, report)?;
        if let Some(second) = nodes.get(1) {
            let message = "invalid YAML: a document starts without `---`";
            return Err(
                Diagnostic::new(Id::Syntax, second.span, message, "put a line `---` before it").discreet()
            );
        }
        Ok(nodes.pop())
    }

    fn push(&mut self, kind: &str, range: Range<usize>, original: Option<Node>, change: Change) -> ObjectId {
        let id = ObjectId(self.objects.len());
        match self.by_kind.get_mut(kind) {
            Some(ids) => ids.push(id),
            None => _ = self.by_kind.insert(kind.into(), vec![id]),
        }
        self.objects.push(Object { range, original, change });
        id
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// The list that is the whole stream, if it is one.
    pub fn wrapper(&self) -> Option<&Node> {
        self.documents
            .iter()
            .find_map(|document| document.wrapper.as_ref().filter(|_| document.objects.start == 0))
    }

    pub fn kinds(&self) -> Vec<Text> {
        let mut kinds: Vec<Text> = self.by_kind.keys().cloned().collect();
        kinds.sort();
        kinds
    }

    /// The object as it is now, unless it was removed.
    pub fn get(&mut self, id: ObjectId, report: &mut Report) -> Result<Option<Node>> {
        match &self.objects[id.0] {
            Object { change: Change::Removed, .. } => Ok(None),
            Object { change: Change::Written(node), .. } | Object { original: Some(node), .. } => {
                Ok(Some(node.clone()))
            }
            Object { range, .. } => {
                let node = self.parse(range.clone(), report)?;
                self.objects[id.0].original.clone_from(&node);
                Ok(node)
            }
        }
    }

    /// The objects of a kind that may hold `needle`. A document that does not is left unparsed.
    pub fn select(&mut self, kind: &str, needle: &str, report: &mut Report) -> Result<Vec<(ObjectId, Node)>> {
        let finder = memchr::memmem::Finder::new(needle);
        let mut found: Vec<(ObjectId, Node)> = Vec::new();
        for id in self.by_kind.get(kind).cloned().unwrap_or_default() {
            let range = self.objects[id.0].range.clone();
            if range.is_empty() || finder.find(self.text[range].as_bytes()).is_some() {
                found.extend(self.get(id, report)?.map(|node| (id, node)));
            }
        }
        Ok(found)
    }

    /// The object of a kind that `name` refers to from within `namespace`.
    pub fn find(
        &mut self,
        kind: &str,
        name: &str,
        namespace: Option<&str>,
        report: &mut Report,
    ) -> Result<Option<(ObjectId, Node)>> {
        let mut named = self.select(kind, name, report)?;
        named.retain(|(_, node)| answers_to(node, name));
        let exact = named.iter().position(|(_, node)| object::namespace(node) == namespace);
        let loose =
            || named.iter().position(|(_, node)| namespace.is_none() || object::namespace(node).is_none());
        Ok(exact.or_else(loose).map(|index| named.swap_remove(index)))
    }

    /// Every object, in order.
    pub fn all(&mut self, report: &mut Report) -> Result<Vec<(ObjectId, Node)>> {
        let ids = (0..self.objects.len()).map(ObjectId);
        ids.filter_map(|id| self.get(id, report).transpose().map(|node| Ok((id, node?)))).collect()
    }

    pub fn replace(&mut self, id: ObjectId, node: Node) {
        let object = &mut self.objects[id.0];
        object.change =
            if object.original.as_ref() == Some(&node) { Change::None } else { Change::Written(node) };
    }

    pub fn remove(&mut self, id: ObjectId) {
        self.objects[id.0].change = Change::Removed;
    }

    pub fn add(&mut self, node: Node) -> ObjectId {
        let kind = node.str_at("kind").unwrap_or("").to_owned();
        self.push(&kind, 0..0, None, Change::Written(node))
    }

    /// Each object that changed, as it was and as it is.
    pub fn changes(&self) -> impl Iterator<Item = (Option<&Node>, Option<&Node>)> {
        self.objects.iter().filter_map(|object| match &object.change {
            Change::Written(node) => Some((object.original.as_ref(), Some(node))),
            Change::Removed if object.original.is_some() => Some((object.original.as_ref(), None)),
            _ => None,
        })
    }

    fn current(&self, objects: Range<usize>) -> Vec<Node> {
        let now = |object: &Object| match &object.change {
            Change::None => object.original.clone(),
            Change::Written(node) => Some(node.clone()),
            Change::Removed => None,
        };
        self.objects[objects].iter().filter_map(now).collect()
    }

    /// The stream as YAML, with the objects that we added at its end. It comes in pieces, so that
    /// what is unchanged goes from the input to the output without a copy.
    pub fn write(&self) -> Vec<Piece> {
        let mut pieces: Vec<Piece> = Vec::new();
        let marker = |pieces: &[Piece]| {
            if pieces.last().is_none_or(|last| last.ends_with('\n')) { "---\n" } else { "\n---\n" }
        };
        for document in self.documents.iter().filter(|document| !document.range.is_empty()) {
            if self.is_json {
                // Without the marker, kubectl would take the whole output for JSON.
                pieces.push(marker(&pieces).to_owned().into());
            }
            if self.objects[document.objects.clone()]
                .iter()
                .all(|object| matches!(object.change, Change::None))
            {
                match pieces.last_mut().filter(|last| {
                    Rc::ptr_eq(&last.text, &self.text) && last.range.end == document.range.start
                }) {
                    Some(last) => last.range.end = document.range.end,
                    None => pieces.push(Piece { text: self.text.clone(), range: document.range.clone() }),
                }
                continue;
            }
            let mut nodes = self.current(document.objects.clone());
            if let Some(mut list) = document.wrapper.clone() {
                list.set("items", nodes);
                nodes = vec![list];
            }
            for node in &nodes {
                let preamble = split::preamble(&self.text[document.range.clone()]);
                let lacks_marker = !pieces.is_empty() && !self.is_json && !preamble.starts_with("---");
                let mut text = [if lacks_marker { marker(&pieces) } else { "" }, preamble].concat();
                yaml::write(&mut text, node);
                pieces.push(text.into());
            }
        }
        let read = self.documents.last().map_or(0, |last| last.objects.end);
        for node in self.current(read..self.objects.len()) {
            pieces.push(format!("{}{}", marker(&pieces), yaml::to_string(&node)).into());
        }
        pieces
    }

    /// Every object of a stream that came as one list, those that we added included.
    pub fn items(&self) -> Vec<Node> {
        self.current(0..self.objects.len())
    }
}
