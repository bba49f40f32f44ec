//! The engine's errors, which are bare data, in words.

use rsjsonnet_lang::lexer::LexError as Lex;
use rsjsonnet_lang::parser::{ActualToken, ParseError};
use rsjsonnet_lang::program::{
    AnalyzeError as Analyze, EvalError, EvalErrorKind as Eval, EvalErrorValueType,
    EvalStackTraceItem as Item, LoadError,
};
use rsjsonnet_lang::span::SpanId;

pub fn of_loading(error: LoadError) -> (String, SpanId) {
    let (words, span) = match error {
        LoadError::Lex(Lex::InvalidChar { span, .. } | Lex::InvalidUtf8 { span, .. }) => {
            ("this character cannot stand here".into(), span)
        }
        LoadError::Lex(Lex::UnfinishedMultilineComment { span }) => {
            ("the comment is not closed".into(), span)
        }
        LoadError::Lex(Lex::UnfinishedString { span }) => ("the string is not closed".into(), span),
        LoadError::Lex(
            Lex::LeadingZeroInNumber { span }
            | Lex::MissingFracDigits { span }
            | Lex::MissingExpDigits { span }
            | Lex::MissingDigitAfterUnderscore { span }
            | Lex::ExpOverflow { span },
        ) => ("the number is malformed".into(), span),
        LoadError::Lex(
            Lex::InvalidEscapeInString { span, .. }
            | Lex::IncompleteUnicodeEscape { span }
            | Lex::InvalidUtf16EscapeSequence { span, .. },
        ) => ("the escape is malformed".into(), span),
        LoadError::Lex(
            Lex::MissingLineBreakAfterTextBlockStart { span }
            | Lex::MissingWhitespaceTextBlockStart { span }
            | Lex::InvalidTextBlockTermination { span },
        ) => ("a `|||` block needs indented lines, and then a line `|||`".into(), span),
        LoadError::Parse(ParseError::Expected { span, instead: ActualToken::EndOfFile, .. }) => {
            ("the file ends too soon; a bracket may be open".into(), span)
        }
        LoadError::Parse(ParseError::Expected { span, .. }) => {
            ("this cannot stand here; a comma, bracket or `;` may be missing before it".into(), span)
        }
        LoadError::Analyze(Analyze::UnknownVariable { span, name }) => {
            (format!("no variable is called `{name}`"), span)
        }
        LoadError::Analyze(
            Analyze::SelfOutsideObject { self_span: span }
            | Analyze::SuperOutsideObject { super_span: span }
            | Analyze::DollarOutsideObject { dollar_span: span },
        ) => ("this has a meaning only inside an object".into(), span),
        LoadError::Analyze(
            Analyze::RepeatedLocalName { repeated_span, name, .. }
            | Analyze::RepeatedFieldName { repeated_span, name, .. }
            | Analyze::RepeatedParamName { repeated_span, name, .. },
        ) => (format!("`{name}` is defined twice"), repeated_span),
        LoadError::Analyze(Analyze::PositionalArgAfterNamed { arg_span }) => {
            ("a positional argument follows a named one".into(), arg_span)
        }
        LoadError::Analyze(
            Analyze::TextBlockAsImportPath { span } | Analyze::ComputedImportPath { span },
        ) => ("an import's path must be a plain string".into(), span),
    };
    (format!("invalid Jsonnet: {words}"), span)
}

fn name(of: EvalErrorValueType) -> String {
    format!("{of:?}").to_lowercase()
}

