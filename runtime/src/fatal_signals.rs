//! Tells the host why a worker is dying: a fatal signal, a panic, or a fatal error in V8.

use std::{
    ffi::{c_int, c_void},
    io::{self, Write},
    mem, ptr,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use rustix::{
    mm::{MapFlags, ProtFlags, mmap_anonymous},
    process::getpid,
};

use crate::{
    frames,
    host_socket::{exit, socket},
    protocol::{CellFailure, Ending, FromWorker, Turn},
};

const FATAL_SIGNALS: [(c_int, &str); 6] = [
    (libc::SIGABRT, "SIGABRT"),
    (libc::SIGTRAP, "SIGTRAP"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGFPE, "SIGFPE"),
];

/// Words of the fatal errors with which V8 refuses an impossibly large allocation, in lower case.
const ALLOCATION_ERRORS: [&str; 7] = [
    "out of memory",
    "invalid size",
    "invalid array length",
    "invalid string length",
    "invalid table size",
    "excess zone allocation",
    "could not grow wasm memory",
];

/// With less room than this, `malloc` and V8's heap can no longer grow.
const MIN_FREE_BYTES: usize = 1 << 20;

/// Encoded ahead of time: when one is needed, nothing can be allocated.
struct Frames {
    out_of_memory: Vec<u8>,
    /// One for each of [`FATAL_SIGNALS`].
    signals: [(c_int, Vec<u8>); FATAL_SIGNALS.len()],
}

static FRAMES: OnceLock<Frames> = OnceLock::new();
/// Sent in place of those during [`refuse_if_fatal`].
static REFUSAL: Mutex<Option<Vec<u8>>> = Mutex::new(None);
static HAS_CELL: AtomicBool = AtomicBool::new(false);

pub(crate) fn install() {
    let crash = |name| frames::encoded(&FromWorker::Crashed(format!("its process was ended by the signal {name}")));
    FRAMES.get_or_init(|| Frames {
        out_of_memory: frames::encoded(&FromWorker::OutOfMemory),
        signals: FATAL_SIGNALS.map(|(signal, name)| (signal, crash(name))),
    });
    std::panic::set_hook(Box::new(|panic| crashed(panic.to_string())));
    // SAFETY: all zeros is a valid `sigaction`.
    let mut action: libc::sigaction = unsafe { mem::zeroed() };
    action.sa_sigaction = on_signal as *const () as libc::sighandler_t;
    // The stack may be full. Rust's runtime has set up an alternate stack.
    action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
    for (signal, _) in FATAL_SIGNALS {
        // SAFETY: the structure is valid. The handler makes only plain system calls, and never waits for a lock.
        unsafe { libc::sigaction(signal, &action, ptr::null_mut()) };
    }
}

/// Clears `errno`, so that a crash is not blamed on a failed allocation that the cell survived in an earlier turn.
pub(crate) fn begin_turn() {
    HAS_CELL.store(true, Ordering::Relaxed);
    #[cfg(target_os = "linux")]
    // SAFETY: this is the calling thread's own `errno`.
    unsafe {
        *libc::__errno_location() = 0
    };
    #[cfg(target_os = "macos")]
    // SAFETY: this is the calling thread's own `errno`.
    unsafe {
        *libc::__error() = 0
    };
}

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    let last_error = io::Error::last_os_error().raw_os_error();
    // SAFETY: the kernel passes a valid `info`, which names a sender if its code is not positive.
    let is_from_outside = unsafe { (*info).si_code <= 0 && (*info).si_pid() != getpid().as_raw_pid() };
    if is_from_outside && !HAS_CELL.load(Ordering::Relaxed) {
        // The pool replaces a worker that has gone. A crash report would be blamed on the next cell.
        exit();
    }
    if !is_from_outside {
        // Rust, C++ and V8's allocators abort after a refused allocation, and offer no hook. What they leave is the
        // refusal's ENOMEM, or EBADF from printing it to the closed standard error. V8's checks and panics have hooks.
        let is_abort = matches!(signal, libc::SIGABRT | libc::SIGTRAP | libc::SIGILL);
        if (is_abort && matches!(last_error, Some(libc::ENOMEM | libc::EBADF))) || is_at_memory_limit() {
            out_of_memory();
        }
        refuse_if_parsing();
    }
    match FRAMES.get().and_then(|frames| frames.signals.iter().find(|(other, _)| *other == signal)) {
        Some((_, frame)) => send_and_exit(frame),
        None => exit(),
    }
}

/// For a failed check, or another error that V8 calls fatal. It returns only in a process that runs no cell.
pub(crate) fn engine_failed(message: &str) {
    if FRAMES.get().is_none() {
        return;
    }
    let has =
        |words: &&str| message.as_bytes().windows(words.len()).any(|part| part.eq_ignore_ascii_case(words.as_bytes()));
    if ALLOCATION_ERRORS.iter().any(has) || is_at_memory_limit() {
        out_of_memory();
    }
    crashed(format!("V8 aborted: {message}"))
}

/// Probes for free memory, since some code turns a refused allocation into a failed check or a null dereference.
fn is_at_memory_limit() -> bool {
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: a new mapping at an address of the kernel's choice changes no other. The process ends without using it.
    unsafe { mmap_anonymous(ptr::null_mut(), MIN_FREE_BYTES, access, MapFlags::PRIVATE) }.is_err()
}

/// Runs a parser that checks neither its stack nor its memory. If it exhausts one, the source is refused with `failure`.
pub(crate) fn refuse_if_fatal<T>(failure: CellFailure, parse: impl FnOnce() -> T) -> T {
    let turn = Turn { cancelled: Vec::new(), requests: Vec::new(), ending: Some(Ending::Failed(failure)) };
    let set_refusal = |frame| *REFUSAL.lock().expect("nothing panics while it holds the lock") = frame;
    set_refusal(Some(frames::encoded(&FromWorker::Turn(turn))));
    let parsed = parse();
    set_refusal(None);
    parsed
}

fn refuse_if_parsing() {
    if let Ok(refusal) = REFUSAL.try_lock()
        && let Some(frame) = &*refusal
    {
        send_and_exit(frame);
    }
}

pub(crate) fn out_of_memory() -> ! {
    refuse_if_parsing();
    match FRAMES.get() {
        Some(frames) => send_and_exit(&frames.out_of_memory),
        None => {
            eprintln!("V8 could not get the memory that it needs to start");
            std::process::exit(1)
        }
    }
}

pub(crate) fn crashed(cause: String) -> ! {
    send_and_exit(&frames::encoded(&FromWorker::Crashed(cause)))
}

fn send_and_exit(frame: &[u8]) -> ! {
    // If the host has gone, there is nobody to tell.
    let _ = socket().write_all(frame);
    exit()
}
