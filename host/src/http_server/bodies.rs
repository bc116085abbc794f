//! Bounds the time that a request's body may take, and the memory of all bodies together.
//!
//! A body counts from when its handler reads it, which is after the check of its token, until its answer has ended.

use std::{io, sync::Arc, time::Duration};

use axum::{
    Extension,
    body::{Body, BodyDataStream, Bytes, HttpBody},
    extract::{Request, State},
    http::StatusCode,
    middleware::Next,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout_at},
};

use super::places::Peer;

const MAX_TOTAL_BYTES: usize = 256 << 20;
/// No handler takes more, so a larger promise reserves no more.
const MAX_RESERVED_BYTES: usize = 32 << 20;
/// A body of this size does not count, so that large ones never shut out the usual call.
const SMALL_BYTES: usize = 16 << 10;
const SILENCE_TIMEOUT: Duration = Duration::from_secs(10);
const WHOLE_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy)]
enum Refusal {
    TooSlow,
    NoRoom,
    NoToken,
}

/// What reading one body has come to.
#[derive(Default)]
struct Account {
    reserved: Option<OwnedSemaphorePermit>,
    refusal: Option<Refusal>,
}

struct Reader {
    chunks: BodyDataStream,
    promised: usize,
    received: usize,
    deadline: Instant,
    peer: Arc<Peer>,
    total: Arc<Semaphore>,
    account: Arc<Mutex<Account>>,
}

pub(super) fn total() -> Arc<Semaphore> {
    Arc::new(Semaphore::new(MAX_TOTAL_BYTES))
}

pub(super) async fn bound(
    State(total): State<Arc<Semaphore>>,
    Extension(peer): Extension<Arc<Peer>>,
    request: Request,
    next: Next,
) -> Response {
    if request.body().is_end_stream() {
        return next.run(request).await;
    }
    let account = Arc::new(Mutex::new(Account::default()));
    let request = request.map(|body| {
        let reader = Reader {
            promised: HttpBody::size_hint(&body).lower().min(MAX_RESERVED_BYTES as u64) as usize,
            chunks: Body::into_data_stream(body),
            received: 0,
            deadline: Instant::now() + WHOLE_TIMEOUT,
            peer,
            total,
            account: account.clone(),
        };
        Body::from_stream(stream::try_unfold(reader, Reader::next))
    });
    let response = next.run(request).await;
    let account = std::mem::take(&mut *account.lock());
    match account {
        // The handler knows only that its read failed.
        Account { refusal: Some(refusal), .. } => refusal.into_response(),
        Account { reserved: None, .. } => response,
        Account { reserved, .. } => response.map(|body| {
            Body::new(body.map_err(move |error| {
                let _held_until_the_end = &reserved;
                error
            }))
        }),
    }
}

impl Reader {
    async fn next(mut self) -> io::Result<Option<(Bytes, Self)>> {
        let Some(chunk) = self.read().await? else { return Ok(None) };
        let Err(refusal) = self.reserve(self.received.max(self.promised)) else { return Ok(Some((chunk, self))) };
        // A client that is still sending would miss the answer.
        while self.received < MAX_RESERVED_BYTES && matches!(self.read().await, Ok(Some(_))) {}
        Err(self.refuse(refusal))
    }

    async fn read(&mut self) -> io::Result<Option<Bytes>> {
        let next = timeout_at(self.deadline.min(Instant::now() + SILENCE_TIMEOUT), self.chunks.next()).await;
        let chunk = next.map_err(|_| self.refuse(Refusal::TooSlow))?.transpose().map_err(io::Error::other)?;
        self.received += chunk.as_ref().map_or(0, Bytes::len);
        Ok(chunk)
    }

    fn reserve(&self, bytes: usize) -> Result<(), Refusal> {
        if bytes <= SMALL_BYTES {
            return Ok(());
        }
        if !self.peer.is_trusted() {
            return Err(Refusal::NoToken);
        }
        let reserved = &mut self.account.lock().reserved;
        let more = bytes - reserved.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let more = self.total.clone().try_acquire_many_owned(more as u32).map_err(|_| Refusal::NoRoom)?;
        match reserved {
            Some(reserved) => reserved.merge(more),
            None => *reserved = Some(more),
        }
        Ok(())
    }

    fn refuse(&self, refusal: Refusal) -> io::Error {
        self.account.lock().refusal = Some(refusal);
        io::Error::other("the body was refused")
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (silence, whole) = (SILENCE_TIMEOUT.as_secs(), WHOLE_TIMEOUT.as_secs());
        let (status, text) = match self {
            Self::TooSlow => (
                StatusCode::REQUEST_TIMEOUT,
                format!(
                    "The request's body paused for {silence} s, or took over {whole} s. Nothing ran. Send it again.\n"
                ),
            ),
            Self::NoRoom => (
                StatusCode::SERVICE_UNAVAILABLE,
                format!(
                    "overloaded: the large requests in progress would pass {} MiB together, which is the limit. Nothing \
                     ran. Send this one again in a moment.\n",
                    MAX_TOTAL_BYTES >> 20
                ),
            ),
            Self::NoToken => (
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("A request with no token may have {} KiB. Sign in first.\n", SMALL_BYTES >> 10),
            ),
        };
        (status, text).into_response()
    }
}
