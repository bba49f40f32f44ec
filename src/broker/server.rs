//! The serving side of HTTP.

use std::io;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;

use super::call::{Body, whole};
use super::dial::{Duplex, LARGEST_BUFFER};

/// Answers one connection's requests. If `answer` fails the connection is closed, so that the manager
/// meets a network error, as it would have without us.
pub async fn serve<F>(stream: impl Duplex + 'static, answer: impl Fn(Request<Incoming>) -> F)
where
    F: Future<Output = io::Result<Response<Body>>>,
{
    let mut builder = http1::Builder::new();
    builder.max_buf_size(LARGEST_BUFFER).auto_date_header(false);
    drop(builder.serve_connection(TokioIo::new(stream), service_fn(answer)).with_upgrades().await);
}

pub fn empty(status: StatusCode) -> Response<Body> {
    let mut response = Response::new(whole(""));
    *response.status_mut() = status;
    response
}
