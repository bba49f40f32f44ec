//! A release, from its values and from what its tool's document adds: its name, its namespace and its version.

use super::draft::Draft;
use crate::base::context::Context;
use crate::base::node::{Node, Text, table};
use crate::catalog::token::{TOKEN_KEY, TokenKind};
use crate::input::chart::{self, version::CHART};
use crate::model::release::{Found, Origin, OwnToken, Release, Values};

const LONGEST_NAME: usize = 63;

/// `alias` is the chart's name in an umbrella chart, and else empty.
pub fn build(draft: &Draft, alias: &str, values: Values, found: Found, context: &mut Context) -> Release {
    let mut release = chart::values::release(values.clone(), context);
    let table = &values.table;
    let chart = if alias.is_empty() { CHART } else { alias };
    let chart = table.str_at("nameOverride").filter(|name| !name.is_empty()).unwrap_or(chart);
    let generated = found.name.as_ref().map(|name| {
        let full = if name.starts_with(chart) { name.to_string() } else { format!("{name}-{chart}") };
        Text::from(full[..full.floor_char_boundary(LONGEST_NAME)].trim_end_matches('-'))
    });
    release.name = release.name.filter(|name| !name.is_empty()).or(generated);
    release.namespace = release.namespace.or(found.namespace.clone());
    release.version = draft.version.as_deref().filter(|_| alias.is_empty()).and_then(chart::version::pinned);
    release.span = draft.span.or(release.span);
    if let Some((key, secret, _)) = &found.token {
        if *key == TOKEN_KEY {
            release.own_token = Some(OwnToken { key, kind: TokenKind::Authentication, span: draft.span });
        }
        release.token_secret = Some(Node::from(secret.clone()).placed(draft.span));
    }

    let may_give_concurrent =
        found.unknown.iter().any(|each| matches!(each.path.as_deref(), None | Some("concurrent")));
    if table.get("concurrent").is_none() && may_give_concurrent {
        release.global.take("concurrent");
    }
    if let Some(namespace) = &found.namespace
        && !release.has_config_override()
        && chart_gives_the_namespace(table, &found)
    {
        let variable = table! { "name" => "KUBERNETES_NAMESPACE", "value" => namespace.clone() };
        release.container.child("env").list_mut().insert(0, variable.placed(draft.span));
    }
    Release { origin: Origin::Found(values, Box::new(found)), ..release }
}

/// Whether the chart surely runs jobs in the release's namespace, by a variable.
fn chart_gives_the_namespace(values: &Node, found: &Found) -> bool {
    // The chart's own test, which a comment satisfies too.
    let names_one =
        |config: &str| config.split("namespace").skip(1).any(|rest| rest.trim_start().starts_with('='));
    !values.str_at("runners.config").is_some_and(names_one)
        && !found
            .unknown
            .iter()
            .any(|each| matches!(each.path.as_deref(), Some("runners.config" | "namespace")))
        && values.str_at("runners.executor").is_none_or(|executor| executor == "kubernetes")
}
