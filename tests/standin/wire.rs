//! One HTTP request as Go's client sends it: through the proxy that the variables name, and over TLS.

use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

#[derive(Clone, Default)]
pub struct Way {
    pub proxy: Option<String>,
    /// Files of trusted certificates.
    pub roots: Vec<PathBuf>,
    /// The files of a client certificate and its key.
    pub identity: [PathBuf; 2],
    pub is_curl: bool,
}

/// Whether it has TLS, and its host with the port.
fn split(url: &str) -> (bool, &str) {
    (url.starts_with("https://"), url.split('/').nth(2).unwrap_or_default())
}

fn host(server: &str) -> &str {
    server.split(':').next().unwrap()
}

impl Way {
    /// `key` gives a runner's settings, and `certs` is where a host's files are looked for.
    pub fn of(url: &str, key: impl Fn(&str) -> String, certs: &Path) -> Self {
        let variable = |name: &str| {
            let spellings = [name.to_owned(), name.to_lowercase()].into_iter();
            spellings.filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty())
        };
        let (is_secure, server) = split(url);
        let host = host(server);
        let is_direct = host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
            || variable("NO_PROXY").is_some_and(|list| list.split(',').any(|entry| entry == host));
        let file = |name: &str, ending: &str| match key(name) {
            path if path.is_empty() => certs.join(format!("{host}.{ending}")),
            path => path.into(),
        };
        let mut roots = vec![file("tls-ca-file", "crt")];
        roots.push(variable("SSL_CERT_FILE").unwrap_or("/etc/ssl/certs/ca-certificates.crt".into()).into());
        for directory in variable("SSL_CERT_DIR").unwrap_or_default().split(':') {
            roots.extend(
                std::fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()),
            );
        }
        let proxy = variable(if is_secure { "HTTPS_PROXY" } else { "HTTP_PROXY" }).filter(|_| !is_direct);
        let identity = [file("tls-cert-file", "auth.crt"), file("tls-key-file", "auth.key")];
        Self { proxy, roots, identity, is_curl: false }
    }

    /// Returns the whole answer, with its head.
    pub fn send(&self, url: &str, method: &str, path: &str, body: &str) -> io::Result<String> {
        let (is_secure, server) = split(url);
        let first_hop = self.proxy.as_deref().map_or(server, |proxy| split(proxy).1);
        let (user, address) = first_hop.rsplit_once('@').unwrap_or(("", first_hop));
        // No names are looked up, so only a test's own server can be meant.
        let address = address.replace("gitlab.test", "127.0.0.1");
        let address: SocketAddr = address.parse().map_err(|_| io::Error::other("no such host"))?;
        let mut stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(Duration::from_secs(600)))?;
        let mut for_proxy = String::new();
        if !user.is_empty() {
            let user: Vec<u8> = percent_encoding::percent_decode_str(user).collect();
            for_proxy =
                format!("Proxy-Authorization: Basic {}\r\n", base64::prelude::BASE64_STANDARD.encode(user));
        }
        let request = |target: &str, more: &str| {
            format!(
                "{method} {target} HTTP/1.1\r\nHost: {server}\r\nUser-Agent: gitlab-runner 19.3.0\r\n{more}\
                 Connection: close\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            )
        };
        if !is_secure {
            let target =
                if self.proxy.is_some() { format!("http://{server}{path}") } else { path.to_owned() };
            return exchange(stream, &request(&target, &for_proxy));
        }
        if self.proxy.is_some() {
            let agent = if self.is_curl { "curl/8.14.1" } else { "Go-http-client/1.1" };
            write!(
                stream,
                "CONNECT {server} HTTP/1.1\r\nHost: {server}\r\nUser-Agent: {agent}\r\n{for_proxy}\r\n"
            )?;
            let (mut head, mut byte) = (Vec::new(), [0]);
            while !head.ends_with(b"\r\n\r\n") {
                stream.read_exact(&mut byte)?;
                head.extend(byte);
            }
            if !head.starts_with(b"HTTP/1.1 200") {
                return Err(io::Error::other("the proxy refuses"));
            }
        }
        let name = host(server).to_owned().try_into().map_err(io::Error::other)?;
        let connection = ClientConnection::new(self.tls(), name).map_err(io::Error::other)?;
        exchange(StreamOwned::new(connection, stream), &request(path, ""))
    }

    fn tls(&self) -> Arc<ClientConfig> {
        let certificates =
            |file: &PathBuf| CertificateDer::pem_file_iter(file).into_iter().flatten().flatten();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.roots.iter().flat_map(certificates));
        let builder =
            ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        Arc::new(match PrivateKeyDer::from_pem_file(&self.identity[1]) {
            Ok(key) => builder.with_client_auth_cert(certificates(&self.identity[0]).collect(), key).unwrap(),
            Err(_) => builder.with_no_client_auth(),
        })
    }
}

fn exchange(mut stream: impl Read + Write, request: &str) -> io::Result<String> {
    stream.write_all(request.as_bytes())?;
    let mut answer = Vec::new();
    match stream.read_to_end(&mut answer) {
        Err(error) if answer.is_empty() => Err(error),
        _ => Ok(String::from_utf8_lossy(&answer).into_owned()),
    }
}

/// The manager's answer to `GET /debug/jobs/list`.
pub fn job_list(ids: &[u64]) -> String {
    let line =
        |id| format!("url=http://gitlab.invalid/group/project/-/jobs/{id} state=running duration=1s\n");
    format!("HTTP/1.0 200 OK\r\nX-List-Version: 2\r\n\r\n{}", ids.iter().map(line).collect::<String>())
}
