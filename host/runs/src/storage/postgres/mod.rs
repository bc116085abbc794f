//! [`Storage`] in PostgreSQL, which any number of hosts share. docs/guides/deploy.md describes it.

mod address;
mod clients;
mod connection;
mod forwarded;
mod import;
mod lease;
mod runs;

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use deadpool_postgres::{Manager, Pool, PoolError, Runtime};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream::BoxStream};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, mpsc, oneshot, watch};
use tokio_postgres_rustls::MakeRustlsConnect;
use uuid::Uuid;

use self::connection::{Connection, Fault, Result, TIMEOUT};
pub use self::{
    address::Address,
    forwarded::{Forwarded, Receiver},
    lease::Lease,
};
use super::{
    Batch, Claim, Claimed, Field, MAX_QUEUED_ORDERS, Operation, Order, Page, Retryable, SELECT_SUMMARIES, Statement,
    Storage, StorageError, Summary, Tables, await_receipt,
};
use crate::{journal::Journal, machine::WriteOutcome};

const MIGRATIONS: [&str; 1] = [concat!(include_str!("format-1.sql"), include_str!("../history-1.sql"))];
const POOLED_CONNECTIONS: usize = 8;
const LAST_WRITES: Duration = Duration::from_secs(3);

/// It connects when it is first needed.
#[derive(Clone)]
pub struct Postgres(Arc<Shared>);

struct Shared {
    address: Address,
    /// Of this process, in the table `hosts`.
    name: String,
    pool: OnceLock<(Pool, MakeRustlsConnect)>,
    migrated: OnceCell<()>,
    /// Why the database is away, while it is.
    absence: watch::Sender<Option<String>>,
    /// Has a receiver for each write in progress.
    writes: watch::Sender<()>,
    subscribers: Mutex<HashMap<Uuid, mpsc::Sender<Order>>>,
    keeper: lease::Keeper,
    calls: forwarded::Calls,
}

impl Postgres {
    pub fn new(address: Address) -> Self {
        Self(Arc::new(Shared {
            address,
            name: Uuid::new_v4().simple().to_string(),
            pool: OnceLock::new(),
            migrated: OnceCell::new(),
            absence: Default::default(),
            writes: Default::default(),
            subscribers: Mutex::default(),
            keeper: Default::default(),
            calls: Default::default(),
        }))
    }

    fn name(&self) -> Field {
        self.0.name.as_str().into()
    }

    fn pool(&self) -> &(Pool, MakeRustlsConnect) {
        self.0.pool.get_or_init(|| {
            let tls = self.0.address.tls();
            let pool = Pool::builder(Manager::new(self.0.address.config.clone(), tls.clone()));
            let pool = pool.max_size(POOLED_CONNECTIONS).create_timeout(Some(TIMEOUT)).runtime(Runtime::Tokio1);
            (pool.build().expect("it has a runtime for its timeout"), tls)
        })
    }

    /// While the database is away this fails at once, so that nobody queues for it.
    async fn connect(&self) -> Result<Connection> {
        tokio::select! {
            biased;
            cause = self.until_away() => Err(Fault::Unreachable(cause)),
            connection = self.connect_anyway() => connection,
        }
    }

    async fn connect_anyway(&self) -> Result<Connection> {
        let client = self.pool().0.get().await.map_err(|error| match error {
            PoolError::Backend(error) => Fault::Unreachable(Fault::from(error).cause().into()),
            _ => Fault::Unreachable(Fault::silence().cause().into()),
        })?;
        let mut connection = Connection::new(client);
        self.0.migrated.get_or_try_init(|| migrate(&mut connection)).await?;
        Ok(connection)
    }

    /// Notes that the database is away, if that is the fault.
    fn report(&self, fault: &Fault) -> StorageError {
        if !matches!(fault, Fault::Refused(_)) && !self.is_away() {
            tracing::warn!("{} is away, so stored runs pause: {}", self.0.address, fault.cause());
            self.0.absence.send_replace(Some(fault.cause().to_owned()));
            self.start_keeper();
        }
        StorageError(format!("{} failed: {}. Check it and `storage.url`", self.0.address, fault.cause()))
    }

    pub fn is_away(&self) -> bool {
        self.0.absence.borrow().is_some()
    }

    /// Gives the cause.
    pub async fn until_away(&self) -> String {
        let mut absence = self.0.absence.subscribe();
        absence.wait_for(Option::is_some).await.ok().and_then(|cause| cause.clone()).unwrap_or_default()
    }

