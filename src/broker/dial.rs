//! Opens connections, through the user's own proxy where the manager would have used it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{self, HeaderValue};
use hyper::{Request, Uri};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::call::{Body, whole};
use super::settings::{HttpOrigin, Route};
use super::trust;
use crate::base::proxy;

/// As the manager has it. A held request whose peer has vanished then ends in a few minutes.
const KEEP_ALIVE: Duration = Duration::from_secs(30);
/// The most that is buffered for one connection, in each direction.
pub const LARGEST_BUFFER: usize = 64 * 1024;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub type Stream = Box<dyn Duplex>;

pub struct Proxy {
    origin: HttpOrigin,
    pub authorization: Option<HeaderValue>,
}

impl Proxy {
    /// The proxy that this process's variables give for a server.
    pub fn to(target: &HttpOrigin) -> io::Result<Option<Self>> {
        let chosen =
            proxy::choose(target.is_secure, &target.host, target.port, |name| std::env::var(name).ok());
        let Some(url) = chosen.map_err(io::Error::other)? else { return Ok(None) };
        Ok(Self::parse(&url))
    }

    fn parse(url: &Uri) -> Option<Self> {
        let authority = url.authority()?;
        let authorization = authority.as_str().rsplit_once('@').and_then(|(user, _)| {
            let mut credentials: Vec<u8> = percent_decode_str(user).collect();
            if !user.contains(':') {
                credentials.push(b':');
            }
            format!("Basic {}", BASE64_STANDARD.encode(credentials)).parse().ok()
        });
        let origin =
            HttpOrigin::new(url.scheme_str() == Some("https"), authority.host(), authority.port_u16());
        Some(Self { origin, authorization })
    }

    pub async fn connect(&self) -> io::Result<Stream> {
        let stream =
            tcp(&self.origin).await.map_err(|error| io::Error::other(format!("the proxy: {error}")))?;
        if !self.origin.is_secure {
            return Ok(stream);
        }
        let config = trust::client_config(&Route::without_files(self.origin.clone()))?;
        Ok(Box::new(tls(stream, &self.origin, config).await?))
    }
}

async fn tcp(origin: &HttpOrigin) -> io::Result<Stream> {
    let stream = TcpStream::connect((origin.bare_host(), origin.port)).await?;
    stream.set_nodelay(true)?;
    SockRef::from(&stream)
        .set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEP_ALIVE).with_interval(KEEP_ALIVE))?;
    Ok(Box::new(stream))
}

/// A stream of bytes to a server.
pub async fn tunnel(target: &HttpOrigin, proxy: Option<&Proxy>) -> io::Result<Stream> {
    let Some(proxy) = proxy else { return tcp(target).await };
    let mut request = Request::connect(target.to_string()).header(header::HOST, target.to_string());
    if let Some(authorization) = &proxy.authorization {
        request = request.header(header::PROXY_AUTHORIZATION, authorization);
    }
    let request = request.body(whole("")).map_err(io::Error::other)?;
    let response =
        http(proxy.connect().await?).await?.send_request(request).await.map_err(io::Error::other)?;
    if !response.status().is_success() {
        return Err(io::Error::other(format!("the proxy answers {}", response.status())));
    }
    Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(io::Error::other)?)))
}

pub async fn tls(
    stream: Stream,
    origin: &HttpOrigin,
    config: Arc<ClientConfig>,
) -> io::Result<TlsStream<Stream>> {
    let name = ServerName::try_from(origin.bare_host().to_owned()).map_err(io::Error::other)?;
    TlsConnector::from(config).connect(name, stream).await
}

pub async fn http(stream: Stream) -> io::Result<SendRequest<Body>> {
    let mut builder = http1::Builder::new();
    let handshake = builder.max_buf_size(LARGEST_BUFFER).handshake(TokioIo::new(stream));
    let (sender, connection) = handshake.await.map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}
