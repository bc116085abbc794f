//! The DevTools router: it pairs replies with commands, hands events to one listener, and knows nothing of pages.

pub(crate) mod pipe;
mod target_info;
#[cfg(test)]
mod tests;
pub(crate) mod websocket;

use std::collections::HashMap;
use std::marker::PhantomData;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};

use chromiumoxide::Command;
use futures::{Sink, SinkExt, Stream, StreamExt};
use parking_lot::Mutex;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};

use crate::error::{Error, Result};
use crate::{delivery, memory};
use codecell_js::strings::repair_surrogates;
pub(crate) use target_info::TargetInfo;

/// The most commands that may be unwritten, and the most that may be unanswered.
const MAX_COMMANDS: usize = 8192;
/// Chromium drops the connection when a command is over 100 MB.
const MAX_COMMAND_BYTES: usize = 64 << 20;
const SESSION_NOT_FOUND: i64 = -32001;

/// One message from a transport.
pub(crate) enum Incoming {
    Whole(Vec<u8>),
    /// The start of a message that was over the transport's limit.
    Oversized(Vec<u8>),
}

pub(crate) struct Event<'a> {
    pub session: Option<&'a str>,
    pub method: &'a str,
    params: &'a RawValue,
}

impl Event<'_> {
    pub fn params<T: DeserializeOwned>(&self) -> Option<T> {
        parse(self.params).inspect_err(|error| tracing::debug!(self.method, %error, "skipped an event")).ok()
    }
}

/// Runs on the reading task, so it has seen every event that precedes a reply before the reply's caller wakes.
pub(crate) trait Listener: Send + Sync + 'static {
    fn event(&self, event: &Event<'_>);
    fn disconnected(&self, cause: &Error);
}

type OnReply = Box<dyn FnOnce(Result<&RawValue>) + Send>;

struct Pending {
    session: Option<Arc<str>>,
    method: chromiumoxide::types::MethodId,
    on_reply: OnReply,
}

struct Router {
    next_id: AtomicU32,
    outgoing: mpsc::Sender<Vec<u8>>,
    /// The unanswered commands, or why the connection ended.
    pending: Mutex<Result<HashMap<u32, Pending>>>,
}

/// The browser itself, or one target in it. The connection lasts as long as any of its sessions.
#[derive(Clone)]
pub(crate) struct Session {
    router: Arc<Router>,
    id: Option<Arc<str>>,
}

impl PartialEq for Session {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Session {
    /// Starts routing over a transport, and returns the browser's own session.
    pub fn connect(
        incoming: impl Stream<Item = Incoming> + Send + 'static,
        sink: impl Sink<Vec<u8>> + Send + 'static,
        listener: Weak<impl Listener>,
    ) -> Self {
        let (outgoing, mut queue) = mpsc::channel(MAX_COMMANDS);
        let router = Arc::new(Router { next_id: AtomicU32::new(1), outgoing, pending: Mutex::new(Ok(HashMap::new())) });
        let weak = Arc::downgrade(&router);
        tokio::spawn(async move {
            let write = async {
                // `send_all` flushes when the queue runs dry, so commands sent together share one write.
                let mut commands = futures::stream::poll_fn(|cx| queue.poll_recv(cx)).map(Ok);
                let _ = pin!(sink).send_all(&mut commands).await;
            };
            let read = async {
                let mut incoming = pin!(incoming);
                while let (Some(message), Some(router)) = (incoming.next().await, weak.upgrade()) {
                    router.receive(message, &listener);
                }
            };
            tokio::select! { () = write => {}, () = read => {} }
            let cause = Error::new(
                "The browser has exited, or the connection to it has ended. Use `tabs` to see what is left, or `open` a page.",
            );
            if let Some(router) = weak.upgrade() {
                let unanswered = std::mem::replace(&mut *router.pending.lock(), Err(cause.clone()));
                unanswered.into_iter().flatten().for_each(|(_, command)| (command.on_reply)(Err(cause.clone())));
            }
            if let Some(listener) = listener.upgrade() {
                listener.disconnected(&cause);
            }
        });
        Self { router, id: None }
    }

    /// Another session on the same connection.
    pub fn sibling(&self, id: &str) -> Self {
        Self { router: self.router.clone(), id: Some(id.into()) }
    }

    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    pub fn is_connected(&self) -> bool {
        self.router.pending.lock().is_ok()
    }

    /// Sends a command now, not when the reply is first polled: commands go out in the order of these calls.
    pub fn send<T: DeserializeOwned>(&self, command: impl Command) -> Reply<T> {
        let (sender, receiver) = oneshot::channel();
        let id = self.request(command, |result| drop(sender.send(result.map(RawValue::to_owned))));
        Reply { router: self.router.clone(), id, receiver, result: PhantomData }
    }

    /// `send`, for a command whose reply says only that it is done.
    pub fn run(&self, command: impl Command) -> Reply<IgnoredAny> {
        self.send(command)
    }

    /// Sends a command whose outcome does not matter.
    pub fn post(&self, command: impl Command) {
        drop(self.run(command));
    }

    /// Sends a command whose reply is handled in its place among the events, whether or not a caller still waits.
    pub fn send_then<T: DeserializeOwned>(&self, command: impl Command, then: impl FnOnce(Result<T>) + Send + 'static) {
        self.request(command, |result| then(result.and_then(parse)));
    }

