//! The `runnermux` program.

/// A run is mostly small allocations. With the system's allocator, `render` misses its targets.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    runnermux::run()
}
