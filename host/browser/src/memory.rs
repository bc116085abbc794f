//! Gives the memory of a huge page back to the system. glibc would keep it for later use.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

/// A message from the browser of this size leaves many times as much behind.
pub(crate) const LARGE_MESSAGE_BYTES: usize = 1 << 20;
/// Calls in quick succession would only take the memory again.
const QUIET: Duration = Duration::from_secs(1);

static HAS_GARBAGE: AtomicBool = AtomicBool::new(false);
static CALLS_ENDED: AtomicU64 = AtomicU64::new(0);

pub(crate) fn note_garbage() {
    HAS_GARBAGE.store(true, Ordering::Relaxed);
}

/// For the end of each call.
pub(crate) fn release_soon() {
    let count = CALLS_ENDED.fetch_add(1, Ordering::Relaxed) + 1;
    if HAS_GARBAGE.load(Ordering::Relaxed) {
        tokio::spawn(async move {
            tokio::time::sleep(QUIET).await;
            if CALLS_ENDED.load(Ordering::Relaxed) == count && HAS_GARBAGE.swap(false, Ordering::Relaxed) {
                // SAFETY: it takes a plain integer, and locks each arena itself.
                #[cfg(all(target_os = "linux", target_env = "gnu"))]
                tokio::task::spawn_blocking(|| unsafe { libc::malloc_trim(0) });
            }
        });
    }
}
