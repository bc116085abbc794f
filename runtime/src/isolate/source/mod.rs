//! From the text that an agent sent to the async function whose body it is, or the reason for refusing it.

mod fence;
mod modules;
mod position;
mod shell;
mod syntax;
mod typescript;

use deno_core::v8;

pub(super) use self::modules::NO_MODULES;
use self::{position::Position, typescript::Unstripped};
use crate::{
    fatal_signals::refuse_if_fatal,
    protocol::{CellFailure, FailureReason},
};

/// js/cell/errors.js knows a cell's frames by this name.
const FILE_NAME: &str = "cell.js";
/// The opening has a line to itself, numbered 0, so that positions are those of the source as it was sent.
const OPENING: &str = "(async () => {\n";
const CLOSING: &str = "\n})";
const TOO_DEEP: &str = "SyntaxError: The source is nested too deeply. Pass large data as a string to JSON.parse.";
const TOO_DEEP_TO_CHECK: &str = "SyntaxError: The source is nested too deeply, or too large, to be checked for import \
                                 and require. Pass large data as a string to JSON.parse.";

#[derive(Debug)]
struct Fault {
    reason: FailureReason,
    message: String,
    position: Position,
}

impl Fault {
    fn stray_brace(position: Position) -> Self {
        let message =
            "SyntaxError: Unexpected token '}'. It closes nothing: remove it, or add the `{` that is missing.";
        Self { reason: FailureReason::SyntaxError, message: message.to_owned(), position }
    }

    /// V8 takes a stray `}` for the end of the wrapper, and so blames whatever follows it.
    fn traced_to_cause(self, source: &str) -> Self {
        match syntax::stray_brace(source) {
            Some(position) if position < self.position => Self::stray_brace(position),
            _ if self.position.is_at('@', source) && self.message.ends_with("unexpected token") => {
                Self { reason: FailureReason::UnsupportedSyntax, message: typescript::DECORATOR.to_owned(), ..self }
            }
            _ => modules::explain(self, source),
        }
    }

    fn describe(&self, source: &str) -> CellFailure {
        // A fault in the closing of the wrapper means that the source ended too soon.
        let (message, Position { line, column }) = if self.position.line > Position::after(source).line {
            let message = "SyntaxError: Unexpected end of input. Check that every bracket and quote is closed once.";
            (message, Position::after(source.trim_end()))
        } else {
            (self.message.as_str(), self.position)
        };
        CellFailure::refusal(self.reason, format!("{message}\n    at {FILE_NAME}:{line}:{column}"))
    }
}

pub(super) fn compile<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    source: &str,
) -> Result<v8::Local<'s, v8::Function>, CellFailure> {
    let source = &*fence::drop(source.trim_start_matches('\u{feff}'))
        .map_err(|refusal| CellFailure::refusal(FailureReason::SyntaxError, refusal))?;
    if let Some(refusal) = shell::refusal(source) {
        return Err(CellFailure::refusal(FailureReason::ShellCommand, refusal));
    }
    let wrapped = wrap(source);
    let (script, wrapped) = match compile_script(scope, &wrapped) {
        Ok(script) => (script, wrapped),
        Err(fault) if fault.reason == FailureReason::SourceTooComplex => return Err(fault.describe(source)),
        Err(fault) => {
            let unread = |why: &str| {
                let message = format!("{} (The source is {why} to be read as TypeScript.)", fault.message);
                modules::explain(Fault { reason: FailureReason::SourceTooComplex, message, ..fault }, source)
                    .describe(source)
            };
            if source.len() > typescript::MAX_BYTES {
                return Err(unread("over 1 MiB, too large"));
            }
            refuse_if_fatal(unread("nested too deeply, or too large,"), || {
                compile_typescript(scope, source, fault).map_err(|fault| fault.traced_to_cause(source).describe(source))
            })?
        }
    };
    let unchecked = || CellFailure::refusal(FailureReason::SourceTooComplex, TOO_DEEP_TO_CHECK);
    if modules::may_access(&wrapped)
        && let Some(fault) = refuse_if_fatal(unchecked(), || modules::find_access(&wrapped))
    {
        return Err(fault.describe(source));
    }
    body_of(scope, script, &wrapped).ok_or_else(|| {
        let describe = |position| Fault::stray_brace(position).describe(source);
        let position = refuse_if_fatal(describe(Position::START), || syntax::stray_brace(source));
        describe(position.unwrap_or(Position::START))
    })
}

