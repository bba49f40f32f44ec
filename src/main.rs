//! The `runnermux` program.

/// A run is mostly small allocations, and fresh pages for them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    runnermux::run()
}
