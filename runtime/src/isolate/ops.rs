//! The native functions of the prelude. js/cell/protocol.d.ts declares them.

use deno_core::{OpState, op2, v8};
use serde::{Deserialize, Serialize};

use super::{
    bridge::{Bridge, RequestError},
    source,
    strings::clip,
};
use crate::{
    host_socket,
    protocol::{CellFailure, Clipped, FailureKind, FailureReason, Method, ToWorker},
};

deno_core::extension!(
    codecell,
    ops = [op_request, op_await_reply, op_cancel, op_output, op_abandon, op_now, op_decode_utf8, op_compile_saved]
);

#[derive(Serialize)]
#[serde(untagged)]
enum Sent {
    Id(u32),
    Refused(RequestError),
}

#[op2]
#[serde]
fn op_request(
    scope: &mut v8::PinScope,
    state: &mut OpState,
    #[serde] method: Method,
    payload: v8::Local<v8::String>,
) -> Sent {
    let bridge = state.borrow_mut::<Bridge>();
    let position = bridge.locates_requests.then(|| source::running_position(scope)).flatten();
    let copy = || payload.to_rust_string_lossy(scope);
    bridge.request(method, position, payload.utf8_length(scope), copy).map_or_else(Sent::Refused, Sent::Id)
}

#[derive(Serialize)]
struct Replied {
    body: String,
    code: Option<String>,
}

/// For the few values that Playwright gives without a promise.
#[op2]
#[serde]
fn op_await_reply(state: &mut OpState, id: u32) -> Replied {
    match state.borrow_mut::<Bridge>().await_reply(id, host_socket::receive) {
        ToWorker::Resolve { json, .. } => Replied { body: json, code: None },
        ToWorker::Reject { code, message, .. } => Replied { body: message, code: Some(code) },
        ToWorker::Start(_) => unreachable!("a start answers no request"),
    }
}

#[op2(fast)]
fn op_cancel(state: &mut OpState, id: u32) {
    state.borrow_mut::<Bridge>().cancel(id);
}

#[op2(nofast)]
fn op_output(scope: &mut v8::PinScope, state: &mut OpState, item: v8::Local<v8::String>) {
    let bridge = state.borrow_mut::<Bridge>();
    bridge.output(clip(scope, item, bridge.output_room()));
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Abandoned {
    kind: FailureKind,
    reason: FailureReason,
    from_request: bool,
    message: String,
}

#[op2]
fn op_abandon(state: &mut OpState, #[serde] failure: Abandoned) {
    let Abandoned { kind, reason, from_request, mut message } = failure;
    let bridge = state.borrow_mut::<Bridge>();
    let total_bytes = message.len();
    message.truncate(message.floor_char_boundary(bridge.limits.output_bytes));
    bridge.abandon(CellFailure { kind, reason, from_request, message: Clipped { text: message, total_bytes } });
    host_socket::exit();
}

/// Gives a function, or else the message of the fault.
#[op2(reentrant)]
fn op_compile_saved<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    #[string] file: &str,
    #[string] text: &str,
    #[string] parameter: &str,
) -> v8::Local<'s, v8::Value> {
    source::compile_saved(scope, file, text, parameter)
        .unwrap_or_else(|fault| v8::String::new(scope, &fault).expect("a message is short").into())
}

#[op2(fast)]
fn op_now(state: &mut OpState) -> f64 {
    state.borrow_mut::<Bridge>().now() as f64
}

#[derive(Serialize)]
struct Decoded {
    text: String,
    read: usize,
}

/// With `stream`, an unfinished character at the end is left unread. With `fatal`, bad bytes give nothing.
#[op2]
#[serde]
fn op_decode_utf8(#[buffer] bytes: &[u8], fatal: bool, stream: bool) -> Option<Decoded> {
    let tail = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let unfinished = stream && str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
    let read = bytes.len() - if unfinished { tail.len() } else { 0 };
    let bytes = &bytes[..read];
    let text = if fatal { str::from_utf8(bytes).ok()?.to_owned() } else { String::from_utf8_lossy(bytes).into_owned() };
    Some(Decoded { text, read })
}
