//! The task that renews this host's lease, hears notifications, and finds out when the database is back.
//!
//! It runs only while something needs it, so an idle host does not wake.

use std::time::Duration;

use futures::StreamExt;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_postgres::AsyncMessage;
use uuid::Uuid;

use super::{
    Postgres,
    connection::{Connection, Fault, Result, TIMEOUT},
};

const LEASE_MS: i64 = 15_000;
const RENEWAL: Duration = Duration::from_secs(4);
const RECONNECTION: Duration = Duration::from_millis(500);
const EXPIRY: Duration = Duration::from_secs(60);

/// While one exists, the host's lease is renewed.
pub struct Lease(Postgres);

#[derive(Default)]
pub(super) struct Keeper(Mutex<State>);

#[derive(Default)]
struct State {
    holders: usize,
    is_running: bool,
    has_ended: bool,
    renewed: Option<Instant>,
    expired: Option<Instant>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.0.keeper.0.lock().holders -= 1;
    }
}

impl Postgres {
    pub fn lease(&self) -> Lease {
        self.0.keeper.0.lock().holders += 1;
        self.start_keeper();
        Lease(self.clone())
    }

    pub(super) fn start_keeper(&self) {
        if !std::mem::replace(&mut self.0.keeper.0.lock().is_running, true) {
            tokio::spawn(self.clone().keep());
        }
    }

    /// Renews it if it is due, so that what is claimed next is seen as held.
    pub(super) async fn ensure_lease(&self, connection: &mut Connection) -> Result<()> {
        let is_due = self.0.keeper.0.lock().renewed.is_none_or(|renewed| renewed.elapsed() > 2 * RENEWAL);
        if is_due { self.renew(connection).await } else { Ok(()) }
    }

    async fn renew(&self, connection: &mut Connection) -> Result<()> {
        let upsert = "INSERT INTO hosts VALUES ($1, now_ms() + $2) ON CONFLICT (name) DO UPDATE SET lease_until = excluded.lease_until";
        let began = Instant::now();
        if !self.0.keeper.0.lock().has_ended {
            connection.query(upsert, [self.name(), LEASE_MS.into()]).await?;
            self.0.keeper.0.lock().renewed = Some(began);
        }
        Ok(())
    }

    pub(super) async fn end_lease(&self) -> Result<()> {
        self.0.keeper.0.lock().has_ended = true;
        if self.0.keeper.0.lock().renewed.is_some() {
            self.connect().await?.query("DELETE FROM hosts WHERE name = $1", [self.name()]).await?;
        }
        Ok(())
    }

    fn stops(&self) -> bool {
        let mut state = self.0.keeper.0.lock();
        state.is_running = state.holders > 0 || self.is_away();
        !state.is_running
    }

    async fn keep(self) {
        while let Err(fault) = self.listen().await {
            // A database that refuses this host is as good as away.
            self.report(&Fault::Unreachable(fault.cause().into()));
            // The others have been through the same.
            self.pool().0.retain(|_, _| false);
            sleep(RECONNECTION).await;
        }
    }

    async fn listen(&self) -> Result<()> {
        let connecting = timeout(TIMEOUT, self.0.address.config.connect(self.pool().1.clone()));
        let (client, mut wire) = connecting.await.map_err(|_| Fault::silence())??;
        let hear = async {
            let mut messages = futures::stream::poll_fn(|context| wire.poll_message(context));
            while let Some(message) = messages.next().await {
                if let AsyncMessage::Notification(note) = message? {
                    self.hear(note.payload());
                }
            }
            Err(Fault::Lost("it closed the connection".into()))
        };
        let listen = format!("LISTEN codecell_{}", self.0.name);
        let renew = async {
            loop {
                let next = Instant::now() + RENEWAL;
                // Said each time, this proves that the connection still carries notifications.
                timeout(TIMEOUT, client.batch_execute(&listen)).await.map_err(|_| Fault::silence())??;
                self.catch_up().await?;
                sleep_until(next).await;
                if self.stops() {
                    return Ok(());
                }
            }
        };
        tokio::select! {
            outcome = hear => outcome,
            outcome = renew => outcome,
        }
    }

    async fn catch_up(&self) -> Result<()> {
        let mut connection = self.connect_anyway().await?;
        self.renew(&mut connection).await?;
        if self.0.absence.send_replace(None).is_some() {
            tracing::warn!("{} is back", self.0.address);
        }
        self.deliver_orders(&mut connection, None).await?;
        self.review_forwarded(&mut connection).await?;
        let mut state = self.0.keeper.0.lock();
        if state.expired.is_none_or(|last| last.elapsed() > EXPIRY) {
            state.expired = Some(Instant::now());
            let expiry = self.once(|this| async move { this.expire().await });
            tokio::spawn(async {
                expiry.await.unwrap_or_else(|error| tracing::warn!("expired runs were not removed: {error}"))
            });
        }
        Ok(())
    }

    /// A notification is a letter and an id. `o` is an order for that run, and the others are about a forwarded call.
    fn hear(&self, payload: &str) {
        let mut letters = payload.chars();
        let (Some(kind), Ok(id)) = (letters.next(), Uuid::try_parse(letters.as_str())) else { return };
        if kind == 'o' {
            tokio::spawn(
                self.once(|this| async move { this.deliver_orders(&mut this.connect().await?, Some(id)).await }),
            );
        } else {
            self.hear_of_call(kind, id);
        }
    }
}
