//! The processes at the far end: a worker, or the template from which workers are forked.

mod eager;
mod last_words;

use std::{
    io::{BufReader, Read, Write},
    mem::ManuallyDrop,
    os::{fd::FromRawFd, unix::net::UnixStream},
};

pub(crate) use self::last_words::{engine_failed, out_of_memory, refusing_if_fatal};
use crate::{
    frames,
    isolate::{Isolate, Sink},
    protocol::{FromWorker, Setup},
    system,
};

/// The first argument with which a [`crate::Pool`] starts its program. That program must then call [`serve`].
pub const ENGINE_ARGUMENT: &str = "__codecell-engine";

// The second argument.
pub(crate) const WORKER_ROLE: &str = "worker";
pub(crate) const TEMPLATE_ROLE: &str = "template";

/// Room for what V8 and the worker allocate beside the heap, such as the compiler's scratch space.
const MEMORY_SLACK_BYTES: usize = 8 << 20;

/// Touches the pages that every cell needs, while nobody is waiting.
/// Only a worker runs it: found in V8's cache, it would not reach the compiler.
const REHEARSAL: &str = "const value = 6 * 7; return [1, { value }, `${value}`];";

/// The socket to the host is standard input.
pub(crate) fn socket() -> ManuallyDrop<UnixStream> {
    // SAFETY: descriptor 0 is open for the life of the process, and `ManuallyDrop` keeps this from closing it.
    ManuallyDrop::new(unsafe { UnixStream::from_raw_fd(libc::STDIN_FILENO) })
}

/// Ends the process without running destructors, which would only tear down a heap that is about to vanish.
pub(crate) fn exit() -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(0) }
}

/// Becomes the engine of the host that started this process. Call it before starting any thread.
pub fn serve() -> ! {
    let outcome = match std::env::args().nth(2).as_deref() {
        Some(TEMPLATE_ROLE) => {
            system::with_compact_heap(prepare).and_then(|(isolate, setup)| system::serve_as_template(isolate, &setup))
        }
        _ => prepare().and_then(|(isolate, setup)| serve_as_worker(isolate, &setup)),
    };
    if let Err(cause) = outcome {
        eprintln!("{cause}");
        std::process::exit(1);
    }
    exit()
}

/// The host sends no cell before the greeting, so a host that died before this process was tied to it leaves none.
fn serve_as_worker(isolate: Isolate, setup: &Setup) -> Result<(), String> {
    system::attach_to_parent()
        .and_then(|()| socket().write_all(&[0]))
        .map_err(|error| format!("the worker cannot attach itself to the host: {error}"))?;
    run_cell(isolate, setup)
}

fn prepare() -> Result<(Isolate, Setup), String> {
    let setup: Setup = frames::read(&mut *socket())
        .map_err(|error| format!("this command is for codecell's own use, and got no setup: {error}"))?;
    // SAFETY: the process has one thread, so nothing reads the environment meanwhile.
    unsafe { std::env::set_var("TZ", &setup.time_zone) };
    let mut isolate = Isolate::new(&setup)?;
    // ICU opens files on first use, which a worker may not.
    isolate.rehearse("return new Date().toString();");
    // So does swc, to find the end of the stack, when it first meets an `if`.
    isolate.rehearse("if (true as boolean) return;");
    Ok((isolate, setup))
}

/// Runs one cell in this process, and ends it.
pub(crate) fn run_cell(mut isolate: Isolate, setup: &Setup) -> ! {
    last_words::arm();
    let mut missing_layers = system::confine(setup.memory_bytes + MEMORY_SLACK_BYTES)
        .unwrap_or_else(|error| last_words::crashed(format!("the worker could not be confined: {error}")));
    isolate.rehearse(REHEARSAL);

    let mut reader = BufReader::new(eager::Reader::default());
    while let Ok(message) = frames::read(&mut reader) {
        if !missing_layers.is_empty() {
            to_host()(&frames::encoded(&FromWorker::Unconfined(std::mem::take(&mut missing_layers))));
        }
        last_words::begin_turn();
        if isolate.take_turn(message, to_host) {
            // The host ends the process once the result is on its way. An exit now would compete with that.
            while socket().read(&mut [0; 1024]).is_ok_and(|count| count > 0) {}
            break;
        }
    }
    exit()
}

fn to_host() -> Sink {
    Box::new(|frames| socket().write_all(frames).unwrap_or_else(|_| exit()))
}
