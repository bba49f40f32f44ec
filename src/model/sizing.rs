//! The memory that a manager needs. `benches/sizing.rs` measures it, and docs/benchmarks.md has the figures.

const BASE_MIB: i64 = 128;
const MIB_FOR_A_JOB: i64 = 4;

/// In MiB, for this many jobs at once.
pub fn manager_memory(jobs: i64) -> i64 {
    jobs.saturating_mul(MIB_FOR_A_JOB).saturating_add(BASE_MIB)
}
