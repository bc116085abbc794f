//! Passes a call to another host through the database, so that hosts need no address of each other's.
//!
//! The notifications are `c` for a call, `a` for its answer, `w` when it is withdrawn, and `d` when its client has gone.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{
    FINAL, Lease, Postgres,
    connection::{Connection, Fault, Result},
};

const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// How long a sender waits for a database that is away.
const ABSENCE: Duration = Duration::from_secs(20);

/// Answers a request. The token fires if nobody is there to read the answer.
pub type Receiver = Box<dyn Fn(String, CancellationToken) -> BoxFuture<'static, String> + Send + Sync>;

pub enum Forwarded {
    Answered(String),
    /// The other host never began it, and never will.
    NotTaken,
    /// The other host or the database went away. The call may have run.
    Unknown,
}

#[derive(Default)]
pub(super) struct Calls {
    receiver: OnceLock<Receiver>,
    sent: Mutex<HashMap<Uuid, Arc<Notify>>>,
    received: Mutex<HashMap<Uuid, Received>>,
}

#[derive(Clone, Default)]
struct Received {
    withdrawn: CancellationToken,
    disconnected: CancellationToken,
}

struct Sent {
    database: Postgres,
    id: Uuid,
    /// Unless this fires, a call that is dropped is cancelled at the other host.
    is_given_up: CancellationToken,
    _lease: Lease,
}

impl Drop for Sent {
    fn drop(&mut self) {
        let id = self.id;
        self.database.0.calls.sent.lock().remove(&id);
        let sql = match self.is_given_up.is_cancelled() {
            true => {
                "WITH ended AS (DELETE FROM forwarded WHERE id = $1 AND (is_taken = 0 OR answer <> '')) \
                     SELECT pg_notify('codecell_' || receiver, 'd' || id) FROM forwarded WHERE id = $1 AND answer = ''"
            }
            false => "DELETE FROM forwarded WHERE id = $1 RETURNING pg_notify('codecell_' || receiver, 'w' || id)",
        };
        drop(
            self.database
                .persist(FINAL, move |this| async move { this.connect().await?.query(sql, [id.into()]).await }),
        );
    }
}

impl Postgres {
    /// Only the first counts.
    pub fn receive_with(&self, receiver: Receiver) {
        let _ = self.0.calls.receiver.set(receiver);
    }

    /// A call that `host` has not taken by `take_by` is withdrawn.
    pub async fn forward(
        &self,
        host: &str,
        request: String,
        take_by: Instant,
        disconnected: Option<CancellationToken>,
        closing: &CancellationToken,
    ) -> Forwarded {
        let (id, news) = (Uuid::new_v4(), Arc::new(Notify::new()));
        self.0.calls.sent.lock().insert(id, news.clone());
        let sent = Sent { database: self.clone(), id, is_given_up: closing.child_token(), _lease: self.lease() };
        if let Err(fault) = self.send(id, host, request).await {
            self.report(&fault);
            if !matches!(fault, Fault::Lost(_)) {
                return Forwarded::NotTaken;
            }
        }
        let outcome = self.await_answer(id, &news, take_by, disconnected).await;
        sent.is_given_up.cancel();
        outcome
    }

    async fn await_answer(
        &self,
        id: Uuid,
        news: &Notify,
        take_by: Instant,
        mut disconnected: Option<CancellationToken>,
    ) -> Forwarded {
        let mut last_heard = Instant::now();
        loop {
            let _ = timeout(LOOK_AGAIN, news.notified()).await;
            let has_gone = disconnected.take_if(|token| token.is_cancelled()).is_some();
            match self.look(id, take_by, has_gone).await {
                Ok(Some(outcome)) => return outcome,
                Ok(None) => last_heard = Instant::now(),
                Err(_) if last_heard.elapsed() > ABSENCE => return Forwarded::Unknown,
                Err(fault) => drop(self.report(&fault)),
            }
        }
    }

    async fn send(&self, id: Uuid, host: &str, request: String) -> Result<()> {
        let mut connection = self.connect().await?;
        self.ensure_lease(&mut connection).await?;
        let insert =
            "INSERT INTO forwarded VALUES ($1, $2, $3, $4) RETURNING pg_notify('codecell_' || receiver, 'c' || id)";
        connection.query(insert, [id.into(), self.name(), host.into(), request.into()]).await.map(drop)
    }

