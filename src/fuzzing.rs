//! What the targets in `fuzz/` call: each parser that we wrote, with the properties that it must
//! keep on any input. Only `cargo fuzz` compiles this.

use crate::base::context::Context;
use crate::base::diagnostic::Severity;
use crate::base::node::{Node, table};
use crate::catalog::kubernetes::Type;
use crate::input::chart;
use crate::input::config::template;
use crate::input::manifest::{Stream, split};
use crate::syntax::patch::strategic;
use crate::syntax::toml;
use crate::syntax::yaml::{self, Dialect};

fn read_yaml(text: &str, context: &mut Context) -> Option<Vec<Node>> {
    let documents = yaml::read(context.sources.add("input", text.to_owned()), Dialect::Manifest, context);
    context.report.keep(documents)
}

/// An untouched stream comes out byte for byte, and a rewritten object reads back the same.
pub fn stream(text: &str) {
    let mut context = Context::default();
    let stream = Stream::read(context.sources.add("input", text.to_owned()), &mut context);
    if let Some(mut stream) = context.report.keep(stream) {
        assert!(split::json_documents(text).is_some() || stream.write() == text);
        let objects = stream.all(&mut context);
        for (id, mut object) in context.report.keep(objects).unwrap_or_default() {
            object.set("touched", true);
            let again =
                read_yaml(&yaml::to_string(&object), &mut context).expect("we wrote what we cannot read");
            assert_eq!(again[0].to_json(), object.to_json());
            stream.replace(id, object);
        }
        stream.write();
    }
    draw(&context);
}

/// A filled template is valid TOML, and reads back the same. The first line is a parameter.
pub fn placeholders(text: &str) {
    let (value, text) = text.split_once('\n').unwrap_or(("", text));
    let mut context = Context::default();
    let params = table! { "a" => value, "n" => 7, "list" => vec![Node::from(value)] };
    let parsed = template::parse(context.sources.add("input", text.to_owned()), &mut context);
    let mut filler = template::Filler { params: &params, used: Default::default(), size: 0 };
    if let Some(filled) =
        parsed.and_then(|parsed| filler.fill(&parsed, &mut context)).filter(|_| context.report.errors() == 0)
    {
        let again = toml::read(context.sources.add("output", toml::write(&filled)), &mut context);
        assert_eq!(again.expect("we wrote what we cannot read").to_json(), filled.to_json());
    }
    draw(&context);
}

/// Whatever the script holds, reading it ends, and each message can be drawn.
pub fn script(text: &str) {
    let mut context = Context::default();
    chart::script::read(context.sources.add("input", text.to_owned()), &mut context);
    draw(&context);
}

/// An empty patch changes nothing, and no two documents make a merge panic.
pub fn strategic_merge(text: &str) {
    if let Some([original, patch]) = read_yaml(text, &mut Context::default()).as_deref() {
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

fn draw(context: &Context) {
    for finding in context.findings(Severity::Note) {
        finding.draw(false, crate::catalog::is_known_word);
    }
}
