//! The CA file that a job gets, to reach the real GitLab.
//!
//! The manager hands each job its runner's CA file. For a runner without one it hands over the chain of
//! the connection that brought the job. That chain is ours, and the clone would fail. So the pod gives
//! such a runner a `tls-ca-file`, and we write into it what the job would have got without us.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use super::plumbing::{lock, replace_file};
use super::settings::Runner;
use super::trust::{self, Certificate};
use super::upstream::Connection;

/// The manager looks at the file's date just before each request.
const UNTIL_READ: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct JobAuthorities {
    written: Mutex<HashMap<PathBuf, Instant>>,
}

impl JobAuthorities {
    /// Brings the file up to date. Returns whether the manager had it when it asked, at `asked`.
    pub fn provide(&self, runner: &Runner, connection: &Connection, asked: Instant) -> io::Result<bool> {
        let route = &runner.route;
        let mut wanted = trust::certificates(&route.ca);
        let Some(path) = &runner.ca_for_jobs else {
            if route.origin.is_secure && wanted.is_empty() {
                let file = route.ca.display();
                return Err(io::Error::other(format!(
                    "its jobs could not clone, as {file} holds no certificate"
                )));
            }
            return Ok(true);
        };
        let present = trust::certificates(path);
        if wanted.is_empty() {
            // The servers behind one name may have different issuers, so no root is taken out.
            wanted.clone_from(&present);
            wanted.extend(connection.image_roots.iter().filter(|root| !present.contains(root)).cloned());
        }
        let mut written = lock(&self.written);
        if wanted != present {
            let style = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
            let block =
                |root: &Certificate| pem::encode_config(&pem::Pem::new("CERTIFICATE", root.to_vec()), style);
            replace_file(path, wanted.iter().map(block).collect::<String>().as_bytes())?;
            // The kernel's own date is coarse, and could be earlier than the manager's last look.
            File::open(path)?.set_modified(SystemTime::now())?;
            written.insert(path.clone(), Instant::now());
        }
        Ok(written.get(path).is_none_or(|&at| asked > at + UNTIL_READ))
    }
}
