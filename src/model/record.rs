//! Typed tables of our own fields.
//!
//! A record names each field of a [`Shape`](crate::catalog::Shape) once, beside its type. Documents
//! are held to their shapes when they are read, so reading a record cannot fail.

use crate::base::node::{Node, Text};

use super::Sourced;

/// A type that a field's value can have.
pub trait FromNode: Sized {
    fn from_node(node: &Node) -> Option<Self>;
}

impl FromNode for bool {
    fn from_node(node: &Node) -> Option<Self> {
        node.as_bool()
    }
}

impl FromNode for i64 {
    fn from_node(node: &Node) -> Option<Self> {
        node.as_int()
    }
}

impl FromNode for Text {
    fn from_node(node: &Node) -> Option<Self> {
        node.scalar_text().map(Into::into)
    }
}

impl FromNode for Node {
    fn from_node(node: &Node) -> Option<Self> {
        Some(node.clone())
    }
}

impl<T: FromNode> FromNode for Sourced<T> {
    fn from_node(node: &Node) -> Option<Self> {
        Some(Self::from_node(T::from_node(node)?, node))
    }
}

impl<T: FromNode> FromNode for Vec<T> {
    fn from_node(node: &Node) -> Option<Self> {
        Some(node.items().iter().filter_map(T::from_node).collect())
    }
}

/// A field of a record: an optional value, or another record. `None` is a field that is missing or null.
pub trait Member {
    fn read(node: Option<&Node>) -> Self;

    /// Panics unless the field's type fits its shape.
    #[cfg(test)]
    fn assert_fits(shape: &crate::catalog::Shape, name: &str);
}

impl<T: FromNode> Member for Option<T> {
    fn read(node: Option<&Node>) -> Self {
        T::from_node(node?)
    }

    #[cfg(test)]
    fn assert_fits(shape: &crate::catalog::Shape, name: &str) {
        use crate::catalog::Shape;
        let sample: Node = match shape {
            Shape::Bool => true.into(),
            Shape::Int(_) | Shape::Either(Shape::Int(_), _) => 1.into(),
            Shape::Choice(choices) => choices[0].into(),
            Shape::Text | Shape::Checked(..) => "text".into(),
            _ => Node::map(),
        };
        assert!(T::from_node(&sample).is_some(), "the type of `{name}` cannot hold what its shape allows");
    }
}

/// Declares a record. Each line is a field's name in a document, then its name and type here.
macro_rules! record {
    ($(#[$doc:meta])* pub struct $name:ident { $($(#[$field_doc:meta])* $key:literal => $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Default)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
            merged: Option<$crate::base::node::Node>,
        }

        #[allow(dead_code, reason = "every record has both, and most need one")]
        impl $name {
            pub fn read(table: Option<&$crate::base::node::Node>) -> Self {
                Self {
                    $($field: $crate::model::record::Member::read(table.and_then(|table| table.get($key))),)*
                    merged: table.cloned(),
                }
            }

            /// The merged table under the document's names, to show it or to write it out whole.
            pub fn as_table(&self) -> Option<&$crate::base::node::Node> {
                self.merged.as_ref()
            }
        }

        impl $crate::model::record::Member for $name {
            fn read(table: Option<&$crate::base::node::Node>) -> Self {
                Self::read(table)
            }

            #[cfg(test)]
            fn assert_fits(shape: &$crate::catalog::Shape, name: &str) {
                let in_shape: std::collections::BTreeSet<&str> = shape.fields().map(|field| field.name).collect();
                assert_eq!(in_shape, [$($key),*].into(), "the shape and the record of `{name}` name different fields");
                for field in shape.fields() {
                    $(if field.name == $key {
                        <$type as $crate::model::record::Member>::assert_fits(&field.shape, $key);
                    })*
                }
            }
        }
    };
}
pub(super) use record;

#[cfg(test)]
mod tests {
    use super::Member;
    use crate::catalog::{Field, Shape, runner_set};
    use crate::model::{GitLabSettings, Jobs, ManifestPatch, Spec, TenantRules};

    #[test]
    fn each_record_has_the_fields_of_its_shape() {
        GitLabSettings::assert_fits(&runner_set::GITLAB, "gitlab");
        Jobs::assert_fits(&runner_set::JOBS, "jobs");
        TenantRules::assert_fits(&runner_set::TENANT, "tenants");
        ManifestPatch::assert_fits(&runner_set::MANIFEST_PATCH, "patches");

        let is_layer = |field: &Field| {
            matches!(field.name, "defaults" | "enforced" | "profiles" | "runners" | "tenants")
        };
        let others: Vec<Field> =
            runner_set::SPEC_FIELDS.iter().copied().filter(|field| !is_layer(field)).collect();
        Spec::assert_fits(&Shape::Table(vec![&*others.leak()].leak()), "spec");
    }
}
