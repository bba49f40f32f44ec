//! What the broker reads of the pod: the budget from our settings, and the runners from the manager's
//! own config.toml, so that the two never disagree about a token, a URL or a certificate.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use toml_edit::{Document, Table};

use crate::base::url::GitLabUrl;
use crate::model::turn::Terms;
use crate::pod;
use crate::pod::settings::{Budget, RunnerSettings};

/// The manager's working directory, in every version of the chart.
const WORKING_DIRECTORY: &str = "/home/gitlab-runner";

pub struct Options {
    /// The directory of the pod's scripts, in the pod's memory.
    pub state: PathBuf,
    /// Where the manager looks for `HOST.crt`, `HOST.auth.crt` and `HOST.auth.key`.
    pub certs: PathBuf,
}

impl Options {
    /// Our own files. They last as long as the manager's container, and so outlive a broker.
    pub(super) fn directory(&self) -> PathBuf {
        self.state.join("run/broker")
    }
}
/// Ends the name under which a runner's earlier token serves beside a new one that GitLab refuses.
const EARLIER_TOKEN: &str = " (earlier token)";

/// A server, as a proxy sees it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HttpOrigin {
    pub is_secure: bool,
    /// In lower case. An IPv6 address is in brackets.
    pub host: String,
    pub port: u16,
}

impl HttpOrigin {
    pub fn new(is_secure: bool, host: &str, port: Option<u16>) -> Self {
        Self {
            is_secure,
            host: host.to_ascii_lowercase(),
            port: port.unwrap_or(if is_secure { 443 } else { 80 }),
        }
    }

    pub fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }
}

impl fmt::Display for HttpOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// A server, and the files with which the manager would have called it. Any of them may be missing.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Route {
    pub origin: HttpOrigin,
    pub ca: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Route {
    /// For a server that is none of the fleet's GitLabs.
    pub fn without_files(origin: HttpOrigin) -> Self {
        Self { origin, ca: PathBuf::new(), certificate: PathBuf::new(), key: PathBuf::new() }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Runner {
    pub name: String,
    pub tenant: Option<String>,
    pub terms: Terms,
    pub route: Route,
    /// The `tls-ca-file` that the pod gave it for want of one of its own. We write that file.
    pub ca_for_jobs: Option<PathBuf>,
}

pub struct Settings {
    pub jobs: usize,
    /// The least time between two requests for an idle runner.
    pub interval: Duration,
    /// With their tokens.
    pub runners: Vec<(String, Runner)>,
    pub tenants: BTreeMap<String, Terms>,
}

/// What the broker needs beside the budget.
#[derive(Default)]
pub struct Surroundings {
    pub listen_address: Option<String>,
    pub lease: String,
    /// The manager's name in the labels of its job pods.
    pub manager: String,
    pub job_namespaces: BTreeSet<String>,
}

/// Changes whenever a file is replaced or written to.
pub type Stamp = Option<(SystemTime, u64)>;

pub fn stamp(path: &Path) -> Stamp {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

/// The files that `read` depends on.
pub fn files(options: &Options) -> [PathBuf; 2] {
    let config = fs::read_to_string(options.state.join("run/config-path")).unwrap_or_default();
    [options.state.join("revision"), config.trim_end().into()]
}

/// Nothing while a file is missing or half written.
pub fn read(options: &Options, [revision, config]: &[PathBuf; 2]) -> Option<(Settings, Surroundings)> {
    let revision = fs::read_to_string(revision).ok()?;
    let ours = options.state.join("settings").join(revision.trim_end()).join(pod::settings::KEY);
    let ours = pod::settings::Settings::parse(&fs::read_to_string(ours).ok()?);
    let budget = ours.budget.as_ref()?;
    let by_name: HashMap<&str, &RunnerSettings> =
        ours.runners.iter().map(|runner| (runner.title(), runner)).collect();
    let config = Document::parse(fs::read_to_string(config).ok()?).ok()?;
    let sections =
        || config.get("runners").and_then(|runners| runners.as_array_of_tables()).into_iter().flatten();
    let settings = Settings {
        jobs: budget.jobs.try_into().ok()?,
        interval: Duration::from_secs(budget.check_interval.try_into().ok()?),
        runners: sections().filter_map(|section| runner(section, &by_name, budget, options)).collect(),
        tenants: budget.tenants.clone(),
    };
    let surroundings = Surroundings {
        listen_address: text(&config, "listen_address").map(str::to_owned),
        lease: budget.lease.clone(),
        manager: ours.manager.clone().unwrap_or_default(),
        job_namespaces: sections().filter_map(job_namespace).map(str::to_owned).collect(),
    };
    Some((settings, surroundings))
}

/// Only that of a runner whose pods have our labels, and so are in this cluster.
fn job_namespace(section: &Table) -> Option<&str> {
    let kubernetes = section.get("kubernetes")?.as_table()?;
    kubernetes.get("pod_labels")?.get(crate::model::annotations::MANAGER_LABEL)?;
    text(kubernetes, "namespace")
}

fn text<'a>(table: &'a Table, key: &str) -> Option<&'a str> {
    table.get(key)?.as_str().filter(|text| !text.is_empty())
}

fn runner(
    section: &Table,
    by_name: &HashMap<&str, &RunnerSettings>,
    budget: &Budget,
    options: &Options,
) -> Option<(String, Runner)> {
    let url = GitLabUrl::parse(text(section, "url")?).ok()?;
    let named = |key: &str| text(section, key).map(|path| Path::new(WORKING_DIRECTORY).join(path));
    let by_host = |ending: &str| options.certs.join(format!("{}.{ending}", url.host));
    let (ca, ca_for_jobs) = match named("tls-ca-file") {
        Some(path) if path.starts_with(options.directory()) => (None, Some(path)),
        own => (own, None),
    };
    let route = Route {
        origin: HttpOrigin::new(url.is_secure, &url.host, Some(url.port)),
        ca: ca.unwrap_or_else(|| by_host("crt")),
        certificate: named("tls-cert-file").unwrap_or_else(|| by_host("auth.crt")),
        key: named("tls-key-file").unwrap_or_else(|| by_host("auth.key")),
    };
    let limit = section.get("limit").and_then(|limit| usize::try_from(limit.as_integer()?).ok());
    let name = text(section, "name").unwrap_or_default();
    let ours = by_name.get(name).or_else(|| by_name.get(name.strip_suffix(EARLIER_TOKEN)?));
    let terms = ours.and_then(|ours| budget.runners.get(&ours.slug)).copied().unwrap_or_default();
    let runner = Runner {
        name: ours.map_or(name, |ours| ours.title()).to_owned(),
        tenant: ours.and_then(|ours| ours.tenant.clone()),
        terms: Terms { limit: limit.filter(|&limit| limit > 0), ..terms },
        route,
        ca_for_jobs,
    };
    Some((text(section, "token")?.to_owned(), runner))
}
