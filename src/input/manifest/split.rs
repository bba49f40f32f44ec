//! Cuts a stream into documents, and finds each one's kind, without parsing it.

use std::ops::Range;

/// The documents of a YAML stream. Each begins with its `---` line, if it has one, so together
/// they are the whole text.
pub fn yaml_documents(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let is_marker_end = |at: usize| bytes.get(at).is_none_or(u8::is_ascii_whitespace);
    let mut starts: Vec<usize> = vec![0];
    for (at, _) in text.match_indices("\n---").filter(|(at, _)| is_marker_end(at + 4)) {
        // A directive such as `%YAML 1.1` belongs to the document after it.
        let line_start = text[..at].rfind('\n').map_or(0, |end| end + 1);
        let start = if text[line_start..].starts_with("%YAML ") { line_start } else { at + 1 };
        if start > 0 {
            starts.push(start);
        }
    }
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    starts.iter().zip(ends).map(|(&start, end)| start..end).collect()
}

/// The values of a stream that is JSON objects one after another, as `jq` writes them.
pub fn json_documents(text: &str) -> Option<Vec<Range<usize>>> {
    text.trim_start().strip_prefix('{')?;
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    let mut documents: Vec<Range<usize>> = Vec::new();
    while let Some(value) = values.next() {
        value.ok()?;
        let start = documents.last().map_or(0, |last| last.end);
        documents.push(text.len() - text[start..].trim_start().len()..values.byte_offset());
    }
    Some(documents)
}

/// The kind of a document written in the usual way, with `kind:` at the start of a line.
pub fn kind(document: &str) -> Option<&str> {
    let line = document.lines().find_map(|line| line.strip_prefix("kind: "))?;
    let word = line.split(" #").next()?.trim();
    let word =
        ['"', '\''].iter().find_map(|quote| word.strip_prefix(*quote)?.strip_suffix(*quote)).unwrap_or(word);
    (!word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric())).then_some(word)
}

/// The lines before a document's content: its marker, and comments such as Helm's `# Source:`.
pub fn preamble(document: &str) -> &str {
    let is_preamble = |line: &&str| {
        let rest = line.strip_prefix("---").unwrap_or(line).trim_start();
        rest.is_empty() || rest.starts_with('#')
    };
    &document[..document.split_inclusive('\n').take_while(is_preamble).map(str::len).sum()]
}
