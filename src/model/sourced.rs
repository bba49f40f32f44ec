//! A typed value that knows where it was written.

use std::ops::Deref;

use crate::base::node::Node;
use crate::base::source::Span;

#[derive(Clone, Debug)]
pub struct Sourced<T> {
    pub value: T,
    /// The place to point at for the value.
    pub span: Span,
    /// The place of the field's name.
    pub key: Span,
    /// The field's name in the user's document, where ours differs, as in a claim.
    foreign_name: Option<&'static str>,
}

impl<T> Sourced<T> {
    pub fn new(value: T, span: Span) -> Self {
        Self { value, span, key: span, foreign_name: None }
    }

    /// A value that was read from `node`.
    pub fn from_node(value: T, node: &Node) -> Self {
        let foreign_name = node.extra.as_ref().and_then(|extra| extra.field);
        Self { value, span: node.place(), key: node.key_place(), foreign_name }
    }

    /// The name under which the user wrote this value, or else `ours`.
    pub fn field_name<'a>(&self, ours: &'a str) -> &'a str {
        self.foreign_name.unwrap_or(ours)
    }

    /// Whether it was written in a document of another project's kind, such as a claim.
    pub fn is_from_a_foreign_field(&self) -> bool {
        self.foreign_name.is_some()
    }

    /// A node for a setting that follows from this value, and so has its place.
    pub fn derive(&self, value: impl Into<Node>) -> Node {
        Node { span: self.span, key: self.key, ..value.into() }
    }
}

impl<T> Deref for Sourced<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
