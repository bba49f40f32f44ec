//! The cluster tier: releases deployed with Helm to a node that runs real pods. `.ci/cluster` runs it.
//! The tests below `real_runner` run jobs in pods, which the stand-in for gitlab-runner cannot.

mod budget;
mod doctor;
mod failures;
mod flux;
mod flux_controllers;
pub mod jobs;
pub mod live;
pub mod manual;
mod pause;
mod real_runner;
pub mod release;
mod rollout;
mod tenants;
mod wait;
