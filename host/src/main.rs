fn main() -> std::process::ExitCode {
    codecell::init();
    keep_freed_memory();
    codecell::main()
}

/// By default glibc hands each large buffer back to the kernel, and the next large result faults its pages in again.
/// The engine keeps the default, since what it holds counts against a cell's limit.
fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` takes plain integers, and no other thread exists yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 16 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 16 << 20);
    }
}
