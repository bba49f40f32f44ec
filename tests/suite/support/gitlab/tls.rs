//! Doors to the mock GitLab through TLS, and certificates for them.

use std::net::{IpAddr, TcpListener};
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use super::{GitLab, server};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, as PEM.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

fn params(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, format!("{name} {}", fastrand::u32(..)));
    params
}

impl Authority {
    pub fn new() -> Self {
        Self::named("authority.test", |_| ())
    }

    /// `edit` may spoil the certificate.
    pub fn named(name: &str, edit: impl FnOnce(&mut CertificateParams)) -> Self {
        let mut params = params(name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        edit(&mut params);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn issue(&self, name: &str) -> Identity {
        self.issue_with(name, |_| ())
    }

    pub fn issue_with(&self, name: &str, edit: impl FnOnce(&mut CertificateParams)) -> Identity {
        let (mut params, key) = (params(name), KeyPair::generate().unwrap());
        edit(&mut params);
        Identity { certificate: params.signed_by(&key, &self.0).unwrap().pem(), key: key.serialize_pem() }
    }

    /// What `openssl req -x509` makes: an authority that is also the server's own certificate.
    pub fn itself(&self) -> Identity {
        Identity { certificate: self.pem(), key: self.0.key().serialize_pem() }
    }
}

impl GitLab {
    /// Returns the URL, and the certificate of a new authority as PEM.
    pub fn listen_with_tls(&self, host: IpAddr) -> (String, String) {
        let authority = Authority::new();
        let port = self.listen_as(host, &authority.issue(&host.to_string()), None);
        (format!("https://{host}:{port}"), authority.pem())
    }

    /// Returns the port. With `clients`, only those with a certificate of that authority get in.
    /// As at a real GitLab, a connection serves many requests.
    pub fn listen_as(&self, host: IpAddr, identity: &Identity, clients: Option<&Authority>) -> u16 {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ServerConfig::builder_with_provider(provider.clone());
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        let builder = match clients {
            Some(authority) => {
                let mut roots = RootCertStore::empty();
                roots.add(authority.0.der().clone()).unwrap();
                let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
                builder.with_client_cert_verifier(verifier.build().unwrap())
            }
            None => builder.with_no_client_auth(),
        };
        let chain = vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap()];
        let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
        let config = Arc::new(builder.with_single_cert(chain, key).unwrap());

        let listener = TcpListener::bind((host, 0)).unwrap();
        // A thousand runners may connect at once.
        socket2::SockRef::from(&listener).listen(4096).unwrap();
        let port = listener.local_addr().unwrap().port();
        let shared = Arc::downgrade(&self.shared);
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let Some(shared) = shared.upgrade() else { return };
                drop(socket.set_nodelay(true));
                let stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
                std::thread::spawn(move || server::serve(stream, &shared, true));
            }
        });
        port
    }
}
