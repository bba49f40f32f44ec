//! The marks that `render` puts on objects, and by which `wait` and `doctor` know them in a cluster.

/// On the pod template: a digest of what needs a new pod.
pub const CHECKSUM: &str = "checksum/runnermux";
/// On the ConfigMap: a digest of what the files say, without the chart.
pub const FILES: &str = "runnermux/files";

/// The labels by which the Roles, bindings, Lease and job pods of one manager can be listed in any namespace.
pub const MANAGER_LABEL: &str = "runnermux/manager";
pub const MANAGER_NAMESPACE_LABEL: &str = "runnermux/manager-namespace";
