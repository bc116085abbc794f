//! The host's hold on one worker.

use std::io;

use futures::StreamExt;
use rustix::net::{RecvFlags, recv};
use tokio::{io::AsyncWriteExt, net::UnixStream};
use tokio_util::{
    bytes::Buf,
    codec::{FramedRead, LengthDelimitedCodec},
};

use crate::{
    frames,
    protocol::{FromWorker, ToWorker},
};

#[derive(Debug, thiserror::Error)]
pub enum WorkerError {
    #[error("its process was killed or crashed")]
    Gone,
    #[error("it sent a message that makes no sense ({0})")]
    Nonsense(String),
}

/// Dropping this kills the process.
pub struct Worker {
    frames: FramedRead<UnixStream, LengthDelimitedCodec>,
    unsent: io::Cursor<Vec<u8>>,
    _process: Box<dyn Send + Sync>,
}

impl Worker {
    /// Dropping `process` must kill it.
    pub(crate) fn new(socket: UnixStream, process: impl Send + Sync + 'static) -> Self {
        let frames = FramedRead::new(socket, frames::splitter(0));
        Self { frames, unsent: io::Cursor::default(), _process: Box::new(process) }
    }

    /// Fails if the worker died after its greeting.
    pub(crate) fn check_alive(socket: &UnixStream) -> io::Result<()> {
        match recv(socket, &mut [0], RecvFlags::PEEK) {
            Ok((0, _)) => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }

    /// Queues one turn for the worker. The message is written while [`Self::receive`] is awaited, so that a worker
    /// which has stopped reading cannot hold the host past its deadline.
    pub fn send(&mut self, message: &ToWorker) {
        if let ToWorker::Start(start) = message {
            self.frames.decoder_mut().set_max_frame_length(start.limits.max_frame_bytes());
        }
        frames::encode(message, self.unsent.get_mut());
    }

    /// The worker's next message. Nothing is lost if the future is dropped.
    pub async fn receive(&mut self) -> Result<FromWorker, WorkerError> {
        if self.unsent.has_remaining() {
            // A worker that died first may have said why.
            let _ = self.frames.get_mut().write_all_buf(&mut self.unsent).await;
            self.unsent = io::Cursor::default();
        }
        match self.frames.next().await.ok_or(WorkerError::Gone)?.and_then(|frame| frames::decode(&frame)) {
            Ok(message) => Ok(message),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(WorkerError::Nonsense(error.to_string())),
            Err(_) => Err(WorkerError::Gone),
        }
    }
}
