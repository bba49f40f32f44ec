//! Runs one program, and resolves, confines and caches its imports.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rsjsonnet_lang::arena::Arena;
use rsjsonnet_lang::interner::InternedStr;
use rsjsonnet_lang::program::{
    Callbacks, EvalError, EvalStackTraceItem, ImportError, NativeError, Program, Thunk, Value,
};
use rsjsonnet_lang::span::{SpanContextId, SpanId};
use serde_json::Value as Json;

use super::errors;
use super::messages::{Argument, Failure, Frame, Reply, Request};
use crate::base::limits;

const LIBRARY_NAME: &str = "runnermux.libsonnet";
const LIBRARY: &str = include_str!("../../../lib/runnermux.libsonnet");
const MOST_FRAMES: usize = 6;

/// Gives a file's text, or says why not.
pub type Read<'a> = &'a dyn Fn(&Path) -> Result<String, String>;

/// What went wrong, and where, innermost first.
type Fault = (String, Vec<SpanId>);

pub fn evaluate(request: &Request, read: Read<'_>) -> Reply {
    let arena = Arena::new();
    let mut program = Program::new(&arena);
    program.set_max_stack(limits::JSONNET_STACK_FRAMES);
    let mut host = Host { request, read, files: Vec::new(), imported: HashMap::new(), import_fault: None };
    host.run(&mut program).map_err(|fault| host.failure(&program, fault))
}

struct File {
    context: SpanContextId,
    path: PathBuf,
    text: String,
}

struct Host<'a, 'p> {
    request: &'a Request,
    read: Read<'a>,
    files: Vec<File>,
    imported: HashMap<PathBuf, Thunk<'p>>,
    /// The engine's own error for a failed import has no room for the cause.
    import_fault: Option<Fault>,
}

