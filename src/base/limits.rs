//! Bounds on input, set well above real use. `docs/limits.md` states each of them.

use std::time::Duration;

const MIB: usize = 1 << 20;

pub const STREAM_BYTES: usize = 64 * MIB;
pub const FILE_BYTES: usize = 8 * MIB;
/// All configuration files together.
pub const TOTAL_FILE_BYTES: usize = 32 * MIB;
pub const FILES: usize = 20_000;
pub const RUNNERS: usize = 20_000;
/// The entries of one `exclude`.
pub const EXCLUSIONS: usize = 1_000;
/// What a tenant's claim may add to the ConfigMap that all tenants share.
pub const DIRECTORIES_OF_A_CLAIM: usize = 20;
pub const PATH_IN_A_CLAIM: usize = 255;
/// What each directory under `--claims` may hold. It is counted apart from the others, and from the platform's files.
pub const FILES_OF_A_TEAM: usize = 2_000;
pub const FILE_BYTES_OF_A_TEAM: usize = 8 * MIB;
pub const VALUES_OF_A_TEAM: usize = 200_000;
pub const CLAIMS_OF_A_TENANT: usize = 1_000;
/// Of each severity. Further ones are not shown.
pub const DIAGNOSTICS_OF_A_CLAIM_FILE: usize = 50;
pub const RELEASES: usize = 500;
pub const DOCUMENTS: usize = 200_000;
pub const NESTING: usize = 100;
/// YAML and TOML values read in one run, counting what each alias stands for.
pub const VALUES: usize = 2_000_000;
/// Text counts as one more value for each so many bytes that an alias repeats.
pub const BYTES_PER_VALUE: usize = 32;
/// The settings of all runners together, once every layer is merged into each.
pub const RESOLVED_BYTES: usize = 64 * MIB;
pub const DIAGNOSTICS: usize = 5_000;

/// Kubernetes' limit on the values of a ConfigMap or Secret.
pub const CONFIG_MAP_BYTES: usize = MIB;
/// Client-side apply copies the object into an annotation of at most 256 KiB. We warn at 80% of it.
pub const CLIENT_SIDE_APPLY_WARNING_BYTES: usize = 256 * 1024 * 4 / 5;
pub const WARNINGS_ANNOTATION_BYTES: usize = 4096;

/// Leaves a runaway program a second or two to be reported within ten.
pub const JSONNET_TIME: Duration = Duration::from_secs(8);
pub const JSONNET_MEMORY_BYTES: u64 = 768 << 20;
pub const JSONNET_STACK_FRAMES: usize = 20_000;

/// Counts the values that have been read, by default against [`VALUES`].
#[derive(Clone, Copy)]
pub struct ValueBudget {
    pub most: usize,
    spent: usize,
}

impl Default for ValueBudget {
    fn default() -> Self {
        Self::of(VALUES)
    }
}

impl ValueBudget {
    pub fn of(most: usize) -> Self {
        Self { most, spent: 0 }
    }

    pub fn spend(&mut self, values: usize) {
        self.spent += values;
    }

    pub fn is_exceeded(&self) -> bool {
        self.spent > self.most
    }
}
