//! The Kubernetes cluster, reached through kubectl.

pub(crate) mod kubectl;
mod secrets;
