//! What a worker gives up before it reads any source.

use std::{fs, io};

use rustix::process::{Resource, Rlimit, setrlimit};

pub(crate) fn confine(memory_bytes: usize) -> io::Result<()> {
    limit(Resource::Core, 0)?;
    // Unlike V8's heap limit, this covers typed arrays. A limit on address space would break V8.
    limit(Resource::Data, data_bytes()? + memory_bytes as u64)?;
    close_all_but_the_socket()
}

fn limit(resource: Resource, value: u64) -> io::Result<()> {
    Ok(setrlimit(resource, Rlimit { current: Some(value), maximum: Some(value) })?)
}

/// The size of the private writable mappings, which is what `RLIMIT_DATA` bounds.
fn data_bytes() -> io::Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kib =
        status.lines().find_map(|line| line.strip_prefix("VmData:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
    kib.map(|kib| kib * 1024).ok_or_else(|| io::Error::other("/proc/self/status has no VmData"))
}

fn close_all_but_the_socket() -> io::Result<()> {
    // SAFETY: nothing in a worker uses a descriptor other than 0 from here on.
    match unsafe { libc::syscall(libc::SYS_close_range, 1, libc::c_uint::MAX, 0) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