    async fn look(&self, id: Uuid, take_by: Instant, has_client_gone: bool) -> Result<Option<Forwarded>> {
        let mut connection = self.connect().await?;
        if has_client_gone {
            connection
                .query("SELECT pg_notify('codecell_' || receiver, 'd' || id) FROM forwarded WHERE id = $1", [id.into()])
                .await?;
        }
        let select = "SELECT answer, is_taken, is_alive(receiver) FROM forwarded WHERE id = $1";
        let Some(row) = connection.first(select, [id.into()]).await? else { return Ok(Some(Forwarded::Unknown)) };
        let withdraw = "DELETE FROM forwarded WHERE id = $1 AND is_taken = 0 RETURNING 1";
        Ok(match (row[0].text(), row[1].integer() == 1, row[2].integer() == 1) {
            ("", true, is_alive) => (!is_alive).then_some(Forwarded::Unknown),
            ("", false, true) if Instant::now() < take_by => None,
            ("", false, _) => connection.first(withdraw, [id.into()]).await?.map(|_| Forwarded::NotTaken),
            (answer, ..) => Some(Forwarded::Answered(answer.to_owned())),
        })
    }

    pub(super) fn hear_of_call(&self, kind: char, id: Uuid) {
        let calls = &self.0.calls;
        let received = calls.received.lock().get(&id).cloned();
        match (kind, received) {
            ('a', _) => calls.sent.lock().get(&id).into_iter().for_each(|news| news.notify_one()),
            ('w', Some(call)) => call.withdrawn.cancel(),
            ('d', Some(call)) => call.disconnected.cancel(),
            ('c', None) if calls.receiver.get().is_some() => {
                let call = Received::default();
                calls.received.lock().insert(id, call.clone());
                let (this, counted) = (self.clone(), self.0.writes.subscribe());
                tokio::spawn(async move {
                    let _until_the_end = (counted, this.lease());
                    call.withdrawn.run_until_cancelled(this.answer(id, call.disconnected.clone())).await;
                    this.0.calls.received.lock().remove(&id);
                });
            }
            _ => {}
        }
    }

    async fn answer(&self, id: Uuid, disconnected: CancellationToken) -> Option<()> {
        // The call of a sender that has died is not begun: its client may have sent it again.
        let take =
            "UPDATE forwarded SET is_taken = 1 WHERE id = $1 AND answer = '' AND is_alive(sender) RETURNING request";
        let taken =
            self.persist(FINAL, move |this| async move { this.connect().await?.first(take, [id.into()]).await });
        let request = taken.await.ok()??[0].text().to_owned();
        let answer: Arc<str> = self.0.calls.receiver.get()?(request, disconnected).await.into();
        let update = "UPDATE forwarded SET answer = $2, request = '' WHERE id = $1 RETURNING pg_notify('codecell_' || sender, 'a' || id)";
        let stored = self.persist(FINAL, move |this| {
            let answer = answer.clone();
            async move { this.connect().await?.query(update, [id.into(), (*answer).into()]).await }
        });
        if let Err(error) = stored.await {
            tracing::warn!("the answer to another host's call is lost, because {error}");
            // With its row gone, the sender says that the outcome is unknown, and the call is not taken again.
            let delete = "DELETE FROM forwarded WHERE id = $1";
            self.persist(FINAL, move |this| async move { this.connect().await?.query(delete, [id.into()]).await })
                .await
                .ok()?;
        }
        Some(())
    }

    /// Finds what notifications were missed.
    pub(super) async fn review_forwarded(&self, connection: &mut Connection) -> Result<()> {
        let calls = &self.0.calls;
        calls.sent.lock().values().for_each(|news| news.notify_one());
        let mut gone = Vec::from_iter(calls.received.lock().keys().copied());
        let select = "SELECT id, is_taken, is_alive(sender) FROM forwarded WHERE receiver = $1";
        for row in connection.query(select, [self.name()]).await? {
            let id = row[0].text().parse().unwrap_or_default();
            gone.retain(|other| *other != id);
            match (row[1].integer(), row[2].integer()) {
                (_, 0) => self.hear_of_call('d', id),
                (0, _) => self.hear_of_call('c', id),
                _ => {}
            }
        }
        gone.into_iter().for_each(|id| self.hear_of_call('w', id));
        Ok(())
    }
}
