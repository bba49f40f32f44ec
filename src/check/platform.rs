//! The helper image follows only the `kubernetes.io/arch` and `kubernetes.io/os` node selectors.

use crate::base::diagnostic::{Diagnostic, Id, Report};
use crate::base::node::Node;
use crate::model::{Fleet, Runner};

const OTHER_PLATFORMS: [(&str, &str); 6] = [
    ("arm64", "arch"),
    ("aarch64", "arch"),
    ("arm", "arch"),
    ("s390x", "arch"),
    ("ppc64le", "arch"),
    ("windows", "os"),
];

pub fn runner(runner: &Runner, _: &Fleet, report: &mut Report) {
    let Some(kubernetes) = runner.kubernetes() else { return };
    let selected = |field: &str| kubernetes.get("node_selector")?.get(&format!("kubernetes.io/{field}"));
    if let Some(image) = kubernetes.get("helper_image").filter(|image| !image.is_empty()) {
        let tag = image.as_str().and_then(|image| image.rsplit(':').next()).unwrap_or("");
        let built_for =
            [("x86_64", "amd64"), ("arm64", "arm64")].into_iter().find(|(part, _)| tag.contains(part));
        if let Some(((_, built_for), arch)) =
            built_for.zip(selected("arch")).filter(|((_, built_for), arch)| arch.as_str() != Some(built_for))
        {
            let pinned = Diagnostic::new(
                Id::HelperArch,
                image.place(),
                format!("`helper_image` is built for {built_for}, and the nodes are not"),
                "remove it, or name the image for the nodes' architecture",
            );
            report.push(pinned.also(arch.place(), "the nodes"));
        }
        return;
    } else if kubernetes.is_true("helper_image_autoset_arch_and_os") {
        return;
    }

    let mut check = |label: &str, values: &[Node]| {
        let platform = |value: &Node| OTHER_PLATFORMS.iter().find(|(name, _)| value.as_str() == Some(name));
        let Some((value, (name, field))) = values.first().and_then(|value| Some((value, platform(value)?)))
        else {
            return;
        };
        if values.iter().all(|value| platform(value).is_some()) && selected(field).is_none() {
            let help = format!("set the runner's `{field}`, or `kubernetes.io/{field}` in `node_selector`");
            report.add(
                Id::HelperArch,
                value.place(),
                format!("`{label}` chooses {name} nodes, but not the helper image"),
                help,
            );
        }
    };
    let plain = ["node_selector", "affinity"].into_iter().filter_map(|key| Some((key, kubernetes.get(key)?)));
    for (key, part) in plain.chain(runner.patches.iter().filter_map(|patch| Some(("", patch.body.as_ref()?))))
    {
        part.walk(key, &mut |key, node| match key {
            "node_selector" | "nodeSelector" => {
                node.entries().for_each(|(label, value)| check(label, std::slice::from_ref(value)))
            }
            "match_expressions" | "matchExpressions" if node.str_at("operator") == Some("In") => {
                check(node.str_at("key").unwrap_or(""), node.items_at("values"));
            }
            _ => {}
        });
    }
}
