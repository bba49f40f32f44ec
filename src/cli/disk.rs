//! Reading files and directories as people save them, within the limits.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::config::Files;
use crate::diagnostic::{Diagnostic, Id, Report, Result};
use crate::limits;
use crate::source::{SourceId, Span};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// JSON too.
    Yaml,
    Toml,
    Jsonnet,
}

impl Format {
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "yaml" | "yml" | "json" => Some(Self::Yaml),
            "toml" => Some(Self::Toml),
            "jsonnet" => Some(Self::Jsonnet),
            _ => None,
        }
    }

    /// For a pipe, or a name that does not tell.
    pub fn of_text(text: &str) -> Self {
        let is_toml = |line: &str| {
            line.starts_with("[[")
                || line.split_once('=').is_some_and(|(key, _)| crate::secrecy::is_variable_name(key.trim()))
        };
        let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
        if first.is_some_and(is_toml) { Self::Toml } else { Self::Yaml }
    }
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn name_of(path: &Path) -> String {
    if is_stdin(path) {
        "<stdin>".to_owned()
    } else {
        path.strip_prefix(".").unwrap_or(path).display().to_string()
    }
}

fn unreadable(path: &Path, error: &io::Error, named_at: Span) -> Diagnostic {
    Diagnostic::new(
        Id::Io,
        named_at,
        format!("cannot read {}: {error}", name_of(path)),
        "check the path and its permissions",
    )
}

fn too_large(message: String) -> Diagnostic {
    Diagnostic::general(Id::TooLarge, message, "check that the path names what you meant, or split the input")
}

/// The text of a file or of standard input, if it is no longer than `limit`.
pub fn read_text(path: &Path, limit: usize, named_at: Span) -> Result<String> {
    // Room that is never written to costs nothing, and growing would copy.
    let mut bytes: Vec<u8> = Vec::with_capacity(if is_stdin(path) { limits::FILE_BYTES } else { 0 });
    let read = match is_stdin(path) {
        true => io::stdin().lock().take(limit as u64 + 1).read_to_end(&mut bytes),
        false => File::open(path).and_then(|file| {
            bytes.reserve(file.metadata()?.len().min(limit as u64) as usize + 1);
            file.take(limit as u64 + 1).read_to_end(&mut bytes)
        }),
    };
    read.map_err(|error| unreadable(path, &error, named_at))?;
    decode(bytes, &name_of(path), limit)
}

