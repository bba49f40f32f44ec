//! The keys of config.toml that the stand-in knows. They are listed here and not taken from the
//! product's own table, so that a mistake in that table cannot hide itself.

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Integer,
    Boolean,
    List,
    Map,
}

pub struct Key {
    pub path: &'static str,
    pub kind: Kind,
    /// The variable that `register` reads it from, if any.
    pub variable: &'static str,
}

const fn key(path: &'static str, kind: Kind, variable: &'static str) -> Key {
    Key { path, kind, variable }
}

pub const KEYS: &[Key] = &[
    key("concurrent", Kind::Integer, ""),
    key("check_interval", Kind::Integer, ""),
    key("shutdown_timeout", Kind::Integer, ""),
    key("listen_address", Kind::Text, ""),
    key("runners.limit", Kind::Integer, "RUNNER_LIMIT"),
    key("runners.output_limit", Kind::Integer, "RUNNER_OUTPUT_LIMIT"),
    key("runners.executor", Kind::Text, "RUNNER_EXECUTOR"),
    key("runners.tls-ca-file", Kind::Text, "CI_SERVER_TLS_CA_FILE"),
    key("runners.clone_url", Kind::Text, "CLONE_URL"),
    key("runners.environment", Kind::List, "RUNNER_ENV"),
    key("runners.cache.Type", Kind::Text, "CACHE_TYPE"),
    key("runners.cache.Shared", Kind::Boolean, "CACHE_SHARED"),
    key("runners.cache.s3.AccessKey", Kind::Text, "CACHE_S3_ACCESS_KEY"),
    key("runners.cache.s3.SecretKey", Kind::Text, "CACHE_S3_SECRET_KEY"),
    key("runners.docker.image", Kind::Text, "DOCKER_IMAGE"),
    key("runners.kubernetes.image", Kind::Text, "KUBERNETES_IMAGE"),
    key("runners.kubernetes.namespace", Kind::Text, "KUBERNETES_NAMESPACE"),
    key("runners.kubernetes.privileged", Kind::Boolean, "KUBERNETES_PRIVILEGED"),
    key("runners.kubernetes.poll_timeout", Kind::Integer, "KUBERNETES_POLL_TIMEOUT"),
    key("runners.kubernetes.node_selector", Kind::Map, "KUBERNETES_NODE_SELECTOR"),
];
