//! A frame is a message in postcard's encoding, after its length as four big-endian bytes.

#[cfg(test)]
mod tests;

use std::{
    fmt,
    io::{self, Read},
    marker::PhantomData,
};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeOwned, Error, SeqAccess, Visitor},
};
use tokio_util::codec::LengthDelimitedCodec;

const HEADER_BYTES: usize = 4;

/// Far more than the requests that a cell may have in flight, or the clock readings that a worker holds back.
const MAX_LIST_ITEMS: usize = 1 << 14;

/// Appends one frame to `buffer`.
pub(crate) fn encode(message: &impl Serialize, buffer: &mut Vec<u8>) {
    let start = buffer.len();
    buffer.extend_from_slice(&[0; HEADER_BYTES]);
    postcard::to_io(message, &mut *buffer).expect("the protocol's types can be encoded");
    let length = u32::try_from(buffer.len() - start - HEADER_BYTES).expect("every limit is far below 4 GiB");
    buffer[start..start + HEADER_BYTES].copy_from_slice(&length.to_be_bytes());
}

pub(crate) fn encoded(message: &impl Serialize) -> Vec<u8> {
    let mut buffer = Vec::new();
    encode(message, &mut buffer);
    buffer
}

pub(crate) fn decode<T: DeserializeOwned>(body: &[u8]) -> io::Result<T> {
    match postcard::take_from_bytes(body) {
        Ok((message, [])) => Ok(message),
        Ok(_) => Err(io::Error::new(io::ErrorKind::InvalidData, "bytes after the message")),
        Err(error) => Err(io::Error::new(io::ErrorKind::InvalidData, error)),
    }
}

/// Reads a list in a worker's message. An item can take twenty times the room in memory that it takes in a frame,
/// so the limit on a frame's length is not enough.
pub(crate) fn bounded_list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Vec<T>, D::Error> {
    struct List<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
        type Value = Vec<T>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            write!(formatter, "at most {MAX_LIST_ITEMS} items")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
            let mut list = Vec::new();
            while let Some(item) = items.next_element()? {
                if list.len() == MAX_LIST_ITEMS {
                    return Err(A::Error::invalid_length(list.len() + 1, &self));
                }
                list.push(item);
            }
            Ok(list)
        }
    }

    input.deserialize_seq(List(PhantomData))
}

/// Splits a worker's bytes into frames, and refuses a long one by its header.
pub(crate) fn splitter(max_bytes: usize) -> LengthDelimitedCodec {
    LengthDelimitedCodec::builder().max_frame_length(max_bytes).new_codec()
}

/// Reads one frame from the host, which is trusted with the length.
pub(crate) fn read<T: DeserializeOwned>(reader: &mut impl Read) -> io::Result<T> {
    let mut header = [0; HEADER_BYTES];
    reader.read_exact(&mut header)?;
    let mut body = vec![0; u32::from_be_bytes(header) as usize];
    reader.read_exact(&mut body)?;
    decode(&body)
}
