//! `sync` and `status`, against the API server and a mock GitLab.
