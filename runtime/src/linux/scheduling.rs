//! Keeps the start and the end of workers out of the way of cells.

use rustix::process::Pid;

/// Since Linux 6.12, a process that wakes takes the core at once from one that has a longer slice.
const BACKGROUND_SLICE_NS: u64 = 20_000_000;

#[derive(Clone, Copy)]
pub(crate) enum Urgency {
    Usual,
    /// The same share of the processor, so that a busy machine builds up no backlog, but it lets others go first.
    Background,
}

/// Leaves alone a process that the user has given another policy. A refusal costs only time.
pub(crate) fn set_urgency(process: Pid, urgency: Urgency) {
    const SIZE: u32 = size_of::<libc::sched_attr>() as u32;
    let id = process.as_raw_pid();
    // SAFETY: all zeros is a valid `sched_attr`.
    let mut attributes: libc::sched_attr = unsafe { std::mem::zeroed() };
    // SAFETY: the kernel writes at most `SIZE` bytes.
    let is_known = unsafe { libc::syscall(libc::SYS_sched_getattr, id, &raw mut attributes, SIZE, 0) } == 0;
    if !is_known || attributes.sched_policy != libc::SCHED_OTHER as u32 {
        return;
    }
    attributes.sched_runtime = match urgency {
        Urgency::Usual => 0,
        Urgency::Background => BACKGROUND_SLICE_NS,
    };
    // SAFETY: the kernel reads the structure that it has just filled in.
    unsafe { libc::syscall(libc::SYS_sched_setattr, id, &raw const attributes, 0) };
}
