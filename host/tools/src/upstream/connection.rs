//! One connection to a server, from its start to its end, on any transport.

use std::{
    path::Path,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    client::Client,
    error::RequestError,
    handshake::Offer,
    http::{Http, OldSse, Sender},
    pipe::Pipe,
    process::{Pipes, Process},
    router::Router,
    settings::{Program, Remote},
    transport::Transport,
};

/// How long the pipes of a server that has gone are still read, for its last replies and its last output.
const DRAIN: Duration = Duration::from_millis(100);
/// How long shutdown waits for a server on HTTP to hear that its session is over.
const END_SESSION_TIMEOUT: Duration = Duration::from_millis(400);

/// Uses a connection until it fails, or is no longer wanted.
pub(super) trait Serve: Sync {
    /// Ends if the server takes too long to come up.
    fn overdue(&self) -> impl Future<Output = RequestError> + Send;

    fn serve(&self, client: &Arc<Client>, offer: Offer) -> impl Future<Output = RequestError> + Send;
}

pub(super) struct Connection<'a, S> {
    pub router: Arc<Router>,
    pub version: Option<String>,
    pub user: &'a S,
    pub stop: &'a CancellationToken,
}

impl<S: Serve> Connection<'_, S> {
    async fn connect_and_serve(&self, transport: Transport) -> RequestError {
        let client = Arc::new(Client::new(self.router.clone(), transport, self.version.clone()));
        match client.connect().await {
            Ok(offer) => self.user.serve(&client, offer).await,
            Err(error) => error,
        }
    }

    /// Gives the reason why the program is no longer running.
    pub async fn run_program(&self, program: &Program) -> String {
        let (mut process, Pipes { stdin, stdout, stderr }) = match Process::spawn(program) {
            Ok(spawned) => spawned,
            Err(reason) => return reason,
        };
        let (router, log) = (&self.router, self.router.log.clone());
        let (pipe, writer) = Pipe::new(stdin);
        let mut stderr_reader = tokio::spawn(async move { log.drain(stderr).await });
        // The processes that it started may keep the pipes open after the server itself has exited.
        let gone = async {
            tokio::select! {
                () = process.exited() => {}
                () = writer => {}
            }
            sleep(DRAIN).await;
        };
        // Serving ends next, once it has seen the last replies.
        let reader = async {
            pipe.read(stdout, router).await;
            router.close();
            std::future::pending().await
        };
        let error = tokio::select! {
            error = self.connect_and_serve(Transport::Pipe(pipe.clone())) => error,
            error = reader => error,
            error = self.user.overdue() => error,
            () = gone => RequestError::Closed,
            () = self.stop.cancelled() => RequestError::Closed,
        };
        router.close();
        let exit = process.stop().await;
        let _ = timeout(DRAIN, &mut stderr_reader).await;
        stderr_reader.abort();
        match (error.reason(), exit) {
            (Some(reason), _) => reason,
            (None, Some(status)) => format!("it exited ({status})"),
            (None, None) => "it closed its standard input or output".into(),
        }
    }

    /// Gives the reason why the connection has ended.
    pub async fn run_remote(&self, remote: &Remote, state_dir: &Path) -> String {
        let sender = match self.stop.run_until_cancelled(Sender::new(&self.router.log.server, remote, state_dir)).await
        {
            Some(Ok(sender)) => Arc::new(sender),
            Some(Err(reason)) => return reason,
            None => return "codecell is shutting down".into(),
        };
        let http = Http::new(sender.clone(), self.router.clone());
        let client = Arc::new(Client::new(self.router.clone(), Transport::Http(http.clone()), self.version.clone()));
        let either = async {
            if remote.prefers_sse
                && let Some(error) = self.run_old_sse(&sender).await
            {
                return error;
            }
            match client.connect().await {
                Ok(offer) => self.user.serve(&client, offer).await,
                Err(refusal @ (RequestError::NotAdmitted(_) | RequestError::Refused(_))) if !remote.prefers_sse => {
                    self.run_old_sse(&sender).await.unwrap_or(refusal)
                }
                Err(error) => error,
            }
        };
        let error = tokio::select! {
            error = either => error,
            error = self.user.overdue() => error,
            never = http.listen() => match never {},
            () = self.stop.cancelled() => RequestError::Closed,
        };
        self.router.close();
        // A server may end a session's tasks with it.
        if client.open_tasks.load(Ordering::Relaxed) == 0 {
            let ending = tokio::spawn(http.end_session());
            if self.stop.is_cancelled() {
                let _ = timeout(END_SESSION_TIMEOUT, ending).await;
            }
        }
        error.reason().unwrap_or_else(|| "it ended the session".into())
    }

    /// Gives nothing if the server does not have that transport.
    async fn run_old_sse(&self, sender: &Arc<Sender>) -> Option<RequestError> {
        let (sse, reader) = match OldSse::open(sender.clone(), self.router.clone()).await {
            Ok(opened) => opened,
            Err(error) => return error,
        };
        tokio::select! {
            biased;
            error = self.connect_and_serve(Transport::OldSse(sse)) => Some(error),
            error = reader => Some(error),
        }
    }
}
