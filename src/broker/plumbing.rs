//! Locks, files and the log.

use std::error::Error;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes a file whole or not at all, and for its owner alone.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// No token and no part of a request or an answer may be given to this.
pub fn log(line: &str) {
    drop(io::stderr().write_all(format!("runnermux: broker: {line}\n").as_bytes()));
}

/// The API server's own words, or else the first cause, such as a certificate that is not trusted.
pub fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => {
            let causes = std::iter::successors(Some(other as &dyn Error), |&cause| cause.source());
            causes.last().map(ToString::to_string).unwrap_or_default()
        }
    }
}
