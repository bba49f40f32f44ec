//! The `runnermux` program.

fn main() {}
