//! The `runnermux` program.

fn main() -> std::process::ExitCode {
    runnermux::run()
}
