//! npx starts codecell through a shell, and signals only that shell. Some shells, such as Debian's, pass nothing on.

use tokio::signal::unix::SignalKind;

/// A process that is to outlive this one must not inherit it.
pub(super) const VARIABLE: &str = "npm_lifecycle_event";

/// The signal that comes when the launcher has ended, if that is npx. It is none that a person sends, so that a signal
/// to the whole process group does not count twice.
pub(super) fn end_of_launcher() -> Option<SignalKind> {
    let is_launched = std::env::var(VARIABLE).is_ok_and(|event| event == "npx")
        && std::env::var("npm_lifecycle_script").is_ok_and(|script| script.trim_matches(['\'', '"']) == "codecell");
    is_launched.then(SignalKind::user_defined2)
}

#[cfg(target_os = "linux")]
pub(super) fn end_with_launcher() {
    use rustix::process::{Signal, set_parent_process_death_signal};
    if let Some(Err(error)) = end_of_launcher().map(|_| set_parent_process_death_signal(Some(Signal::USR2))) {
        tracing::warn!("a signal to npx may not end codecell: {error}");
    }
}
