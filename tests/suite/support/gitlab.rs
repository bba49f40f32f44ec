//! A stateful GitLab on loopback.
