//! The listening socket, and one thread per request.

use std::io::{BufReader, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::json;

use super::faults::Fault;
use super::http::{Request, Response};
use super::state::State;
use super::workhorse::{self, Interception};
use super::{project, runner_api, user_api};

#[derive(Default)]
pub struct Shared {
    state: Mutex<State>,
    closing: AtomicBool,
}

impl Shared {
    /// A failed assertion may poison the lock, and the server must still shut down.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Server {
    pub address: SocketAddr,
    listening: Mutex<Option<(JoinHandle<()>, Arc<Shared>)>>,
    /// While a connection lives on the port, the kernel gives it to no other test's server.
    _reservation: (TcpStream, TcpStream),
}

impl Server {
    pub fn start(host: IpAddr, shared: Arc<Shared>) -> Self {
        let listener = TcpListener::bind((host, 0)).unwrap();
        let address = listener.local_addr().unwrap();
        Self {
            address,
            _reservation: (TcpStream::connect(address).unwrap(), listener.accept().unwrap().0),
            listening: Mutex::new(Some((listen(listener, shared.clone()), shared))),
        }
    }

    pub fn close(&self) {
        if let Some((thread, shared)) = self.listening.lock().unwrap().take() {
            shared.closing.store(true, Ordering::SeqCst);
            // Wakes the thread from `accept`.
            drop(TcpStream::connect(self.address));
            drop(thread.join());
        }
    }

    pub fn reopen(&self, shared: Arc<Shared>) {
        self.listening.lock().unwrap().get_or_insert_with(|| {
            let listener = TcpListener::bind(self.address).unwrap();
            shared.closing.store(false, Ordering::SeqCst);
            (listen(listener, shared.clone()), shared)
        });
    }
}

fn listen(listener: TcpListener, shared: Arc<Shared>) -> JoinHandle<()> {
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            if shared.closing.load(Ordering::SeqCst) {
                return;
            }
            let shared = shared.clone();
            thread::spawn(move || serve(&stream, &shared, false));
        }
    })
}

pub fn serve(stream: impl Read + Write, shared: &Shared, keeps_alive: bool) {
    let mut reader = BufReader::new(stream);
    while let Some(request) = Request::read(&mut reader) {
        // Stands in for a proxy too, by tunnelling to itself whatever host was asked for.
        if request.method == "CONNECT" {
            shared.state().log.push(request);
            drop(reader.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n"));
            continue;
        }
        if keeps_alive && shared.closing.load(Ordering::SeqCst) {
            return;
        }
        let Some(response) = answer(&request, shared) else { return };
        let keeps_alive = keeps_alive && request.header("connection") != Some("close");
        let response = if keeps_alive { response } else { response.header("Connection", "close") };
        // The client may have given up.
        if response.write(reader.get_mut()).is_err() || !keeps_alive {
            return;
        }
    }
}

fn answer(request: &Request, shared: &Shared) -> Option<Response> {
    let mut state = shared.state();
    state.log.push(request.clone());
    let fault = state.rules.iter_mut().find_map(|rule| rule.apply(request));
    let polls = workhorse::handles(&state, request);
    let response = match workhorse::intercept(&state, request).filter(|_| fault.is_none()) {
        Some(Interception::Refuse(response)) => response,
        Some(Interception::Hold(hold)) => {
            // A thousand runners may be waiting here.
            let pause = Duration::from_millis(50 + state.runners.len() as u64);
            state.sleepers.insert(hold.token.clone(), thread::current());
            drop(state);
            hold.wait(pause, || shared.closing.load(Ordering::SeqCst) || hold.was_woken(&shared.state()))
        }
        None => answer_behind_workhorse(request, fault, state, shared)?,
    };
    Some(if polls { response.header("Gitlab-Ci-Builds-Polling", "yes") } else { response })
}

fn answer_behind_workhorse(
    request: &Request,
    fault: Option<Fault>,
    mut state: MutexGuard<'_, State>,
    shared: &Shared,
) -> Option<Response> {
    let (mut delay, healings) = (state.latency, state.healings);
    // The work is done on arrival, so a request that a test sees in the log has had its effect.
    let response = match &fault {
        None | Some(Fault::Delay(_)) => Some(route(&mut state, request)),
        Some(Fault::Status(status)) => Some(Response::error(*status)),
        Some(Fault::StatusAfter(status)) => {
            route(&mut state, request);
            Some(Response::error(*status))
        }
        Some(Fault::RateLimit(seconds)) => {
            Some(Response::text(429, "Retry later\n").header("Retry-After", seconds))
        }
        Some(Fault::Hang) => None,
        Some(Fault::HangAfter | Fault::LostReply) => {
            route(&mut state, request);
            None
        }
        Some(Fault::Echo(status)) => {
            let message = format!("you sent {} {}", json!(request.headers), request.body);
            Some(Response::json(*status, json!({"message": message})))
        }
        Some(Fault::Reply(status, body)) => Some(Response::text(*status, body)),
        Some(Fault::Redirect(base)) => {
            Some(Response::empty(307).header("Location", base.clone() + &request.target))
        }
    };
    drop(state);
    if let Some(Fault::Delay(extra)) = fault {
        delay += extra;
    }
    thread::sleep(delay);
    while matches!(fault, Some(Fault::Hang | Fault::HangAfter)) && shared.state().healings == healings {
        thread::sleep(Duration::from_millis(20));
    }
    response
}

fn route(state: &mut State, request: &Request) -> Response {
    if !request.target.starts_with("/api/v4/") {
        return project::clone(state, request).unwrap_or_else(|| Response::error(404));
    }
    let path: Vec<&str> = request.path.split('/').skip(1).collect();
    runner_api::route(state, request, &path).unwrap_or_else(|| user_api::route(state, request, &path))
}
