//! The recipes of `init`. Each is a commented profile in `lib/recipes`, whose first line says what it is for.

pub struct Recipe {
    pub name: &'static str,
    pub text: &'static str,
}

macro_rules! recipes {
    ($($name:literal),* $(,)?) => {
        &[$(Recipe { name: $name, text: include_str!(concat!("../../lib/recipes/", $name, ".yaml")) }),*]
    };
}

pub const ALL: &[Recipe] = recipes![
    "dind",
    "buildkit",
    "gpu",
    "windows",
    "spot",
    "no-evict",
    "warm-capacity",
    "restricted",
    "cache-s3",
    "cache-s3-identity",
    "cache-gcs",
    "cache-gcs-identity",
    "cache-azure",
    "cache-azure-identity",
    "private-registry",
    "company-ca",
    "proxy",
];

const CONTRADICTIONS: [(&str, &str, &str); 8] = [
    ("restricted", "warm-capacity", "that level refuses the placeholder pods"),
    ("restricted", "dind", "that level forbids privileged containers"),
    ("restricted", "buildkit", "that level forbids an unconfined seccomp profile"),
    ("windows", "restricted", "a Windows pod has no numeric users or capabilities"),
    ("windows", "dind", "the daemon's image is for Linux"),
    ("windows", "buildkit", "the rootless image is for Linux"),
    ("windows", "gpu", "NVIDIA's device plugin is for Linux"),
    ("windows", "company-ca", "the certificate is mounted at a Linux path"),
];

impl Recipe {
    pub fn summary(&self) -> &'static str {
        self.text.lines().next().unwrap_or("").trim_start_matches("# ")
    }

    /// Why one runner cannot have both recipes, if it cannot.
    pub fn contradiction(&self, other: &Self) -> Option<&'static str> {
        let pair = [self.name, other.name];
        if self.name != other.name && pair.iter().all(|name| name.starts_with("cache-")) {
            return Some("a runner has one cache");
        }
        let found = CONTRADICTIONS.iter().find(|(one, two, _)| pair.contains(one) && pair.contains(two));
        found.map(|(_, _, reason)| *reason)
    }
}
