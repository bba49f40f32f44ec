//! Helm 4, which takes a post-renderer only as a plugin and never shows its stderr.

use crate::base::node::Node;
use crate::syntax::yaml;

pub const PLUGIN_NAME: &str = "runnermux";

pub fn plugin_manifest() -> String {
    include_str!("../../../lib/hosts/helm-plugin.yaml").replace("@VERSION@", env!("CARGO_PKG_VERSION"))
}

/// Output that carries a failure to the user. No YAML reader accepts text as an `!!int`, so Helm
/// stops before it changes anything, and quotes the text in its own error.
pub fn failure(text: &str) -> String {
    // White space at the start keeps the string quoted, and on one line of the output.
    format!("error: !!int {}", yaml::to_string(&Node::from(format!("\n\n{}\n\n", text.trim_end()))))
}
