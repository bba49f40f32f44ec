//! The URL of a GitLab, in one spelling.

use std::fmt;

use ureq::http::Uri;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub(super) secure: bool,
    pub(super) host: String,
    pub(super) port: u16,
    path: String,
}

impl Address {
    /// The error never quotes the text, which may hold a password.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        const MALFORMED: &str = "is not a URL such as https://gitlab.example.com";
        let uri: Uri = text.trim().parse().map_err(|_| MALFORMED)?;
        let secure = match uri.scheme_str().map(str::to_ascii_lowercase).as_deref() {
            Some("https") => true,
            Some("http") => false,
            _ => return Err(MALFORMED),
        };
        let authority = uri.authority().filter(|authority| !authority.host().is_empty()).ok_or(MALFORMED)?;
        if authority.as_str().contains('@') || uri.query().is_some() {
            return Err("may hold neither credentials nor a query");
        }
        let port = match authority.as_str()[authority.host().len()..].strip_prefix(':') {
            Some(port) => port.parse().map_err(|_| MALFORMED)?,
            None => default_port(secure),
        };
        let path = uri.path().trim_end_matches('/');
        Ok(Self {
            secure,
            host: authority.host().to_ascii_lowercase(),
            port,
            // gitlab-runner drops this ending too, which old configurations have.
            path: path.strip_suffix("/ci").unwrap_or(path).to_owned(),
        })
    }
}

fn default_port(secure: bool) -> u16 {
    if secure { 443 } else { 80 }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.secure { "https" } else { "http" }, self.host)?;
        if self.port != default_port(self.secure) {
            write!(f, ":{}", self.port)?;
        }
        f.write_str(&self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_gitlab_agree() {
        for (text, canonical) in [
            ("HTTPS://GitLab.example.com:443/", "https://gitlab.example.com"),
            ("https://gitlab.example.com/ci", "https://gitlab.example.com"),
            ("http://[::1]:8080/gitlab/", "http://[::1]:8080/gitlab"),
        ] {
            assert_eq!(Address::parse(text).unwrap().to_string(), canonical);
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "example.com", "ftp://a", "https://me:pw@a", "https://a?x=1", "https://a:99999"] {
            assert!(Address::parse(text).is_err(), "{text}");
        }
    }
}
