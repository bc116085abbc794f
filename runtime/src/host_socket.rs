//! An engine process's socket to the host, and its exit. `socket` and `exit` are safe to use in a signal handler.

use std::{
    cell::RefCell,
    io::BufReader,
    mem::ManuallyDrop,
    os::{fd::FromRawFd, unix::net::UnixStream},
};

use rustix::net::{RecvFlags, recv};

use crate::{frames, protocol::ToWorker};

/// The socket to the host is standard input.
pub(crate) fn socket() -> ManuallyDrop<UnixStream> {
    // SAFETY: descriptor 0 is open for the life of the process, and `ManuallyDrop` keeps this from closing it.
    ManuallyDrop::new(unsafe { UnixStream::from_raw_fd(libc::STDIN_FILENO) })
}

/// A worker's next message. The worker ends if the host has gone.
pub(crate) fn receive() -> ToWorker {
    thread_local! {
        static READER: RefCell<BufReader<&'static UnixStream>> = RefCell::new(BufReader::new(&**Box::leak(Box::new(socket()))));
    }
    READER.with_borrow_mut(frames::read).unwrap_or_else(|_| exit())
}

/// Whether a worker's first message has come already.
pub(crate) fn has_message() -> bool {
    recv(&*socket(), &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT).is_ok()
}

/// Ends the process without running destructors, which would only tear down a heap that is about to vanish.
pub(crate) fn exit() -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(0) }
}