    pub async fn until_back(&self) {
        drop(self.0.absence.subscribe().wait_for(Option::is_none).await);
    }

    fn once<T, Job: Future<Output = Result<T>> + Send + 'static>(&self, job: impl FnOnce(Self) -> Job) -> Operation<T> {
        let (this, job) = (self.clone(), job(self.clone()));
        Box::pin(async move { job.await.map_err(|fault| this.report(&fault)) })
    }

    /// Repeats a write, which must bear that, until the database has answered it. One that `may_fail` gives up as long
    /// as nothing of it has been sent. One that is not `final` gives up once nobody awaits it.
    fn persist<T: Send + 'static, Job: Future<Output = Result<T>> + Send>(
        &self,
        Persistence { mut may_fail, is_final }: Persistence,
        job: impl Fn(Self) -> Job + Send + 'static,
    ) -> Operation<T> {
        let (this, counted, lease, (done, outcome)) =
            (self.clone(), self.0.writes.subscribe(), self.lease(), oneshot::channel());
        tokio::spawn(async move {
            let _until_the_end = (counted, lease);
            let outcome = loop {
                let fault = match job(this.clone()).await {
                    Ok(value) => break Ok(value),
                    Err(fault) => fault,
                };
                let error = this.report(&fault);
                may_fail &= matches!(fault, Fault::Unreachable(_));
                if may_fail || matches!(fault, Fault::Refused(_)) {
                    break Err(error);
                }
                this.until_back().await;
                if done.is_closed() && !is_final {
                    return;
                }
            };
            drop(done.send(outcome));
        });
        Box::pin(async { outcome.await.unwrap_or_else(|_| Err(StorageError("codecell is closing".into()))) })
    }

    fn has_run(&self, run: Uuid) -> bool {
        self.0.subscribers.lock().contains_key(&run)
    }

    fn summaries(&self, statement: Statement) -> Operation<Vec<Summary>> {
        self.once(|this| async move {
            let mut connection = this.connect().await?.patient();
            let alive = connection.query("SELECT name FROM hosts WHERE is_alive(name)", []).await?;
            let is_held = |owner: &str| alive.iter().any(|host| host[0].text() == owner);
            let rows = connection.query(&statement.sql, statement.parameters).await?;
            Ok(rows.iter().filter_map(|row| Summary::read(row, is_held)).collect())
        })
    }

    /// For `doctor`.
    pub fn describe(&self) -> Operation<String> {
        self.once(|this| async move {
            let select = "SELECT current_setting('server_version'), version, (SELECT count(*) FROM hosts WHERE is_alive(name)) FROM format";
            let row = this.connect().await?.query(select, []).await?.remove(0);
            let (version, format, hosts) = (row[0].text(), row[1].integer(), row[2].integer());
            Ok(format!("{} answers; version {version}, format {format}, hosts with a lease: {hosts}", this.0.address))
        })
    }
}

#[derive(Clone, Copy)]
struct Persistence {
    may_fail: bool,
    is_final: bool,
}

const FINAL: Persistence = Persistence { may_fail: false, is_final: true };

async fn migrate(connection: &mut Connection) -> Result<()> {
    connection.begin().await?;
    connection.script("SELECT pg_advisory_xact_lock(hashtext('codecell'))").await?;
    let exists = "SELECT EXISTS (SELECT 1 FROM pg_namespace WHERE nspname = 'codecell'), \
                  EXISTS (SELECT 1 FROM pg_tables WHERE schemaname = 'codecell' AND tablename = 'format')";
    let found = connection.query(exists, []).await?.remove(0);
    if found[0].integer() == 0 {
        connection.script("CREATE SCHEMA codecell").await?;
    }
    let format = if found[1].integer() == 0 {
        None
    } else {
        connection.first("SELECT version, oldest_reader FROM format", []).await?
    };
    let (version, oldest_reader) = format.map_or((0, 0), |row| (row[0].integer() as usize, row[1].integer() as usize));
    if oldest_reader > MIGRATIONS.len() {
        return Err(Fault::Refused(format!("its format is {version}, from a newer codecell than this one")));
    }
    for migration in MIGRATIONS.iter().skip(version) {
        connection.script(&format!("{migration}; UPDATE format SET version = version + 1")).await?;
    }
    connection.commit().await
}

/// A run's place among the subscribers, and its part in the host's lease.
struct Subscription {
    database: Postgres,
    run: Uuid,
    orders: mpsc::Receiver<Order>,
    _lease: Lease,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.orders.close();
        let mut subscribers = self.database.0.subscribers.lock();
        if subscribers.get(&self.run).is_some_and(mpsc::Sender::is_closed) {
            subscribers.remove(&self.run);
        }
    }
}

