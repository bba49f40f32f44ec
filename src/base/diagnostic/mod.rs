//! One type for every problem, and the report that collects them during a run.

mod draw;
mod ids;

use std::collections::HashMap;
use std::rc::Rc;

use crate::base::limits;
use crate::base::node::Text;
use crate::base::secrets::Secrets;
use crate::base::source::{Location, Sources, Span};

pub use ids::{Id, Severity};

pub type Result<T> = std::result::Result<T, Diagnostic>;

/// Two diagnostics that agree in this are one.
type Sameness = (Id, Span, Box<str>, Option<u16>);

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub id: Id,
    message: Box<str>,
    help: Box<str>,
    /// The place of the problem, then related places; each with a few words.
    labels: Vec<(Span, String)>,
    /// The runners that it concerns.
    runners: Vec<Text>,
    /// Whether the quoted lines may hold a secret that we could not recognise.
    masked: bool,
    /// The manager that it concerns, by its place among those of the run.
    pub manager: Option<u16>,
}

impl Diagnostic {
    pub fn new(id: Id, span: Span, message: impl Into<Box<str>>, help: impl Into<Box<str>>) -> Self {
        let labels = vec![(span, String::new())];
        Self {
            id,
            message: message.into(),
            help: help.into(),
            labels,
            runners: Vec::new(),
            masked: false,
            manager: None,
        }
    }

    /// A problem that has no place in any file.
    pub fn general(id: Id, message: impl Into<Box<str>>, help: impl Into<Box<str>>) -> Self {
        Self::new(id, Span::NONE, message, help)
    }

    /// Says a few words at the place of the problem.
    pub fn label(mut self, words: impl Into<String>) -> Self {
        self.labels[0].1 = words.into();
        self
    }

    /// Shows a second place.
    pub fn also(mut self, span: Span, words: impl Into<String>) -> Self {
        if !span.is_none() && span != self.span() {
            self.labels.push((span, words.into()));
        }
        self
    }

    /// Masks every value on the quoted lines.
    pub fn masked(mut self) -> Self {
        self.masked = true;
        self
    }

    pub fn span(&self) -> Span {
        self.labels[0].0
    }

    /// The place of the problem, then the related ones.
    pub fn places(&self) -> impl Iterator<Item = Span> {
        self.labels.iter().map(|(span, _)| *span)
    }

    /// Gives a place to a problem that has none.
    pub fn or_at(mut self, span: Span) -> Self {
        self.labels[0].0 = self.span().or(span);
        self
    }

    pub fn runners(&self) -> &[Text] {
        &self.runners
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// Another kind of problem, with the same places and remedy.
    pub fn reworded(self, id: Id, message: String) -> Self {
        Self { id, message: message.into(), ..self }
    }

    /// An error becomes a warning of the kind `id`, whose message starts with `condition`. Others stay as they are.
    pub fn into_warning(self, id: Id, condition: &str) -> Self {
        if self.severity() < Severity::Error {
            return self;
        }
        let message = format!("{condition}{}", self.message);
        self.reworded(id, message)
    }

    pub fn into_message(self) -> String {
        self.message.into()
    }

    fn sameness(&self) -> Sameness {
        (self.id, self.span(), self.message.clone(), self.manager)
    }

    pub fn severity(&self) -> Severity {
        self.id.severity()
    }
}

/// The problems of one run.
#[derive(Default)]
pub struct Report {
    /// The runner that new diagnostics are about.
    pub runner: Option<Text>,
    /// The manager that new diagnostics are about.
    pub manager: Option<u16>,
    diagnostics: Vec<Diagnostic>,
    index: HashMap<Sameness, usize>,
    errors: usize,
    met: usize,
}

impl Report {
    /// Adds a problem. The same one met again through another runner only gains that runner's name.
    pub fn push(&mut self, mut diagnostic: Diagnostic) {
        self.errors += usize::from(diagnostic.severity() == Severity::Error);
        self.met += 1;
        diagnostic.manager = self.manager;
        let key = diagnostic.sameness();
        if let Some(&index) = self.index.get(&key) {
            let runners = &mut self.diagnostics[index].runners;
            if let Some(runner) = &self.runner
                && runners.last() != Some(runner)
            {
                runners.push(runner.clone());
            }
            return;
        }
        if self.diagnostics.len() == limits::DIAGNOSTICS {
            let message = format!("there are more than {} problems", limits::DIAGNOSTICS);
            diagnostic = Diagnostic::general(Id::TooLarge, message, "fix these first");
            self.errors += 1;
        }
        if self.diagnostics.len() <= limits::DIAGNOSTICS {
            diagnostic.runners.extend(self.runner.clone());
            self.index.insert(key, self.diagnostics.len());
            self.diagnostics.push(diagnostic);
        }
    }

