//! Reading and writing a Secret through `kubectl`. Data travels on stdin and stdout only.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{fmt, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;

use super::secret::{Contents, Edits};
use crate::base::secrets::{Redacted, quote};

const ATTEMPTS: u32 = 5;
/// Kept here, because kubectl's `--request-timeout` turns off its in-cluster configuration.
const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(crate) struct Kubectl {
    pub context: Option<String>,
    pub namespace: String,
    /// kubectl's credential plugins inherit it, and so could print it.
    pub access_token: Redacted,
}

impl Kubectl {
    /// Standard output, or else standard error, which is not safe to show.
    fn run(&self, args: &[&str], input: String) -> Result<Vec<u8>, String> {
        let mut child = Command::new("kubectl")
            .args(self.context.iter().map(|context| format!("--context={context}")))
            .arg(format!("--namespace={}", self.namespace))
            .arg("--output=json")
            .args(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| format!("cannot run kubectl ({error}); install it on PATH"))?;
        let stdin = child.stdin.take();
        // If kubectl stops reading, its exit status says why.
        thread::spawn(move || stdin.map(|mut pipe| pipe.write_all(input.as_bytes())));
        let (stdout, stderr) = (collect(child.stdout.take()), collect(child.stderr.take()));
        let Ok(output) = stdout.recv_timeout(TIMEOUT) else {
            drop(child.kill().and_then(|()| child.wait()));
            return Err(format!("kubectl gave no answer in {} seconds", TIMEOUT.as_secs()));
        };
        if child.wait().is_ok_and(|status| status.success()) {
            return Ok(output);
        }
        Err(String::from_utf8_lossy(&stderr.recv_timeout(TIMEOUT).unwrap_or_default()).into_owned())
    }
}

fn collect(pipe: Option<impl Read + Send + 'static>) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        drop(pipe.map(|mut pipe| pipe.read_to_end(&mut bytes)));
        sender.send(bytes)
    });
    receiver
}

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
    #[serde(default)]
    data: BTreeMap<String, String>,
    #[serde(default)]
    immutable: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
}

/// One Secret, as last seen.
pub(crate) struct Store {
    kubectl: Kubectl,
    name: String,
    /// `None` while the Secret does not exist.
    version: Option<String>,
    immutable: bool,
    contents: Contents,
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secret {}/{}", self.kubectl.namespace, self.name)
    }
}

impl Store {
    pub(crate) fn open(kubectl: &Kubectl, name: &str) -> Result<Self, String> {
        let (kubectl, name) = (kubectl.clone(), name.to_owned());
        let mut store =
            Self { kubectl, name, version: None, immutable: false, contents: Contents::default() };
        store.read().map(|()| store)
    }

    pub(crate) fn contents(&self) -> &Contents {
        &self.contents
    }

    fn read(&mut self) -> Result<(), String> {
        let output =
            self.kubectl.run(&["get", "--ignore-not-found", "--", "secret", &self.name], String::new());
        let output = output.map_err(|text| {
            // Lines before the last are kubectl's log.
            let last = text.trim_end().lines().next_back().unwrap_or("kubectl failed");
            format!("cannot read {self}: {}", quote(last, &[&self.kubectl.access_token]))
        })?;
        self.accept(&output)
    }

    fn accept(&mut self, output: &[u8]) -> Result<(), String> {
        if output.trim_ascii().is_empty() {
            (self.version, self.immutable, self.contents) = (None, false, Contents::default());
            return Ok(());
        }
        let garbled = || format!("cannot read {self}: kubectl printed something other than a Secret");
        let object: Object = serde_json::from_slice(output).map_err(|_| garbled())?;
        let decode = |(key, value): (String, String)| Some((key, BASE64_STANDARD.decode(value).ok()?));
        self.contents =
            Contents(object.data.into_iter().map(decode).collect::<Option<_>>().ok_or_else(garbled)?);
        (self.version, self.immutable) = (Some(object.metadata.resource_version), object.immutable);
        Ok(())
    }

    /// Changes the edited keys and no others, unless somebody else has changed one of those since
    /// it was read. With no edits it only proves that the Secret can be written.
    pub(super) fn write(&mut self, edits: &Edits) -> Result<(), String> {
        if self.immutable {
            return Err(format!(
                "cannot write {self}: it is immutable; name another in `spec.managed.secret`"
            ));
        }
        let mut attempt = 1;
        loop {
            let text = match self.send(edits) {
                Ok(output) => return self.accept(&output),
                Err(text) => text,
            };
            let (reason, transient) = classify(&text);
            if !transient || attempt == ATTEMPTS {
                return Err(format!("cannot write {self}: {reason}"));
            }
            thread::sleep(Duration::from_millis(100) * 2u32.pow(attempt - 1));
            attempt += 1;
            let before = self.contents.clone();
            if self.read().is_err() {
                // The version in the next attempt still guards against lost updates.
                continue;
            }
            // A key that already has our value is our own write, whose reply was lost.
            let now = &self.contents.0;
            let taken = edits
                .0
                .iter()
                .find(|&(key, ours)| ![before.0.get(key), ours.as_ref()].contains(&now.get(key)));
            if let Some((key, _)) = taken {
                return Err(format!(
                    "cannot write {self}: key `{key}` changed meanwhile; run one sync at a time"
                ));
            }
        }
    }

    /// Neither `apply` nor `replace`: both can copy the data into the last-applied annotation.
    fn send(&self, edits: &Edits) -> Result<Vec<u8>, String> {
        let encode = |value: &Option<Vec<u8>>| value.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes));
        let mut data: BTreeMap<_, _> = edits.0.iter().map(|(key, value)| (key, encode(value))).collect();
        if let Some(version) = &self.version {
            let patch = json!({"metadata": {"resourceVersion": version}, "data": data});
            let args = ["patch", "--type=merge", "--patch-file=/dev/stdin", "--", "secret", &self.name];
            return self.kubectl.run(&args, patch.to_string());
        }
        data.retain(|_, value| value.is_some());
        let metadata = json!({"name": self.name, "labels": {"app.kubernetes.io/managed-by": "runnermux"}});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
        // Validation would download the whole OpenAPI schema.
        self.kubectl.run(&["create", "--validate=false", "--filename=-"], secret.to_string())
    }
}

/// Our words for a failed write, and whether to try again. kubectl's own can quote the whole
/// Secret, other people's keys included, in encodings that no filter is sure to know.
fn classify(text: &str) -> (&'static str, bool) {
    let has = |part| text.contains(part);
    if has("(Conflict)") || has("(AlreadyExists)") {
        ("others keep changing it", true)
    } else if has("(NotFound)") && has("namespaces \"") {
        ("the namespace does not exist; create it first", false)
    } else if has("admission webhook") || has("ValidatingAdmissionPolicy") {
        ("an admission policy of the cluster refused it", false)
    } else if has("(Forbidden)") {
        ("forbidden; kubectl's user needs `get`, `create` and `patch` on Secrets there", false)
    } else if has("(Unauthorized)") {
        ("the cluster does not accept kubectl's credentials", false)
    } else if has("is invalid") {
        ("the cluster finds it invalid; check its name, and that it holds less than 1 MiB", false)
    } else {
        ("kubectl failed, and its message is withheld because it can quote the Secret", true)
    }
}