impl Storage for Postgres {
    fn append(&self, batch: Batch) -> Operation<WriteOutcome> {
        let persistence = Persistence { may_fail: batch.new.is_some(), is_final: batch.end.is_some() };
        let batch = Arc::new(batch);
        self.persist(persistence, move |this| {
            let batch = batch.clone();
            async move { this.write(&batch).await }
        })
    }

    fn abandon(&self, claim: Claim) -> Operation<WriteOutcome> {
        self.persist(FINAL, move |this| async move { this.mark_abandoned(claim).await })
    }

    fn release(&self, Claim { run, epoch }: Claim) {
        let update = "UPDATE runs SET owner = '' WHERE id = $1 AND epoch = $2";
        let release =
            move |this: Self| async move { this.connect().await?.query(update, [run.into(), epoch.into()]).await };
        drop(self.persist(FINAL, release));
    }

    fn claim(&self, run: Uuid, token: &str) -> Operation<Claimed> {
        let token = token.to_owned();
        self.once(|this| async move { this.take(run, token).await })
    }

    fn waiting_claims(&self, among: &[Claim]) -> Operation<Vec<Claim>> {
        self.query(Claim::select_waiting(among)).map(|rows| Ok(Claim::read_all(&rows?))).boxed()
    }

    fn load_for_retry(&self, run: Uuid, token: &str) -> Operation<Retryable> {
        let token = token.to_owned();
        self.once(|this| async move { this.read_for_retry(run, token).await })
    }

    fn load(&self, run: Uuid) -> Operation<Option<Journal>> {
        self.once(|this| async move { this.read_waiting(run).await })
    }

    fn list(&self) -> Operation<Vec<Summary>> {
        self.summaries(Statement::new(format!("{SELECT_SUMMARIES} ORDER BY created_at"), []))
    }

    fn page(&self, page: Page) -> Operation<Vec<Summary>> {
        self.summaries(page.statement())
    }

    fn pending_orders(&self, run: Uuid) -> Operation<Vec<Order>> {
        self.once(|this| async move { runs::orders_of(&mut this.connect().await?, run).await })
    }

    fn history_tables(&self) -> Arc<dyn Tables> {
        Arc::new(self.clone())
    }

    fn order(&self, run: Uuid, orders: Vec<Order>) -> Operation<()> {
        let (this, written) = (self.clone(), self.once(|this| async move { this.leave_orders(run, orders).await }));
        let select = "SELECT 1 FROM runs WHERE id = $1 AND is_alive(owner) \
                      AND (state = 'cancelled' OR EXISTS (SELECT 1 FROM verdicts WHERE run = $1))";
        let is_untaken =
            move || this.query(Statement::new(select, [run.into()])).map(|rows| Ok(!rows?.is_empty())).boxed();
        Box::pin(await_receipt(written, is_untaken))
    }

    fn subscribe(&self, run: Uuid) -> BoxStream<'static, Order> {
        let (sender, orders) = mpsc::channel(MAX_QUEUED_ORDERS);
        self.0.subscribers.lock().insert(run, sender);
        let subscription = Subscription { database: self.clone(), run, orders, _lease: self.lease() };
        futures::stream::unfold(subscription, |mut own| async { Some((own.orders.recv().await?, own)) }).boxed()
    }

    /// It also ends the lease, so that other hosts can take this one's runs at once.
    fn flush(&self) -> BoxFuture<'static, ()> {
        let this = self.clone();
        Box::pin(async move {
            if !this.is_away() {
                let _ = tokio::time::timeout(LAST_WRITES, this.0.writes.closed()).await;
                let _ = tokio::time::timeout(LAST_WRITES, this.end_lease()).await;
            }
        })
    }
}

impl Tables for Postgres {
    fn execute(&self, statements: Vec<Statement>) -> Operation<u64> {
        self.once(|this| async move {
            let mut connection = this.connect().await?.patient();
            connection.begin().await?;
            let changed = connection.execute(&statements).await?;
            connection.commit().await.map(|()| changed)
        })
    }

    fn query(&self, Statement { sql, parameters }: Statement) -> Operation<Vec<Vec<Field>>> {
        self.once(|this| async move { this.connect().await?.patient().query(&sql, parameters).await })
    }

    /// That is autovacuum's job.
    fn shrink(&self) -> Operation<()> {
        Box::pin(async { Ok(()) })
    }
}