    pub fn add(&mut self, id: Id, span: Span, message: impl Into<Box<str>>, help: impl Into<Box<str>>) {
        self.push(Diagnostic::new(id, span, message, help));
    }

    /// Runs checks on something that only some jobs meet, or none, so that their errors are warnings.
    pub fn as_warnings(&mut self, id: Id, condition: &str, checks: impl FnOnce(&mut Self)) {
        let mut found = Self::default();
        checks(&mut found);
        for diagnostic in found.diagnostics {
            self.push(diagnostic.into_warning(id, condition));
        }
    }

    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.diagnostics
    }

    /// Keeps the problem of a failed step, so that the run can go on to find others.
    pub fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|diagnostic| self.push(diagnostic)).ok()
    }

    /// Counts each time an error is met, so that a step can tell whether it met one.
    pub fn errors(&self) -> usize {
        self.errors
    }

    /// The same for problems of any severity.
    pub fn met(&self) -> usize {
        self.met
    }

    pub fn has(&self, severity: Severity) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.severity() >= severity)
    }

    /// Drops the warnings and notes for which `ignored` holds.
    pub fn silence(&mut self, ignored: impl Fn(&Diagnostic) -> bool) {
        self.diagnostics
            .retain(|diagnostic| diagnostic.severity() == Severity::Error || !ignored(diagnostic));
        self.index = self.diagnostics.iter().map(Diagnostic::sameness).zip(0..).collect();
    }

    /// Keeps the first of the warnings that say the same in different places, and counts the others in it.
    pub fn join_repeats(&mut self) {
        let words =
            |diagnostic: &Diagnostic| (diagnostic.id, diagnostic.message.clone(), diagnostic.help.clone());
        let mut counts: HashMap<_, usize> = HashMap::new();
        self.diagnostics.retain(|diagnostic| {
            let count = counts.entry(words(diagnostic)).or_default();
            *count += 1;
            *count == 1 || diagnostic.severity() == Severity::Error
        });
        for diagnostic in self.diagnostics.iter_mut().filter(|each| each.severity() < Severity::Error) {
            if let count @ 2.. = counts[&words(diagnostic)] {
                diagnostic.message = format!("{} ({count} times)", diagnostic.message).into();
                diagnostic.runners.clear();
            }
        }
        self.index = self.diagnostics.iter().map(Diagnostic::sameness).zip(0..).collect();
    }

    /// Takes out the problems for which `is_meant` holds, as if they had never been met.
    pub fn retract(&mut self, is_meant: impl Fn(&Diagnostic) -> bool) -> Vec<Diagnostic> {
        let retracted = self.diagnostics.extract_if(.., |diagnostic| is_meant(diagnostic)).collect();
        self.index = self.diagnostics.iter().map(Diagnostic::sameness).zip(0..).collect();
        self.errors =
            self.diagnostics.iter().filter(|diagnostic| diagnostic.severity() == Severity::Error).count();
        retracted
    }

    /// The wanted problems, in file order. One in a file that managers share is listed once.
    pub(super) fn findings<'a>(
        &'a self,
        is_wanted: impl Fn(&Diagnostic) -> bool,
        sources: &'a Sources,
        secrets: &'a Secrets,
    ) -> Vec<Finding<'a>> {
        let mut findings: Vec<Finding<'_>> = Vec::new();
        let doubts = Rc::new(draw::Doubts::of(&self.diagnostics, sources));
        let mut listed: HashMap<(Id, Span, &str), usize> = HashMap::new();
        for diagnostic in self.diagnostics.iter().filter(|diagnostic| is_wanted(diagnostic)) {
            let place = diagnostic.span();
            let index = *listed.entry((diagnostic.id, place, &diagnostic.message)).or_insert(findings.len());
            match findings.get_mut(index).filter(|_| !place.is_none()) {
                Some(first) => first.runners.extend(&diagnostic.runners),
                None => {
                    let runners = diagnostic.runners.iter().collect();
                    findings.push(Finding {
                        sources,
                        secrets,
                        doubts: doubts.clone(),
                        runners,
                        diagnostic,
                        location: sources.locate(place),
                    });
                }
            }
        }
        findings
            .sort_by(|a, b| (a.location.is_none(), &a.location).cmp(&(b.location.is_none(), &b.location)));
        findings
    }
}

