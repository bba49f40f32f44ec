//! The rules by which the API server and the kubelet refuse a job's pod, once its keys and patches are applied.

mod containers;
mod scheduling;
mod values;
mod volumes;

use crate::base::diagnostic::{Diagnostic, Id, Report};
use crate::base::node::Node;
use crate::base::source::Span;
use crate::catalog::kubernetes::Type;

/// Fields that the API's schema calls required, and that the API server does without.
const MAY_BE_MISSING: [&str; 1] = ["preference"];

struct Judge<'a> {
    /// The runner's `[runners.kubernetes]`.
    keys: &'a Node,
    report: &'a mut Report,
}

pub fn check(spec: &Node, keys: &Node, report: &mut Report) {
    let mut judge = Judge { keys, report };
    judge.walk(spec, Type::POD_SPEC);
    containers::check(spec, &mut judge);
    volumes::check(spec, &mut judge);
    dns(spec, &mut judge);
}

impl Judge<'_> {
    fn refuse(&mut self, place: &Node, message: impl Into<Box<str>>, help: impl Into<Box<str>>) {
        self.report.add(Id::BadPod, place.place(), message, help);
    }

    /// For two settings that are each right by themselves.
    fn refuse_pair(&mut self, [one, other]: [&Node; 2], message: &str, help: &str) {
        let refusal = Diagnostic::new(Id::BadPod, one.place(), message, help);
        self.report.push(refusal.also(other.place(), "the other setting"));
    }

    /// A field of Kubernetes as the user would write it beside `node`: `runAsUser` in a patch, and
    /// `run_as_user` among the keys.
    fn spell(&self, field: &str, node: &Node) -> String {
        let mut is_a_key = false;
        self.keys.walk("", &mut |key, value| {
            is_a_key |= key != "patch" && key != "pod_spec" && key != "name" && value.span == node.span
        });
        let is_from_a_patch = self.keys.items_at("pod_spec").iter().any(|entry| entry.span == node.span);
        if !is_a_key || is_from_a_patch {
            return format!("`{field}`");
        }
        let mut name = String::new();
        for letter in field.chars() {
            if letter.is_ascii_uppercase() {
                name.push('_');
            }
            name.push(letter.to_ascii_lowercase());
        }
        format!("`{name}`")
    }

    fn walk(&mut self, node: &Node, of: Type) {
        if let Some(item) = of.item() {
            return node.items().iter().for_each(|each| self.walk(each, item));
        }
        let fields = of.fields();
        if fields.is_empty() || !node.is_map() {
            return;
        }
        for field in fields.iter().filter(|field| field.required && !MAY_BE_MISSING.contains(&field.name)) {
            let value = node.get(field.name);
            let is_missing = value.is_none_or(|value| value.is_empty() && !value.is_map());
            let place = value.unwrap_or(node);
            // A header's value and a sysctl's may be empty.
            if is_missing && field.name != "value" && place.place() != Span::NONE {
                let name = self.spell(field.name, place);
                self.refuse(place, format!("a {} needs {name}", of.0), format!("give it {name}"));
            }
        }
        for (name, value) in node.entries() {
            if let Some(field) = fields.iter().find(|field| field.name == &**name) {
                values::check(of, field.name, value, self);
                self.walk(value, field.of);
            }
        }
        match of.0 {
            "NodeSelectorRequirement" | "LabelSelectorRequirement" => scheduling::requirement(node, self),
            "Toleration" => scheduling::toleration(node, self),
            "ResourceRequirements" => containers::resources(node, self),
            "LifecycleHandler" | "Probe" => containers::handler(node, self),
            "EnvVar" => containers::variable(node, self),
            "SeccompProfile" | "AppArmorProfile" => containers::profile(node, self),
            _ => {}
        }
    }
}

fn dns(spec: &Node, judge: &mut Judge<'_>) {
    const MOST_NAMESERVERS: usize = 3;
    let servers = spec.items_at("dnsConfig.nameservers");
    if let Some(policy) = spec.get("dnsPolicy").filter(|policy| policy.as_str() == Some("None"))
        && servers.is_empty()
    {
        let help =
            format!("list `nameservers` in {}, or choose another policy", judge.spell("dnsConfig", policy));
        let list = spec.at("dnsConfig.nameservers").or(spec.get("dnsConfig")).unwrap_or(policy);
        judge.refuse_pair(
            [policy, list],
            "with this DNS policy the pod needs a name server of its own",
            &help,
        );
    }
    if let Some(extra) = servers.get(MOST_NAMESERVERS) {
        judge.refuse(extra, format!("a pod has {MOST_NAMESERVERS} name servers at most"), "remove this one");
    }
    for option in spec.items_at("dnsConfig.options") {
        if option.get("name").is_none_or(Node::is_empty) {
            judge.refuse(
                option.get("name").unwrap_or(option),
                "a DNS option needs a `name`",
                "give it one, such as `ndots`",
            );
        }
    }
}
