//! What all of the broker's tasks share, and how that follows the pod's files.

use std::fs;
use std::io;
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use super::authority::Authority;
use super::dispatch::Dispatch;
use super::job_authorities::JobAuthorities;
use super::ledger::Ledger;
use super::plumbing::{lock, log, replace_file};
use super::settings::{self, HttpOrigin, Options, Route, Stamp};
use super::upstream::Upstream;

pub struct Broker {
    pub options: Options,
    dispatch: Mutex<Dispatch>,
    followed: Mutex<Followed>,
    pub authority: Authority,
    pub upstream: Upstream,
    pub job_authorities: JobAuthorities,
}

/// The settings as they were last read.
#[derive(Default)]
struct Followed {
    stamps: [Stamp; 2],
    listen_address: Option<String>,
}

impl Broker {
    /// Goes on from the files of an earlier broker, if there was one.
    pub fn open(options: Options) -> io::Result<Self> {
        let directory = options.directory();
        fs::create_dir_all(&directory)?;
        let saved = fs::read(directory.join("ledger.json")).unwrap_or_default();
        Ok(Self {
            dispatch: Mutex::new(Dispatch::resume(Ledger::resume(
                serde_json::from_slice(&saved).unwrap_or_default(),
            ))),
            followed: Mutex::default(),
            authority: Authority::open(&directory)?,
            upstream: Upstream::default(),
            job_authorities: JobAuthorities::default(),
            options,
        })
    }

    pub fn dispatch(&self) -> MutexGuard<'_, Dispatch> {
        lock(&self.dispatch)
    }

    /// Takes up changed settings, and notices that the pod is stopping.
    pub fn follow_the_pod(&self) {
        self.dispatch().is_draining = self.options.state.join("run/stopping").exists();
        let files = settings::files(&self.options);
        let stamps = files.each_ref().map(|file| settings::stamp(file));
        let mut followed = lock(&self.followed);
        if followed.stamps == stamps {
            return;
        }
        followed.stamps = stamps;
        if let Some(mut settings) = settings::read(&self.options, &files) {
            followed.listen_address = settings.listen_address.take();
            self.dispatch().adopt(settings, Instant::now());
        }
    }

    /// The manager may have loaded a new config.toml a moment before we did, so a "no" is checked.
    fn holds_now(&self, fact: impl Fn(&Dispatch) -> bool) -> bool {
        if fact(&self.dispatch()) {
            return true;
        }
        self.follow_the_pod();
        fact(&self.dispatch())
    }

    pub fn is_gitlab(&self, origin: &HttpOrigin) -> bool {
        self.holds_now(|dispatch| dispatch.routes.contains_key(origin))
    }

    pub fn knows(&self, origin: &HttpOrigin, token: &str) -> bool {
        self.holds_now(|dispatch| dispatch.runner(origin, token).is_some())
    }

    pub fn any_route(&self, origin: &HttpOrigin) -> Route {
        self.dispatch().routes.get(origin).cloned().unwrap_or_else(|| Route::without_files(origin.clone()))
    }

    /// The `listen_address` of config.toml.
    pub fn listen_address(&self) -> Option<String> {
        lock(&self.followed).listen_address.clone()
    }

    /// The variable wins, as it does for the manager.
    pub fn manager_address(&self) -> Option<String> {
        let variable = std::env::var("LISTEN_ADDRESS").ok().filter(|address| !address.is_empty());
        variable.or_else(|| self.listen_address())
    }

    pub fn save_ledger(&self) {
        let ledger = &mut self.dispatch().ledger;
        if std::mem::take(&mut ledger.is_unsaved) {
            let json = serde_json::to_vec(&ledger.jobs).map_err(io::Error::other);
            if let Err(error) =
                json.and_then(|json| replace_file(&self.options.directory().join("ledger.json"), &json))
            {
                log(&format!("cannot save its count of jobs: {error}"));
            }
        }
    }
}
