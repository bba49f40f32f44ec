//! The chart's version, as a tool's document or a `Chart.yaml` names it.

use std::path::Path;

use crate::base::context::Context;
use crate::base::node::Node;
use crate::base::source::{Sources, Span};
use crate::base::units::Version;
use crate::input::loader::Loader;
use crate::syntax::yaml::{self, Dialect};

pub const CHART: &str = "gitlab-runner";
/// Every version of the chart has this file.
pub const OFFICIAL_TEMPLATE: &str = "templates/_env_vars.tpl";

/// The one minor version that a constraint such as `0.70.x` or `~0.70.1` allows. Before 1.0, `^` allows one too.
pub fn pinned(constraint: &str) -> Option<Version> {
    let version = constraint.trim_start_matches(['~', '^', '=', ' ']);
    Version::parse(version).filter(|_| version.contains('.') && !version.contains([' ', '|', ',']))
}

/// What the `Chart.yaml` beside a values file says: as that of an umbrella chart, or of a copy of the chart.
pub fn beside(values: &Node, loader: &mut Loader<'_>, sources: &Sources) -> Option<Version> {
    let file = sources.locate(values.key_place())?.file;
    let alias = if values.key.is_none() { String::new() } else { sources.setting_name(values.key) };
    of_chart(Path::new(&*file).parent()?, alias.trim_matches('`'), loader)
}

/// The version of a copy of the chart, or with an alias that of an umbrella chart's dependency.
pub fn of_chart(directory: &Path, alias: &str, loader: &mut Loader<'_>) -> Option<Version> {
    let path = directory.join("Chart.yaml");
    loader.check_trusted(&path, Span::NONE).ok()?;
    // It is not our file, so what is wrong with it is not ours to say.
    let mut scratch = Context::default();
    let source = scratch.sources.add("", loader.peek(&path, Span::NONE).ok()?);
    let chart = yaml::read(source, Dialect::Manifest, &mut scratch).ok()?.into_iter().next()?;

    let is_it = |dependency: &&Node| {
        dependency.str_at("name") == Some(CHART) && dependency.str_at("alias").unwrap_or(CHART) == alias
    };
    let is_copy = chart.str_at("name") == Some(CHART)
        && alias.is_empty()
        && loader.files.real_path(&directory.join(OFFICIAL_TEMPLATE)).is_some();
    let named = if is_copy { &chart } else { chart.items_at("dependencies").iter().find(is_it)? };
    pinned(&named.get("version")?.scalar_text()?)
}
