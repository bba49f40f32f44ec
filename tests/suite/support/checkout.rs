//! A platform team's checkout and its GitLab, for the tests of `sync`.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::gitlab::{GitLab, Request, Runner, Scope};

pub const SECRET: &str = "runnermux-managed-tokens";
pub const WEB: u64 = 11;
pub const DATA: u64 = 12;
pub const SHOP: u64 = 21;

pub struct Checkout {
    root: PathBuf,
    pub gitlab: GitLab,
    pub namespace: String,
}

impl Checkout {
    pub fn new(root: &Path) -> Self {
        let gitlab = GitLab::start();
        gitlab.add_group(WEB, "acme/web");
        gitlab.add_group(DATA, "acme/data");
        gitlab.add_project(SHOP, "acme/web/shop");
        let checkout =
            Self { root: root.to_owned(), gitlab, namespace: format!("sync-{:x}", fastrand::u64(..)) };
        checkout.platform(json!({}));
        std::fs::create_dir(checkout.path("claims")).unwrap();
        checkout
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Writes the RunnerSet, with these fields in place of the usual ones.
    pub fn platform(&self, fields: Value) {
        let mut spec = json!({
            "target": {"namespace": self.namespace},
            "managed": {"owner": "platform"},
            "global": {"concurrent": 400},
        });
        spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let set = json!({"apiVersion": "runnermux/v1", "kind": "RunnerSet", "metadata": {"name": "ci"}, "spec": spec});
        self.write("runnermux.yaml", format!("{set:#}"));
    }

    pub fn claim(&self, name: &str, gitlab: Value) {
        let head = "apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1\nkind: GitLabRunnerClaim";
        let claim = format!("{head}\nmetadata:\n  name: {name}\nspec:\n  gitlab: {gitlab}\n");
        self.write(&format!("claims/{name}.yaml"), claim);
    }

    pub fn group_claim(&self, name: &str, group: u64) {
        self.claim(name, json!({"groupId": group, "tags": [name]}));
    }

    pub fn unclaim(&self, name: &str) {
        std::fs::remove_file(self.path(&format!("claims/{name}.yaml"))).unwrap();
    }

    pub fn edit_runner(&self, id: u64, edit: impl FnOnce(&mut Runner)) {
        edit(self.gitlab.state().runners.get_mut(&id).unwrap());
    }

    /// The descriptions of all runners in GitLab, sorted. By default they are the names.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.gitlab.runners().into_iter().map(|runner| runner.description).collect();
        names.sort();
        names
    }

    /// Exactly these runners exist, each with a working token at its key of `secret`, which it returns.
    #[track_caller]
    fn assert_served_by(&self, secret: BTreeMap<String, String>, names: &[&str]) -> BTreeMap<String, String> {
        assert_eq!(self.names(), names);
        for name in names {
            let runner = secret.get(*name).and_then(|token| self.gitlab.runner(token));
            assert_eq!(
                runner.map(|runner| runner.description).as_deref(),
                Some(*name),
                "the token of {name}"
            );
        }
        secret
    }

    /// Sets up a fleet whose next `sync --prune` creates, updates, renews and deletes. Returns what its Secret holds.
    pub fn with_every_kind_of_step(&self) -> Value {
        let mut data = json!({"other": "untouched"});
        for (name, group) in [("kept", WEB), ("old", DATA)] {
            let mut state = self.gitlab.state();
            let runner = state.add_runner(Scope::Group(group));
            runner.description = name.into();
            runner.note = Some(format!("runnermux/v1 owner=platform env= runner={name}"));
            let record = json!({"version": 1, "gitlab": self.gitlab.url(), "owner": "platform", "environment": "", "id": runner.id});
            data[name] = json!(runner.token);
            data[format!("{name}.runnermux")] = json!(record.to_string());
        }
        self.gitlab.revoke(data["kept"].as_str().unwrap());
        self.group_claim("kept", WEB);
        self.platform(json!({"runners": [{"name": "new", "gitlab": {"group": "acme/web"}}]}));
        data
    }

    /// That fleet is in sync, with this Secret.
    #[track_caller]
    pub fn assert_settled(&self, secret: BTreeMap<String, String>) {
        let secret = self.assert_served_by(secret, &["kept", "new"]);
        assert_eq!(
            Vec::from_iter(secret.keys()),
            ["kept", "kept.runnermux", "new", "new.runnermux", "other"]
        );
        assert_eq!(secret["other"], "untouched");
        let kept = self.gitlab.runner(&secret["kept"]).unwrap();
        assert_eq!((kept.id, kept.tags), (1, vec!["kept".to_owned()]));
    }
}

/// A checkout with a place for its Secret: a cluster, or memory.
pub trait WithSecret: Deref<Target = Checkout> {
    fn secret(&self) -> BTreeMap<String, String>;

    /// It changes with every write.
    fn secret_version(&self) -> Option<String>;

    /// Exactly these runners exist, each with a working token at its key. Returns the Secret.
    #[track_caller]
    fn assert_serves(&self, names: &[&str]) -> BTreeMap<String, String> {
        self.assert_served_by(self.secret(), names)
    }

    /// Runs `action`, which may ask GitLab and the cluster anything but change neither.
    #[track_caller]
    fn unchanged_by<T>(&self, action: impl FnOnce() -> T) -> T {
        let version = self.secret_version();
        self.gitlab.take_requests();
        let result = action();
        let writes: Vec<_> = self.gitlab.requests().into_iter().filter(is_write).collect();
        assert!(writes.is_empty(), "{writes:#?}");
        assert_eq!(self.secret_version(), version);
        result
    }
}

fn is_write(request: &Request) -> bool {
    request.method != "GET" && !request.is("POST", "/runners/verify")
}

#[track_caller]
pub fn assert_no_token(text: &str) {
    // The last two are `glrt-0` and `glpat-` in base64.
    for part in ["mockRunnerToken", "mockAccess", "Z2xydC0w", "Z2xwYXQt"] {
        assert!(!text.contains(part), "a token was shown:\n{text}");
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    let text = text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}
