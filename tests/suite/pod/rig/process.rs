//! Processes, as /proc shows them.

use std::path::Path;

#[derive(Clone, Debug)]
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub zombie: bool,
    /// With spaces between the arguments.
    pub command: String,
    /// In hundredths of a second, with that of the children that it has waited for.
    #[allow(dead_code, reason = "only the benchmark uses it")]
    pub cpu: u64,
}

pub fn all(proc: &Path) -> Vec<Process> {
    let read = |directory: &Path| {
        let stat = std::fs::read_to_string(directory.join("stat")).ok()?;
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let command = std::fs::read(directory.join("cmdline")).ok()?;
        Some(Process {
            pid: directory.file_name()?.to_str()?.parse().ok()?,
            parent: fields[1].parse().ok()?,
            zombie: fields[0] == "Z",
            command: String::from_utf8_lossy(&command).replace('\0', " ").trim_end().to_owned(),
            cpu: fields[11..15].iter().filter_map(|ticks| ticks.parse::<u64>().ok()).sum(),
        })
    };
    std::fs::read_dir(proc).into_iter().flatten().flatten().filter_map(|entry| read(&entry.path())).collect()
}