/// A diagnostic ready to print: located, and with no secret in its words.
pub struct Finding<'a> {
    sources: &'a Sources,
    secrets: &'a Secrets,
    doubts: Rc<draw::Doubts>,
    runners: Vec<&'a Text>,
    pub diagnostic: &'a Diagnostic,
    pub location: Option<Location>,
}

impl Finding<'_> {
    fn safe(&self, text: &str) -> String {
        self.secrets.mask(text).replace(|letter: char| letter.is_control() && letter != '\n', "\u{fffd}")
    }

    pub fn message(&self) -> String {
        self.safe(&self.diagnostic.message)
    }

    /// The other places that the problem has, such as the limit that a request is above.
    pub fn related(&self) -> Vec<Location> {
        self.diagnostic.places().skip(1).filter_map(|place| self.sources.locate(place)).collect()
    }

    pub fn help(&self) -> String {
        self.safe(&self.diagnostic.help)
    }

    pub fn runners(&self) -> Vec<String> {
        let mut runners: Vec<String> = self.runners.iter().map(|name| self.safe(name)).collect();
        runners.sort();
        runners.dedup();
        runners
    }

    /// The message, led by the runners that it concerns.
    pub fn title(&self) -> String {
        let subject = match self.runners().as_slice() {
            [] => String::new(),
            [one] => format!("runner `{one}`: "),
            [one, two] => format!("runners `{one}` and `{two}`: "),
            [one, two, rest @ ..] => format!("runners `{one}`, `{two}` and {} more: ", rest.len()),
        };
        subject + &self.message()
    }
}

/// The candidate most like `word`, if one is near enough to be what was meant.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let word = Some(plain(word)).filter(|word| word.len() < 100)?;
    let distance = |candidate: &'a str| {
        let other = plain(candidate);
        let allowed = (word.len().max(other.len()) / 3).clamp(1, 4);
        if word.len().abs_diff(other.len()) > allowed {
            return None;
        }
        let distance = strsim::osa_distance(&word, &other);
        (distance <= allowed).then_some((distance, candidate))
    };
    candidates
        .into_iter()
        .filter_map(distance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Help for a word that is none of `choices`: the nearest one, or all of them if they are few.
pub fn suggest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>, otherwise: &str) -> String {
    let choices: Vec<&str> = choices.into_iter().collect();
    match nearest(word, choices.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if (1..=12).contains(&choices.len()) => format!("use one of {}", quoted_list(&choices)),
        None => otherwise.to_owned(),
    }
}

pub fn quoted_list(words: &[impl AsRef<str>]) -> String {
    words.iter().map(|word| format!("`{}`", word.as_ref())).collect::<Vec<String>>().join(", ")
}
