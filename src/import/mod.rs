//! Any configuration that we can read, as one tidy RunnerSet.

mod claims;
mod factor;
mod literals;
mod release;

use std::collections::HashSet;

use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id};
use crate::base::node::{Map, Node, table};
use crate::catalog::Shape;
use crate::catalog::runner_set::{self, API_VERSION, KIND};
use crate::input::Input;
use crate::input::config::{Kind, Set};
use crate::model::TokenSource;
use crate::resolve::{self, Options};
use crate::syntax::yaml;

pub use claims::refuse_tenants;

const AFTER_RELEASES: &str = "\
# In the values of the release that remains, empty `runners.config` and remove the variables that
# set runners: they would become the base of every runner below. Each Secret that is named here must
# be in that release's namespace.
";

/// `managers` are the old releases.
pub fn write(mut managers: Vec<Input>, mut sets: Vec<Set>, context: &mut Context) -> String {
    managers
        .iter_mut()
        .for_each(|manager| sets.extend(manager.sets.extract_if(.., |set| set.kind == Kind::RunnerSet)));
    // One release beside a RunnerSet is that set's chart, and no runner of its own.
    let is_the_chart = |manager: &mut Input| manager.sets.is_empty();
    let has_runners = sets.iter().any(|set| set.kind == Kind::RunnerSet)
        && sets.iter().any(|set| !set.spec.items_at("runners").is_empty());
    let chart = if managers.len() == 1 && has_runners { managers.pop_if(is_the_chart) } else { None };
    let mut preamble = if managers.is_empty() { "" } else { AFTER_RELEASES }.to_owned();
    sets.extend(managers.into_iter().filter_map(|manager| release::set(manager, context)));
    share_one_manager(&mut sets, context);

    let mut spec = resolve::join_peers(&sets, context);
    if let Some(chart) = chart {
        let mut sections = chart.sections.runners;
        for section in &mut sections {
            if let Some(release) = &chart.release {
                release::fill_helm_expressions(section.slot("config"), release, &mut context.report);
            }
        }
        release::put_under(&sections, &mut spec);
    }
    claims::make_plain(&mut spec, &claims::names(&sets));
    check(sets, context);
    preamble += &literals::replace(&mut spec, context);
    factor::into_defaults(&mut spec);
    let document = table! { "apiVersion" => API_VERSION, "kind" => KIND, "metadata" => table! { "name" => "runners" }, "spec" => spec };
    let text = yaml::to_string(&tidy(&document, &runner_set::DOCUMENT));
    if context.secrets.mask(&text) != text {
        let message =
            "a credential stands where `import` cannot replace it, such as in a template, a pod or a script";
        context.report.push(Diagnostic::general(
            Id::NotExportable,
            message,
            "move it to the runner's `secrets` first; `runnermux check` shows its place",
        ));
    }
    preamble + &text
}

/// Reports what would keep the result from rendering, such as two runners of one name.
fn check(sets: Vec<Set>, context: &mut Context) {
    let fleet = resolve::fleet(&Input { sets, ..Input::default() }, &Options::default(), context);
    let mut seen: HashSet<String> = HashSet::new();
    for runner in &fleet.runners {
        if let TokenSource::Secret(stored) = &*runner.token
            && !seen.insert(stored.to_string())
        {
            let help = "if they were in different namespaces, copy each token to the manager's under a name of its own";
            context.report.add(
                Id::NotCarriedOver,
                stored.span,
                format!("`{}` and another runner both have their token in `{stored}`", runner.name.value),
                help,
            );
        }
    }
}

/// Several old managers become one: each one's `concurrent` caps its runners, and their sum is the
/// budget. A setting of the manager that they disagree on keeps the first one's value.
fn share_one_manager(sets: &mut [Set], context: &mut Context) {
    let is_old_manager = |set: &Set| {
        !matches!(set.kind, Kind::RunnerSet | Kind::Claim) && !set.spec.items_at("runners").is_empty()
    };
    let budgets: Vec<i64> = sets
        .iter()
        .filter(|set| is_old_manager(set))
        .filter_map(|set| set.spec.int_at("global.concurrent"))
        .collect();
    let budget = budgets.iter().copied().fold(0, i64::saturating_add);
    let agree = budgets.windows(2).all(|pair| pair[0] == pair[1]);
    let mut first = Node::map();
    for set in sets.iter_mut().filter(|set| is_old_manager(set)) {
        // Resources that agree can be rendered together as they are, and importing must not change them.
        let is_alone =
            budgets.len() == 1 && (set.kind != Kind::Release || set.spec.items_at("runners").len() > 1);
        if let Some(own) = set.spec.at("global.concurrent").cloned()
            && !is_alone
            && (set.kind == Kind::Release || !agree)
        {
            for runner in set.spec.slot("runners").list_mut().iter_mut().filter(|runner| {
                runner.int_at("config.limit").is_none_or(|limit| limit < 1 || Some(limit) > own.as_int())
            }) {
                runner.set("config.limit", own.clone());
            }
            set.spec.set("global.concurrent", own.derive(budget));
        }
        for part in ["global", "manager"] {
            for (key, value) in set.spec.at_mut(part).into_iter().flat_map(|settings| settings.map_mut()) {
                let kept = first.child(part).child(key);
                if kept.is_null() {
                    *kept = value.clone();
                } else if kept != value {
                    let lost = Diagnostic::new(
                        Id::NotCarriedOver,
                        value.place(),
                        format!("the old managers disagree on `{key}`, and the first one's is kept"),
                        "choose one value for the new manager",
                    );
                    context.report.push(lost.also(kept.place(), "kept"));
                    *value = kept.clone();
                }
            }
        }
    }
    for dsn in sets.iter_mut().filter_map(|set| set.spec.remove("global.sentry_dsn")) {
        context.report.push(
            Diagnostic::new(
                Id::NotCarriedOver,
                dsn.key_place(),
                "`sentry_dsn` is a credential, and is left out",
                "give it through the chart's `sentryDsn`",
            )
            .masked(),
        );
    }
}

/// Fields in the order of the reference, templates as their text, and nothing that says nothing.
fn tidy(node: &Node, shape: &Shape) -> Node {
    match shape {
        Shape::Text if node.is_map() => node.raw().unwrap_or("").into(),
        Shape::List(item) if node.is_list() => {
            node.items().iter().map(|each| tidy(each, item)).collect::<Vec<Node>>().into()
        }
        Shape::Map(value) if node.is_map() => {
            node.entries().map(|(key, each)| (key.clone(), tidy(each, value))).collect::<Map>().into()
        }
        Shape::Table(_) if node.is_map() => {
            let fields = shape
                .fields()
                .filter_map(|field| Some((field.name.into(), tidy(node.entry(field.name)?, &field.shape))));
            let says_something = |(name, value): &(crate::base::node::Text, Node)| {
                !(value.is_map()
                    && value.is_empty()
                    && matches!(&**name, "config" | "global" | "defaults" | "gitlab" | "jobs" | "manager"))
            };
            fields.filter(says_something).collect::<Map>().into()
        }
        _ => node.clone(),
    }
}