    /// Fails this session's unanswered commands, since Chromium answers none for a target that is gone.
    pub fn abandon(&self, cause: &Error) {
        let abandoned: Vec<_> = match &mut *self.router.pending.lock() {
            Ok(pending) => pending.extract_if(|_, command| command.session == self.id).collect(),
            Err(_) => return,
        };
        abandoned.into_iter().for_each(|(_, command)| (command.on_reply)(Err(cause.clone())));
    }

    fn request<C: Command>(&self, params: C, on_reply: impl FnOnce(Result<&RawValue>) + Send + 'static) -> u32 {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Outgoing<'a, C> {
            id: u32,
            method: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            session_id: Option<&'a str>,
            params: C,
        }
        // Chromium takes ids up to i32::MAX.
        let id = self.router.next_id.fetch_add(1, Ordering::Relaxed) & (u32::MAX >> 1);
        let method = params.identifier();
        tracing::trace!(id, %method, session = self.id(), "command");
        let bytes = serde_json::to_vec(&Outgoing { id, method: &method, session_id: self.id(), params })
            .expect("generated command types serialise to JSON");
        let mut on_reply = Some(Box::new(on_reply) as OnReply);
        let queued = delivery::admit(&method, || match &mut *self.router.pending.lock() {
            Err(cause) => Err(cause.clone()),
            Ok(_) if bytes.len() > MAX_COMMAND_BYTES => {
                Err(Error::new(format!("The input is over {} MiB. Send it in parts.", MAX_COMMAND_BYTES >> 20)))
            }
            Ok(pending) => {
                if pending.len() >= MAX_COMMANDS || self.router.outgoing.try_send(bytes).is_err() {
                    return Err(Error::new(
                        "The browser is not keeping up with its commands. Make fewer calls at once.",
                    ));
                }
                let (session, method) = (self.id.clone(), method.clone());
                pending.extend(on_reply.take().map(|on_reply| (id, Pending { session, method, on_reply })));
                Ok(())
            }
        });
        if let (Err(refusal), Some(on_reply)) = (queued, on_reply) {
            on_reply(Err(refusal));
        }
        id
    }
}

impl Router {
    fn take(&self, id: u32) -> Option<Pending> {
        self.pending.lock().as_mut().ok()?.remove(&id)
    }

    fn receive(&self, message: Incoming, listener: &Weak<impl Listener>) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Envelope<'a> {
            id: Option<u32>,
            session_id: Option<&'a str>,
            method: Option<&'a str>,
            #[serde(borrow, alias = "params")]
            result: Option<&'a RawValue>,
            error: Option<ProtocolError>,
        }
        #[derive(Deserialize, Default)]
        #[serde(default)]
        struct ProtocolError {
            code: i64,
            message: String,
        }
        let mut bytes = match message {
            Incoming::Whole(bytes) => bytes,
            Incoming::Oversized(start) => return self.fail_unread(&start, "is too large. Ask for less of the page"),
        };
        if bytes.len() > memory::LARGE_MESSAGE_BYTES {
            memory::note_garbage();
        }
        repair_surrogates(&mut bytes);
        let Ok(envelope) = serde_json::from_slice::<Envelope>(&bytes) else {
            return self.fail_unread(&bytes, "is not valid JSON. Try again");
        };
        let body = envelope.result.unwrap_or(RawValue::NULL);
        if let Some(command) = envelope.id.and_then(|id| self.take(id)) {
            tracing::trace!(id = envelope.id, "reply");
            (command.on_reply)(match envelope.error {
                None => Ok(body),
                Some(refusal) if refusal.code == SESSION_NOT_FOUND => Err(Error::document_gone()),
                Some(refusal) => Err(Error::refused(&command.method, &refusal.message)),
            });
        } else if let (Some(method), Some(listener)) = (envelope.method, listener.upgrade()) {
            // The parameters stay out of the log: they hold cookies and what pages say.
            tracing::trace!(method, session = envelope.session_id, "event");
            listener.event(&Event { session: envelope.session_id, method, params: body });
        }
    }

    /// Fails the one command that an unreadable message answers. Chromium writes a reply's id first.
    fn fail_unread(&self, start: &[u8], problem: &str) {
        let digits = start.strip_prefix(br#"{"id":"#).and_then(|rest| rest.split(|b| !b.is_ascii_digit()).next());
        if let Some(command) = digits.and_then(|digits| self.take(str::from_utf8(digits).ok()?.parse().ok()?)) {
            (command.on_reply)(Err(Error::new(format!("The browser's reply to {} {problem}.", command.method))));
        }
    }
}

fn parse<T: DeserializeOwned>(json: &RawValue) -> Result<T> {
    serde_json::from_str(json.get()).map_err(|error| {
        Error::new(format!("The browser's reply could not be read ({error}). Check that it is a current Chromium."))
    })
}

/// The answer to a command that has been sent. Dropping it forgets the command.
#[must_use]
/// A command of a domain that is newer than the generated types.
pub(crate) struct Untyped(pub &'static str, pub serde_json::Value);

impl Serialize for Untyped {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.1.serialize(serializer)
    }
}

impl chromiumoxide::Method for Untyped {
    fn identifier(&self) -> chromiumoxide::types::MethodId {
        self.0.into()
    }
}

impl Command for Untyped {
    type Response = serde_json::Value;
}

/// The reply to a command.
pub(crate) struct Reply<T> {
    router: Arc<Router>,
    id: u32,
    receiver: oneshot::Receiver<Result<Box<RawValue>>>,
    result: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Future for Reply<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        let json = ready!(Pin::new(&mut self.receiver).poll(cx)).map_err(|_| Error::new("The browser has stopped."))?;
        Poll::Ready(parse(&json?))
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        self.router.take(self.id);
    }
}
