//! Carries rmcp's messages over a server's pipes.
//!
//! rmcp's own transport decodes each result into its typed model, which is slow and drops unknown fields. Here a
//! result stays JSON text, and a reply that cannot be read becomes an error for its one request.

use std::{collections::BTreeSet, io, sync::Arc};

use rmcp::{
    RoleClient,
    model::{
        ClientJsonRpcMessage, ClientNotification, ClientRequest, CustomResult, ErrorCode, ErrorData, JsonRpcMessage,
        RequestId, ServerJsonRpcMessage, ServerResult,
    },
    transport::Transport,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};
use tokio::{
    io::AsyncWriteExt,
    process::{ChildStdin, ChildStdout},
    sync::mpsc,
};

use super::log::ServerLog;
use crate::json_lines::{Line, Lines, Outline};

pub(super) const MAX_MESSAGE_BYTES: usize = 128 * 1024 * 1024;
const MAX_UNSENT_MESSAGES: usize = 4096;

pub(super) struct PipeTransport {
    lines: Lines<ChildStdout>,
    outbox: mpsc::Sender<Vec<u8>>,
    log: Arc<ServerLog>,
    /// The requests that await a reply.
    pending: BTreeSet<i64>,
    /// The one request whose result rmcp needs decoded.
    initialize: Option<i64>,
    /// Failed replies that named no request. Once only that many requests are pending, they are the ones.
    unclaimed: usize,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    jsonrpc: Option<IgnoredAny>,
    #[serde(default)]
    id: Value,
    method: Option<IgnoredAny>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    error: Option<Value>,
}

/// The JSON text of a result, whichever transport it came through.
pub(super) fn result_text(result: ServerResult) -> String {
    match result {
        ServerResult::CustomResult(CustomResult(Value::String(text))) => text,
        decoded => crate::tool::to_json(&decoded).get().to_owned(),
    }
}

impl PipeTransport {
    /// The future writes to the server, and closes its input once the transport is dropped.
    pub fn new(mut stdin: ChildStdin, stdout: ChildStdout, log: Arc<ServerLog>) -> (Self, impl Future<Output = ()>) {
        let (outbox, mut unsent) = mpsc::channel::<Vec<u8>>(MAX_UNSENT_MESSAGES);
        let writer = async move {
            let mut lines = Vec::new();
            while unsent.recv_many(&mut lines, MAX_UNSENT_MESSAGES).await > 0 {
                if stdin.write_all(&std::mem::take(&mut lines).concat()).await.is_err() {
                    break;
                }
            }
        };
        let lines = Lines::new(stdout, MAX_MESSAGE_BYTES);
        (Self { lines, outbox, log, pending: BTreeSet::new(), initialize: None, unclaimed: 0 }, writer)
    }

    fn enqueue(&mut self, message: &ClientJsonRpcMessage) -> io::Result<()> {
        if let JsonRpcMessage::Notification(sent) = message
            && let ClientNotification::CancelledNotification(cancelled) = &sent.notification
            && let Some(RequestId::Number(id)) = &cancelled.params.request_id
            && self.pending.remove(id)
        {
            self.unclaimed = self.unclaimed.saturating_sub(1);
        }
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        match self.outbox.try_send(line) {
            Err(mpsc::error::TrySendError::Full(_)) => return Err(io::Error::other("it has stopped reading requests")),
            // With the writer gone the connection is ending, which fails every request with the real cause.
            Ok(()) | Err(mpsc::error::TrySendError::Closed(_)) => {}
        }
        if let JsonRpcMessage::Request(sent) = message
            && let RequestId::Number(id) = sent.id
        {
            self.pending.insert(id);
            if matches!(sent.request, ClientRequest::InitializeRequest(_)) {
                self.initialize = Some(id);
            }
        }
        Ok(())
    }

    fn read(&mut self, line: &str) -> Option<ServerJsonRpcMessage> {
        // What a server prints without a line break ends up in front of its next message.
        let (prefix, json) = line.split_at(line.find("{\"").filter(|_| !line.starts_with('{')).unwrap_or(0));
        let prefixed = !prefix.trim().is_empty();
        match serde_json::from_str::<Envelope>(json) {
            Ok(envelope) if envelope.jsonrpc.is_some() && envelope.method.is_none() => return self.reply(envelope),
            Ok(envelope) if envelope.jsonrpc.is_some() && !prefixed => return serde_json::from_str(json).ok(),
            Err(error) if !prefixed => {
                let outline = Outline::of(json);
                if outline.is_reply() {
                    return self.fail(
                        request_number(&outline.id),
                        unreadable(format!("its reply is not valid JSON ({error})")),
                    );
                }
            }
            _ => {}
        }
        self.log.record(line);
        None
    }

    fn reply(&mut self, envelope: Envelope) -> Option<ServerJsonRpcMessage> {
        let id = request_number(&envelope.id);
        if let Some(error) = envelope.error {
            let code = error["code"].as_i64().and_then(|code| i32::try_from(code).ok());
            let code = code.map_or(ErrorCode::INTERNAL_ERROR, ErrorCode);
            let message = error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned);
            // Without an id, any other code is a careless server's answer to a notification.
            if id.is_none() && code != ErrorCode::PARSE_ERROR {
                self.log.record(&message);
                return None;
            }
            return self.fail(id, ErrorData::new(code, message, error.get("data").cloned()));
        }
        let id = id?;
        let result = match envelope.result {
            None => Err(unreadable("its reply has neither a result nor an error".into())),
            Some(result) if self.initialize == Some(id) => serde_json::from_str(result.get())
                .map(ServerResult::InitializeResult)
                .map_err(|error| unreadable(format!("its reply to initialize is not MCP ({error})"))),
            Some(result) => Ok(ServerResult::CustomResult(CustomResult(result.get().into()))),
        };
        match result {
            Ok(result) => self.pending.remove(&id).then(|| JsonRpcMessage::response(result, RequestId::Number(id))),
            Err(error) => self.fail(Some(id), error),
        }
    }

    fn fail(&mut self, id: Option<i64>, error: ErrorData) -> Option<ServerJsonRpcMessage> {
        let Some(id) = id.or_else(|| self.pending.first().copied().filter(|_| self.pending.len() == 1)) else {
            self.log.record(&error.message);
            self.unclaimed = (self.unclaimed + 1).min(self.pending.len());
            return None;
        };
        self.pending.remove(&id).then(|| JsonRpcMessage::error(error, Some(RequestId::Number(id))))
    }
}

fn unreadable(reason: String) -> ErrorData {
    ErrorData::new(ErrorCode::PARSE_ERROR, reason, None)
}

impl Transport<RoleClient> for PipeTransport {
    type Error = io::Error;

    /// Queues the message at once, so that requests keep their order.
    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(self.enqueue(&message))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            if self.unclaimed >= self.pending.len()
                && let Some(id) = self.pending.first().copied()
            {
                self.unclaimed = self.pending.len() - 1;
                return self.fail(Some(id), unreadable("its reply could not be read".into()));
            }
            let message = match self.lines.next().await? {
                Line::Whole(line) => self.read(&line),
                Line::Oversized(outline) if outline.is_reply() => {
                    let limit = MAX_MESSAGE_BYTES >> 20;
                    self.fail(
                        request_number(&outline.id),
                        unreadable(format!("its reply is larger than {limit} MiB; ask for less")),
                    )
                }
                Line::Oversized(_) => None,
            };
            if message.is_some() {
                return message;
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Our requests are numbered; some servers give the number back as a string.
fn request_number(id: &Value) -> Option<i64> {
    id.as_i64().or_else(|| id.as_str()?.parse().ok())
}
