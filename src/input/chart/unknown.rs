//! Takes out of the values what a tool fills in before Helm runs, and what Helm fills in after.
//! We evaluate neither, and list each part as unknown.

use super::template_text::{self, Markers};
use crate::base::diagnostic::quoted_list;
use crate::base::node::Node;
use crate::catalog::chart_values;
use crate::catalog::keys::{self, Kind, Scalar};
use crate::model::release::Unknown;

/// The values that become something other than free text, where an expression would be a false error.
const TYPED: [&str; 14] = [
    "concurrent",
    "checkInterval",
    "shutdown_timeout",
    "logLevel",
    "logFormat",
    "connectionMaxAge",
    "replicas",
    "hpa.maxReplicas",
    "terminationGracePeriodSeconds",
    "runners.maximumTimeout",
    "runners.protected",
    "runners.runUntagged",
    "runners.locked",
    "runners",
];
/// `${NAME}` can mean nothing here to Helm, to a shell or to a job.
const NEVER_WITH_VARIABLES: [&str; 6] =
    ["gitlabUrl", "runnerToken", "runnerRegistrationToken", "runners.secret", "runners.tags", "image.tag"];
const CONFIGS: [&str; 2] = ["runners.config", "runners.configOverride"];

/// The markers of a values file that no document names. It may be a template for `envsubst` or Terraform.
pub fn markers_of_a_file(values: &Node) -> Markers {
    let of_a_template = Markers { starts: &["${", "%{", "{%"], fills_variables: true };
    let mut telling = TYPED.iter().chain(&NEVER_WITH_VARIABLES).filter_map(|path| values.str_at(path));
    let mut configs = CONFIGS.iter().filter_map(|path| values.str_at(path));
    let is_template = telling.any(|text| of_a_template.are_in(text))
        || configs.any(|text| !template_text::starts_in_code(text, of_a_template.starts).is_empty());
    if is_template { of_a_template } else { Markers::default() }
}

/// Lists the expressions in the values, and takes out those that cannot stand as text.
pub fn take_out(values: &mut Node, markers: Markers) -> Vec<Unknown> {
    let mut unknown = Vec::new();
    for path in CONFIGS {
        if let Some(config) = values.at_mut(path) {
            unknown.extend(take_out_of_config(config, path, markers));
        }
    }
    let mut in_values = Vec::new();
    list(values, "", markers, &mut in_values);
    // `runners.config` can refer to a value that the chart itself does not read.
    let has_references =
        CONFIGS.iter().any(|path| values.str_at(path).is_some_and(|text| text.contains(".Values.")));
    in_values.retain(|each| has_references || each.path.as_deref().is_none_or(chart_values::was_ever_read));
    unknown.extend(in_values);

    let is_expression = |node: &Node| node.as_str().is_some_and(|text| markers.are_in(text));
    for path in TYPED {
        if values.at(path).is_some_and(is_expression) {
            values.remove(path);
        }
    }
    let is_typed =
        |name: &str| keys::by_variable(name).is_some_and(|key| key.kind != Kind::One(Scalar::String));
    if let Some(listed) = values.at_mut("envVars").filter(|listed| listed.is_list()) {
        listed.list_mut().retain(|variable| {
            !(variable.str_at("name").is_some_and(is_typed)
                && variable.get("value").is_some_and(is_expression))
        });
    }
    if let Some(mapped) = values.at_mut("extraEnv").filter(|mapped| mapped.is_map()) {
        mapped.map_mut().retain(|name, value| !(is_typed(name) && is_expression(value)));
    }
    if markers.fills_variables {
        values.rewrite_strings(&template_text::unescaped);
    }
    unknown
}

/// Lists the expressions at `path` and below it. An entry whose key is one goes.
fn list(node: &mut Node, path: &str, markers: Markers, unknown: &mut Vec<Unknown>) {
    if let Some(text) = node.as_str() {
        let is_unknown = match path {
            _ if CONFIGS.contains(&path) => false,
            "preEntrypointScript" => !markers.in_script(text).is_empty(),
            "image.tag" => markers.are_in(text) && !text.contains(".Chart.AppVersion"),
            _ => markers.are_in(text),
        };
        if is_unknown {
            unknown.push(Unknown::value(format!("`{path}`"), node.span, path));
        }
    } else if node.is_list() {
        node.list_mut().iter_mut().for_each(|item| list(item, path, markers, unknown));
    } else if node.is_map() {
        node.map_mut().retain(|key, child| {
            if markers.are_in(key) {
                let what = if path.is_empty() { "a key".to_owned() } else { format!("a key of `{path}`") };
                let path = Some(path.to_owned()).filter(|path| !path.is_empty());
                unknown.push(Unknown { what, span: child.key_place(), path });
                return false;
            }
            let below = if path.is_empty() { key.to_string() } else { format!("{path}.{key}") };
            list(child, &below, markers, unknown);
            true
        });
    }
}

fn take_out_of_config(config: &mut Node, path: &str, markers: Markers) -> Vec<Unknown> {
    let Some(text) = config.as_str() else { return Vec::new() };
    let place = config.key_place();
    let Some((known, removed)) = template_text::known_toml(text, markers) else {
        *config = config.derive("");
        return vec![Unknown::value(format!("`{path}`, which an expression shapes"), place, path)];
    };
    let mut unknown = Vec::new();
    for lines in &removed {
        unknown.push(match template_text::only_key(lines) {
            Some(key) => Unknown::value(format!("`{key}`"), place, &format!("{path}.{key}")),
            None => Unknown::value(format!("the lines of `{path}` that an expression shapes"), place, path),
        });
    }
    // These stay as text, and the checks pass over a string that holds one.
    let in_strings = markers.in_script(&known);
    if !in_strings.is_empty() {
        let what = format!("{} in `{path}`", quoted_list(&in_strings));
        unknown.push(Unknown::value(what, place, Unknown::IN_A_STRING));
    }
    if !removed.is_empty() {
        *config = config.derive(known);
    }
    unknown
}
