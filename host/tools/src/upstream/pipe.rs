//! The stdio transport: one message a line, on a child's pipes.

use serde::Serialize;
use tokio::{
    io::AsyncWriteExt,
    process::{ChildStdin, ChildStdout},
    sync::mpsc::{self, error::TrySendError},
};

use super::{
    error::RequestError,
    message::{self, Incoming, MAX_MESSAGE_BYTES},
    router::Router,
};
use crate::json_lines::{Line, Lines};

const MAX_UNSENT_MESSAGES: usize = 4096;

#[derive(Clone)]
pub(super) struct Pipe {
    outbox: mpsc::Sender<Vec<u8>>,
}

impl Pipe {
    /// The future writes to the server until that fails. Dropping it closes the server's input.
    pub fn new(mut stdin: ChildStdin) -> (Self, impl Future<Output = ()>) {
        let (outbox, mut unsent) = mpsc::channel::<Vec<u8>>(MAX_UNSENT_MESSAGES);
        let writer = async move {
            let mut lines = Vec::new();
            while unsent.recv_many(&mut lines, MAX_UNSENT_MESSAGES).await > 0 {
                let bytes = if lines.len() == 1 { lines.remove(0) } else { std::mem::take(&mut lines).concat() };
                if stdin.write_all(&bytes).await.is_err() {
                    break;
                }
            }
        };
        (Self { outbox }, writer)
    }

    /// Queues the message at once, so messages keep their order.
    pub fn send(&self, message: &impl Serialize) -> Result<(), RequestError> {
        let mut line = message::encode(message);
        line.push(b'\n');
        match self.outbox.try_send(line) {
            Err(TrySendError::Full(_)) => Err(RequestError::Unsent("it has stopped reading requests".into())),
            // With the writer gone the connection is ending, which fails every request with the real cause.
            Ok(()) | Err(TrySendError::Closed(_)) => Ok(()),
        }
    }

    /// Reads the server's output to its end.
    pub async fn read(&self, stdout: ChildStdout, router: &Router) {
        let mut lines = Lines::new(stdout, MAX_MESSAGE_BYTES);
        while let Some(line) = lines.next().await {
            let message = match line {
                Line::Whole(line) => parse(&line).or_else(|| {
                    router.log.record(&line);
                    None
                }),
                Line::Oversized(outline) => Incoming::unreadable(&outline, message::too_large()),
            };
            if let Some(reply) = message.and_then(|message| router.receive(message, None)) {
                let pipe = self.clone();
                // A server that has stopped reading would not hear it.
                tokio::spawn(async move { reply.await.map(|reply| pipe.send(&reply)) });
            }
        }
    }
}

fn parse(line: &str) -> Option<Incoming> {
    if line.trim_start().starts_with('{') {
        return Incoming::parse(line);
    }
    // What a server prints without a line break ends up in front of its next reply, whose call would never end.
    Incoming::parse(&line[line.find("{\"")?..]).filter(|message| matches!(message, Incoming::Reply { .. }))
}
