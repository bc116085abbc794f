//! The engine's processes: a worker, or the template from which workers are forked.

#[cfg(target_os = "linux")]
mod template;

use std::io::{Read, Write};

use crate::{
    arguments, fatal_signals, frames,
    host_socket::{exit, has_message, receive, socket},
    isolate::{Isolate, Sink},
    protocol::{FromWorker, Setup},
    system,
};

/// Room for what V8 and the worker allocate beside the heap, such as the compiler's scratch space.
const MEMORY_SLACK_BYTES: usize = 8 << 20;

/// A small typical cell, which faults in the pages that most cells need before one is waiting.
/// The template must not run this text: a worker would find it in V8's compilation cache, and leave the compiler cold.
const WARM_UP_CELL: &str = r#"
    const file = await API.read("a");
    const rows = [{ id: 1, file }].filter((row) => row.id > 0);
    return { count: rows.length, names: rows.map((row) => `row ${row.id}`) };"#;

/// Becomes the engine of the host that started this process. Call it before starting any thread.
pub fn serve() -> ! {
    let role = std::env::args().nth(2);
    if role.is_some() {
        check_version(std::env::args().nth(3).as_deref().unwrap_or("unknown"));
    }
    let outcome = match role.as_deref() {
        #[cfg(target_os = "linux")]
        Some(arguments::TEMPLATE_ROLE) => {
            system::with_compact_heap(prepare).and_then(|(isolate, setup)| template::serve(isolate, &setup))
        }
        _ => prepare().and_then(|(isolate, setup)| serve_as_worker(isolate, &setup)),
    };
    if let Err(cause) = outcome {
        eprintln!("{cause}");
        std::process::exit(1);
    }
    exit()
}

fn check_version(host: &str) {
    let engine = arguments::version();
    if host != engine {
        eprintln!(
            "its version is {engine}, and the host's is {host}. Use a codecell binary of the host's version as the \
             engine, or call `codecell::init()` first in `main` and name no engine."
        );
        std::process::exit(arguments::VERSION_MISMATCH_STATUS);
    }
}

/// If the host died before this process was attached to it, the greeting fails, so no worker is left behind.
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
    isolate.warm_up("return new Date().toString();");
    // So does swc, to find the end of the stack, when it first meets an `if`.
    isolate.warm_up("if (true as boolean) return;");
    Ok((isolate, setup))
}

/// Runs one cell in this process, and ends it.
fn run_cell(mut isolate: Isolate, setup: &Setup) -> ! {
    fatal_signals::install();
    let mut missing_layers = system::confine(setup.memory_bytes + MEMORY_SLACK_BYTES)
        .unwrap_or_else(|error| fatal_signals::crashed(format!("the worker could not be confined: {error}")));
    if !has_message() {
        isolate.warm_up(WARM_UP_CELL);
    }

    loop {
        let message = receive();
        if !missing_layers.is_empty() {
            to_host()(&frames::encoded(&FromWorker::Unconfined(std::mem::take(&mut missing_layers))));
        }
        fatal_signals::begin_turn();
        if isolate.take_turn(message, to_host).is_break() {
            // Wait to be killed: exiting now would take processor time while the host sends the result.
            while socket().read(&mut [0; 1024]).is_ok_and(|count| count > 0) {}
            exit();
        }
    }
}

fn to_host() -> Sink {
    Box::new(|frames| socket().write_all(frames).unwrap_or_else(|_| exit()))
}
