//! Merges one runner's layers, from the pod's variables up to `enforced`.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::fleet::{Fleet, LayerOrigin, Member, Written};
use super::inherited::{Inherited, for_template, variables_of};
use super::merge::{self, Rule};
use super::{Enforced, Plan, Runner, credentials, jobs, pod, pod_patches};
use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id};
use crate::base::node::{Node, Text, table};
use crate::base::source::Span;
use crate::catalog::keys;
use crate::input::config::{proper_case, template};

/// `register` writes these itself.
pub const BOOKKEEPING: [&str; 3] = ["id", "token_obtained_at", "token_expires_at"];

/// A layer, with its template, `arch` and `os` turned into plain keys.
#[derive(Clone, Default)]
pub(super) struct Layer {
    pub config: Node,
    /// Null if the layer removes the pod.
    pub pod: Option<Node>,
    /// Every other runner field.
    pub fields: Node,
    /// Whether the pod's variables may still beat it.
    pub yields: bool,
}

/// The layers merged so far.
#[derive(Clone, Default)]
pub(super) struct State {
    pub config: Node,
    pub pod: Node,
    pub fields: Node,
    /// The variables of the keys that some layer gave. Any other such key comes from the pod.
    pub written: BTreeSet<&'static str>,
    pub unset: BTreeSet<&'static str>,
}

impl State {
    fn empty() -> Self {
        Self { config: Node::map(), fields: Node::map(), ..Self::default() }
    }

    /// Puts plain keys on top.
    pub fn set_keys(&mut self, config: &Node, yields: bool, replaced: &mut dyn FnMut(&Node, &Node)) {
        variables_of(config, keys::runner(), &mut self.written);
        if !yields {
            variables_of(config, keys::runner(), &mut self.unset);
        }
        merge::merge_watched(&mut self.config, config, Rule::config(), replaced);
    }

    /// Puts one plain key on top.
    pub fn set_key(&mut self, path: &str, value: Node) {
        let mut config = Node::map();
        config.set(path, value);
        self.set_keys(&config, false, &mut |_, _| {});
    }

    /// `enforced` holds the places of the weaker enforced values, if this layer is enforced too.
    fn apply(&mut self, layer: &Layer, enforced: Option<&HashSet<Span>>, context: &mut Context) {
        let is_enforced = enforced.is_some();
        let mut beaten: Vec<(Span, Span, Span)> = Vec::new();
        let mut replaced = |old: &Node, new: &Node| {
            beaten.extend(
                (enforced.is_some_and(|own| old != new && !own.contains(&old.span)))
                    .then(|| (old.key, old.place(), new.place())),
            )
        };
        credentials::make_room(self, layer, &mut replaced);
        merge::merge_watched(&mut self.fields, &layer.fields, Rule::Fields, &mut replaced);
        // Against `enforced`, a pod that says otherwise is an error, which a check will find.
        if !is_enforced {
            pod::give_way(&mut self.pod, &layer.config);
        }
        if let Some(pod) = &layer.pod {
            pod::apply(self, pod, &mut replaced, &mut context.report);
        }
        self.set_keys(&layer.config, layer.yields, &mut replaced);
        for (key, old, new) in beaten {
            let overridden = Diagnostic::new(
                Id::EnforcedOverride,
                old.or(new),
                format!("`enforced` overrides {}", context.sources.setting_name(key)),
                "remove it, or change `enforced`",
            );
            context.report.push(overridden.label("never used").also(new, "enforced here"));
        }
    }
}

pub(super) struct Resolver<'a> {
    plan: &'a Plan,
    fleet: &'a Fleet,
    inherited: Inherited,
    /// The base layers, merged once, unless a template makes them differ between runners.
    shared_base: Option<State>,
    shared_enforced: Option<Vec<Layer>>,
    /// Each parameter that some runner has, and whether any runner that has it uses it.
    params: HashMap<Span, (Text, bool)>,
    patch_texts: pod_patches::Cache,
}

impl<'a> Resolver<'a> {
    pub fn new(plan: &'a Plan, fleet: &'a Fleet, context: &mut Context) -> Self {
        let inherited = plan.release().map(Inherited::of).unwrap_or_default();
        let mut this = Self {
            plan,
            fleet,
            inherited,
            shared_base: None,
            shared_enforced: None,
            params: HashMap::new(),
            patch_texts: Default::default(),
        };
        let is_plain = |layers: &[Written]| layers.iter().all(|layer| layer.fields.get("template").is_none());
        if is_plain(&fleet.base) {
            this.shared_base = Some(this.base(&mut |_, _| None, context));
        }
        if is_plain(&fleet.enforced) {
            this.shared_enforced =
                Some(fleet.enforced.iter().map(|layer| this.lower(layer, None, context)).collect());
        }
        this
    }

