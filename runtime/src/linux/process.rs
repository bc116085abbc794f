//! How an engine process is started, named, timed and ended.

use std::{io, path::PathBuf, time::Duration};

use rustix::process::{Pid, Signal, set_parent_process_death_signal};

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

/// The processor time that a process has used.
pub(crate) fn processor_time(pid: Pid) -> Option<Duration> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: each call writes only the local variable that it is given.
    let is_known = unsafe {
        libc::clock_getcpuclockid(pid.as_raw_nonzero().get(), &raw mut clock) == 0
            && libc::clock_gettime(clock, &raw mut time) == 0
    };
    is_known.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}
