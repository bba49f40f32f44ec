//! The simplest of Helm's expressions, which values can hold.

use crate::base::node::Node;
use crate::model::release::Release;

/// Replaces each `{{ name }}` in the strings of a tree for which `value` has an answer.
pub fn fill_in(node: &mut Node, value: &dyn Fn(&str) -> Option<String>) {
    node.rewrite_strings(&|text| fill(text, value));
}

fn fill(text: &str, value: &dyn Fn(&str) -> Option<String>) -> String {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, (inside, after))) =
        rest.split_once("{{").and_then(|(before, open)| Some((before, open.split_once("}}")?)))
    {
        filled.push_str(before);
        filled.push_str(&value(inside.trim()).unwrap_or_else(|| format!("{{{{{inside}}}}}")));
        rest = after;
    }
    filled + rest
}

/// What one of Helm's simplest expressions comes to, such as `.Release.Namespace`.
pub fn evaluate(expression: &str, release: &Release) -> Option<String> {
    let (found, values) = (release.found(), &release.values()?.table);
    let value =
        |path: &str| Some(values.at(path)?.scalar_text()?.into_owned()).filter(|text| !text.is_empty());
    let namespace = found.and_then(|found| found.namespace.as_deref()).map(str::to_owned);
    match expression.split_whitespace().collect::<Vec<&str>>().as_slice() {
        [".Release.Namespace"] => namespace,
        [".Release.Name"] => found?.name.as_deref().map(str::to_owned),
        ["default", ".Release.Namespace", other] => value(other.strip_prefix(".Values.")?).or(namespace),
        [only] => value(only.strip_prefix(".Values.")?),
        _ => None,
    }
}