    fn base(
        &self,
        fill: &mut dyn FnMut(&Written, &mut Context) -> Option<Node>,
        context: &mut Context,
    ) -> State {
        let mut state = State::empty();
        if self.inherited.config.is_map() {
            state.config = self.inherited.config.clone();
        }
        state.written.extend(&self.inherited.from_flags);
        state.unset.extend(&self.inherited.from_flags);
        for layer in &self.fleet.base {
            let filled = fill(layer, context);
            state.apply(&self.lower(layer, filled, context), None, context);
        }
        state
    }

    fn lower(&self, written: &Written, filled: Option<Node>, context: &mut Context) -> Layer {
        let mut fields = written.fields.clone();
        for field in ["name", "template", "params"] {
            fields.take(field);
        }
        let mut config = fields.take("config").filter(Node::is_map).unwrap_or_else(Node::map);
        if let Some(mut filled) = filled {
            merge::join(&mut filled, &config, Rule::config(), &mut |_, _| {});
            config = filled;
        }
        for (field, label) in [("arch", "kubernetes.io/arch"), ("os", "kubernetes.io/os")] {
            let Some(value) = fields.entry(field) else { continue };
            let selector =
                table! { "kubernetes" => table! { "node_selector" => table! { label => value.clone() } } };
            merge::join(&mut config, &selector, Rule::config(), &mut |plain, ours| {
                if plain != ours {
                    let both = Diagnostic::new(
                        Id::Conflict,
                        ours.place(),
                        format!("`{field}` and the node selector disagree"),
                        "keep one of them",
                    );
                    context.report.push(both.also(plain.place(), "the node selector"));
                }
            });
        }
        for key in BOOKKEEPING {
            config.take(key);
        }
        if self.fleet.enforced.iter().any(|enforced| std::ptr::eq(enforced, written)) {
            merge::empty_lists_remove(&mut config, Rule::config());
        }
        let yields = self.fleet.is_stock && written.origin == LayerOrigin::Chart;
        if yields {
            self.inherited.beat(&mut config, &mut context.report);
        }
        let mut layer = Layer { pod: fields.take("pod"), config, fields, yields };
        credentials::lower(&mut layer, self.plan, &mut context.report);
        layer.pod.iter().for_each(|pod| pod::check_against_keys(pod, &layer.config, &mut context.report));
        layer
    }

    /// `None` if the runner is disabled.
    pub fn runner(&mut self, member: &Member, context: &mut Context) -> Option<Runner> {
        let fleet = self.fleet;
        let all =
            || fleet.base.iter().chain(&member.layers).chain(&fleet.enforced).map(|layer| &layer.fields);
        if all().rev().find_map(|fields| fields.entry("enabled")).and_then(Node::as_bool) == Some(false) {
            return None;
        }
        let mut params = table! { "name" => member.name.clone() };
        all()
            .filter_map(|fields| fields.entry("params"))
            .for_each(|layer| merge::merge(&mut params, layer, Rule::Data));
        let mut filler = template::Filler { params: &params, used: Default::default(), size: 0 };
        let mut fill = |layer: &Written, context: &mut Context| {
            let template = layer.fields.get("template")?;
            let mut stronger = all().skip_while(|fields| !std::ptr::eq(*fields, &layer.fields));
            if stronger.any(|fields| fields.entry("template").is_some_and(Node::is_null)) {
                return None;
            }
            let filled = filler.fill(template, context)?;
            context.secrets.learn(&filled);
            Some(proper_case(&filled, keys::runner(), context))
        };

        let mut state = self.shared_base.clone().unwrap_or_else(|| self.base(&mut fill, context));
        let mut lower_all = |layers: &[Written], context: &mut Context| -> Vec<Layer> {
            layers
                .iter()
                .map(|layer| {
                    let filled = fill(layer, context);
                    self.lower(layer, filled, context)
                })
                .collect()
        };
        let own = lower_all(&member.layers, context);
        let enforced = self.shared_enforced.clone().unwrap_or_else(|| lower_all(&fleet.enforced, context));
        let is_sure = !all().filter_map(|fields| fields.get("template")).any(template::is_unreadable);
        for (name, value) in params.entries().filter(|(_, value)| !value.key.is_none()) {
            self.params.entry(value.key).or_insert((name.clone(), false)).1 |=
                !is_sure || filler.used.contains(name);
        }

        own.iter().for_each(|layer| state.apply(layer, None, context));
        let enforced = self.enforce(&mut state, &enforced, context);
        Some(self.complete(
            member,
            state,
            enforced,
            own.into_iter().map(|layer| layer.config).collect(),
            context,
        ))
    }

