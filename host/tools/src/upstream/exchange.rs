//! The requests that go down a server's pipe, and the replies that they await.
//!
//! They go round rmcp, which would double the host's share of a call and read a large result twice.

use std::{
    collections::BTreeMap,
    io,
    sync::{Mutex, MutexGuard},
};

use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{
    failure::Failure,
    link::{CANCEL_REASON, Members},
};

/// Above the id that rmcp gives to `initialize`, its only request.
const FIRST_ID: i64 = 2;

pub(super) type Reply = Result<Members, Failure>;

pub(super) struct Exchange(Mutex<State>);

struct State {
    /// Absent once the connection has ended.
    outbox: Option<mpsc::Sender<Vec<u8>>>,
    next_id: i64,
    awaiting: BTreeMap<i64, oneshot::Sender<Reply>>,
    /// Failed replies that named no request. Once only that many requests are waiting, they are the ones.
    unclaimed: usize,
}

#[derive(Serialize)]
struct Request<'a> {
    jsonrpc: &'static str,
    id: i64,
    method: &'a str,
    params: Value,
}

impl Exchange {
    pub fn new(outbox: mpsc::Sender<Vec<u8>>) -> Self {
        Self(Mutex::new(State { outbox: Some(outbox), next_id: FIRST_ID, awaiting: BTreeMap::new(), unclaimed: 0 }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no holder panics")
    }

    /// Queues a message that gets no reply here.
    pub fn post(&self, message: &impl Serialize) -> io::Result<()> {
        self.state().post(message)
    }

    /// The request is queued at the first poll, so requests keep their order. Dropping the future cancels it.
    pub async fn request(&self, method: &str, params: Value) -> Result<Members, Failure> {
        let (sender, reply) = oneshot::channel();
        let _cancel = {
            let mut state = self.state();
            state.outbox.as_ref().ok_or(Failure::Closed)?;
            let id = state.next_id;
            state.next_id += 1;
            let request = Request { jsonrpc: "2.0", id, method, params };
            state.post(&request).map_err(|error| Failure::Unsent(error.to_string()))?;
            state.awaiting.insert(id, sender);
            CancelOnDrop { exchange: self, id }
        };
        reply.await.map_err(|_| Failure::Closed)?
    }

    /// Hands a reply to its request. One that names none is given back, unless only one request can be meant.
    pub fn settle(&self, id: Option<i64>, reply: Reply) -> Option<Reply> {
        // Its request is a guess, so it is no proof that this request did not run.
        let reply = reply.map_err(|failure| if id.is_some() { failure } else { failure.in_doubt() });
        let mut state = self.state();
        let only = state.awaiting.keys().next().copied().filter(|_| state.awaiting.len() == 1);
        let unclaimed = match id.or(only) {
            Some(id) => {
                if let Some(sender) = state.awaiting.remove(&id) {
                    let _ = sender.send(reply);
                }
                None
            }
            None => {
                state.unclaimed += 1;
                Some(reply)
            }
        };
        if state.unclaimed >= state.awaiting.len() {
            state.unclaimed = 0;
            for sender in std::mem::take(&mut state.awaiting).into_values() {
                let _ = sender.send(Err(Failure::Other("its reply could not be read".into())));
            }
        }
        unclaimed
    }

    pub fn is_closed(&self) -> bool {
        self.state().outbox.is_none()
    }

    /// Fails the requests that are waiting, and closes the server's input.
    pub fn close(&self) {
        let mut state = self.state();
        state.outbox = None;
        state.awaiting.clear();
    }
}

impl State {
    fn post(&self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        match self.outbox.as_ref().map(|outbox| outbox.try_send(line)) {
            Some(Err(mpsc::error::TrySendError::Full(_))) => Err(io::Error::other("it has stopped reading requests")),
            // With the writer gone the connection is ending, which fails every request with the real cause.
            _ => Ok(()),
        }
    }
}

struct CancelOnDrop<'a> {
    exchange: &'a Exchange,
    id: i64,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        let mut state = self.exchange.state();
        if state.awaiting.remove(&self.id).is_some() {
            state.unclaimed = state.unclaimed.saturating_sub(1);
            let params = json!({ "requestId": self.id, "reason": CANCEL_REASON });
            // A server that has stopped reading would not hear it.
            let _ = state.post(&json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params }));
        }
    }
}
