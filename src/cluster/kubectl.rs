//! Running `kubectl`. Data travels on standard input and output only.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use crate::base::secrets::{Redacted, quote};

/// Kept here, because kubectl's `--request-timeout` turns off its in-cluster configuration.
const TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) struct Kubectl {
    pub context: Option<String>,
    /// A token in our own variables. kubectl's credential plugins inherit it, and so could print it.
    pub inherited_token: Option<Redacted>,
}

impl Kubectl {
    /// Standard output, or else standard error, which is not safe to show.
    pub(super) fn run(&self, namespace: &str, args: &[&str], input: String) -> Result<Vec<u8>, String> {
        let mut child = Command::new("kubectl")
            .args(self.context.iter().map(|context| format!("--context={context}")))
            .arg(format!("--namespace={namespace}"))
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

    /// What can be shown of the standard error of a call that was sent no secret.
    pub(super) fn quote(&self, stderr: &str) -> String {
        // Lines before the last are kubectl's log.
        let last = stderr.trim_end().lines().next_back().unwrap_or("kubectl failed");
        quote(last, &Vec::from_iter(&self.inherited_token))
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
