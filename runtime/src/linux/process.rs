//! How an engine process is started, named and ended.

use std::{io, path::PathBuf};

use rustix::process::{Signal, set_parent_process_death_signal};

/// The file that is running, even after an upgrade has put another version under its name.
pub(crate) fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// `top` would show a process that was started from [`own_program`] as `exe`.
pub(crate) fn set_name() {
    let _ = rustix::thread::set_name(c"codecell-engine");
}

/// The kernel will kill this process when its parent ends.
pub(crate) fn attach_to_parent() -> io::Result<()> {
    set_name();
    Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
}
