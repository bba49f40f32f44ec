//! Sends requests to GitLab, and keeps the connections for the next ones.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hyper::body::Incoming;
use hyper::client::conn::http1::SendRequest;
use hyper::header::{self, HeaderMap};
use hyper::{Request, Response};
use rustls::ClientConfig;
use tokio::time::timeout;

use super::call::{Answer, Body};
use super::dial::{self, Proxy, Stream};
use super::plumbing::{lock, log};
use super::settings::{HttpOrigin, Route, Stamp, stamp};
use super::trust::{self, Certificate};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Shorter than the time after which common load balancers close an idle connection.
const LONGEST_IDLE: Duration = Duration::from_secs(25);
/// The manager's default. A new connection meets a renewed certificate, or a new server.
const LONGEST_LIFE: Duration = Duration::from_secs(900);

#[derive(Default)]
pub struct Upstream {
    pools: Mutex<HashMap<Route, Arc<Mutex<Pool>>>>,
}

#[derive(Default)]
struct Pool {
    /// The state of the route's files when `tls` was made from them.
    stamps: [Stamp; 3],
    tls: Option<Arc<ClientConfig>>,
    idle: Vec<(Connection, Instant)>,
    /// What was last logged about this route.
    trouble: Option<String>,
}

pub struct Connection {
    sender: SendRequest<Body>,
    origin: HttpOrigin,
    /// Plain HTTP goes to a proxy without a tunnel.
    proxy: Option<Proxy>,
    /// Those of the image's roots that vouch for the server.
    pub image_roots: Vec<Certificate>,
    opened: Instant,
    pool: std::sync::Weak<Mutex<Pool>>,
}

impl Upstream {
    /// The manager reads a certificate again when its file changes, and so does this.
    fn pool(&self, route: &Route) -> Arc<Mutex<Pool>> {
        let stamps = [&route.ca, &route.certificate, &route.key].map(|path| stamp(path));
        let mut pools = lock(&self.pools);
        if let Some(pool) = pools.get(route).filter(|pool| lock(pool).stamps == stamps) {
            return pool.clone();
        }
        let pool = Arc::new(Mutex::new(Pool { stamps, ..Pool::default() }));
        pools.insert(route.clone(), pool.clone());
        pool
    }

    pub async fn connect(&self, route: &Route) -> io::Result<Connection> {
        let pool = self.pool(route);
        while let Some((connection, _)) = lock(&pool).idle.pop() {
            if connection.sender.is_ready() {
                return Ok(connection);
            }
        }
        let opening = timeout(CONNECT_TIMEOUT, Box::pin(open(route, &pool)));
        opening.await.map_err(|_| io::Error::other("no connection in time"))?
    }

    pub fn close_idle_connections(&self, now: Instant) {
        lock(&self.pools).retain(|_, pool| {
            let mut pool = lock(pool);
            pool.idle.retain(|(_, since)| now < *since + LONGEST_IDLE);
            // Any host that the manager calls over plain HTTP has a pool, so they must not pile up.
            pool.tls.is_some() || !pool.idle.is_empty() || pool.trouble.is_some()
        });
    }

    /// Logs a failure once, and not for each runner and each try.
    pub fn report(&self, route: &Route, answer: &Answer) {
        let trouble = if let Answer::Failed { cause, .. } = answer { Some(cause.clone()) } else { None };
        let pool = self.pool(route);
        let mut pool = lock(&pool);
        if pool.trouble != trouble {
            log(&format!("{}: {}", route.origin, trouble.as_deref().unwrap_or("it answers again")));
            pool.trouble = trouble;
        }
    }
}

async fn open(route: &Route, pool: &Arc<Mutex<Pool>>) -> io::Result<Connection> {
    let origin = route.origin.clone();
    let mut proxy = Proxy::to(&origin)?;
    let mut image_roots: Vec<Certificate> = Vec::new();
    let stream: Stream = if origin.is_secure {
        let known = lock(pool).tls.clone();
        let config = known.map_or_else(|| trust::client_config(route), Ok)?;
        lock(pool).tls = Some(config.clone());
        let stream = dial::tls(dial::tunnel(&origin, proxy.take().as_ref()).await?, &origin, config).await?;
        image_roots = trust::image_roots_for(stream.get_ref().1.peer_certificates().unwrap_or_default());
        Box::new(stream)
    } else if let Some(proxy) = &proxy {
        proxy.connect().await?
    } else {
        dial::tunnel(&origin, None).await?
    };
    let sender = dial::http(stream).await?;
    Ok(Connection { sender, origin, proxy, image_roots, opened: Instant::now(), pool: Arc::downgrade(pool) })
}

impl Connection {
    /// The connection goes back to its pool once the answer has been read to its end.
    pub async fn send(mut self, mut request: Request<Body>) -> io::Result<Response<Incoming>> {
        let origin = self.origin.to_string();
        let headers = request.headers_mut();
        remove_hop_headers(headers);
        headers.entry(header::HOST).or_insert(origin.parse().map_err(io::Error::other)?);
        if let Some(authorization) = self.proxy.as_ref().and_then(|proxy| proxy.authorization.clone()) {
            headers.insert(header::PROXY_AUTHORIZATION, authorization);
        }
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        let target = if self.proxy.is_some() { format!("http://{origin}{path}") } else { path.to_owned() };
        *request.uri_mut() = target.parse().map_err(io::Error::other)?;

        let mut response = self.sender.send_request(request).await.map_err(with_cause)?;
        remove_hop_headers(response.headers_mut());
        tokio::spawn(async move {
            if self.sender.ready().await.is_ok()
                && self.opened.elapsed() < LONGEST_LIFE
                && let Some(pool) = self.pool.upgrade()
            {
                lock(&pool).idle.push((self, Instant::now()));
            }
        });
        Ok(response)
    }
}

/// hyper's own text is only "connection error".
fn with_cause(error: hyper::Error) -> io::Error {
    io::Error::other(std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string))
}

/// Those that are about one connection, and not about the message.
fn remove_hop_headers(headers: &mut HeaderMap) {
    for name in ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "transfer-encoding"] {
        headers.remove(name);
    }
}
