//! Serves one client on standard input and output.

use std::{
    io,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::fs::FileTypeExt,
    },
    sync::Arc,
    time::Duration,
};

use futures::future::OptionFuture;
use rmcp::{ServiceExt, service::ServerInitializeError};
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;

use super::{
    Server,
    changes::announce_changes,
    transport::{Input, LineTransport, Output},
};
use crate::{client::Client, host::Host};

/// How long calls may go on once the input has ended, so that a script which pipes in its requests gets answers.
const LAST_CALLS: Duration = Duration::from_millis(500);

/// Returns when the client has closed its end.
pub(crate) async fn serve_stdio(host: Arc<Host>) -> io::Result<()> {
    host.get_ready();
    let server = Server::new(host.clone(), Client::local(&host));
    let (input_ended, calls) = (CancellationToken::new(), CancellationToken::new());
    let transport = LineTransport::new(input()?, output()?, input_ended.clone());
    let service = match server.serve_with_ct(transport, calls.clone()).await {
        Ok(service) => service,
        Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
        Err(error) => {
            return Err(io::Error::other(format!("the MCP client's first message was not understood: {error}")));
        }
    };
    let closing = host.runs.closing.clone();
    tokio::spawn(async move {
        input_ended.cancelled().await;
        tokio::time::sleep(LAST_CALLS).await;
        calls.cancel();
        // With no pause between, so that a run whose client has gone is kept, not cancelled.
        closing.cancel();
    });
    let peer = service.peer().clone();
    // A client that has not sent `initialize` hears only of what it subscribes to.
    let announce = || OptionFuture::from(peer.peer_info().map(|_| peer.notify_tool_list_changed()));
    tokio::select! {
        reason = service.waiting() => reason.map(drop).map_err(io::Error::other),
        () = announce_changes(&host, announce) => Ok(()),
    }
}

// Tokio's own stdin and stdout pass every message through another thread. A pipe or socket can be polled directly.

fn input() -> io::Result<Input> {
    Ok(match pollable(io::stdin().as_fd())? {
        Some(descriptor) => Box::new(pipe::Receiver::from_owned_fd_unchecked(descriptor)?),
        None => Box::new(tokio::io::stdin()),
    })
}

fn output() -> io::Result<Output> {
    Ok(match pollable(io::stdout().as_fd())? {
        Some(descriptor) => Box::new(pipe::Sender::from_owned_fd_unchecked(descriptor)?),
        None => Box::new(tokio::io::stdout()),
    })
}

fn pollable(descriptor: BorrowedFd) -> io::Result<Option<OwnedFd>> {
    let file = std::fs::File::from(descriptor.try_clone_to_owned()?);
    let kind = file.metadata()?.file_type();
    if !kind.is_fifo() && !kind.is_socket() {
        return Ok(None);
    }
    rustix::io::ioctl_fionbio(&file, true)?;
    Ok(Some(file.into()))
}
