//! `runnermux render`.

use super::host::kustomize;
use super::inputs::Inputs;
use super::terminal::Outcome;
use crate::base::context::Context;
use crate::pipeline::Loaded;

pub fn run(inputs: Inputs) -> Outcome {
    let inputs = inputs.or_stdin();
    let mut context = Context::default();
    let loaded = inputs.load(&mut context);
    finish(loaded, inputs.strict, context)
}

pub fn finish(mut loaded: Loaded<'_>, strict: bool, mut context: Context) -> Outcome {
    let output =
        loaded.render(&mut context).map(|stream| kustomize::answer(stream).unwrap_or_else(|| stream.write()));
    Outcome::of(&context, strict, output)
}
