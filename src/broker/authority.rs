//! The authority with which the broker stands in for each GitLab. Only the manager trusts it.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use tokio_rustls::TlsAcceptor;

use super::plumbing::{lock, replace_file};
use super::trust;

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    /// By host.
    acceptors: Mutex<HashMap<String, TlsAcceptor>>,
}

impl Authority {
    /// The manager reads its roots once, so a broker that starts again goes on with the same key.
    /// `directory` is in the pod's memory, and its `trust` becomes part of the manager's `SSL_CERT_DIR`.
    pub fn open(directory: &Path) -> io::Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "runnermux broker");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key_file = directory.join("authority.key");
        if !key_file.exists() {
            let key = KeyPair::generate().map_err(io::Error::other)?;
            let certificate = params.self_signed(&key).map_err(io::Error::other)?;
            fs::create_dir_all(directory.join("trust"))?;
            replace_file(&directory.join("trust/broker.crt"), certificate.pem().as_bytes())?;
            replace_file(&key_file, key.serialize_pem().as_bytes())?;
        }
        let key = KeyPair::from_pem(&fs::read_to_string(key_file)?).map_err(io::Error::other)?;
        Ok(Self { issuer: Issuer::new(params, key), acceptors: Mutex::default() })
    }

    pub fn acceptor(&self, host: &str) -> io::Result<TlsAcceptor> {
        let mut acceptors = lock(&self.acceptors);
        if let Some(acceptor) = acceptors.get(host) {
            return Ok(acceptor.clone());
        }
        let key = KeyPair::generate().map_err(io::Error::other)?;
        let params = CertificateParams::new([host.to_owned()]).map_err(io::Error::other)?;
        let certificate = params.signed_by(&key, &self.issuer).map_err(io::Error::other)?;
        let mut config = ServerConfig::builder_with_provider(trust::provider())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], PrivateKeyDer::Pkcs8(key.serialize_der().into()))
            .map_err(io::Error::other)?;
        config.send_tls13_tickets = 0;
        Ok(acceptors.entry(host.to_owned()).or_insert(Arc::new(config).into()).clone())
    }
}