/// The message, and the places that led there, innermost first.
pub fn of_evaluating(error: EvalError) -> (String, Vec<SpanId>) {
    let (message, span): (String, Option<SpanId>) = match error.kind {
        Eval::StackOverflow => ("the recursion does not end, or is too deep".into(), None),
        Eval::InfiniteRecursion => {
            ("a value depends on itself, perhaps through a cycle of imports".into(), None)
        }
        Eval::ExplicitError { span, message } | Eval::AssertFailed { span, message: Some(message) } => {
            (message, Some(span))
        }
        Eval::AssertFailed { span, message: None } => ("an assertion failed".into(), Some(span)),
        // The two values may be a Secret's.
        Eval::AssertEqualFailed { .. } => ("`std.assertEqual` got two different values".into(), None),
        Eval::Other { span, message } => (message, span),
        Eval::UnknownObjectField { span, field_name } => {
            (format!("the object has no field `{field_name}`"), Some(span))
        }
        Eval::RepeatedFieldName { span, name } => {
            (format!("the field `{name}` is defined twice"), Some(span))
        }
        Eval::UnknownExtVar { name } => {
            (format!("the external variable `{name}` is not set; pass `--ext-str {name}=...`"), None)
        }
        Eval::CallParamNotBound { span, param_name } => {
            (format!("the parameter `{param_name}` got no value; a top-level one takes `--tla-str`"), span)
        }
        Eval::UnknownCallParam { span, param_name } => {
            (format!("the function has no parameter `{param_name}`"), span)
        }
        Eval::RepeatedCallParam { span, param_name } => {
            (format!("the parameter `{param_name}` got two values"), span)
        }
        Eval::TooManyCallArgs { span, num_params } => {
            (format!("the function takes only {num_params} arguments"), span)
        }
        Eval::CalleeIsNotFunction { span, got_type } => {
            (format!("a value of type {} cannot be called", name(got_type)), span)
        }
        Eval::ImportFailed { span, path } => (format!("cannot import `{path}`"), Some(span)),
        Eval::NumericIndexOutOfRange { span, index, length } => {
            (format!("index {index} is past the end of {length} items"), Some(span))
        }
        Eval::NumericIndexIsNotValid { span, index } => (format!("{index} is not an index"), Some(span)),
        Eval::FieldOfNonObject { span } => ("only an object has fields".into(), Some(span)),
        Eval::SuperWithoutSuperObject { span } => {
            ("this object extends nothing, so it has no `super`".into(), Some(span))
        }
        Eval::InvalidIndexedType { span, got_type }
        | Eval::InvalidSlicedType { span, got_type }
        | Eval::SliceIndexOrStepIsNotNumber { span, got_type }
        | Eval::StringIndexIsNotNumber { span, got_type }
        | Eval::ArrayIndexIsNotNumber { span, got_type }
        | Eval::ObjectIndexIsNotString { span, got_type }
        | Eval::FieldNameIsNotString { span, got_type }
        | Eval::ForSpecValueIsNotArray { span, got_type }
        | Eval::CondIsNotBool { span, got_type }
        | Eval::InvalidUnaryOpType { span, rhs_type: got_type, .. } => {
            (format!("a value of type {} cannot be used here", name(got_type)), Some(span))
        }
        Eval::InvalidBinaryOpTypes { span, lhs_type, rhs_type, .. } => {
            (format!("the operator does not take {} and {}", name(lhs_type), name(rhs_type)), span)
        }
        Eval::InvalidStdFuncArgType { func_name, arg_index, got_type, .. } => (
            format!("argument {} of `std.{func_name}` cannot be of type {}", arg_index + 1, name(got_type)),
            None,
        ),
        Eval::DivByZero { span } => ("division by zero".into(), span),
        Eval::NumberNotBitwiseSafe { span }
        | Eval::NumberOverflow { span }
        | Eval::NumberNan { span }
        | Eval::ShiftByNegative { span } => ("the number is out of range".into(), span),
        Eval::ManifestFunction => ("the result holds a function".into(), None),
        Eval::NativeCallFailed => ("there are no native functions".into(), None),
        Eval::CompareNullInequality
        | Eval::CompareBooleanInequality
        | Eval::CompareObjectInequality
        | Eval::CompareFunctions
        | Eval::CompareDifferentTypesInequality { .. }
        | Eval::PrimitiveEqualsNonPrimitive { .. } => ("these values cannot be compared".into(), None),
    };
    let trace = error.stack_trace.into_iter().rev().filter_map(|item| match item {
        Item::Expr { span } | Item::Variable { span, .. } | Item::Import { span } => Some(span),
        Item::Call { span, .. } | Item::ArrayItem { span, .. } | Item::ObjectField { span, .. } => span,
        _ => None,
    });
    (message, span.into_iter().chain(trace).collect())
}
