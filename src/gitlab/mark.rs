//! The last line of a managed runner's maintenance note, which says whose it is.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const FAMILY: &str = "runnermux/";
const VERSION: &str = "runnermux/v1";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'/');

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Mark {
    pub owner: String,
    /// Empty without `--env`.
    pub environment: String,
    pub slug: String,
    /// A random word that the Secret's record holds too. Earlier releases wrote none.
    pub proof: Option<String>,
    /// The restrictions that the files declared, and the pause of `--prune`.
    pub set: BTreeSet<String>,
}

impl Mark {
    /// Only the last line counts, so that a claim's own note cannot pose as another's mark.
    pub fn read(note: &str) -> Option<Self> {
        let mut words = last_line(note).split_whitespace();
        words.next().filter(|word| *word == VERSION)?;
        let field = |name: &str| {
            let value = words.clone().find_map(|word| word.strip_prefix(name)?.strip_prefix('='))?;
            Some(percent_decode_str(value).decode_utf8().ok()?.into_owned())
        };
        // The slug is printed, and names keys of the Secret.
        let is_slug = |text: &String| {
            !text.is_empty() && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        Some(Self {
            owner: field("owner")?,
            environment: field("env")?,
            slug: field("runner").filter(is_slug)?,
            proof: field("proof"),
            set: field("set").iter().flat_map(|list| list.split(',')).map(str::to_owned).collect(),
        })
    }

    /// Whether the note has any mark, be it one that only a later release can read.
    pub fn is_present(note: &str) -> bool {
        last_line(note).starts_with(FAMILY)
    }

    pub fn names_the_same(&self, other: &Self) -> bool {
        Self { set: other.set.clone(), ..self.clone() } == *other
    }

    pub fn append_to(&self, note: &str) -> String {
        let [owner, environment] =
            [&self.owner, &self.environment].map(|text| utf8_percent_encode(text, ESCAPED));
        let mut marked =
            format!("{}\n\n{VERSION} owner={owner} env={environment} runner={}", note.trim(), self.slug);
        if let Some(proof) = &self.proof {
            marked += &format!(" proof={}", utf8_percent_encode(proof, ESCAPED));
        }
        if !self.set.is_empty() {
            marked += &format!(" set={}", Vec::from_iter(self.set.iter().cloned()).join(","));
        }
        marked.trim_start().to_owned()
    }

    /// A marked note, with this mark in place of its own.
    pub fn replace_in(&self, note: &str) -> String {
        self.append_to(note.trim_end().rsplit_once('\n').map_or("", |(text, _)| text))
    }
}

fn last_line(note: &str) -> &str {
    note.trim_end().lines().next_back().unwrap_or_default().trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mark(owner: &str, environment: &str) -> Mark {
        Mark { owner: owner.into(), environment: environment.into(), slug: "web".into(), ..Mark::default() }
    }

    /// These strings are in users' GitLabs. Add cases; never change one.
    #[test]
    fn version_1_is_written_and_read() {
        let set = ["maximumTimeout:900".into(), "paused".into()].into();
        for (mark, own, note) in [
            (
                Mark { proof: Some("0f".into()), set, ..mark("o", "") },
                "",
                "runnermux/v1 owner=o env= runner=web proof=0f set=maximumTimeout:900,paused",
            ),
            (mark("platform", ""), "", "runnermux/v1 owner=platform env= runner=web"),
            (mark("a b=é", "prod"), "Hi\n", "Hi\n\nrunnermux/v1 owner=a%20b%3D%C3%A9 env=prod runner=web"),
        ] {
            assert_eq!(mark.append_to(own), note);
            assert_eq!(mark.replace_in(note), note);
            assert_eq!(Mark::read(note), Some(mark));
        }
        assert_eq!(Mark::read("x\r\nrunnermux/v1 runner=web new=1 env=e owner=o\r\n"), Some(mark("o", "e")));
    }

    #[test]
    fn a_note_cannot_pose_as_a_mark() {
        let forged = mark("victim", "").append_to("");
        assert_eq!(Mark::read(&mark("me", "").append_to(&forged)), Some(mark("me", "")));
        assert_eq!(Mark::read(&format!("{forged}\nmade by hand")), None);
    }

    #[test]
    fn a_later_version_is_somebody_elses() {
        let note = "runnermux/v2 owner=o env= runner=web";
        assert!(Mark::read(note).is_none() && Mark::is_present(note));
    }
}
