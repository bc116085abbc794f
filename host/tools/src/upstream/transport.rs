//! Reads and writes a server's pipes. rmcp gets the handshake, and what the server says of its own accord.
//!
//! rmcp's own transport decodes each result into its typed model, which is slow and drops unknown fields. Here a
//! result's members stay JSON text, and a reply that cannot be read becomes an error for its one request.

use std::{io, sync::Arc};

use rmcp::{
    RoleClient,
    model::{
        ClientJsonRpcMessage, ErrorCode, ErrorData, JsonRpcMessage, RequestId, ServerJsonRpcMessage, ServerResult,
    },
    transport::Transport,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use tokio::{
    io::AsyncWriteExt,
    process::{ChildStdin, ChildStdout},
    sync::mpsc,
};

use super::{
    exchange::{Exchange, Reply},
    failure::{Failure, MISSHAPEN},
    link::Members,
    log::ServerLog,
};
use crate::{
    json_lines::{Line, Lines, Outline},
    tool::to_json,
};

pub(super) const MAX_MESSAGE_BYTES: usize = 128 * 1024 * 1024;
const MAX_UNSENT_MESSAGES: usize = 4096;

pub(super) struct PipeTransport {
    pub exchange: Arc<Exchange>,
    lines: Lines<ChildStdout>,
    log: Arc<ServerLog>,
    /// The id of `initialize`, until it is answered.
    handshake: Option<i64>,
}

#[derive(Deserialize)]
struct Envelope<R = Members> {
    jsonrpc: Option<IgnoredAny>,
    #[serde(default)]
    id: Value,
    method: Option<IgnoredAny>,
    result: Option<R>,
    error: Option<Value>,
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
        (Self { exchange: Arc::new(Exchange::new(outbox)), lines, log, handshake: None }, writer)
    }

    /// Gives what is for rmcp.
    fn read(&mut self, line: &str) -> Option<ServerJsonRpcMessage> {
        // What a server prints without a line break ends up in front of its next message.
        let (prefix, json) = line.split_at(line.find("{\"").filter(|_| !line.starts_with('{')).unwrap_or(0));
        let prefixed = !prefix.trim().is_empty();
        match serde_json::from_str::<Envelope>(json) {
            Ok(Envelope { jsonrpc: Some(_), id, method: None, result, error }) => {
                return self.reply(&id, error, result.map(Ok));
            }
            Ok(envelope) if envelope.jsonrpc.is_some() && !prefixed => return serde_json::from_str(json).ok(),
            Ok(_) => {}
            // The result is no object. A line of a log may look like this too, but it names no version.
            Err(error) if error.is_data() => {
                if let Ok(Envelope::<IgnoredAny> { jsonrpc: Some(_), id, method: None, error, .. }) =
                    serde_json::from_str(json)
                {
                    return self.reply(&id, error, Some(Err(Failure::Other(MISSHAPEN.into()))));
                }
            }
            Err(error) => {
                let outline = Outline::of(json);
                if !prefixed && outline.is_reply() {
                    let fault = format!("its reply is not valid JSON ({error})");
                    return self.settle(request_number(&outline.id), Err(Failure::Other(fault)));
                }
            }
        }
        self.log.record(line);
        None
    }

    fn reply(&mut self, id: &Value, error: Option<Value>, result: Option<Reply>) -> Option<ServerJsonRpcMessage> {
        let id = request_number(id);
        if let Some(error) = error {
            let code = error["code"].as_i64().and_then(|code| i32::try_from(code).ok());
            let code = code.map_or(ErrorCode::INTERNAL_ERROR, ErrorCode);
            let message = error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned);
            // Without an id, any other code is a careless server's answer to a notification.
            if id.is_none() && code != ErrorCode::PARSE_ERROR {
                self.log.record(&message);
                return None;
            }
            let failure = Failure::from(ErrorData::new(code, message, error.get("data").cloned()));
            // A reply that has a result too does not tell whether the call ran.
            return self.settle(id, Err(if result.is_some() { failure.in_doubt() } else { failure }));
        }
        let neither = || Err(Failure::Other("its reply has neither a result nor an error".into()));
        self.settle(Some(id?), result.unwrap_or_else(neither))
    }

    fn settle(&mut self, id: Option<i64>, reply: Reply) -> Option<ServerJsonRpcMessage> {
        let Some(handshake) = self.handshake.take_if(|handshake| id.is_none_or(|id| id == *handshake)) else {
            if let Some(Err(unclaimed)) = self.exchange.settle(id, reply) {
                self.log.record(&unclaimed.to_string());
            }
            return None;
        };
        let decode = |members| {
            serde_json::from_str(to_json(&members).get())
                .map_err(|error| Failure::Other(format!("its reply to initialize is not MCP ({error})")))
        };
        Some(match reply.and_then(decode) {
            Ok(result) => {
                JsonRpcMessage::response(ServerResult::InitializeResult(result), RequestId::Number(handshake))
            }
            Err(failure) => {
                let error = ErrorData::internal_error(failure.to_string(), None);
                JsonRpcMessage::error(error, Some(RequestId::Number(handshake)))
            }
        })
    }
}

impl Drop for PipeTransport {
    fn drop(&mut self) {
        self.exchange.close();
    }
}

impl Transport<RoleClient> for PipeTransport {
    type Error = io::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        if let JsonRpcMessage::Request(initialize) = &message
            && let RequestId::Number(id) = initialize.id
        {
            self.handshake = Some(id);
        }
        std::future::ready(self.exchange.post(&message))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let message = match self.lines.next().await? {
                Line::Whole(line) => self.read(&line),
                Line::Oversized(outline) if outline.is_reply() => {
                    let fault = format!("its reply is larger than {} MiB; ask for less", MAX_MESSAGE_BYTES >> 20);
                    self.settle(request_number(&outline.id), Err(Failure::Other(fault)))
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
