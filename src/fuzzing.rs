//! What the targets in `fuzz/` call: each parser that we wrote, with the properties that it must
//! keep on any input. Only `cargo fuzz` compiles this.

use crate::config::template;
use crate::diagnostic::{Report, Severity};
use crate::manifest::{Stream, split};
use crate::node::{Node, table};
use crate::patch::strategic;
use crate::schema::kubernetes::Type;
use crate::yaml::{self, Dialect};
use crate::{chart, toml};

fn read_yaml(text: &str, report: &mut Report) -> Option<Vec<Node>> {
    let documents = yaml::read(report.sources.add("input", text.to_owned()), Dialect::Manifest, report);
    report.keep(documents)
}

/// An untouched stream comes out byte for byte, and a rewritten object reads back the same.
pub fn stream(text: &str) {
    let mut report = Report::default();
    let stream = Stream::read(report.sources.add("input", text.to_owned()), &mut report);
    if let Some(mut stream) = report.keep(stream) {
        assert!(
            split::json_documents(text).is_some()
                || stream.write().iter().map(|piece| &**piece).collect::<String>() == text
        );
        let objects = stream.all(&mut report);
        for (id, mut object) in report.keep(objects).unwrap_or_default() {
            object.set("touched", true);
            let again =
                read_yaml(&yaml::to_string(&object), &mut report).expect("we wrote what we cannot read");
            assert_eq!(again[0].to_json(), object.to_json());
            stream.replace(id, object);
        }
        stream.write();
    }
    report.draw(Severity::Note, false);
}

/// A filled template is valid TOML, and reads back the same. The first line is a parameter.
pub fn placeholders(text: &str) {
    let (value, text) = text.split_once('\n').unwrap_or(("", text));
    let mut report = Report::default();
    let params = table! { "a" => value, "n" => 7, "list" => vec![Node::from(value)] };
    let parsed = template::parse(report.sources.add("input", text.to_owned()), &mut report);
    let mut filler = template::Filler { params: &params, used: Default::default(), size: 0 };
    if let Some(filled) =
        parsed.and_then(|parsed| filler.fill(&parsed, &mut report)).filter(|_| report.errors() == 0)
    {
        let again = toml::read(report.sources.add("output", toml::write(&filled)), &mut report);
        assert_eq!(again.expect("we wrote what we cannot read").to_json(), filled.to_json());
    }
    report.draw(Severity::Note, false);
}

/// Whatever the script holds, reading it ends, and each message can be drawn.
pub fn script(text: &str) {
    let mut report = Report::default();
    chart::script::read(report.sources.add("input", text.to_owned()), &mut report);
    report.draw(Severity::Note, false);
}

/// An empty patch changes nothing, and no two documents make a merge panic.
pub fn strategic_merge(text: &str) {
    if let Some([original, patch]) = read_yaml(text, &mut Report::default()).as_deref() {
        assert_eq!(
            strategic::merge(original, &Node::map(), Type::POD).expect("an empty patch").to_json(),
            original.to_json()
        );
        for result in
            [strategic::merge(original, patch, Type::POD), strategic::compose(original, patch, Type::POD)]
        {
            assert!(result.is_err() || result.is_ok_and(|merged| merged.is_map() || !original.is_map()));
        }
    }
}
