//! Tells the host why a worker is dying.

use std::{
    io::Write,
    mem, ptr,
    sync::{Mutex, OnceLock},
};

use super::{exit, socket};
use crate::{
    frames,
    protocol::{Ending, Failure, FailureKind, FromWorker, Turn},
};

/// Encoded ahead of time: when it is needed, nothing can be allocated.
static OUT_OF_MEMORY: OnceLock<Vec<u8>> = OnceLock::new();
/// Said in its place during [`refusing_if_fatal`].
static REFUSAL: Mutex<Option<Vec<u8>>> = Mutex::new(None);

pub(super) fn arm() {
    OUT_OF_MEMORY.get_or_init(|| frames::encoded(&FromWorker::OutOfMemory));
    std::panic::set_hook(Box::new(|panic| crashed(panic.to_string())));
    // V8, ICU and Rust all answer a refused or impossibly large allocation with one of these.
    for signal in [libc::SIGABRT, libc::SIGTRAP, libc::SIGILL] {
        // SAFETY: the handler calls only `send` and `_exit`, which are async-signal-safe.
        unsafe { libc::signal(signal, on_abort as *const () as libc::sighandler_t) };
    }
}

extern "C" fn on_abort(_signal: libc::c_int) {
    out_of_memory();
}

/// Runs a parser that checks neither its stack nor its memory. If it exhausts one, the source is refused with `message`.
pub(crate) fn refusing_if_fatal<T>(message: String, parse: impl FnOnce() -> T) -> T {
    let failure = Failure { kind: FailureKind::InvalidInput, from_request: false, message: message.into() };
    let turn = Turn { cancelled: Vec::new(), requests: Vec::new(), ending: Some(Ending::Failed(failure)) };
    let set_refusal = |frame| *REFUSAL.lock().expect("nothing panics while it holds the lock") = frame;
    set_refusal(Some(frames::encoded(&FromWorker::Turn(turn))));
    // SAFETY: all zeros is a valid `sigaction`.
    let (mut action, mut previous): (libc::sigaction, libc::sigaction) = unsafe { mem::zeroed() };
    action.sa_sigaction = on_abort as *const () as libc::sighandler_t;
    // Rust's runtime has set up the other stack.
    action.sa_flags = libc::SA_ONSTACK;
    // SAFETY: both structures are valid, and the handler is the one that `arm` installs.
    unsafe { libc::sigaction(libc::SIGSEGV, &action, &mut previous) };
    let parsed = parse();
    // SAFETY: this puts back what the kernel gave out.
    unsafe { libc::sigaction(libc::SIGSEGV, &previous, ptr::null_mut()) };
    set_refusal(None);
    parsed
}

pub(crate) fn out_of_memory() -> ! {
    if let Ok(refusal) = REFUSAL.try_lock()
        && let Some(frame) = &*refusal
    {
        say(frame);
    }
    match OUT_OF_MEMORY.get() {
        Some(frame) => say(frame),
        None => {
            eprintln!("V8 could not get the memory that it needs to start");
            std::process::exit(1)
        }
    }
}

pub(super) fn crashed(cause: String) -> ! {
    say(&frames::encoded(&FromWorker::Crashed(cause)))
}

fn say(frame: &[u8]) -> ! {
    // If the host has gone, there is nobody to tell.
    let _ = socket().write_all(frame);
    exit()
}
