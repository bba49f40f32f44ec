//! Kubernetes' built-in types: their fields, and how a strategic merge treats each.
//!
//! The table is made from a real API server's OpenAPI document by a test, which fails when it is stale.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::base::node::{Map, Node, Text};

/// A type as the table spells it: `string`, `Container`, `[]Container` or `{}Quantity`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Type(pub &'static str);

pub struct Field {
    pub name: &'static str,
    pub of: Type,
    /// `merge`, `replace` or "".
    pub strategy: &'static str,
    /// What identifies an item of a list that merges.
    pub merge_key: &'static str,
    pub required: bool,
}

impl Type {
    /// Anything goes, and lists are replaced whole.
    pub const ANY: Self = Self("any");
    pub const POD: Self = Self("Pod");
    pub const POD_SPEC: Self = Self("PodSpec");

    fn table() -> &'static HashMap<&'static str, Vec<Field>> {
        static TYPES: LazyLock<HashMap<&str, Vec<Field>>> = LazyLock::new(|| {
            let mut types: HashMap<&str, Vec<Field>> = HashMap::new();
            for [owner, name, of, strategy, merge_key, required] in
                super::table::rows(include_str!("../../lib/kubernetes-types.tsv"))
            {
                let field = Field { name, of: Type(of), strategy, merge_key, required: !required.is_empty() };
                types.entry(owner).or_default().push(field);
            }
            types
        });
        &TYPES
    }

    /// The type of an object, if it is one of Kubernetes' own.
    pub fn of_object(api_version: &str, kind: &str) -> Self {
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
        let is_built_in = !group.contains('.') || group.ends_with(".k8s.io");
        match Self::table().get_key_value(kind) {
            Some((name, _)) if is_built_in => Self(name),
            _ => Self::ANY,
        }
    }

    pub fn fields(self) -> &'static [Field] {
        Self::table().get(self.0).map_or(&[], Vec::as_slice)
    }

    pub fn field(self, name: &str) -> Option<&'static Field> {
        self.fields().iter().find(|field| field.name == name)
    }

    /// A value of this type with its fields in their proper case. gitlab-runner's JSON decoder
    /// takes any case. A field whose proper spelling is there too is left as it is.
    pub fn proper_case(self, node: &Node) -> Node {
        if let Some(item) = self.item()
            && node.is_list()
        {
            return node
                .derive(node.items().iter().map(|each| item.proper_case(each)).collect::<Vec<Node>>());
        } else if self.fields().is_empty() || !node.is_map() {
            return node.clone();
        }
        let entry = |(name, value): (&Text, &Node)| {
            let is_it = |field: &&Field| {
                field.name == &**name
                    || (field.name.eq_ignore_ascii_case(name) && node.entry(field.name).is_none())
            };
            self.fields().iter().find(is_it).map_or((name.clone(), value.clone()), |field| {
                (field.name.into(), field.of.proper_case(value))
            })
        };
        node.derive(node.entries().map(entry).collect::<Map>())
    }

    pub fn item(self) -> Option<Self> {
        self.0.strip_prefix("[]").map(Self)
    }

    pub fn map_value(self) -> Option<Self> {
        self.0.strip_prefix("{}").map(Self)
    }
}

/// The kinds of patch that Kubernetes knows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PatchKind {
    Strategic,
    Merge,
    Json,
}

impl PatchKind {
    pub fn named(name: Option<&str>) -> Self {
        match name {
            Some("merge") => Self::Merge,
            Some("json") => Self::Json,
            _ => Self::Strategic,
        }
    }
}
