//! A description of a document, from which come both its checks and its JSON Schema.

use super::keys::Key;

#[derive(Clone, Copy)]
pub enum Shape {
    Any,
    /// A string. An unquoted number or boolean is taken as it was written.
    Text,
    /// A string that passes a test, described by the words.
    Checked(fn(&str) -> bool, &'static str),
    Choice(&'static [&'static str]),
    /// An integer of at least this size.
    Int(i64),
    Bool,
    /// The first of the two that fits the value's type.
    Either(&'static Shape, &'static Shape),
    List(&'static Shape),
    /// Keys of the user's choosing.
    Map(&'static Shape),
    /// The fields of all these groups.
    Table(&'static [&'static [Field]]),
    /// gitlab-runner's own keys, below the one that the function gives.
    Keys(fn() -> &'static Key),
    /// The Kubernetes type of this name.
    Kubernetes(&'static str),
}

#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    pub doc: &'static str,
    pub required: bool,
    /// Whether `%(key)s` may stand for any value in it.
    pub has_placeholders: bool,
}

impl Field {
    pub const fn new(name: &'static str, shape: Shape, doc: &'static str) -> Self {
        Self { name, shape, doc, required: false, has_placeholders: false }
    }

    pub const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub const fn with_placeholders(self) -> Self {
        Self { has_placeholders: true, ..self }
    }
}

impl Shape {
    pub fn fields(&self) -> impl Iterator<Item = &'static Field> + use<> {
        let groups: &[&[Field]] = if let Self::Table(groups) = self { groups } else { &[] };
        groups.iter().copied().flatten()
    }

    /// Calls `visit` with every field at any depth.
    pub fn each_field(&self, visit: &mut impl FnMut(&'static Field)) {
        match self {
            Self::List(inner) | Self::Map(inner) => inner.each_field(visit),
            _ => self.fields().for_each(|field| {
                visit(field);
                field.shape.each_field(visit);
            }),
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Any => "any value".to_owned(),
            Self::Text | Self::Checked(..) | Self::Choice(_) => "a string".to_owned(),
            Self::Int(_) => "an integer".to_owned(),
            Self::Bool => "true or false".to_owned(),
            Self::Either(first, Self::Choice([only])) => format!("{} or `{only}`", first.describe()),
            Self::Either(first, second) => format!("{} or {}", first.describe(), second.describe()),
            Self::List(_) => "a list".to_owned(),
            Self::Map(_) | Self::Table(_) | Self::Keys(_) | Self::Kubernetes(_) => "a table".to_owned(),
        }
    }
}
