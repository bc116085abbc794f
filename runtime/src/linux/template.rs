//! The template: a process with a ready isolate, which forks a worker for each socket that the host sends it.
//! It never runs a cell.

use std::io;

use super::{
    descriptors::receive_descriptor,
    fork::{Side, fork_worker, prepare_to_fork},
    pages::{release_start_up_pages, with_compact_heap},
    scheduling::{Urgency, set_urgency},
};
use crate::{
    isolate::Isolate,
    protocol::Setup,
    worker::{run_cell, socket},
};

/// Compiles the prelude's paths for requests and results once, for every fork.
const WARM_UP: &str = r#"
    const [tool = () => API.read("a")] = catalog.all();
    for (let n = 0; n < 40; n++) {
      await Promise.all([tool({ n, text: "a" })]);
      json({ n, list: ["a", true, null] });
    }
    await yield_control();
    await new Promise((done) => setTimeout(done, 1));
    return [{ text: "a" }];"#;

/// Returns when the host closes its socket. The workers die with this process.
pub(crate) fn serve_as_template(mut isolate: Isolate, setup: &Setup) -> Result<(), String> {
    let describe = |error: io::Error| format!("the template cannot fork workers: {error}");
    super::process::set_name();
    with_compact_heap(|| {
        isolate.rehearse(WARM_UP);
        isolate.tidy();
        // V8 sweeps and maps pages at the next allocations, which each fork would otherwise do for itself.
        isolate.rehearse("const list = [1, { text: 'a' }]; return [list, `${list.length}`];");
    });
    prepare_to_fork().map_err(describe)?;
    release_start_up_pages();
    set_urgency(rustix::process::getpid(), Urgency::Background);
    while let Some((worker_socket, _)) = receive_descriptor(&*socket()).map_err(describe)? {
        match fork_worker(worker_socket) {
            Ok(Side::Worker) => run_cell(isolate, setup),
            Ok(Side::Template) => {}
            // The host sees that worker's socket close. The cells that are running must not suffer for it.
            Err(error) => eprintln!("{}", describe(error)),
        }
    }
    Ok(())
}
