//! The jobs that a pod runs and has run. `lib/pod/runnermux-usage.sh` prints metrics, and then the pod's report.

use std::collections::BTreeMap;

use regex_lite::Regex;
use serde::Serialize;

use super::report::PodReport;

/// Of one runner, or of several together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    pub running: u64,
    /// For how long it has been waiting for a slot. Only a broker knows.
    pub waiting_seconds: Option<f64>,
    /// Since the manager started, as are the others below.
    pub jobs: u64,
    pub failed: u64,
    /// Of the jobs that have ended.
    pub job_hours: f64,
}

impl Figures {
    pub fn add(&mut self, other: Self) {
        self.running += other.running;
        self.jobs += other.jobs;
        self.failed += other.failed;
        self.job_hours += other.job_hours;
        self.waiting_seconds = self.waiting_seconds.into_iter().chain(other.waiting_seconds).reduce(f64::max);
    }
}

pub struct PodUsage {
    /// By the runner's name.
    pub runners: BTreeMap<String, Figures>,
    pub report: PodReport,
}

impl PodUsage {
    pub fn parse(text: &str) -> Self {
        let sample = Regex::new(r#"^(\w+)\{.*?\brunner_name="((?:[^"\\]|\\.)*)".*\} (\S+)\s*$"#)
            .expect("a valid pattern");
        let mut runners: BTreeMap<String, Figures> = BTreeMap::new();
        // Most of a large fleet's series are zero.
        for found in
            text.lines().filter(|line| !line.ends_with(" 0")).filter_map(|line| sample.captures(line))
        {
            let value: f64 = found[3].parse().unwrap_or_default();
            // A label's escapes are among JSON's.
            let name: String =
                serde_json::from_str(&format!("\"{}\"", &found[2])).unwrap_or_else(|_| found[2].into());
            let figures = runners.entry(name).or_default();
            match &found[1] {
                "gitlab_runner_jobs" => figures.running += value as u64,
                "gitlab_runner_jobs_total" => figures.jobs += value as u64,
                "gitlab_runner_failed_jobs_total" => figures.failed += value as u64,
                "gitlab_runner_job_duration_seconds_sum" => figures.job_hours += value / 3600.0,
                "runnermux_runner_current_wait_seconds" if value > 0.0 => {
                    figures.waiting_seconds = Some(value)
                }
                _ => {}
            }
        }
        let report =
            text.lines().skip_while(|line| !line.starts_with("format ")).collect::<Vec<&str>>().join("\n");
        Self { runners, report: PodReport::parse(&report).unwrap_or_default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runners_series_add_up_whatever_its_name_holds() {
        let name = r#"runner="x",runner_name="a\"} 7",system_id="s""#;
        let text = format!(
            "gitlab_runner_jobs{{{name},state=\"running\"}} 2\ngitlab_runner_jobs{{{name},state=\"pending\"}} 1\n\
             gitlab_runner_job_duration_seconds_sum{{{name}}} 1.8e3\nformat 1\nrun abc\n"
        );
        let usage = PodUsage::parse(&text);
        assert_eq!(usage.runners["a\"} 7"], Figures { running: 3, job_hours: 0.5, ..Figures::default() });
        assert_eq!(usage.report.run.as_deref(), Some("abc"));
    }
}
