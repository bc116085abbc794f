//! One V8 isolate with the prelude in it, and the turns of the cell that it runs.

mod bridge;
mod clock;
mod hooks;
mod ops;
mod prelude;
mod source;
mod strings;
mod web;

use std::{cell::RefCell, ops::ControlFlow, rc::Rc};

use deno_core::{JsRuntime, OpState, RuntimeOptions, v8};

pub(crate) use self::bridge::Sink;
use self::{bridge::Bridge, hooks::Rejections, prelude::Prelude};
use crate::protocol::{
    CellFailure, CellLimits, Clipped, Ending, FailureKind, FailureReason, Setup, Start, StartMode, ToWorker,
};

// One thread, so that the process can fork. Bytecode compiled in the template is kept for every cell.
// Pauses for garbage collection do not matter to a cell, so incremental marking would only add work.
const V8_FLAGS: &str = "--single-threaded --no-flush-bytecode --no-wasm-async-compilation --no-incremental-marking";
const WARM_UP_REPLY: &str = r#"{"n":1,"text":"a","list":[]}"#;

/// A cell is too short for V8 to grow its heap step by step, collecting at each.
fn heap_flags(memory_bytes: usize) -> String {
    let mib = memory_bytes >> 20;
    if mib < 32 {
        return String::new();
    }
    let (semi_space, old_space) = ((mib / 16).min(8), mib / 2);
    format!(
        "--min-semi-space-size={semi_space} --max-semi-space-size={semi_space} --initial-old-space-size={old_space}"
    )
}

/// The heap that the prelude and the catalog take, which is not charged to the cell.
fn resident_heap_bytes(setup: &Setup) -> usize {
    (4 << 20) + 8 * setup.manifest.len()
}

pub(crate) struct Isolate {
    runtime: JsRuntime,
    platform: v8::SharedRef<v8::Platform>,
    prelude: Prelude,
    state: Rc<RefCell<OpState>>,
    /// The promise of the cell's body.
    body: Option<v8::Global<v8::Promise>>,
    /// The body's value, encoded once: its getters may have effects.
    value: Option<Clipped>,
}

impl Isolate {
    /// Starts V8, which can be done once in a process.
    pub fn new(setup: &Setup) -> Result<Self, String> {
        v8::V8::set_flags_from_string(&format!("{V8_FLAGS} {}", heap_flags(setup.memory_bytes)));
        let platform = v8::new_single_threaded_default_platform(false).make_shared();
        JsRuntime::init_platform(Some(platform.clone()));
        v8::icu::set_default_locale(&setup.locale);

        // The limit covers the young generation too. Otherwise V8 would not collect before the kernel refuses it memory.
        // V8 derives the size of its code range from it, and needs that to be whole pages.
        let heap_bytes = (setup.memory_bytes + resident_heap_bytes(setup)).next_multiple_of(1 << 20);
        let mut runtime = JsRuntime::try_new(RuntimeOptions {
            create_params: Some(v8::CreateParams::default().heap_limits(0, heap_bytes).allow_atomics_wait(false)),
            extensions: vec![ops::codecell::init(), web::codecell_web::init()],
            module_loader: Some(prelude::loader()),
            ..RuntimeOptions::default()
        })
        .map_err(|error| error.to_string())?;
        let prelude = Prelude::install(&mut runtime, &setup.manifest)?;
        hooks::install(runtime.v8_isolate(), prelude.format_stack.clone());
        Ok(Self { state: runtime.op_state(), runtime, platform, prelude, body: None, value: None })
    }

    /// Runs a script of our own as if it were a cell, and answers its requests itself. It must leave no trace in the realm.
    pub fn warm_up(&mut self, source: &str) {
        let limits = CellLimits { max_in_flight: 1, output_bytes: 1024, data_bytes: 1024 };
        let start = Start { source: source.to_owned(), seed: [1; 4], clock: Vec::new(), limits, mode: StartMode::Live };
        let mut ending = self.start(start, Box::new(|_| {}));
        for id in 1.. {
            if ending.is_some() {
                break;
            }
            self.end_turn(None);
            ending = self.deliver(id, WARM_UP_REPLY.to_owned(), None);
        }
        assert!(matches!(ending, Some(Ending::Completed(_))), "a warm-up ended with {ending:?}");
        self.end_turn(ending);
    }

    /// Empties the young generation, which each fork would otherwise copy at its first collection.
    #[cfg(target_os = "linux")]
    pub fn collect_garbage(&mut self) {
        self.runtime.v8_isolate().memory_pressure_notification(v8::MemoryPressureLevel::Critical);
        self.runtime.v8_isolate().memory_pressure_notification(v8::MemoryPressureLevel::None);
    }

