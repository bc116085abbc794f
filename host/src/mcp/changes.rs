//! The description of `exec` lists the tools, so it changes with them.

use std::sync::atomic::Ordering;

use crate::host::Host;

/// This never returns. What `announce` gives is ignored: if the client has gone, its service is ending too.
pub(super) async fn announce_changes<Sent: Future>(host: &Host, announce: impl Fn() -> Sent) {
    let mut changes = host.tools.upstreams.changes();
    let was_starting = !host.tools.upstreams.have_started();
    let mut known = host.tools.ready().await;
    if was_starting && host.has_listed_early.load(Ordering::Relaxed) {
        announce().await;
    }
    while changes.changed().await.is_ok() {
        let latest = host.tools.ready().await;
        if latest.catalog.manifest() != known.catalog.manifest() {
            announce().await;
        }
        known = latest;
    }
    std::future::pending().await
}
