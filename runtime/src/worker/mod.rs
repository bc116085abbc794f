//! The processes at the far end: the template, and the workers that it forks.

mod last_words;
mod template;

use std::{
    io::{BufReader, Write},
    mem::ManuallyDrop,
    os::{fd::FromRawFd, unix::net::UnixStream},
};

pub(crate) use self::last_words::out_of_memory;
use crate::{
    frames,
    isolate::{Isolate, Sink},
    linux,
    protocol::{FromWorker, Setup},
};

/// The first argument with which a [`crate::Pool`] starts its program. That program must then call [`serve`].
pub const ENGINE_ARGUMENT: &str = "__codecell-engine";

/// Room for what V8 and the worker allocate beside the heap, such as the compiler's scratch space.
const MEMORY_SLACK_BYTES: usize = 8 << 20;

/// Touches the pages that every cell needs, while nobody is waiting.
const REHEARSAL: &str = "const value = 6 * 7; return [1, { value }, `${value}`];";

/// The socket to the host is standard input.
fn socket() -> ManuallyDrop<UnixStream> {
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
    if let Err(cause) = prepare().and_then(template::serve) {
        eprintln!("{cause}");
        std::process::exit(1);
    }
    exit()
}

fn prepare() -> Result<(Isolate, Setup), String> {
    let setup: Setup = frames::read(&mut *socket())
        .map_err(|error| format!("this command is for codecell's own use, and got no setup: {error}"))?;
    // SAFETY: the process has one thread, so nothing reads the environment meanwhile.
    unsafe { std::env::set_var("TZ", &setup.time_zone) };
    let mut isolate = Isolate::new(&setup)?;
    // ICU opens files on first use, which a worker may not.
    isolate.rehearse("return new Date().toString();");
    isolate.rehearse(REHEARSAL);
    Ok((isolate, setup))
}

/// Runs one cell in this process, and ends it.
fn run_cell(mut isolate: Isolate, setup: &Setup) -> ! {
    last_words::arm();
    let mut missing_layers = linux::confine(setup.memory_bytes + MEMORY_SLACK_BYTES)
        .unwrap_or_else(|error| last_words::crashed(format!("the worker could not be confined: {error}")));
    isolate.rehearse(REHEARSAL);

    let socket = socket();
    let mut reader = BufReader::new(&*socket);
    while let Ok(message) = frames::read(&mut reader) {
        if !missing_layers.is_empty() {
            to_host()(&frames::encoded(&FromWorker::Unconfined(std::mem::take(&mut missing_layers))));
        }
        if isolate.take_turn(message, to_host) {
            break;
        }
    }
    exit()
}

fn to_host() -> Sink {
    Box::new(|frames| socket().write_all(frames).unwrap_or_else(|_| exit()))
}
