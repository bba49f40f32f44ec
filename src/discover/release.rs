//! A release, from its values and from what its tool's document adds: its name, its namespace and its version.

use super::draft::Draft;
use crate::base::node::{Node, Text, table};
use crate::catalog::token::{TOKEN_KEY, TokenKind};
use crate::input::chart::version::CHART;
use crate::model::release::{Found, Origin, OwnToken, Release, Unknown};

const LONGEST_NAME: usize = 63;

/// `alias` is the chart's name in an umbrella chart, and else empty.
pub fn build(mut release: Release, draft: &Draft, alias: &str, found: Found) -> Release {
    let values = release.values().cloned().unwrap_or_default();
    let table = &values.table;
    let chart = if alias.is_empty() { CHART } else { alias };
    let chart = table.str_at("nameOverride").filter(|name| !name.is_empty()).unwrap_or(chart);
    let generated = found.name.as_ref().map(|name| {
        let full = if name.starts_with(chart) { name.to_string() } else { format!("{name}-{chart}") };
        Text::from(full[..full.floor_char_boundary(LONGEST_NAME)].trim_end_matches('-'))
    });
    release.name = release.name.filter(|name| !name.is_empty()).or(generated);
    release.namespace = release.namespace.or(found.namespace.clone());
    release.span = draft.span.or(release.span);
    if let Some((key, secret, _)) = &found.token {
        if *key == TOKEN_KEY {
            release.own_token = Some(OwnToken { key, kind: TokenKind::Authentication, span: draft.span });
        }
        release.token_secret = Some(Node::from(secret.clone()).placed(draft.span));
    }

    if let Some(namespace) = namespace_of_jobs(&release, &found) {
        let variable = table! { "name" => "KUBERNETES_NAMESPACE", "value" => namespace };
        release.container.child("env").list_mut().insert(0, variable.placed(draft.span));
    }
    Release { origin: Origin::Found(values, Box::new(found)), ..release }
}

/// Where the chart surely runs jobs, if `runners.config` does not say.
fn namespace_of_jobs(release: &Release, found: &Found) -> Option<Text> {
    let text = |path: &str| release.value(path).and_then(Node::as_str);
    // The chart's own test, which a comment satisfies too.
    let names_one =
        |config: &str| config.split("namespace").skip(1).any(|rest| rest.trim_start().starts_with('='));
    let may_name_one = |unknown: &Unknown| {
        unknown
            .path
            .as_deref()
            .is_some_and(|path| matches!(path, "runners.config" | "runners.config.namespace"))
    };
    if release.has_config_override()
        || text("runners.config").is_some_and(names_one)
        || release.unknown().iter().any(may_name_one)
        || text("runners.executor").is_some_and(|executor| executor != "kubernetes")
    {
        return None;
    }
    // Only the chart's default for `runners.config` follows this value.
    let of_default = text("runners.jobNamespace").filter(|_| text("runners.config").is_none());
    of_default.map(Text::from).or(found.namespace.clone())
}
