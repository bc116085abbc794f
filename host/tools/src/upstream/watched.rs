//! What is the same for every transport: errors that are fit to show, and notice of a changed tool list.

use std::sync::Arc;

use futures::TryFutureExt;
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage, ServerNotification},
    transport::Transport,
};

use super::{failure::Failure, status::Status};

pub(super) struct Watched<T, F> {
    pub inner: T,
    pub explain: F,
    pub status: Arc<Status>,
}

impl<T, F> Transport<RoleClient> for Watched<T, F>
where
    T: Transport<RoleClient> + 'static,
    F: Fn(T::Error) -> Failure + Clone + Send + 'static,
{
    type Error = Failure;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), Failure>> + Send + 'static {
        self.inner.send(message).map_err(self.explain.clone())
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let message = self.inner.receive().await?;
        match &message {
            // Noted here, and not in a handler's own task, so that it is known before the reply that follows it.
            JsonRpcMessage::Notification(sent)
                if matches!(sent.notification, ServerNotification::ToolListChangedNotification(_)) =>
            {
                self.status.note_list_changed();
            }
            // An HTTP server's refusal of the session. It names no request, so that request would wait forever.
            JsonRpcMessage::Error(refusal) if refusal.id.is_none() => {
                self.status.log.record(&refusal.error.message);
                return None;
            }
            _ => {}
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), Failure> {
        self.inner.close().await.map_err(&self.explain)
    }
}
