//! The manager pod, run from rendered manifests.
