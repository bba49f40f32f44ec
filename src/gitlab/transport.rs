//! The way to GitLab: certificates, proxy and time limit.

use std::path::Path;
use std::time::Duration;

use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::{Agent, Proxy};

use crate::base::url::GitLabUrl;

/// `variable` gives the values of the proxy variables.
pub(crate) fn agent(
    gitlab: &GitLabUrl,
    ca_file: Option<&Path>,
    timeout: Duration,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Agent, String> {
    let roots = if gitlab.is_secure { roots(ca_file)? } else { RootCerts::WebPki };
    let config = Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(roots).build())
        .proxy(proxy(gitlab, variable)?)
        .timeout_global(Some(timeout))
        // Any redirect would carry `PRIVATE-TOKEN`, or the token in a body, to wherever it points.
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("runnermux/", env!("CARGO_PKG_VERSION")))
        .build();
    Ok(config.new_agent())
}

/// The system's authorities, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`, and the given file's.
fn roots(ca_file: Option<&Path>) -> Result<RootCerts, String> {
    let system = rustls_native_certs::load_native_certs();
    if let Some(path) = std::env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty()) {
        // The loader passes over a bad file, which would show only as an unknown issuer.
        certificates(Path::new(&path)).map_err(|error| format!("SSL_CERT_FILE: {error}"))?;
    }
    let mut roots: Vec<_> = system.certs.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    if let Some(path) = ca_file {
        roots.extend(certificates(path).map_err(|error| format!("--ca-file: {error}"))?);
    }
    // A bare container image has no authorities of its own.
    Ok(if roots.is_empty() { RootCerts::WebPki } else { RootCerts::new_with_certs(&roots) })
}

fn certificates(path: &Path) -> Result<Vec<Certificate<'static>>, String> {
    let pem = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let found: Vec<_> = parse_pem(&pem)
        .filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        })
        .collect();
    if found.is_empty() {
        return Err(format!("{} holds no certificate in PEM form", path.display()));
    }
    Ok(found)
}

/// Left to itself, ureq sends HTTPS through `HTTP_PROXY` too, ignores a malformed proxy, and takes
/// `NO_PROXY=example.com` to leave out subdomains.
fn proxy(gitlab: &GitLabUrl, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Proxy>, String> {
    let url = crate::base::proxy::choose(gitlab.is_secure, &gitlab.host, gitlab.port, variable)?;
    url.map(|url| Proxy::new(&url.to_string()).map_err(|_| "the proxy's URL cannot be used".to_owned()))
        .transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(url: &str, variables: &[(&str, &str)]) -> Result<Option<String>, String> {
        let variable =
            |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into());
        Ok(proxy(&GitLabUrl::parse(url).unwrap(), variable)?.map(|proxy| proxy.host().to_owned()))
    }

    #[test]
    fn each_scheme_has_its_own_proxy() {
        let both = [("HTTP_PROXY", "plain:1"), ("https_proxy", "http://secure:1")];
        assert_eq!(chosen("http://a.test", &both), Ok(Some("plain".into())));
        assert_eq!(chosen("https://a.test", &both), Ok(Some("secure".into())));
        assert_eq!(chosen("https://a.test", &both[..1]), Ok(None));
        let error = chosen("https://a.test", &[("HTTPS_PROXY", "socks5://me:pw@p")]).unwrap_err();
        assert!(error.starts_with("HTTPS_PROXY") && !error.contains("pw"));
    }

    #[test]
    fn no_proxy_takes_domains_ports_and_networks() {
        for (url, list, direct) in [
            ("https://git.a.test", "x, a.test", true),
            ("https://git.a.test", ".a.test:443", true),
            ("https://git.a.test", "*", true),
            ("https://git.a.test", "a.test:80,,it.a.test", false),
            ("https://192.0.2.7", "192.0.2.0/24", true),
            ("https://192.0.2.7", "192.0.2.0/30", false),
            ("https://[::1]", "::1", true),
        ] {
            let proxy = chosen(url, &[("HTTPS_PROXY", "p:1"), ("NO_PROXY", list)]).unwrap();
            assert_eq!(proxy.is_none(), direct, "{url} with {list}");
        }
    }
}
