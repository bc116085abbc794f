//! Reads the messages in a response: one as JSON, or many as an event stream.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use futures::{StreamExt, stream::BoxStream};
use reqwest::{Response, header::CONTENT_TYPE};
use sse_stream::{Sse, SseStream};

use super::sender::broken;
use crate::{
    json_lines::repaired_text,
    upstream::{
        error::RequestError,
        message::{self, Incoming, MAX_MESSAGE_BYTES},
    },
};

pub(super) const JSON: &str = "application/json";
pub(super) const EVENT_STREAM: &str = "text/event-stream";

pub(super) fn has_type(response: &Response, media_type: &str) -> bool {
    let header = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    header.and_then(|value| value.split(';').next()).is_some_and(|name| name.trim().eq_ignore_ascii_case(media_type))
}

pub(super) fn is_stream(response: &Response) -> bool {
    response.status().is_success() && has_type(response, EVENT_STREAM)
}

pub(super) async fn read_json(mut response: Response) -> Result<Option<Incoming>, RequestError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        if body.len() + chunk.len() > MAX_MESSAGE_BYTES {
            return Err(message::too_large());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(parse(body))
}

pub(super) fn parse(mut json: Vec<u8>) -> Option<Incoming> {
    // A result is passed on as text, into formats of one line each. A tab is valid JSON exactly where a line break is.
    json.iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b'\t');
    Incoming::parse(&repaired_text(json))
}

/// The events of one response, each of at most [`MAX_MESSAGE_BYTES`].
pub(super) struct Events {
    stream: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    bytes_since_event: Arc<AtomicUsize>,
}

impl Events {
    pub fn new(response: Response) -> Self {
        let bytes_since_event = Arc::new(AtomicUsize::new(0));
        let count = bytes_since_event.clone();
        let chunks = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|error| io::Error::other(error.without_url()))?;
            let bytes = count.fetch_add(chunk.len(), Ordering::Relaxed) + chunk.len();
            if bytes > MAX_MESSAGE_BYTES { Err(io::Error::from(io::ErrorKind::FileTooLarge)) } else { Ok(chunk) }
        });
        Self { stream: SseStream::from_bytes_stream(chunks).boxed(), bytes_since_event }
    }

    /// Gives `None` when the stream ends or breaks, and an error for an event that is too large.
    pub async fn next(&mut self) -> Result<Option<Sse>, RequestError> {
        let event = self.stream.next().await.and_then(Result::ok);
        let is_too_large = self.bytes_since_event.swap(0, Ordering::Relaxed) > MAX_MESSAGE_BYTES;
        if is_too_large { Err(message::too_large()) } else { Ok(event) }
    }
}
