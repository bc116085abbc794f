//! Keeps page tables small: each fork copies them, each worker fills them, and each exit clears them.

use std::{ops::Range, ptr};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

/// V8 asks for each part of its heap at a random address in this range.
const HINTS: Range<usize> = 1 << 32..1 << 46;

/// Runs `start` with the addresses that V8 asks for taken, so that the kernel puts its heap in one place, which is
/// still random. Scattered, each 256 KiB of it would need three page tables of its own.
pub(crate) fn with_compact_heap<T>(start: impl FnOnce() -> T) -> T {
    let (address, flags) = (ptr::without_provenance_mut(HINTS.start), MapFlags::PRIVATE | MapFlags::NORESERVE);
    // SAFETY: without `MAP_FIXED` this replaces nothing. It takes addresses, and no memory.
    let taken = unsafe { mmap_anonymous(address, HINTS.len(), ProtFlags::empty(), flags) };
    let started = start();
    if let Ok(taken) = taken {
        // SAFETY: this is the mapping made above, into which nothing points.
        let _ = unsafe { munmap(taken, HINTS.len()) };
    }
    started
}
