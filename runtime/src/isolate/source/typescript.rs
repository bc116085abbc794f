//! Overwrites TypeScript's types with spaces, so that the code keeps its lines and columns.

use std::sync::mpsc::{Sender, channel};

use swc_common::{
    BytePos,
    errors::{DiagnosticBuilder, Emitter, Handler},
    sync::Lrc,
};
use swc_ts_fast_strip::{ErrorCode, Options, operate};

use super::{Fault, syntax};
use crate::protocol::FailureReason;

/// swc's tree is charged to the cell's memory.
pub(super) const MAX_BYTES: usize = 1 << 20;

pub(super) const DECORATOR: &str = "SyntaxError: A decorator needs generated code, and a cell's types are only \
                                    stripped. Call the decorating function yourself.";

/// Words of swc's complaint, what it is about, and what to send.
const NEEDS_CODE: [(&str, &str, &str); 4] = [
    ("enum", "A TypeScript enum", "Use an object, such as `const Colour = { Red: 0 } as const`."),
    ("namespace", "A TypeScript namespace with values", "Use an object, or plain declarations."),
    ("parameter property", "A TypeScript parameter property", "Assign it in the constructor: `this.x = x`."),
    ("angle-bracket", "The type assertion `<T>value`", "Write `value as T`."),
];

pub(super) enum Unstripped {
    /// The source is TypeScript, but more than types would have to change.
    Unsupported(Fault),
    /// It is not TypeScript either. There is no fault to tell if it closed its wrapper.
    Invalid(Option<Fault>),
}

pub(super) fn strip(source: &str) -> Result<String, Unstripped> {
    let declaration = syntax::declaration(source);
    let (sender, complaints) = channel();
    let handler = Handler::with_emitter(true, false, Box::new(Collector(sender)));
    let mut options = Options { module: Some(false), ..Options::default() };
    options.parser.decorators = true;
    let error = match operate(&Lrc::default(), &handler, declaration.clone(), options) {
        Ok(output) => return syntax::body(&output.code).map(str::to_owned).ok_or(Unstripped::Invalid(None)),
        Err(error) => error,
    };
    let (at, complaint) = complaints.try_iter().min_by_key(|(at, _)| *at).ok_or(Unstripped::Invalid(None))?;
    let (message, position) = (format!("SyntaxError: {complaint}"), syntax::position(&declaration, at));
    let mut fault = Fault { reason: FailureReason::SyntaxError, message, position };
    if !matches!(error.code, ErrorCode::UnsupportedSyntax) {
        return Err(Unstripped::Invalid(Some(fault)));
    }
    fault.reason = FailureReason::UnsupportedSyntax;
    if let Some((_, what, advice)) = NEEDS_CODE.iter().find(|(words, ..)| complaint.contains(words)) {
        fault.message =
            format!("SyntaxError: {what} needs generated code, and a cell's types are only stripped. {advice}");
    }
    Err(Unstripped::Unsupported(fault))
}

struct Collector(Sender<(BytePos, String)>);

impl Emitter for Collector {
    fn emit(&mut self, diagnostic: &mut DiagnosticBuilder<'_>) {
        if let Some(span) = diagnostic.span.primary_span() {
            self.0.send((span.lo, diagnostic.message())).expect("the receiver outlives the parse");
        }
    }
}
