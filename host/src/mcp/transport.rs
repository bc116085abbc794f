//! JSON-RPC messages, one a line. rmcp's own transport drops a request that it cannot parse, which hangs the client.

use std::{io, sync::Arc};

use rmcp::{
    ErrorData, RoleServer,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::Mutex,
};
use tokio_util::sync::CancellationToken;

use codecell_tools::json_lines::{Line, Lines, Outline};

/// Room for the largest cell with every character escaped.
pub(super) const MAX_MESSAGE_BYTES: usize = 32 << 20;

pub(super) type Input = Box<dyn AsyncRead + Send + Unpin>;
pub(super) type Output = Box<dyn AsyncWrite + Send + Unpin>;

pub(super) struct LineTransport {
    lines: Lines<Input>,
    writer: Arc<Mutex<Writer>>,
    input_ended: CancellationToken,
}

struct Writer {
    output: Output,
    /// Kept here so that a write whose future is dropped is finished by the next, and no line is left half sent.
    unsent: tokio_util::bytes::BytesMut,
}

impl Writer {
    async fn flush(&mut self) -> io::Result<()> {
        self.output.write_all_buf(&mut self.unsent).await?;
        self.unsent = Default::default();
        self.output.flush().await
    }
}

impl LineTransport {
    pub fn new(input: Input, output: Output, input_ended: CancellationToken) -> Self {
        let writer = Writer { output, unsent: Default::default() };
        Self { lines: Lines::new(input, MAX_MESSAGE_BYTES), writer: Arc::new(Mutex::new(writer)), input_ended }
    }

    fn refuse(&mut self, outline: Outline, complaint: String) {
        tracing::warn!("a message from the MCP client was dropped: {complaint}");
        if !outline.is_reply()
            && let Ok(id) = serde_json::from_value(outline.id)
        {
            tokio::spawn(self.send(ServerJsonRpcMessage::error(ErrorData::invalid_request(complaint, None), Some(id))));
        }
    }
}

impl Transport<RoleServer> for LineTransport {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let writer = self.writer.clone();
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            let mut writer = writer.lock().await;
            writer.unsent.extend_from_slice(&line);
            writer.flush().await
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            let Some(line) = self.lines.next().await else {
                self.input_ended.cancel();
                return None;
            };
            match line {
                Line::Whole(line) if line.trim().is_empty() => {}
                Line::Whole(line) => match serde_json::from_str(line.trim_start_matches('\u{feff}')) {
                    Ok(message) => return Some(message),
                    Err(error) => self.refuse(Outline::of(&line), format!("it is not a valid MCP message: {error}")),
                },
                Line::Oversized(outline) => {
                    self.refuse(outline, format!("it is over the limit of {} MiB", MAX_MESSAGE_BYTES >> 20));
                }
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
