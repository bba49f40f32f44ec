//! Values against Kubernetes' own types.

use crate::base::diagnostic::{Diagnostic, Id, Report, is_one_slip, suggest};
use crate::base::node::{Node, Value};
use crate::base::units;
use crate::catalog::kubernetes::Type;

/// Checks a part of an object, or a patch on it. A wrong type is reported as `id`. An unknown
/// field is only a warning, since the cluster may be newer than our table, unless it is clearly a slip.
pub fn check_fields(node: &Node, of: Type, id: Id, report: &mut Report) {
    value(node, of, of.0, id, report);
}

fn value(node: &Node, of: Type, name: &str, id: Id, report: &mut Report) {
    let expected = match (of.0, &node.value) {
        (_, Value::Null) | ("any", _) => return,
        ("string" | "IntOrString", Value::Str(_)) | ("integer" | "number" | "IntOrString", Value::Int(_)) => {
            return;
        }
        ("number", Value::Float(_)) | ("boolean", Value::Bool(_)) => return,
        ("Quantity", Value::Str(_) | Value::Int(_) | Value::Float(_)) => {
            quantity(node, name, report);
            return;
        }
        ("string", _) => "a string",
        ("integer", _) => "an integer",
        ("number", _) => "a number",
        ("boolean", _) => "true or false",
        ("IntOrString" | "Quantity", _) => "a number or a string",
        (_, Value::List(items)) if of.item().is_some() => {
            return items
                .iter()
                .for_each(|item| value(item, of.item().unwrap_or(Type::ANY), name, id, report));
        }
        _ if of.item().is_some() => "a list",
        (_, Value::Map(_)) => return table(node, of, id, report),
        _ => "a table",
    };
    let help = if expected == "a string" && node.scalar_text().is_some() {
        "put it in quotes".to_owned()
    } else {
        format!("write {expected}")
    };
    report.add(id, node.place(), format!("`{name}` must be {expected}, not {}", node.type_name()), help);
}

fn table(node: &Node, of: Type, id: Id, report: &mut Report) {
    for (name, child) in node.entries().filter(|(name, _)| !name.starts_with('$')) {
        if let Some(inner) = of.map_value().or(of.field(name).map(|field| field.of)) {
            value(child, inner, name, id, report);
            continue;
        }
        let is_misplaced = matches!((of, &**name), (Type::POD_SPEC, "spec" | "metadata"))
            || [Type::POD_SPEC, Type("Container"), Type("SecurityContext")]
                .iter()
                .any(|other| other.field(name).is_some());
        let is_slip = is_misplaced || of.fields().iter().any(|field| is_one_slip(name, field.name));
        let help = match (of, &**name) {
            (Type::POD_SPEC, "spec") => {
                "the patch starts inside the pod's `spec`: remove this level".to_owned()
            }
            (Type::POD_SPEC, "metadata") => {
                "a patch cannot reach the metadata: use `pod.metadata`, `pod_labels` or `pod_annotations`"
                    .to_owned()
            }
            (Type::POD, _) if Type::POD_SPEC.field(name).is_some() => "move it under `spec`".to_owned(),
            _ => suggest(
                name,
                of.fields().iter().map(|field| field.name),
                "remove it, unless it is newer than this runnermux",
            ),
        };
        report.push(
            Diagnostic::new(
                Id::UnknownKubernetesField,
                child.key_place(),
                format!("`{name}` is not a field of a {}", of.0),
                help,
            )
            .masked()
            .loss_if(is_slip),
        );
    }
}

/// The size of a quantity. A malformed one is reported.
pub fn quantity(node: &Node, name: &str, report: &mut Report) -> Option<f64> {
    let text = node.scalar_text().filter(|text| !text.is_empty() && !units::is_opaque(text))?;
    let Some(size) = units::quantity(&text) else {
        let help = if name.contains("cpu") {
            "write cores or thousandths, such as `2` or `500m`"
        } else {
            "write a number and a unit with no space or `B`, such as `512Mi` or `2Gi`"
        };
        report.add(Id::BadQuantity, node.place(), format!("`{text}` is not a quantity"), help);
        return None;
    };
    if (name.contains("memory") || name.contains("ephemeral")) && size > 0.0 && size < 1e6 {
        report.add(
            Id::TinyQuantity,
            node.place(),
            format!("`{text}` is less than a megabyte"),
            "a bare number counts bytes and `m` thousandths of one: write `Mi` or `Gi`",
        );
    }
    Some(size)
}