/// A saved cell, as a function that takes its input and gives its body. An error names `file`.
pub(super) fn compile_saved<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    file: &str,
    source: &str,
    parameter: &str,
) -> Result<v8::Local<'s, v8::Value>, String> {
    let renamed =
        |failure: CellFailure| failure.message.text.replace(&format!("at {FILE_NAME}:"), &format!("at {file}:"));
    let checked =
        compile(scope, source).map_err(renamed)?.to_string(scope).map(|text| text.to_rust_string_lossy(scope));
    let wrapped = format!("(function ({parameter}) {{ return {} }})", checked.unwrap_or_default());
    let script = compile_named(scope, file, &wrapped).map_err(|fault| renamed(fault.describe(source)))?;
    script.run(scope).ok_or_else(|| format!("{file} cannot be run."))
}

/// The line and column of the innermost of the cell's frames.
pub(super) fn running_position(scope: &v8::PinScope) -> Option<(u32, u32)> {
    const PRELUDE_FRAMES: usize = 16;
    let stack = v8::StackTrace::current_stack_trace(scope, PRELUDE_FRAMES)?;
    let frame = (0..stack.get_frame_count())
        .filter_map(|index| stack.get_frame(scope, index))
        .find(|frame| frame.get_script_name(scope).is_some_and(|name| name.to_rust_string_lossy(scope) == FILE_NAME))?;
    Some((frame.get_line_number() as u32, frame.get_column() as u32))
}

fn wrap(source: &str) -> String {
    format!("{OPENING}{source}{CLOSING}")
}

/// For source that is not JavaScript. If it is not TypeScript either, the reading that got further names the fault.
fn compile_typescript<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    source: &str,
    as_javascript: Fault,
) -> Result<(v8::Local<'s, v8::Script>, String), Fault> {
    // swc does not look for a name that is declared twice, so it gets past one without knowing better.
    let may_be_a_type = !as_javascript.message.ends_with("already been declared");
    match typescript::strip(source) {
        Ok(stripped) => {
            let wrapped = wrap(&stripped);
            Ok((compile_script(scope, &wrapped)?, wrapped))
        }
        Err(Unstripped::Unsupported(fault)) => Err(fault),
        Err(Unstripped::Invalid(Some(fault))) if may_be_a_type && fault.position > as_javascript.position => Err(fault),
        Err(Unstripped::Invalid(_)) => Err(as_javascript),
    }
}

fn compile_script<'s>(scope: &mut v8::PinScope<'s, '_>, wrapped: &str) -> Result<v8::Local<'s, v8::Script>, Fault> {
    compile_named(scope, FILE_NAME, wrapped)
}

fn compile_named<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    file: &str,
    wrapped: &str,
) -> Result<v8::Local<'s, v8::Script>, Fault> {
    let text = v8::String::new(scope, wrapped).expect("the host bounds the source");
    let name = v8::String::new(scope, file).expect("the name is short");
    let origin = v8::ScriptOrigin::new(scope, name.into(), -1, 0, false, 0, None, false, false, false, None);
    v8::tc_scope!(let scope, scope);
    v8::Script::compile(scope, text, Some(&origin)).ok_or_else(|| {
        let message = scope.exception().map(|error| error.to_rust_string_lossy(scope)).unwrap_or_default();
        let position = scope.message().map_or(Position::START, |at| Position {
            line: at.get_line_number(scope).unwrap_or(1).max(1),
            column: at.get_start_column().wrapping_add(1).max(1),
        });
        if message.starts_with("SyntaxError") {
            return Fault { reason: FailureReason::SyntaxError, message, position };
        }
        // The parser's one other complaint is that it ran out of stack.
        Fault { reason: FailureReason::SourceTooComplex, message: TOO_DEEP.to_owned(), position }
    })
}

/// Nothing, if the source closed the wrapper and opened another: the function is then not all of the script.
fn body_of<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    script: v8::Local<'s, v8::Script>,
    wrapped: &str,
) -> Option<v8::Local<'s, v8::Function>> {
    v8::tc_scope!(let scope, scope);
    let function = script.run(scope)?.try_cast::<v8::Function>().ok()?;
    let parentheses = 2;
    let is_whole = function.to_string(scope)?.utf8_length(scope) + parentheses == wrapped.len();
    (function.is_async_function() && is_whole).then_some(function)
}
