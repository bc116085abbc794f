//! An engine process's socket to the host, and its exit. Both are safe to use in a signal handler.

use std::{
    mem::ManuallyDrop,
    os::{fd::FromRawFd, unix::net::UnixStream},
};

/// The socket to the host is standard input.
pub(crate) fn socket() -> ManuallyDrop<UnixStream> {
    // SAFETY: descriptor 0 is open for the life of the process, and `ManuallyDrop` keeps this from closing it.
    ManuallyDrop::new(unsafe { UnixStream::from_raw_fd(libc::STDIN_FILENO) })
}

/// Ends the process without running destructors, which would only tear down a heap that is about to vanish.
pub(crate) fn exit() -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(0) }
}
