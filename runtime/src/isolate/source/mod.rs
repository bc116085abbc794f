//! From the text that an agent sent to the async function whose body it is, or the reason for refusing it.

mod modules;
mod shell;
mod syntax;

use deno_core::v8;

pub(super) use self::modules::NO_MODULES;

/// js/cell/errors.js knows a cell's frames by this name.
const FILE_NAME: &str = "cell.js";
/// The opening has a line to itself, numbered 0, so that positions are those of the source as it was sent.
const OPENING: &str = "(async () => {\n";
const CLOSING: &str = "\n})";
const TOO_DEEP: &str = "SyntaxError: The source is nested too deeply. Pass large data as a string to JSON.parse.";
const START: Position = Position { line: 1, column: 1 };

/// One-based, with the column in UTF-16 units, as V8 counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    line: usize,
    column: usize,
}

#[derive(Debug)]
struct Fault {
    message: String,
    position: Position,
}

impl Fault {
    fn stray_brace(position: Position) -> Self {
        let message =
            "SyntaxError: Unexpected token '}'. It closes nothing: remove it, or add the `{` that is missing.";
        Self { message: message.to_owned(), position }
    }

    /// V8 takes a stray `}` for the end of the wrapper, and so blames whatever follows it.
    fn traced_to_cause(self, source: &str) -> Self {
        if self.message == TOO_DEEP {
            return self;
        }
        match syntax::stray_brace(source) {
            Some(position) if position < self.position => Self::stray_brace(position),
            _ => modules::explain(self, source),
        }
    }

    fn describe(&self, source: &str) -> String {
        // A fault in the closing of the wrapper means that the source ended too soon.
        let last_line = source.trim_end().rsplit('\n').next().unwrap_or_default();
        let end =
            Position { line: source.trim_end().split('\n').count(), column: last_line.encode_utf16().count() + 1 };
        let (message, Position { line, column }) = if self.position.line > source.split('\n').count() {
            ("SyntaxError: Unexpected end of input. Check that every bracket and quote is closed once.", end)
        } else {
            (self.message.as_str(), self.position)
        };
        format!("{message}\n    at {FILE_NAME}:{line}:{column}")
    }
}

pub(super) fn compile<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    source: &str,
) -> Result<v8::Local<'s, v8::Function>, String> {
    if let Some(refusal) = shell::refusal(source) {
        return Err(refusal);
    }
    let wrapped = format!("{OPENING}{source}{CLOSING}");
    let script = compile_script(scope, &wrapped).map_err(|fault| fault.traced_to_cause(source).describe(source))?;
    if let Some(fault) = modules::find_access(&wrapped) {
        return Err(fault.describe(source));
    }
    body_of(scope, script, &wrapped)
        .ok_or_else(|| Fault::stray_brace(syntax::stray_brace(source).unwrap_or(START)).describe(source))
}

fn compile_script<'s>(scope: &mut v8::PinScope<'s, '_>, wrapped: &str) -> Result<v8::Local<'s, v8::Script>, Fault> {
    let text = v8::String::new(scope, wrapped).expect("the host bounds the source");
    let name = v8::String::new(scope, FILE_NAME).expect("the name is short");
    let origin = v8::ScriptOrigin::new(scope, name.into(), -1, 0, false, 0, None, false, false, false, None);
    v8::tc_scope!(let scope, scope);
    v8::Script::compile(scope, text, Some(&origin)).ok_or_else(|| {
        let message = scope.exception().map(|error| error.to_rust_string_lossy(scope)).unwrap_or_default();
        let position = scope.message().map_or(START, |at| Position {
            line: at.get_line_number(scope).unwrap_or(1).max(1),
            column: at.get_start_column().wrapping_add(1).max(1),
        });
        // The parser's one other complaint is that it ran out of stack.
        Fault { message: if message.starts_with("SyntaxError") { message } else { TOO_DEEP.to_owned() }, position }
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