/// Text in UTF-8, or in UTF-16 as PowerShell writes it, without its byte order mark.
pub fn decode(bytes: Vec<u8>, name: &str, limit: usize) -> Result<String> {
    if bytes.len() > limit {
        return Err(too_large(format!("{name} is larger than {} MiB", limit >> 20)));
    }
    let not_text = |place: String| {
        Diagnostic::general(
            Id::Syntax,
            format!("{name} is not UTF-8 or UTF-16 text{place}"),
            "save it as UTF-8",
        )
    };
    let unit: Option<fn([u8; 2]) -> u16> = match bytes.as_slice() {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => Some(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => Some(u16::from_be_bytes),
        _ => None,
    };
    let mut text = match (unit, bytes.as_chunks::<2>()) {
        (Some(unit), (pairs, [])) => char::decode_utf16(pairs.iter().copied().map(unit))
            .collect::<std::result::Result<String, _>>()
            .map_err(|_| not_text(String::new()))?,
        _ => String::from_utf8(bytes).map_err(|error| {
            let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            not_text(format!(": see line {}", memchr::memchr_iter(b'\n', before).count() + 1))
        })?,
    };
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    // Files joined by `cat` keep their marks.
    let has_marks = memchr::memmem::find(text.as_bytes(), "\u{feff}".as_bytes()).is_some();
    for (marked, clean) in
        [("\n\u{feff}---", "\n---"), ("---\n\u{feff}", "---\n"), ("---\r\n\u{feff}", "---\r\n")]
    {
        if has_marks {
            text = text.replace(marked, clean);
        }
    }
    Ok(text)
}

/// A configuration file's text. Its line ends become `\n`, in its strings too.
pub fn read_configuration(path: &Path, named_at: Span) -> Result<String> {
    let text = read_text(path, limits::FILE_BYTES, named_at)?;
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The configuration files of one run.
#[derive(Default)]
pub struct Disk {
    /// If set, no file may lie outside it.
    pub root: Option<PathBuf>,
    /// The files that were read, or that a document has named, with links resolved.
    taken: HashSet<PathBuf>,
    /// The Jsonnet patches among them.
    reserved: HashSet<PathBuf>,
    templates: HashMap<PathBuf, SourceId>,
    files: usize,
    bytes: usize,
}

impl Disk {
    pub fn confined_to(root: Option<PathBuf>) -> Self {
        Self { root, ..Self::default() }
    }

    /// Refuses a path that leaves the root, through `..` or a link.
    pub fn confine(&self, path: &Path, named_at: Span) -> Result<()> {
        let Some(root) = &self.root else { return Ok(()) };
        if path.canonicalize().is_ok_and(|real| real.starts_with(root)) {
            return Ok(());
        }
        Err(Diagnostic::new(
            Id::Io,
            named_at,
            format!("{} is missing, or outside the repository", name_of(path)),
            "name a file of the repository, relative to the app",
        ))
    }

    /// Whether the file is met for the first time, by this or any other name.
    pub fn take(&mut self, path: &Path) -> bool {
        self.taken.insert(identity(path))
    }

    pub fn is_reserved(&self, path: &Path) -> bool {
        self.reserved.contains(&identity(path))
    }

    pub fn is_spent(&self) -> bool {
        self.files > limits::FILES || self.bytes > limits::TOTAL_FILE_BYTES
    }

    pub fn load(&mut self, path: &Path, named_at: Span, report: &mut Report) -> Result<SourceId> {
        self.confine(path, named_at)?;
        let text = read_configuration(path, named_at)?;
        (self.files, self.bytes) = (self.files + 1, self.bytes + text.len());
        if self.is_spent() {
            return Err(too_large(format!(
                "the configuration is more than {} files or {} MiB",
                limits::FILES,
                limits::TOTAL_FILE_BYTES >> 20
            )));
        }
        Ok(report.sources.add(&name_of(path), text))
    }
}

impl Files for Disk {
    fn read(&mut self, path: &Path, named_at: Span, report: &mut Report) -> Result<SourceId> {
        self.take(path);
        if let Some(source) = self.templates.get(path) {
            return Ok(*source);
        }
        // `-` names a file here, not standard input.
        let source = self.load(&Path::new(".").join(path), named_at, report)?;
        self.templates.insert(path.to_owned(), source);
        Ok(source)
    }

    fn reserve(&mut self, path: &Path) {
        self.take(path);
        self.reserved.insert(identity(path));
    }
}

/// The files below a directory that may be configuration, in sorted order.
///
/// Hidden names are left out. That passes over editors' lock files, `.git`, and the `..data`
/// directory behind the links of a mounted ConfigMap.
pub fn walk(directory: &Path) -> Result<Vec<(PathBuf, Format)>> {
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with(['.', '#'])
    };
    let mut found: Vec<(PathBuf, Format)> = Vec::new();
    let entries = WalkDir::new(directory)
        .follow_links(true)
        .sort_by(|a, b| a.file_name().cmp(b.file_name()))
        .into_iter();
    for (count, entry) in entries.filter_entry(is_shown).enumerate() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                let path = error.path().unwrap_or(directory).to_owned();
                let is_hidden =
                    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['.', '#']))
                        && error.depth() > 0;
                return Err(match error.into_io_error() {
                    _ if is_hidden => continue,
                    // A dangling link to what would not be read anyway.
                    Some(error)
                        if error.kind() == io::ErrorKind::NotFound
                            && path.extension().is_some()
                            && Format::of_path(&path).is_none() =>
                    {
                        continue;
                    }
                    Some(error) => unreadable(&path, &error, Span::NONE),
                    None => Diagnostic::general(
                        Id::Io,
                        format!("the link {} leads back to its own directory", name_of(&path)),
                        "remove the link",
                    ),
                });
            }
        };
        let format = Format::of_path(entry.path()).filter(|_| entry.file_type().is_file());
        found.extend(format.map(|format| (entry.into_path(), format)));
        if found.len() > limits::FILES || count > limits::FILES * 5 {
            return Err(too_large(format!("{} holds more than {} files", name_of(directory), limits::FILES)));
        }
    }
    Ok(found)
}
