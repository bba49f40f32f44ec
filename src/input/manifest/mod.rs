//! A stream of Kubernetes objects, indexed by kind and name.
//!
//! A document is parsed only when something asks for it, and written anew only if it changed.
//! Every other byte of the input is copied.

mod object;
pub mod split;

use std::ops::Range;
use std::rc::Rc;

use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id, Result};
use crate::base::limits;
use crate::base::node::{Node, Text};
use crate::base::source::{ObjectId, SourceId};
use crate::syntax::yaml::{self, Dialect};

pub use object::{answers_to, describe, name, namespace, written_name};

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

pub struct Stream {
    source: SourceId,
    text: Rc<String>,
    is_json: bool,
    documents: Vec<Document>,
    objects: Vec<Object>,
    by_kind: foldhash::HashMap<Text, Vec<ObjectId>>,
}

impl Stream {
    pub fn read(source: SourceId, context: &mut Context) -> Result<Self> {
        let text = context.sources.text(source);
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
                None => wrapper = stream.push_parsed(range.clone(), context)?,
            }
            stream.documents.push(Document { range, wrapper, objects: first..stream.objects.len() });
        }
        Ok(stream)
    }

    /// Indexes a document that has to be parsed to tell what it is. Returns it if it is a list.
    fn push_parsed(&mut self, range: Range<usize>, context: &mut Context) -> Result<Option<Node>> {
        let Some(node) = self.parse(range, context)? else { return Ok(None) };
        let is_list =
            node.str_at("kind").is_some_and(|kind| kind.ends_with("List")) && node.entry("items").is_some();
        for object in if is_list { node.items_at("items") } else { std::slice::from_ref(&node) } {
            self.push(object.str_at("kind").unwrap_or(""), 0..0, Some(object.clone()), Change::None);
        }
        Ok(is_list.then_some(node))
    }

    fn parse(&self, range: Range<usize>, context: &mut Context) -> Result<Option<Node>> {
        let is_ours = split::kind(&self.text[range.clone()]) == Some(crate::catalog::runner_set::KIND);
        let dialect = if is_ours { Dialect::Authored } else { Dialect::Manifest };
        let mut nodes = yaml::read_part(self.source, range, dialect, context)?;
        if let Some(second) = nodes.get(1) {
            let message = "invalid YAML: a document starts without `---`";
            return Err(
                Diagnostic::new(Id::Syntax, second.span, message, "put a line `---` before it").masked()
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

    /// The `ResourceList` that is the whole stream, if Kustomize calls us as a KRM function.
    pub fn resource_list(&self) -> Option<&Node> {
        let first = self.documents.iter().take_while(|document| document.objects.start == 0);
        let list = first.filter_map(|document| document.wrapper.as_ref()).next()?;
        if list.str_at("kind") == Some("ResourceList") { Some(list) } else { None }
    }

    pub fn kinds(&self) -> Vec<Text> {
        let mut kinds: Vec<Text> = self.by_kind.keys().cloned().collect();
        kinds.sort();
        kinds
    }

    /// The object as it is now, unless it was removed.
    pub fn get(&mut self, id: ObjectId, context: &mut Context) -> Result<Option<Node>> {
        match &self.objects[id.0] {
            Object { change: Change::Removed, .. } => Ok(None),
            Object { change: Change::Written(node), .. } | Object { original: Some(node), .. } => {
                Ok(Some(node.clone()))
            }
            Object { range, .. } => {
                let node = self.parse(range.clone(), context)?;
                self.objects[id.0].original.clone_from(&node);
                Ok(node)
            }
        }
    }

    /// The objects of a kind that may hold `needle`. A document that does not is left unparsed.
    pub fn select(
        &mut self,
        kind: &str,
        needle: &str,
        context: &mut Context,
    ) -> Result<Vec<(ObjectId, Node)>> {
        let mut found: Vec<(ObjectId, Node)> = Vec::new();
        for id in self.by_kind.get(kind).cloned().unwrap_or_default() {
            let range = self.objects[id.0].range.clone();
            if range.is_empty() || self.text[range].contains(needle) {
                found.extend(self.get(id, context)?.map(|node| (id, node)));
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
        context: &mut Context,
    ) -> Result<Option<(ObjectId, Node)>> {
        let mut named = self.select(kind, name, context)?;
        named.retain(|(_, node)| answers_to(node, name));
        let exact = named.iter().position(|(_, node)| object::namespace(node) == namespace);
        let loose =
            || named.iter().position(|(_, node)| namespace.is_none() || object::namespace(node).is_none());
        Ok(exact.or_else(loose).map(|index| named.swap_remove(index)))
    }

    /// Every object, in order.
    pub fn all(&mut self, context: &mut Context) -> Result<Vec<(ObjectId, Node)>> {
        let ids = (0..self.objects.len()).map(ObjectId);
        ids.filter_map(|id| self.get(id, context).transpose().map(|node| Ok((id, node?)))).collect()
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

    /// The stream as YAML, with the objects that we added at its end.
    pub fn write(&self) -> String {
        // There is room for a full ConfigMap.
        let mut out = String::with_capacity(self.text.len() + (1 << 20));
        for document in self.documents.iter().filter(|document| !document.range.is_empty()) {
            let written = &self.text[document.range.clone()];
            if self.is_json {
                // Without the marker, kubectl would take the whole output for JSON.
                start_document(&mut out);
            }
            if self.objects[document.objects.clone()]
                .iter()
                .all(|object| matches!(object.change, Change::None))
            {
                out.push_str(written);
                continue;
            }
            let mut nodes = self.current(document.objects.clone());
            if let Some(mut list) = document.wrapper.clone() {
                list.set("items", nodes);
                nodes = vec![list];
            }
            for node in &nodes {
                let preamble = split::preamble(written);
                if !out.is_empty() && !self.is_json && !preamble.starts_with("---") {
                    start_document(&mut out);
                }
                out.push_str(preamble);
                yaml::write(&mut out, node);
            }
        }
        let read = self.documents.last().map_or(0, |last| last.objects.end);
        for node in self.current(read..self.objects.len()) {
            start_document(&mut out);
            yaml::write(&mut out, &node);
        }
        out
    }

    /// Every object of a stream that came as one list, those that we added included.
    pub fn items(&self) -> Vec<Node> {
        self.current(0..self.objects.len())
    }
}

fn start_document(out: &mut String) {
    if !out.is_empty() && !out.ends_with('\n') {
        out.push('\n');
    }
    out.push_str("---\n");
}
