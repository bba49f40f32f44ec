//! Running `kubectl`. Data travels on standard input and output only.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{fmt, thread};

use serde_json::Value;

use crate::base::secrets::{Redacted, quote};

pub(crate) struct Kubectl {
    pub context: Option<String>,
    /// A token in our own variables. kubectl's credential plugins inherit it, and so could print it.
    pub inherited_token: Option<Redacted>,
    /// For one call. We keep it ourselves, because kubectl's `--request-timeout` turns off its in-cluster configuration.
    pub timeout: Duration,
}

pub(super) struct Output {
    pub succeeded: bool,
    pub stdout: Vec<u8>,
    /// Not safe to show.
    pub stderr: String,
}

/// Why the cluster did not answer a question, in words that are safe to show.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Failure {
    Forbidden(String),
    Other(String),
}

pub(crate) type Answer<T> = Result<T, Failure>;

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Forbidden(reason) | Self::Other(reason)) = self;
        f.write_str(reason)
    }
}

impl Kubectl {
    /// With no namespace, kubectl takes its context's.
    pub(super) fn output(&self, namespace: Option<&str>, args: &[&str], input: String) -> Output {
        let failed = |stderr| Output { succeeded: false, stdout: Vec::new(), stderr };
        let spawned = Command::new("kubectl")
            .args(self.context.iter().map(|context| format!("--context={context}")))
            .args(namespace.map(|namespace| format!("--namespace={namespace}")))
            .args(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = match spawned {
            Ok(child) => child,
            Err(error) => return failed(format!("cannot run kubectl ({error}); install it on PATH")),
        };
        let stdin = child.stdin.take();
        // If kubectl stops reading, its exit status says why.
        thread::spawn(move || stdin.map(|mut pipe| pipe.write_all(input.as_bytes())));
        let (stdout, stderr) = (collect(child.stdout.take()), collect(child.stderr.take()));
        let Ok(stdout) = stdout.recv_timeout(self.timeout) else {
            drop(child.kill().and_then(|()| child.wait()));
            return failed(format!("kubectl gave no answer in {} seconds", self.timeout.as_secs()));
        };
        if child.wait().is_ok_and(|status| status.success()) {
            return Output { succeeded: true, stdout, stderr: String::new() };
        }
        let stderr =
            String::from_utf8_lossy(&stderr.recv_timeout(self.timeout).unwrap_or_default()).into_owned();
        Output { succeeded: false, stdout, stderr }
    }

    /// The standard output of a call that is sent no secret, so that its error may be shown.
    pub(super) fn ask(&self, namespace: Option<&str>, args: &[&str], input: String) -> Answer<Vec<u8>> {
        let output = self.output(namespace, args, input);
        if output.succeeded { Ok(output.stdout) } else { Err(self.failure(&output.stderr)) }
    }

    /// The objects that `kubectl get` finds with these arguments.
    pub(super) fn get(&self, namespace: Option<&str>, args: &[&str]) -> Answer<Vec<Value>> {
        objects(&self.ask(namespace, &[&["get", "--output=json"], args].concat(), String::new())?)
    }

    pub(super) fn failure(&self, stderr: &str) -> Failure {
        // Lines before the last are kubectl's log.
        let last = self.quote(stderr.trim_end().lines().next_back().unwrap_or("kubectl failed"));
        if last.contains("(Forbidden)") || last.contains(" is forbidden: User ") {
            Failure::Forbidden(last)
        } else {
            Failure::Other(last)
        }
    }

    pub(super) fn quote(&self, message: &str) -> String {
        quote(message, &Vec::from_iter(&self.inherited_token))
    }
}

/// kubectl prints no object, one, several in a row, or a list of them.
pub(super) fn objects(output: &[u8]) -> Answer<Vec<Value>> {
    let mut objects = Vec::new();
    for document in serde_json::Deserializer::from_slice(output).into_iter::<Value>() {
        match document {
            Ok(Value::Object(mut document)) => match document.remove("items") {
                Some(Value::Array(items)) => objects.extend(items),
                _ => objects.push(document.into()),
            },
            // The parser's own error could quote a Secret.
            _ => return Err(Failure::Other("kubectl printed something other than objects".into())),
        }
    }
    Ok(objects)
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
