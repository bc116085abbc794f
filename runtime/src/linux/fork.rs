//! Forking a process that holds V8.

use std::{
    fs, io,
    os::fd::{AsRawFd, OwnedFd},
    ptr,
};

use rustix::{
    mm::{Advice, madvise},
    process::{self, Pid, PidfdFlags, Signal},
};

use super::descriptors::send_descriptor;

pub(crate) enum Side {
    Template,
    Worker,
}

pub(crate) fn prepare_to_fork() -> io::Result<()> {
    let threads = fs::read_dir("/proc/self/task")?.count();
    if threads != 1 {
        return Err(io::Error::other(format!("it has {threads} threads, and only one would survive a fork")));
    }
    super::confinement::prepare()?;
    inherit_all_mappings()?;
    // A failure shows here, with its cause, rather than in each worker.
    process::pidfd_open(process::getpid(), PidfdFlags::empty())?;
    // SAFETY: ignoring a signal installs no handler. The kernel now reaps the workers.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
    Ok(())
}

/// V8 marks its mappings as not to be inherited by a fork.
fn inherit_all_mappings() -> io::Result<()> {
    for line in fs::read_to_string("/proc/self/maps")?.lines() {
        let range = line.split_once(' ').and_then(|(range, _)| range.split_once('-'));
        let address = |hex| usize::from_str_radix(hex, 16).ok();
        let Some((start, end)) = range.and_then(|(start, end)| Some((address(start)?, address(end)?))) else {
            continue;
        };
        // SAFETY: this advice changes no memory. The kernel refuses it for its own pages, which a fork gets anyway.
        let _ = unsafe { madvise(ptr::without_provenance_mut(start), end - start, Advice::LinuxDoFork) };
    }
    Ok(())
}

/// In the new process `socket` is standard input, and has carried a handle on that process to the host.
pub(crate) fn fork_worker(socket: OwnedFd) -> io::Result<Side> {
    let template = process::getpid();
    // SAFETY: `prepare_to_fork` saw that there is one thread, so the child inherits no lock that is held.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            if attach_to_host(socket).is_err() || process::getppid() != Some(template) {
                crate::host_socket::exit();
            }
            Ok(Side::Worker)
        }
        _ => Ok(Side::Template),
    }
}

fn attach_to_host(socket: OwnedFd) -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    rustix::stdio::dup2_stdin(&socket)?;
    send_descriptor(&socket, process::pidfd_open(process::getpid(), PidfdFlags::empty())?)
}

/// The host's handle on a worker, which is not its child. Dropping it kills the worker.
pub(crate) struct ForkedProcess {
    /// A pidfd: unlike the id, it is never reused for another process.
    pub handle: OwnedFd,
}

impl ForkedProcess {
    /// None once it has ended, when the kernel shows -1.
    pub fn pid(&self) -> Option<Pid> {
        let details = fs::read_to_string(format!("/proc/self/fdinfo/{}", self.handle.as_raw_fd())).ok()?;
        let id: u32 = details.lines().find_map(|line| line.strip_prefix("Pid:")?.trim().parse().ok())?;
        Pid::from_raw(id.cast_signed())
    }
}

impl Drop for ForkedProcess {
    fn drop(&mut self) {
        // This fails only if the worker has gone already.
        let _ = process::pidfd_send_signal(&self.handle, Signal::KILL);
    }
}