    /// Runs the cell until it has nothing left to do, and reports that. Breaks once the cell has ended.
    pub fn take_turn(&mut self, message: ToWorker, sink: impl Fn() -> Sink) -> ControlFlow<()> {
        let mut next = Some(message);
        let ending = loop {
            let ending = match next {
                Some(ToWorker::Start(start)) => self.start(start, sink()),
                Some(ToWorker::Resolve { id, json }) => self.deliver(id, json, None),
                Some(ToWorker::Reject { id, code, message }) => self.deliver(id, message, Some(code)),
                None => break None,
            };
            if ending.is_some() {
                break ending;
            }
            next = self.state.borrow_mut().borrow_mut::<Bridge>().take_deferred();
        };
        let flow = if ending.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        self.end_turn(ending);
        flow
    }

    fn end_turn(&mut self, ending: Option<Ending>) {
        self.state.borrow_mut().borrow_mut::<Bridge>().end_turn(ending);
    }

    fn start(&mut self, start: Start, sink: Sink) -> Option<Ending> {
        let Start { source, seed, clock, limits, mode } = start;
        self.value = None;
        {
            deno_core::scope!(scope, self.runtime);
            // Source that breaks out of its wrapper runs while it is compiled, and must reach nobody.
            self.state.borrow_mut().put(Bridge::new(limits, Vec::new(), Box::new(|_| {})));
            let function = source::compile(scope, &source);
            self.state.borrow_mut().put(Bridge::new(limits, clock, sink));
            let function = match function {
                Ok(function) => function,
                Err(refusal) => return Some(Ending::Failed(refusal)),
            };
            self.state.borrow_mut().borrow_mut::<Bridge>().locates_requests = mode != StartMode::Live;
            if let StartMode::Playback { manifest } = mode
                && manifest.is_some_and(|manifest| !self.prelude.install_catalog(scope, &manifest))
            {
                let refusal = CellFailure::refusal(FailureReason::DamagedCatalog, "The recorded catalog is damaged.");
                return Some(Ending::Failed(refusal));
            }
            self.prelude.seed(scope, seed);
            let promise =
                function.call(scope, v8::undefined(scope).into(), &[]).and_then(|value| value.try_cast().ok());
            let promise: v8::Local<v8::Promise> = promise.expect("an async function returns a promise");
            self.body = Some(v8::Global::new(scope, promise));
        }
        self.run_until_idle()
    }

    fn deliver(&mut self, id: u32, body: String, code: Option<String>) -> Option<Ending> {
        self.state.borrow_mut().borrow_mut::<Bridge>().delivered(id);
        let limits = self.limits();
        {
            deno_core::scope!(scope, self.runtime);
            if let Err(thrown) = self.prelude.deliver(scope, id, body, code) {
                return Some(Ending::Failed(self.prelude.explain(scope, thrown, limits)));
            }
        }
        self.run_until_idle()
    }

    fn limits(&self) -> CellLimits {
        self.state.borrow().borrow::<Bridge>().limits
    }

    fn run_until_idle(&mut self) -> Option<Ending> {
        let limits = self.limits();
        deno_core::scope!(scope, self.runtime);
        let body = v8::Local::new(scope, self.body.as_ref().expect("the cell has started"));
        loop {
            scope.perform_microtask_checkpoint();
            // WebAssembly settles its promises in V8's own tasks.
            if v8::Platform::pump_message_loop(&self.platform, scope, false) {
                continue;
            }
            let thrown = if body.state() == v8::PromiseState::Rejected {
                body.result(scope)
            } else if self.state.borrow().borrow::<Bridge>().has_pending() {
                return None;
            } else if let Some(reason) = Rejections::first_unhandled(scope) {
                reason
            } else if body.state() == v8::PromiseState::Pending {
                let message = "The cell awaits a promise that nothing can settle: no tool call or timer is pending. \
                               Make sure that every `new Promise` is resolved.";
                return Some(Ending::Failed(CellFailure::new(
                    FailureKind::Uncaught,
                    FailureReason::NeverSettles,
                    message,
                )));
            } else if let Some(value) = self.value.take() {
                return Some(Ending::Completed(value));
            } else {
                let returned = body.result(scope);
                match self.prelude.encode_returned(scope, returned, limits) {
                    Ok(value) => {
                        self.value = Some(value);
                        continue;
                    }
                    Err(thrown) => thrown,
                }
            };
            return Some(Ending::Failed(self.prelude.explain(scope, thrown, limits)));
        }
    }
}
