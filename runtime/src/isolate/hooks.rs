//! The callbacks by which V8 asks the embedder, in place of deno_core's.

use std::ffi::c_char;

use deno_core::v8;

pub(super) fn install(isolate: &mut v8::Isolate, format_stack: v8::Global<v8::Function>) {
    isolate.set_slot(StackFormatter(format_stack));
    isolate.set_slot(Rejections::default());
    isolate.set_prepare_stack_trace_callback(prepare_stack_trace);
    isolate.set_promise_reject_callback(on_rejection);
    isolate.set_host_import_module_dynamically_callback(refuse_import);
    isolate.set_host_import_module_with_phase_dynamically_callback(refuse_import_with_phase);
    isolate.set_oom_error_handler(on_out_of_memory);
    v8::V8::set_fatal_error_handler(on_fatal_error);
    isolate.set_capture_stack_trace_for_uncaught_exceptions(false, 0);
}

struct StackFormatter(v8::Global<v8::Function>);

fn prepare_stack_trace<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    error: v8::Local<'s, v8::Value>,
    sites: v8::Local<'s, v8::Array>,
) -> v8::Local<'s, v8::Value> {
    let format = v8::Local::new(scope, &scope.get_slot::<StackFormatter>().expect("set with this callback").0);
    let undefined = v8::undefined(scope).into();
    v8::tc_scope!(let scope, scope);
    // The call fails when the stack is nearly full.
    format.call(scope, undefined, &[error, sites.into()]).unwrap_or(undefined)
}

/// Promises that were rejected with no handler, oldest first. One may get a handler until the cell ends.
#[derive(Default)]
pub(super) struct Rejections(Vec<v8::Global<v8::Promise>>);

impl Rejections {
    pub fn first_unhandled<'s>(scope: &mut v8::PinScope<'s, '_>) -> Option<v8::Local<'s, v8::Value>> {
        let promises = &scope.get_slot::<Self>()?.0;
        let promise =
            promises.iter().map(|promise| v8::Local::new(scope, promise)).find(|promise| !promise.has_handler())?;
        Some(promise.result(scope))
    }
}

extern "C" fn on_rejection(message: v8::PromiseRejectMessage) {
    if message.get_event() != v8::PromiseRejectEvent::PromiseRejectWithNoHandler {
        return;
    }
    // SAFETY: V8 calls this on the thread of the isolate, in the context of the promise, with no scope of ours in use.
    v8::callback_scope!(unsafe scope, &message);
    let Some(Rejections(mut promises)) = scope.remove_slot() else { return };
    // Sweeping only when the list is full keeps a loop of caught rejections linear, and lets them be collected.
    if promises.len() == promises.capacity() {
        promises.retain(|promise| !promise.open(scope).has_handler());
        promises.reserve(promises.len());
    }
    promises.push(v8::Global::new(scope, message.get_promise()));
    scope.set_slot(Rejections(promises));
}

/// Source with `import()` is refused before it runs, so this is reached only through `eval`.
fn refuse_import<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    _options: v8::Local<'s, v8::Data>,
    _referrer: v8::Local<'s, v8::Value>,
    _specifier: v8::Local<'s, v8::String>,
    _attributes: v8::Local<'s, v8::FixedArray>,
) -> Option<v8::Local<'s, v8::Promise>> {
    let error = v8::Exception::type_error(scope, v8::String::new(scope, super::source::NO_MODULES)?);
    scope.throw_exception(error);
    None
}

fn refuse_import_with_phase<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    options: v8::Local<'s, v8::Data>,
    referrer: v8::Local<'s, v8::Value>,
    specifier: v8::Local<'s, v8::String>,
    _phase: v8::ModuleImportPhase,
    attributes: v8::Local<'s, v8::FixedArray>,
) -> Option<v8::Local<'s, v8::Promise>> {
    refuse_import(scope, options, referrer, specifier, attributes)
}

fn on_fatal_error(_file: &str, _line: i32, message: &str) {
    crate::fatal_signals::engine_failed(message);
}

extern "C" fn on_out_of_memory(_location: *const c_char, _details: &v8::OomDetails) {
    crate::fatal_signals::out_of_memory();
}
