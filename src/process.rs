//! Running another program to its end.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

pub struct Output {
    pub succeeded: bool,
    pub stdout: Vec<u8>,
    /// Not safe to show: it may quote what the program was given.
    pub stderr: String,
}

pub const NO_LIMIT: Duration = Duration::MAX;

/// A program that takes longer than `timeout` is killed, and the error is `TimedOut`.
pub fn run(command: &mut Command, input: impl Into<Vec<u8>>, timeout: Duration) -> io::Result<Output> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (stdin, input) = (child.stdin.take(), input.into());
    // If the program stops reading, its exit status says why.
    thread::Builder::new().spawn(move || stdin.map(|mut pipe| pipe.write_all(&input)))?;
    let (stdout, stderr) = (collect(child.stdout.take())?, collect(child.stderr.take())?);
    let Ok(stdout) = stdout.recv_timeout(timeout) else {
        child.kill()?;
        child.wait()?;
        return Err(io::ErrorKind::TimedOut.into());
    };
    let succeeded = child.wait()?.success();
    // A plugin that the program started may keep this pipe open, so it is awaited only after a failure.
    let stderr = if succeeded { Vec::new() } else { stderr.recv_timeout(timeout).unwrap_or_default() };
    Ok(Output { succeeded, stdout, stderr: String::from_utf8_lossy(&stderr).into_owned() })
}

fn collect(pipe: Option<impl Read + Send + 'static>) -> io::Result<Receiver<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        drop(pipe.map(|mut pipe| pipe.read_to_end(&mut bytes)));
        sender.send(bytes)
    })?;
    Ok(receiver)
}
