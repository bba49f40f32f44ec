//! A diagnostic as it is shown.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::ids::Id;
use super::problem::Diagnostic;
use super::report::Report;
use crate::base::node::Text;
use crate::base::secrets::Secrets;
use crate::base::source::{Location, Sources, Span};
use crate::base::text::printable;

/// A diagnostic ready to print: located, and with no secret in its words.
pub struct Finding<'a> {
    pub(super) sources: &'a Sources,
    pub(super) secrets: &'a Secrets,
    pub(super) doubts: Rc<Doubts>,
    runners: Vec<&'a Text>,
    pub diagnostic: &'a Diagnostic,
    pub location: Option<Location>,
}

impl<'a> Finding<'a> {
    /// The wanted problems, in file order. One in a file that managers share is listed once.
    pub(in crate::base) fn all(
        report: &'a Report,
        is_wanted: impl Fn(&Diagnostic) -> bool,
        sources: &'a Sources,
        secrets: &'a Secrets,
    ) -> Vec<Finding<'a>> {
        let mut findings: Vec<Finding<'_>> = Vec::new();
        let doubts = Rc::new(Doubts::of(report, sources));
        let mut listed: HashMap<(Id, Span, &str), usize> = HashMap::new();
        for diagnostic in report.iter().filter(|diagnostic| is_wanted(diagnostic)) {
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

    pub(super) fn safe(&self, text: &str) -> String {
        printable(&self.secrets.mask(text))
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

/// The lines that some diagnostic distrusts, by their starts. Another that quotes one must not show it either.
#[derive(Default)]
pub(super) struct Doubts {
    pub(super) masked: HashSet<Span>,
    pub(super) with_unknown_field: HashSet<Span>,
}

impl Doubts {
    fn of(report: &Report, sources: &Sources) -> Self {
        let mut doubts = Self::default();
        for diagnostic in report.iter() {
            let lines = diagnostic.places().filter_map(|span| start_of_line(span, sources));
            if diagnostic.masked {
                doubts.masked.extend(lines);
            } else if matches!(
                diagnostic.id,
                Id::UnknownField
                    | Id::UnreadChartValue
                    | Id::UnknownKey
                    | Id::MisplacedKey
                    | Id::UnenforcedKey
            ) {
                doubts.with_unknown_field.extend(lines);
            }
        }
        doubts
    }
}

pub(super) fn start_of_line(span: Span, sources: &Sources) -> Option<Span> {
    sources.line(span).map(|line| Span::new(span.source, line.start..line.start))
}