impl<'p> Host<'_, 'p> {
    fn run(&mut self, program: &mut Program<'p>) -> Result<Json, Fault> {
        for (name, thunk) in self.arguments(program, &self.request.variables)? {
            program.add_ext_var(name, &thunk);
        }
        let main = self.load_file(program, &self.request.file)?;
        let mut value = program.eval_value(&main, self).map_err(|error| self.fault(error))?;
        if value.is_function() {
            let objects = self.request.objects.as_ref().map(|objects| to_value(program, objects));
            let positional: Vec<Thunk<'p>> =
                objects.iter().map(|objects| program.value_to_thunk(objects)).collect();
            let named = if objects.is_some() {
                Vec::new()
            } else {
                self.arguments(program, &self.request.arguments)?
            };
            value = program.eval_call(&main, &positional, &named, self).map_err(|error| self.fault(error))?;
        } else if self.request.objects.is_some() {
            return Err(("a patch must be a `function(objects)`".to_owned(), Vec::new()));
        }
        let text = program.manifest_json(&value, false).map_err(|error| self.fault(error))?;
        if text.len() > limits::STREAM_BYTES {
            return Err((
                format!("the result is larger than {} MiB", limits::STREAM_BYTES >> 20),
                Vec::new(),
            ));
        }
        serde_json::from_str(&text).map_err(|_| {
            (format!("the result is nested more than {} levels deep", limits::NESTING), Vec::new())
        })
    }

    /// Of two arguments with one name, the last counts.
    fn arguments(
        &mut self,
        program: &mut Program<'p>,
        arguments: &[Argument],
    ) -> Result<Vec<(InternedStr<'p>, Thunk<'p>)>, Fault> {
        let last: HashMap<&str, &Argument> =
            arguments.iter().map(|argument| (argument.name.as_str(), argument)).collect();
        let thunk = |(name, argument): (&str, &Argument)| {
            let thunk = if argument.is_code {
                self.load(program, Path::new(&format!("<{name}>")), argument.text.clone())?
            } else {
                program.value_to_thunk(&Value::string(&argument.text))
            };
            Ok((program.intern_str(name), thunk))
        };
        last.into_iter().map(thunk).collect()
    }

    fn load(&mut self, program: &mut Program<'p>, path: &Path, text: String) -> Result<Thunk<'p>, Fault> {
        let (context, _) = program.span_manager_mut().insert_source_context(text.len());
        let loaded = program.load_source(context, text.as_bytes(), true, &path.to_string_lossy());
        self.files.push(File { context, path: path.to_owned(), text });
        loaded.map_err(errors::of_loading).map_err(|(message, span)| (message, vec![span]))
    }

    /// One thunk for each file, so that the engine sees a cycle of imports for what it is.
    fn load_file(&mut self, program: &mut Program<'p>, path: &Path) -> Result<Thunk<'p>, Fault> {
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if let Some(thunk) = self.imported.get(&identity) {
            return Ok(thunk.clone());
        }
        let text = self.text(path)?;
        let thunk = self.load(program, path, text)?;
        self.imported.insert(identity, thunk.clone());
        Ok(thunk)
    }

    fn text(&self, path: &Path) -> Result<String, Fault> {
        if path == Path::new(LIBRARY_NAME) {
            Ok(LIBRARY.to_owned())
        } else {
            (self.read)(path).map_err(|cause| (cause, Vec::new()))
        }
    }

    fn resolve(&self, program: &Program<'p>, from: SpanId, name: &str) -> Result<PathBuf, Fault> {
        if name == LIBRARY_NAME {
            return Ok(name.into());
        }
        let (context, ..) = program.span_manager().get_span(from);
        let beside =
            self.files.iter().find(|file| file.context == context).and_then(|file| file.path.parent());
        let directories = beside.into_iter().chain(self.request.search.iter().rev().map(PathBuf::as_path));
        let found = directories
            .map(|directory| directory.join(name))
            .find_map(|path| Some((path.canonicalize().ok()?, path)));
        // A missing file and a forbidden one get the same words, so a program cannot probe the disk.
        let allowed = found.filter(|(real, _)| self.request.roots.iter().any(|root| real.starts_with(root)));
        if allowed.as_ref().is_some_and(|(real, _)| self.request.claims.contains(real)) {
            return Err((
                format!("cannot import `{name}`: it is under `--claims`, so it can only be a claim"),
                Vec::new(),
            ));
        }
        let refusal = || {
            format!(
                "cannot import `{name}`: it is missing, or outside the directories of the `-f` and `-J` paths"
            )
        };
        allowed.map(|(_, path)| path).ok_or_else(|| (refusal(), Vec::new()))
    }

    fn remember<T>(&mut self, result: Result<T, Fault>) -> Result<T, ImportError> {
        result.map_err(|fault| {
            self.import_fault = Some(fault);
            ImportError
        })
    }

    fn fault(&mut self, error: EvalError) -> Fault {
        let (message, spans) = errors::of_evaluating(error);
        match self.import_fault.take() {
            Some((cause, inner)) => (cause, [inner, spans].concat()),
            None => (message, spans),
        }
    }

    fn failure(&self, program: &Program<'p>, (message, spans): Fault) -> Failure {
        let mut failure = Failure { message, ..Failure::default() };
        let mut used: Vec<SpanContextId> = Vec::new();
        for (context, start, end) in spans.into_iter().map(|span| program.span_manager().get_span(span)) {
            // The standard library's frames say nothing that the reader can change.
            let Some(file) = self.files.iter().find(|file| file.context == context) else { continue };
            let index = used.iter().position(|known| *known == context).unwrap_or(used.len());
            let frame = Frame { file: index, start, end };
            if failure.frames.len() < MOST_FRAMES && !failure.frames.contains(&frame) {
                failure.frames.push(frame);
                if index == used.len() {
                    used.push(context);
                    failure.files.push((file.path.to_string_lossy().into_owned(), file.text.clone()));
                }
            }
        }
        failure
    }
}

impl<'p> Callbacks<'p> for Host<'_, 'p> {
    fn import(
        &mut self,
        program: &mut Program<'p>,
        from: SpanId,
        path: &str,
    ) -> Result<Thunk<'p>, ImportError> {
        let thunk = self.resolve(program, from, path).and_then(|path| self.load_file(program, &path));
        self.remember(thunk)
    }

    fn import_str(
        &mut self,
        program: &mut Program<'p>,
        from: SpanId,
        path: &str,
    ) -> Result<String, ImportError> {
        let text = self.resolve(program, from, path).and_then(|path| self.text(&path));
        self.remember(text)
    }

    fn import_bin(
        &mut self,
        program: &mut Program<'p>,
        from: SpanId,
        path: &str,
    ) -> Result<Vec<u8>, ImportError> {
        let read = |path: PathBuf| {
            std::fs::read(&path)
                .map_err(|error| (format!("cannot read {}: {error}", path.display()), Vec::new()))
        };
        let bytes = self.resolve(program, from, path).and_then(read);
        self.remember(bytes)
    }

    /// A trace could print a Secret, so it prints nothing.
    fn trace(&mut self, _: &mut Program<'p>, _: &str, _: &[EvalStackTraceItem]) {}

    fn native_call(
        &mut self,
        _: &mut Program<'p>,
        _: InternedStr<'p>,
        _: &[Value<'p>],
    ) -> Result<Value<'p>, NativeError> {
        Err(NativeError)
    }
}

fn to_value<'p>(program: &mut Program<'p>, json: &Json) -> Value<'p> {
    match json {
        Json::Null => Value::null(),
        Json::Bool(flag) => Value::bool(*flag),
        Json::Number(number) => Value::number(number.as_f64().unwrap_or_default()),
        Json::String(text) => Value::string(text),
        Json::Array(items) => {
            let items: Vec<Value<'p>> = items.iter().map(|item| to_value(program, item)).collect();
            program.make_array(&items)
        }
        Json::Object(map) => {
            let fields: Vec<(InternedStr<'p>, Value<'p>)> =
                map.iter().map(|(key, value)| (program.intern_str(key), to_value(program, value))).collect();
            program.make_object(&fields)
        }
    }
}
