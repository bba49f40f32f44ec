//! The flags that say how to reach GitLab, for `sync`, `status` and `doctor`.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::disk::Disk;
use super::surroundings::TOKEN_VARIABLE;
use crate::base::files;
use crate::base::secrets::Redacted;
use crate::base::source::Span;
use crate::base::url::GitLabUrl;
use crate::gitlab::http::Client;
use crate::gitlab::transport;

const TOKEN_FILE_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
pub struct GitLabFlags {
    /// Another address of the same GitLab, which a runner's `url` may name
    #[arg(long, value_name = "URL")]
    gitlab_alias: Vec<String>,
    /// Read the access token from this file [default: the variable GITLAB_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Also trust the certificate authorities in this PEM file [env: CI_SERVER_TLS_CA_FILE]
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// The time limit for one request to GitLab
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
    request_timeout: u16,
}

pub fn address(flag: &str, url: &str) -> Result<GitLabUrl, String> {
    GitLabUrl::parse(url).map_err(|problem| format!("{flag} {problem}"))
}

impl GitLabFlags {
    pub fn aliases(&self) -> Result<Vec<GitLabUrl>, String> {
        self.gitlab_alias.iter().map(|url| address("--gitlab-alias", url)).collect()
    }

    /// Whether an access token was given, be it a bad one.
    pub fn has_token(&self) -> bool {
        self.token_file.is_some() || env::var(TOKEN_VARIABLE).is_ok_and(|text| !text.trim().is_empty())
    }

    fn access_token(&self) -> Result<Redacted, String> {
        let (source, text) = match &self.token_file {
            // The path is not shown, since it is the likeliest place for a token pasted by mistake.
            Some(path) => files::read_text(&Disk, path, TOKEN_FILE_BYTES, Span::NONE)
                .map(|text| ("the file of --token-file", text))
                .map_err(|_| "cannot read the file of --token-file; it takes a path, not the token")?,
            None => (TOKEN_VARIABLE, env::var(TOKEN_VARIABLE).unwrap_or_default()),
        };
        match Redacted::token(&text) {
            Some(token) if token.fits_a_header() => Ok(token),
            Some(_) => Err(format!("{source} holds more than a token; remove the spaces and other lines")),
            None => {
                Err("there is no access token; put one in GITLAB_TOKEN, or in a file for --token-file".into())
            }
        }
    }

    pub fn client(&self, gitlab: &GitLabUrl) -> Result<Client, String> {
        let access_token = self.access_token()?;
        // A GitLab job can have this variable set, and empty.
        let of_job = env::var_os("CI_SERVER_TLS_CA_FILE").filter(|path| !path.is_empty());
        let ca_file = self.ca_file.as_deref().or(of_job.as_ref().map(Path::new));
        let timeout = Duration::from_secs(self.request_timeout.into());
        let agent = transport::agent(gitlab, ca_file, timeout, |name| env::var(name).ok())?;
        Ok(Client::new(agent, gitlab.clone(), access_token))
    }
}
