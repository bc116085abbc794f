//! Keeps page tables small: each fork copies them, each worker fills them, and each exit clears them.

use std::{ffi::c_void, ops::Range, ptr, slice};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

/// V8 asks for each part of its heap at a random address in this range.
const HINTS: Range<usize> = 1 << 32..1 << 46;
const HUGE_PAGE: usize = 2 << 20;
/// Since Linux 6.1. rustix lacks it, and the libc crate has it for glibc only.
const MADV_COLLAPSE: i32 = 25;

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

/// For a host that has started: has the page cache hold the program's code in huge pages, where the kernel can, so that
/// a worker maps V8 in a few faults. The first call after a boot may read the code from disk.
pub fn request_huge_pages() {
    for code in code_segments() {
        let (start, end) = (code.start.next_multiple_of(HUGE_PAGE), code.end / HUGE_PAGE * HUGE_PAGE);
        // SAFETY: this advice changes no byte of whatever is mapped there. A refusal costs only time.
        unsafe { libc::madvise(ptr::without_provenance_mut(start), end.saturating_sub(start), MADV_COLLAPSE) };
    }
}

/// The addresses of the program's code, or of a library's.
type Segment = Range<usize>;

fn code_segments() -> Vec<Segment> {
    unsafe extern "C" fn collect(object: *mut libc::dl_phdr_info, _size: usize, found: *mut c_void) -> i32 {
        // SAFETY: the loader passes a valid description, and the vector given below.
        let (object, found) = unsafe { (&*object, &mut *found.cast::<Vec<Segment>>()) };
        // SAFETY: `dlpi_phdr` points to `dlpi_phnum` headers.
        for header in unsafe { slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) } {
            if header.p_type == libc::PT_LOAD && header.p_flags & (libc::PF_X | libc::PF_W) == libc::PF_X {
                let start = (object.dlpi_addr + header.p_vaddr) as usize;
                found.push(start..start + header.p_filesz as usize);
            }
        }
        0
    }
    let mut found = Vec::<Segment>::new();
    // SAFETY: the vector outlives the call, and the callback keeps nothing else.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut found).cast()) };
    found
}
