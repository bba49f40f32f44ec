//! The `helmCharts` of a kustomization.

use super::draft::{Draft, Layer, string_at, text_at};
use crate::base::node::Node;

pub fn read(document: &Node) -> Vec<Draft> {
    let is_generator = document.str_at("kind") == Some("HelmChartInflationGenerator");
    let charts = if is_generator { std::slice::from_ref(document) } else { document.items_at("helmCharts") };
    charts.iter().filter_map(|chart| draft(chart, document)).collect()
}

fn draft(chart: &Node, kustomization: &Node) -> Option<Draft> {
    let file = chart.get("valuesFile").map(|path| Layer::file(path, false));
    let inline = chart.get("valuesInline").map(Layer::inline);
    let main = match chart.str_at("valuesMerge") {
        Some("replace") if inline.is_some() => [inline, None],
        Some("merge") => [inline, file],
        _ => [file, inline],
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
