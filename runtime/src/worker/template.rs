//! The template: a process with a ready isolate, which forks a worker for each socket that the host sends it.
//! It never runs a cell.

use std::io;

use super::run_cell;
use crate::{
    host_socket::socket,
    isolate::Isolate,
    linux::{
        descriptors::receive_descriptor,
        fork::{Side, fork_worker, prepare_to_fork},
        set_name, with_compact_heap,
    },
    protocol::Setup,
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
pub(super) fn serve(mut isolate: Isolate, setup: &Setup) -> Result<(), String> {
    let describe = |error: io::Error| format!("the template cannot fork workers: {error}");
    set_name();
    with_compact_heap(|| {
        isolate.warm_up(WARM_UP);
        isolate.collect_garbage();
        // V8 sweeps and maps pages at the next allocations, which each fork would otherwise do for itself.
        isolate.warm_up("const list = [1, { text: 'a' }]; return [list, `${list.length}`];");
    });
    prepare_to_fork().map_err(describe)?;
    while let Some(worker_socket) = receive_descriptor(&*socket()).map_err(describe)? {
        match fork_worker(worker_socket) {
            Ok(Side::Worker) => run_cell(isolate, setup),
            Ok(Side::Template) => {}
            // The host sees that worker's socket close. The template stays, since running workers would die with it.
            Err(error) => eprintln!("{}", describe(error)),
        }
    }
    Ok(())
}
