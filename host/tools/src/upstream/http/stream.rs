//! An event stream that is opened again where it broke off.

use std::time::Duration;

use reqwest::{Response, StatusCode, header::WWW_AUTHENTICATE};
use tokio::{sync::Notify, time::sleep};

use super::{
    body::{self, Events, is_stream},
    sender::Sender,
    session::Session,
};
use crate::upstream::{error::RequestError, message::Incoming};

const MAX_RESUMPTIONS: u32 = 6;
const FIRST_DELAY: Duration = Duration::from_millis(500);

pub(super) struct MessageStream {
    events: Events,
    last_event_id: Option<String>,
    /// How long the server asks a client to wait before it resumes.
    server_delay: Option<Duration>,
}

impl From<Events> for MessageStream {
    fn from(events: Events) -> Self {
        Self { events, last_event_id: None, server_delay: None }
    }
}

impl MessageStream {
    pub fn new(response: Response) -> Self {
        Events::new(response).into()
    }

    /// Opens the stream on which a server speaks of its own accord, if it has one.
    pub async fn open(sender: &Sender, session: &Session) -> Option<Self> {
        sender.get(session, None).await.ok().filter(is_stream).map(Self::new)
    }

    /// Gives `None` when the present response ends.
    pub async fn next(&mut self) -> Result<Option<Incoming>, RequestError> {
        while let Some(event) = self.events.next().await? {
            self.server_delay = event.retry.map(Duration::from_millis).or(self.server_delay);
            self.last_event_id = event.id.or(self.last_event_id.take());
            if matches!(event.event.as_deref(), None | Some("" | "message"))
                && let Some(message) = event.data.and_then(|data| body::parse(data.into_bytes()))
            {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    pub fn has_event_id(&self) -> bool {
        self.last_event_id.is_some()
    }

    /// Each try that fails asks for a health check, which is how a server that has gone is noticed.
    pub async fn resume(
        &mut self,
        sender: &Sender,
        session: &Session,
        health_check: &Notify,
    ) -> Result<(), RequestError> {
        let mut delay = self.server_delay.unwrap_or(FIRST_DELAY);
        for failures in 1..=MAX_RESUMPTIONS {
            sleep(delay).await;
            match sender.get(session, self.last_event_id.as_deref()).await {
                Ok(response) if is_stream(&response) => {
                    self.events = Events::new(response);
                    return Ok(());
                }
                failed => {
                    health_check.notify_one();
                    if failed.is_ok_and(|response| is_final_refusal(&response)) {
                        break;
                    }
                }
            }
            delay = (FIRST_DELAY * (1 << failures)).max(self.server_delay.unwrap_or_default());
        }
        Err(RequestError::Closed)
    }
}

fn is_final_refusal(response: &Response) -> bool {
    match response.status() {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => response.headers().contains_key(WWW_AUTHENTICATE),
        status => matches!(status, StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED),
    }
}
