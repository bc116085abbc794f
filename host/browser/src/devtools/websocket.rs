//! The transport of `--remote-debugging-port`: one JSON message in each WebSocket message.

use std::future::ready;

use futures::{Sink, SinkExt, Stream, StreamExt};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::handshake::client::Request;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};
use tokio_util::sync::CancellationToken;

use super::Incoming;
use super::pipe::MAX_MESSAGE_BYTES;

pub(crate) type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

pub(crate) async fn connect(request: Request) -> Result<Socket, Box<Error>> {
    let limit = Some(MAX_MESSAGE_BYTES as usize);
    let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
    Ok(tokio_tungstenite::connect_async_with_config(request, Some(config), true).await?.0)
}

/// The two ends that the router takes. The messages end when the socket does, or at `hang_up`.
pub(crate) fn split(socket: Socket, hang_up: CancellationToken) -> (impl Stream<Item = Incoming>, impl Sink<Vec<u8>>) {
    let (writer, reader) = socket.split();
    let messages = reader.take_while(|message| ready(message.is_ok())).filter_map(|message| {
        // Some proxies pass the JSON on in binary frames.
        let data = message.ok().filter(|message| message.is_text() || message.is_binary());
        ready(data.map(|json| Incoming::Whole(json.into_data().into())))
    });
    let sink = writer.with(|json: Vec<u8>| ready(String::from_utf8(json).map(Message::text).map_err(Error::from)));
    (messages.take_until(hang_up.cancelled_owned()), sink)
}
