//! A company's proxy. It asks for a password, and is the only way to the names that end in `.test`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

/// The user `ci` and the password `p@ss`.
const AUTHORIZATION: &str = "proxy-authorization: Basic Y2k6cEBzcw==";

pub struct CompanyProxy {
    pub url: String,
    targets: Arc<Mutex<Vec<String>>>,
}

impl CompanyProxy {
    /// Whatever name is asked for, it connects to that port of its own host.
    pub fn start_at(host: IpAddr) -> Self {
        let listener = TcpListener::bind((host, 0)).unwrap();
        let url = format!("http://ci:p%40ss@{}", listener.local_addr().unwrap());
        let targets = Arc::<Mutex<Vec<String>>>::default();
        let seen = targets.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let seen = seen.clone();
                std::thread::spawn(move || serve(client, host, &seen));
            }
        });
        Self { url, targets }
    }

    /// The host and port of each connection that it has passed on.
    pub fn targets(&self) -> Vec<String> {
        self.targets.lock().unwrap().clone()
    }
}

fn serve(mut client: TcpStream, host: IpAddr, seen: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut reader = BufReader::new(client.try_clone()?);
    let head: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    if !head.iter().any(|line| line.eq_ignore_ascii_case(AUTHORIZATION)) {
        return client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=\"company\"\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
    }
    let target = head[0].split(' ').nth(1).unwrap().trim_start_matches("http://").split('/').next().unwrap();
    seen.lock().unwrap().push(target.to_owned());
    let mut server = TcpStream::connect((host, target.rsplit_once(':').unwrap().1.parse::<u16>().unwrap()))?;
    if head[0].starts_with("CONNECT ") {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    } else {
        let head = head.join("\r\n").replacen(&format!("http://{target}"), "", 1);
        server.write_all(format!("{head}\r\n\r\n").as_bytes())?;
    }
    let mut to_server = server.try_clone()?;
    std::thread::spawn(move || {
        drop(io::copy(&mut reader, &mut to_server));
        to_server.shutdown(Shutdown::Write)
    });
    drop(io::copy(&mut server, &mut client));
    client.shutdown(Shutdown::Both)
}