    /// Applies `jobs`, which any layer may set, and then the enforced layers. Returns those alone.
    fn enforce(&self, state: &mut State, layers: &[Layer], context: &mut Context) -> State {
        let mut alone = State::empty();
        let mut with_removals = Node::map();
        for layer in layers {
            alone.apply(layer, None, context);
            merge::join(&mut with_removals, &layer.config, Rule::config(), &mut |_, _| {});
        }
        let mut wanted = state.fields.get("jobs").cloned().unwrap_or_default();
        if let Some(jobs) = alone.fields.get("jobs").cloned() {
            merge::merge(&mut wanted, &jobs, Rule::Fields);
            jobs::before_enforced(&mut alone, &jobs, self.plan, &mut context.report);
        }
        jobs::before_enforced(state, &wanted, self.plan, &mut context.report);
        let mut weaker: HashSet<Span> = HashSet::new();
        for (index, layer) in layers.iter().enumerate() {
            state.apply(layer, Some(&weaker), context);
            let parts = [&layer.config, &layer.fields]
                .into_iter()
                .chain(&layer.pod)
                .filter(|_| index + 1 < layers.len());
            parts.for_each(|part| part.walk("", &mut |_, value| _ = weaker.insert(value.span)));
        }
        jobs::after_enforced(state, &mut context.report);
        merge::join(&mut with_removals, &alone.config, Rule::config(), &mut |_, _| {});
        State { config: with_removals, ..alone }
    }

    fn complete(
        &mut self,
        member: &Member,
        mut state: State,
        enforced: State,
        own: Vec<Node>,
        context: &mut Context,
    ) -> Runner {
        if let Some(name) = state.config.get("name").filter(|name| name.as_str().is_some()).cloned() {
            state.config.take("name");
            if name.as_str() != Some(&member.name) {
                context.report.add(
                    Id::DroppedKey,
                    name.key_place(),
                    "`name` here is not the runner's name",
                    "remove it, or write `%(name)s` in a template; the runner's `name` field decides",
                );
            }
        }
        self.default_namespace(&mut state, member);
        let patches = pod_patches::collect(&mut state, &enforced, &mut self.patch_texts, context);
        let enforced = Enforced { pod: pod::rest(&enforced.pod, &Node::default()), config: enforced.config };
        let (token, secrets, ca) = credentials::resolve(&mut state, member, self.plan, &mut context.report);
        let State { config, fields, written, unset, .. } = state;
        let template = for_template(&config, keys::runner(), &written).unwrap_or_else(|| config.clone());
        let (name, slug, span) = (member.name.clone(), member.slug.clone(), member.span);
        Runner {
            name,
            slug,
            span,
            config,
            template,
            fields,
            token,
            secrets,
            ca,
            patches,
            unset,
            own,
            enforced,
        }
    }

    fn default_namespace(&self, state: &mut State, member: &Member) {
        // A stock release's jobs stay where they ran.
        if self.fleet.is_stock
            || state.config.str_at("executor").is_some_and(|executor| executor != "kubernetes")
        {
            return;
        }
        let is_from_the_pod = self
            .plan
            .hidden_settings()
            .any(|(key, _)| key.name == "namespace" && !state.unset.contains(key.variable));
        if is_from_the_pod {
        } else if state.config.at("kubernetes.namespace").is_some_and(|namespace| !namespace.is_empty()) {
            state.written.insert("KUBERNETES_NAMESPACE");
        } else if let Some(namespace) = &self.plan.namespace
            && state.config.get("kubernetes").is_none_or(Node::is_map)
        {
            let span = self.plan.release().map_or(member.span, |release| release.span);
            let mut value = Node::from(namespace.clone()).placed(span);
            value.extra_mut().field = Some("the manager's namespace");
            state.set_key("kubernetes.namespace", value);
        }
    }

    pub fn finish(self, context: &mut Context) {
        for (span, (name, _)) in self.params.into_iter().filter(|(_, (_, is_used))| !is_used) {
            let help = format!("write `%({name})s` in a template, or remove the parameter");
            context.report.push(
                Diagnostic::new(
                    Id::UnusedParam,
                    span,
                    format!("no template uses the parameter `{name}`"),
                    help,
                )
                .discreet(),
            );
        }
    }
}
