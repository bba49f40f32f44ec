//! What a job fetches from GitLab and leaves there: a repository, and artifacts.

use std::io::Write;
use std::process::{Command, Stdio};

use base64::Engine;
use serde_json::json;

use super::GitLab;
use super::http::{Request, Response};
use super::state::State;

const PATH: &str = "/group/project.git";

pub struct Repository {
    files: tempfile::TempDir,
    pub url: String,
    pub commit: String,
}

fn git(files: &tempfile::TempDir, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let mut command = Command::new("git");
    command.current_dir(files).env("HOME", files.path()).env("GIT_CONFIG_NOSYSTEM", "1");
    command.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(arguments);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("cannot run git");
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.wait_with_output().unwrap().stdout
}

impl GitLab {
    /// Makes the project that jobs with `clone: true` fetch from this URL of the mock's. It needs `git`.
    pub fn add_repository(&self, base_url: &str, file: &str, text: &str) {
        let files = tempfile::tempdir().unwrap();
        std::fs::write(files.path().join(file), text).unwrap();
        for step in ["init --quiet --initial-branch=main", "add .", "commit --quiet --message=first"] {
            git(&files, &step.split(' ').collect::<Vec<_>>(), b"");
        }
        let commit = String::from_utf8(git(&files, &["rev-parse", "HEAD"], b"")).unwrap().trim().to_owned();
        self.state().repository = Some(Repository { files, url: format!("{base_url}{PATH}"), commit });
    }
}

fn is_running_job(state: &State, token: &str) -> bool {
    state.jobs.iter().any(|job| job.status == "running" && job.token() == token)
}

/// Git's smart HTTP, for a running job's token. `None` if the request is not for the repository.
pub(super) fn clone(state: &State, request: &Request) -> Option<Response> {
    let (step, repository) = request.path.strip_prefix(PATH).zip(state.repository.as_ref())?;
    let basic = request.header("authorization").and_then(|header| header.strip_prefix("Basic "));
    let credentials = base64::prelude::BASE64_STANDARD.decode(basic.unwrap_or_default()).unwrap_or_default();
    let credentials = String::from_utf8_lossy(&credentials);
    if !credentials.strip_prefix("gitlab-ci-token:").is_some_and(|token| is_running_job(state, token)) {
        return Some(Response::error(401).header("WWW-Authenticate", "Basic realm=\"GitLab\""));
    }
    let upload = |flags: &[&str]| {
        git(&repository.files, &[&["upload-pack", "--stateless-rpc"], flags, &["."]].concat(), &request.bytes)
    };
    Some(match step {
        "/info/refs" => {
            let refs =
                [b"001e# service=git-upload-pack\n0000".to_vec(), upload(&["--advertise-refs"])].concat();
            Response::bytes(200, "application/x-git-upload-pack-advertisement", refs)
        }
        _ => Response::bytes(200, "application/x-git-upload-pack-result", upload(&[])),
    })
}

pub(super) fn take_artifacts(state: &mut State, id: &str, request: &Request) -> Option<Response> {
    let find = |bytes: &[u8], part: &[u8]| bytes.windows(part.len()).position(|window| window == part);
    let boundary = format!("\r\n--{}", request.header("content-type")?.split_once("boundary=")?.1);
    let part = &request.bytes[find(&request.bytes, b"name=\"file\"")?..];
    let file = &part[find(part, b"\r\n\r\n")? + 4..];
    super::jobs::own_job(state, id, request)?.artifacts = file[..find(file, boundary.as_bytes())?].to_vec();
    Some(Response::json(201, json!("201")))
}

/// A job fetches those of an earlier job with its own token.
pub(super) fn give_artifacts(state: &mut State, id: &str, request: &Request) -> Option<Response> {
    request.header("job-token").filter(|token| is_running_job(state, token))?;
    Some(Response::bytes(200, "application/octet-stream", state.job(id.parse().ok()?)?.artifacts.clone()))
}
