//! Bytes to text.

use std::borrow::Cow;

use super::diagnostic::{Diagnostic, Id, Result};

pub fn too_large(message: String) -> Diagnostic {
    Diagnostic::general(Id::TooLarge, message, "check that the path names what you meant, or split the input")
}

/// The text in `bytes`: UTF-8, unless a byte order mark says UTF-16, as PowerShell's files do.
pub fn decode<'a>(bytes: &'a [u8], name: &str, limit: usize) -> Result<Cow<'a, str>> {
    if bytes.len() > limit {
        return Err(too_large(format!("{name} is larger than {} MiB", limit >> 20)));
    }
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let line_of = |letter: char| text.split(letter).next().unwrap_or("").matches('\n').count() + 1;
    let message = if text.contains('\0') {
        format!("{name} has a zero byte on line {}, as UTF-16 without a byte order mark does", line_of('\0'))
    } else if is_malformed {
        format!("{name} is not {} text: see line {}", encoding.name(), line_of(char::REPLACEMENT_CHARACTER))
    } else {
        return Ok(text);
    };
    Err(Diagnostic::general(Id::Syntax, message, "save it as UTF-8"))
}

/// The same for a sample of a file, which may end in the middle of a letter or be no text at all.
pub fn decode_lossy(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}
