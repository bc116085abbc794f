//! The transport of `--remote-debugging-pipe`: JSON messages, each ended by a zero byte.

use std::io;

use futures::{Sink, Stream};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader};
use tokio_util::bytes::{BufMut, BytesMut};
use tokio_util::codec::{Encoder, FramedWrite};

use super::Incoming;

pub(crate) const MAX_MESSAGE_BYTES: u64 = 256 << 20;

pub(crate) fn messages(reader: impl AsyncRead + Unpin, limit: u64) -> impl Stream<Item = Incoming> {
    futures::stream::unfold(BufReader::with_capacity(256 << 10, reader), move |mut reader| async move {
        let mut next_part = async || {
            let mut part = Vec::new();
            (&mut reader).take(limit).read_until(0, &mut part).await.ok()?;
            let is_last = part.pop()? == 0;
            Some((part, is_last))
        };
        let (start, is_whole) = next_part().await?;
        if is_whole {
            return Some((Incoming::Whole(start), reader));
        }
        while !next_part().await?.1 {}
        Some((Incoming::Oversized(start), reader))
    })
}

pub(crate) fn sink(writer: impl AsyncWrite) -> impl Sink<Vec<u8>> {
    FramedWrite::new(writer, ZeroEnded)
}

struct ZeroEnded;

impl Encoder<Vec<u8>> for ZeroEnded {
    type Error = io::Error;

    fn encode(&mut self, message: Vec<u8>, buffer: &mut BytesMut) -> io::Result<()> {
        buffer.put_slice(&message);
        buffer.put_u8(0);
        Ok(())
    }
}
