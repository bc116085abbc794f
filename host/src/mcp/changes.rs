//! The description of `exec` lists the tools, so it changes with them.

use crate::host::Host;

/// This never returns. What `announce` gives is ignored: if the client has gone, its service is ending too.
pub(super) async fn announce_changes<Sent: Future>(host: &Host, announce: impl Fn() -> Sent) {
    let mut changes = host.catalog_changes();
    let mut known = host.generation().await;
    while changes.changed().await.is_ok() {
        let latest = host.generation().await;
        if latest.catalog.manifest() != known.catalog.manifest() {
            announce().await;
        }
        known = latest;
    }
    std::future::pending().await
}
