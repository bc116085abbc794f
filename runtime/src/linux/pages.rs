//! Keeps page tables small: each fork copies them, each worker fills them, and each exit clears them.

use std::{ffi::c_void, ops::Range, ptr, slice};

/// V8 asks for each part of its heap at a random address in this range.
const HINTS: Range<usize> = 1 << 32..1 << 46;
const HUGE_PAGE: usize = 2 << 20;
/// Since Linux 6.1. The libc crate has it for glibc only.
const MADV_COLLAPSE: i32 = 25;

/// Runs `start` with the addresses that V8 asks for taken, so that the kernel puts its heap in one place, which is
/// still random. Scattered, each 256 KiB of it would need three page tables of its own.
pub(crate) fn with_compact_heap<T>(start: impl FnOnce() -> T) -> T {
    let (address, flags) =
        (ptr::without_provenance_mut(HINTS.start), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE);
    // SAFETY: without `MAP_FIXED` this replaces nothing. It takes addresses, and no memory.
    let taken = unsafe { libc::mmap(address, HINTS.len(), libc::PROT_NONE, flags, -1, 0) };
    let started = start();
    if taken != libc::MAP_FAILED {
        // SAFETY: this is the mapping made above, into which nothing points.
        unsafe { libc::munmap(taken, HINTS.len()) };
    }
    started
}

/// For a host that has started: has the page cache hold the program's code in huge pages, where the kernel can, so that
/// a worker maps V8 in a few faults. The first call after a boot may read the code from disk.
pub fn settle_pages() {
    for (code, _) in read_only_segments().into_iter().filter(|(_, flags)| flags & libc::PF_X != 0) {
        advise(code, HUGE_PAGE, MADV_COLLAPSE);
    }
    release_start_up_pages();
}

/// Lets go of the code and constants that the process has touched so far, most of which only its start needed.
/// They stay in the page cache, and come back when they are used.
pub(super) fn release_start_up_pages() {
    for (segment, _) in read_only_segments() {
        advise(segment, rustix::param::page_size(), libc::MADV_DONTNEED);
    }
}

/// Covers the whole pages in one of [`read_only_segments`]. A refusal costs only time or memory.
fn advise(segment: Range<usize>, page: usize, advice: i32) {
    let (start, end) = (segment.start.next_multiple_of(page), segment.end / page * page);
    // SAFETY: the loader mapped these pages from a file and nothing writes them, so neither advice changes a byte.
    // That rules out packed executables and text relocations, neither of which cargo produces.
    unsafe { libc::madvise(ptr::without_provenance_mut(start), end.saturating_sub(start), advice) };
}

/// The addresses and the flags of a part of the program, or of a library.
type Segment = (Range<usize>, u32);

fn read_only_segments() -> Vec<Segment> {
    unsafe extern "C" fn collect(object: *mut libc::dl_phdr_info, _size: usize, found: *mut c_void) -> i32 {
        // SAFETY: the loader passes a valid description, and the vector given below.
        let (object, found) = unsafe { (&*object, &mut *found.cast::<Vec<Segment>>()) };
        // SAFETY: `dlpi_phdr` points to `dlpi_phnum` headers.
        for header in unsafe { slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) } {
            if header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W == 0 {
                let start = (object.dlpi_addr + header.p_vaddr) as usize;
                found.push((start..start + header.p_filesz as usize, header.p_flags));
            }
        }
        0
    }
    let mut found = Vec::<Segment>::new();
    // SAFETY: the vector outlives the call, and the callback keeps nothing else.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut found).cast()) };
    found
}
