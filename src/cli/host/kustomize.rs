//! Kustomize, which calls a KRM function with one `ResourceList`, and a legacy plugin with a plain
//! stream and the name of a configuration file.

use crate::input::manifest::Stream;
use crate::syntax::yaml;

/// Set only for a legacy plugin.
pub const LEGACY_VARIABLE: &str = "KUSTOMIZE_PLUGIN_CONFIG_ROOT";
/// Where Kustomize looks for the legacy plugin of a RunnerSet, below its plugin home.
pub const LEGACY_PLUGIN: &str = "runnermux/v1/runnerset/RunnerSet";

/// The answer to a KRM call, if this is one. The configuration is not sent back, as it may hold a token.
pub fn answer(stream: &Stream) -> Option<String> {
    let mut list = stream.resource_list()?.clone();
    list.take("functionConfig");
    list.set("items", stream.items());
    Some(yaml::to_string(&list))
}
