//! The rendered loop under the host's `sh`.
