//! `runnermux render`.

use super::host::kustomize;
use super::inputs::Inputs;
use super::terminal::Outcome;
use crate::base::context::Context;
use crate::pipeline::{Loaded, Purpose};

pub fn run(inputs: Inputs) -> Outcome {
    let strict = inputs.strict;
    let (context, output) = render(inputs);
    Outcome::of(&context, strict, output)
}

pub fn run_as_helm_plugin(inputs: Inputs) -> Outcome {
    let strict = inputs.strict;
    let (context, output) = render(inputs);
    Outcome::for_helm(&context, strict, output)
}

fn render(inputs: Inputs) -> (Context, Option<String>) {
    let mut context = Context::default();
    let inputs = inputs.with_purpose(Purpose::Deploy).or_stdin();
    let output = manifests(inputs.load(&mut context), &mut context);
    (context, output)
}

pub fn finish(loaded: Loaded<'_>, strict: bool, mut context: Context) -> Outcome {
    let output = manifests(loaded, &mut context);
    Outcome::of(&context, strict, output)
}

fn manifests(mut loaded: Loaded<'_>, context: &mut Context) -> Option<String> {
    let output =
        loaded.render(context).map(|stream| kustomize::answer(stream).unwrap_or_else(|| stream.write()));
    // The process is about to end, which frees all of it at once.
    std::mem::forget(loaded);
    output
}
