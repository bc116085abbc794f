//! What stands in for `linux` on other Unix systems. Workers are spawned, and the kernel does not confine them.

use std::{io, os::unix::process::parent_id, path::PathBuf, thread, time::Duration};

use rustix::process::{Pid, Resource, Rlimit, setrlimit};

use crate::{host_socket::exit, protocol::SandboxLayer};

const PARENT_CHECK_INTERVAL: Duration = Duration::from_millis(250);

pub(crate) fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// No call that all systems have tells this of another process.
pub(crate) fn processor_time(_pid: Pid) -> Option<Duration> {
    None
}

/// A busy cell never sees its socket close, so a thread watches for the host's end.
pub(crate) fn attach_to_parent() -> io::Result<()> {
    let host = parent_id();
    let watch = move || {
        while parent_id() == host {
            thread::sleep(PARENT_CHECK_INTERVAL);
        }
        exit();
    };
    thread::Builder::new().spawn(watch).map(drop)
}

/// `RLIMIT_DATA` does not cover mappings everywhere, so V8's heap limit is the only bound on memory.
pub(crate) fn confine(_memory_bytes: usize) -> io::Result<Vec<SandboxLayer>> {
    use SandboxLayer::*;
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    Ok(vec![Seccomp, LandlockFiles, LandlockTcp, LandlockScopes])
}
