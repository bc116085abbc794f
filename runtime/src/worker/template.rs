//! The template: a process with a ready isolate, which forks a worker for each socket that the host sends it.
//! It never runs a cell.

use std::io;

use super::{run_cell, socket};
use crate::{isolate::Isolate, linux, protocol::Setup};

/// Returns when the host closes its socket. The workers die with this process.
pub(super) fn serve((isolate, setup): (Isolate, Setup)) -> Result<(), String> {
    let describe = |error: io::Error| format!("the template cannot fork workers: {error}");
    linux::prepare_to_fork().map_err(describe)?;
    while let Some(worker_socket) = linux::receive_descriptor(&*socket()).map_err(describe)? {
        match linux::fork_worker(worker_socket) {
            Ok(linux::Side::Worker) => run_cell(isolate, &setup),
            Ok(linux::Side::Template) => {}
            // The host sees that worker's socket close. The cells that are running must not suffer for it.
            Err(error) => eprintln!("{}", describe(error)),
        }
    }
    Ok(())
}
