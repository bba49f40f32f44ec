//! A door to the mock GitLab through TLS, with a certificate authority of its own.

use std::net::{IpAddr, TcpListener};
use std::process::Command;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{GitLab, server};

impl GitLab {
    /// Returns the URL, and the authority's certificate as PEM. It needs `openssl`.
    pub fn listen_with_tls(&self, host: IpAddr) -> (String, String) {
        let files = tempfile::tempdir().unwrap();
        let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let leaf = format!("-addext subjectAltName=IP:{host} -addext basicConstraints=CA:FALSE");
        for arguments in [
            format!("{make} -subj /CN=authority -keyout ca.key -out ca.pem"),
            format!("{make} -subj /CN=gitlab -keyout tls.key -out tls.pem -CA ca.pem -CAkey ca.key {leaf}"),
        ] {
            let output =
                Command::new("openssl").current_dir(&files).args(arguments.split(' ')).output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
        let chain = vec![CertificateDer::from_pem_file(files.path().join("tls.pem")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(files.path().join("tls.key")).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config = Arc::new(builder.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap());

        let listener = TcpListener::bind((host, 0)).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let shared = Arc::downgrade(&self.shared);
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let Some(shared) = shared.upgrade() else { return };
                let stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
                std::thread::spawn(move || server::serve(stream, &shared));
            }
        });
        (url, std::fs::read_to_string(files.path().join("ca.pem")).unwrap())
    }
}
