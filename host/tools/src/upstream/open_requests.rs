//! A server's own requests that await codecell's reply, which the server may withdraw.

use std::sync::{Arc, Weak};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::message::RequestId;

/// They may wait for a person.
pub(super) const MAX_OPEN_REQUESTS: usize = 256;

/// It is open until it is dropped.
pub(super) struct OpenRequest {
    pub id: Value,
    /// The request in whose response it came.
    origin: Option<RequestId>,
    pub withdrawn: CancellationToken,
}

#[derive(Default)]
pub(super) struct OpenRequests(Vec<Weak<OpenRequest>>);

impl OpenRequests {
    /// Gives nothing if too many are open.
    pub fn add(&mut self, id: Value, origin: Option<RequestId>) -> Option<Arc<OpenRequest>> {
        self.0.retain(|open| open.strong_count() > 0);
        (self.0.len() < MAX_OPEN_REQUESTS).then(|| {
            let open = Arc::new(OpenRequest { id, origin, withdrawn: CancellationToken::new() });
            self.0.push(Arc::downgrade(&open));
            open
        })
    }

    /// Two sessions may use one id, so a request from the same response goes first.
    pub fn withdraw(&self, id: &Value, origin: Option<RequestId>) {
        let named = self.0.iter().filter_map(Weak::upgrade).filter(|open| open.id == *id);
        if let Some(open) = named.max_by_key(|open| open.origin == origin) {
            open.withdrawn.cancel();
        }
    }
}
