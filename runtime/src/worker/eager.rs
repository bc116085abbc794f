//! Reads the host's socket, polling for a moment before it sleeps: waking a core costs more than a quick tool's call.

use std::{
    io::{self, Read},
    time::{Duration, Instant},
};

use rustix::{
    io::Errno,
    net::{RecvFlags, recv},
};

use crate::host_socket::socket;

const POLL_FOR: Duration = Duration::from_micros(300);
/// After this many slow replies in a row, the worker polls no more until one is quick again.
const MAX_MISSES: u32 = 3;

#[derive(Default)]
pub(super) struct Reader {
    /// Absent until the cell has come.
    misses: Option<u32>,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = Instant::now();
        let count = loop {
            if self.misses.is_none_or(|misses| misses >= MAX_MISSES) || start.elapsed() > POLL_FOR {
                break socket().read(buffer)?;
            }
            match recv(&*socket(), &mut *buffer, RecvFlags::DONTWAIT) {
                Err(Errno::AGAIN) => std::thread::yield_now(),
                received => break received?.0,
            }
        };
        let was_slow = start.elapsed() > POLL_FOR;
        self.misses = Some(self.misses.filter(|_| was_slow).map_or(0, |misses| misses.saturating_add(1)));
        Ok(count)
    }
}
