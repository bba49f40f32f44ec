//! Jobs in real pods, made by the real gitlab-runner.

mod draining;
mod job_pods;
mod readme;
