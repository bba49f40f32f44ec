//! The `helmCharts` of a kustomization.

use super::draft::{Draft, Layer, string_at, text_at};
use crate::base::diagnostic::{Diagnostic, Id, quoted_list};
use crate::base::node::Node;

/// The values that people set most, of those for which the chart has a default.
const WITH_DEFAULTS: [&str; 7] = [
    "runners.config",
    "concurrent",
    "checkInterval",
    "imagePullPolicy",
    "rbac.create",
    "rbac.clusterWideAccess",
    "metrics.enabled",
];

pub fn read(document: &Node) -> Vec<Draft> {
    let is_generator = document.str_at("kind") == Some("HelmChartInflationGenerator");
    let charts = if is_generator { std::slice::from_ref(document) } else { document.items_at("helmCharts") };
    charts.iter().filter_map(|chart| draft(chart, document)).collect()
}

fn draft(chart: &Node, kustomization: &Node) -> Option<Draft> {
    let file = chart.get("valuesFile").map(|path| Layer::file(path, false));
    let inline = chart.get("valuesInline").map(Layer::inline);
    let main = match (chart.str_at("valuesMerge"), chart.get("valuesInline")) {
        (Some("replace"), Some(_)) => vec![inline],
        (Some("merge"), Some(written)) if file.is_none() => under_the_charts_defaults(written),
        (Some("merge"), _) => vec![inline, file],
        _ => vec![file, inline],
    };
    let more = chart.items_at("additionalValuesFiles").iter().map(|path| Layer::file(path, false));
    let patches = ["patches", "patchesStrategicMerge", "patchesJson6902"]
        .into_iter()
        .filter_map(|field| Layer::after_helm(kustomization, field));
    Some(Draft {
        chart: string_at(chart, "name")?,
        version: string_at(chart, "version"),
        name: text_at(chart, "releaseName"),
        namespace: text_at(chart, "namespace").or(text_at(kustomization, "namespace")),
        span: chart.get("name")?.span,
        layers: main.into_iter().flatten().chain(more).chain(patches).collect(),
        markers: &["${", "<path:"],
        ..Draft::default()
    })
}

/// Without a `valuesFile`, the file that wins is the chart's own `values.yaml`.
fn under_the_charts_defaults(written: &Node) -> Vec<Option<Layer>> {
    let mut rest = written.clone();
    let lost: Vec<&str> = WITH_DEFAULTS.into_iter().filter(|path| rest.prune(path).is_some()).collect();
    let message = format!("under `valuesMerge: merge`, the chart's defaults beat {}", quoted_list(&lost));
    let beaten = Diagnostic::new(Id::UnreadChartValue, written.key_place(), message, "remove `valuesMerge`");
    vec![
        Some(Layer::Table(rest)),
        Some(Layer::unknown("which of them the chart's defaults beat", written)),
        (!lost.is_empty()).then_some(Layer::Fault(beaten)),
    ]
}
