//! Tells the host why a worker is dying.

use std::{io::Write, sync::OnceLock};

use super::{exit, socket};
use crate::{frames, protocol::FromWorker};

/// Encoded ahead of time: when it is needed, nothing can be allocated.
static OUT_OF_MEMORY: OnceLock<Vec<u8>> = OnceLock::new();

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

pub(crate) fn out_of_memory() -> ! {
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
