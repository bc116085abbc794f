//! The host's connection to one worker.

use std::{
    io::{
        self,
        ErrorKind::{BrokenPipe, ConnectionReset},
    },
    os::fd::AsFd,
};

use futures::StreamExt;
use rustix::net::{RecvFlags, recv};
use tokio::{io::AsyncWriteExt, net::UnixStream, time::timeout_at};
use tokio_util::{
    bytes::Buf,
    codec::{FramedRead, LengthDelimitedCodec},
};

use super::priority::{Priority, Process};
use crate::{
    frames,
    protocol::{FromWorker, ToWorker},
};

const MAX_LOGGED_BYTES: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub enum WorkerError {
    /// A worker that crashes says so first, with [`FromWorker::Crashed`].
    #[error("its process was killed")]
    Gone,
    #[error("it sent a message that makes no sense ({0})")]
    ProtocolViolation(String),
    #[error("its socket could not be written ({0})")]
    Unreachable(io::Error),
}

/// Dropping this kills the process.
pub struct Worker {
    /// Dropped first, since the worker would end by itself once its socket had closed.
    process: Box<dyn Process>,
    priority: Priority,
    frames: FramedRead<UnixStream, LengthDelimitedCodec>,
    unsent: io::Cursor<Vec<u8>>,
}

impl Worker {
    pub(crate) fn new(socket: UnixStream, process: impl Process + 'static) -> Self {
        let frames = FramedRead::new(socket, frames::splitter(0));
        Self { frames, unsent: io::Cursor::default(), process: Box::new(process), priority: Priority::default() }
    }

    /// Fails if the worker died after its greeting.
    pub(crate) fn check_alive(socket: impl AsFd) -> io::Result<()> {
        match recv(socket, &mut [0], RecvFlags::PEEK) {
            Ok((0, _)) => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn if_alive(self) -> io::Result<Self> {
        Self::check_alive(self.frames.get_ref()).map(|()| self)
    }

    /// Queues one turn for the worker. The message is written while [`Self::receive`] is awaited, so that a worker
    /// which has stopped reading cannot hold the host past its deadline.
    pub fn send(&mut self, message: &ToWorker) {
        if let ToWorker::Start(start) = message {
            self.frames.decoder_mut().set_max_frame_length(start.limits.max_frame_bytes());
        }
        frames::encode(message, self.unsent.get_mut());
        self.priority.turn_sent();
    }

    /// The worker's next message. Nothing is lost if the future is dropped.
    pub async fn receive(&mut self) -> Result<FromWorker, WorkerError> {
        let message = loop {
            let Some(due) = self.priority.watch(&*self.process) else { break self.exchange().await };
            if let Ok(message) = timeout_at(due, self.exchange()).await {
                break message;
            }
        };
        if let Ok(FromWorker::Turn(_)) = message {
            self.priority.turn_ended();
        }
        message
    }

    async fn exchange(&mut self) -> Result<FromWorker, WorkerError> {
        if self.unsent.has_remaining() {
            match self.frames.get_mut().write_all_buf(&mut self.unsent).await {
                // A worker that died first may have said why.
                Err(error) if !matches!(error.kind(), BrokenPipe | ConnectionReset) => {
                    return Err(WorkerError::Unreachable(error));
                }
                _ => self.unsent = io::Cursor::default(),
            }
        }
        match self.frames.next().await.ok_or(WorkerError::Gone)?.and_then(|frame| frames::decode(&frame)) {
            Ok(FromWorker::Crashed(cause)) => {
                // It is a bug in the engine, or an attack on it. The worker chose the text, so it is cut and quoted.
                tracing::error!("a worker crashed: {:?}", &cause[..cause.floor_char_boundary(MAX_LOGGED_BYTES)]);
                Ok(FromWorker::Crashed(cause))
            }
            Ok(message) => Ok(message),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                Err(WorkerError::ProtocolViolation(error.to_string()))
            }
            Err(_) => Err(WorkerError::Gone),
        }
    }
}
