//! The template: a process with a ready isolate, which forks a worker for each socket that the host sends it.
//! It never runs a cell.

use std::io;

use super::{
    descriptors::receive_descriptor,
    fork::{Side, fork_worker, prepare_to_fork},
};
use crate::{
    isolate::Isolate,
    protocol::Setup,
    worker::{run_cell, socket},
};

/// Returns when the host closes its socket. The workers die with this process.
pub(crate) fn serve_as_template(isolate: Isolate, setup: &Setup) -> Result<(), String> {
    let describe = |error: io::Error| format!("the template cannot fork workers: {error}");
    super::process::set_name();
    prepare_to_fork().map_err(describe)?;
    while let Some(worker_socket) = receive_descriptor(&*socket()).map_err(describe)? {
        match fork_worker(worker_socket) {
            Ok(Side::Worker) => run_cell(isolate, setup),
            Ok(Side::Template) => {}
            // The host sees that worker's socket close. The cells that are running must not suffer for it.
            Err(error) => eprintln!("{}", describe(error)),
        }
    }
    Ok(())
}
