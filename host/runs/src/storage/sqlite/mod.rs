//! [`Storage`] in one file of `stateDir`. It is opened when it is first needed, and has a thread of its own.

mod database;
mod export;
mod file;
mod history_file;
mod process_locks;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        mpsc::{self, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::BoxStream};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use uuid::Uuid;

pub use self::export::Export;
use self::{
    database::{Database, FILE_NAME},
    file::Result,
    history_file::HistoryFile,
};
use super::{
    Batch, Claim, Claimed, MAX_QUEUED_ORDERS, Operation, Order, Page, Retryable, Storage, StorageError, Summary,
    Tables, await_receipt,
};
use crate::{
    journal::{Journal, now_ms},
    machine::WriteOutcome,
};

/// SQLite does not announce another process's writes.
const ORDER_POLL_INTERVAL: Duration = Duration::from_millis(200);
const EXPIRY_INTERVAL: Duration = Duration::from_secs(60);
const NEVER: Duration = Duration::from_secs(365 * 24 * 3600);
/// From a deletion to the shrinking of the files, which many deletions share.
const SHRINK_DELAY: Duration = Duration::from_secs(1);

type Job = Box<dyn FnOnce(Result<&mut Database>) + Send>;
/// The stored runs that this process has.
type Subscribers = Arc<Mutex<HashMap<Uuid, tokio::sync::mpsc::Sender<Order>>>>;

#[derive(Clone)]
pub struct Sqlite {
    state_dir: Arc<Path>,
    /// A run awaits each job before it adds another, so the number of runs bounds this queue.
    jobs: Arc<OnceLock<mpsc::Sender<Job>>>,
    subscribers: Subscribers,
}

impl Sqlite {
    pub fn new(state_dir: PathBuf) -> Self {
        Self { state_dir: state_dir.into(), jobs: Arc::default(), subscribers: Subscribers::default() }
    }

    /// Jobs run in the order of these calls.
    fn run<T: Send + 'static>(&self, job: impl FnOnce(&mut Database) -> Result<T> + Send + 'static) -> Operation<T> {
        let jobs = self.jobs.get_or_init(|| {
            let (jobs, queue) = mpsc::channel();
            let (state_dir, subscribers) = (self.state_dir.clone(), self.subscribers.clone());
            std::thread::spawn(move || serve(&state_dir, &queue, &subscribers));
            jobs
        });
        let (done, outcome) = oneshot::channel();
        // If either end has gone, the error below says so.
        let _ = jobs.send(Box::new(|database| _ = done.send(database.and_then(job))));
        let state_dir = self.state_dir.clone();
        Box::pin(async move {
            let outcome = outcome.await.unwrap_or_else(|_| Err(StorageError("its thread has ended".into())));
            outcome.map_err(|cause| {
                let path = state_dir.join(FILE_NAME);
                let advice = "Check the disk and `stateDir`";
                StorageError(format!("the run database {} failed: {cause}. {advice}", path.display()))
            })
        })
    }

    /// As `run`, but it creates no database.
    fn run_or<T: Send + 'static>(
        &self,
        if_absent: T,
        job: impl FnOnce(&mut Database) -> Result<T> + Send + 'static,
    ) -> Operation<T> {
        let is_absent = || matches!(self.state_dir.join(FILE_NAME).try_exists(), Ok(false));
        if self.jobs.get().is_none() && is_absent() { Box::pin(async { Ok(if_absent) }) } else { self.run(job) }
    }

    fn has_run(&self, run: Uuid) -> bool {
        self.subscribers.lock().get(&run).is_some_and(|subscriber| !subscriber.is_closed())
    }
}

impl Storage for Sqlite {
    fn append(&self, batch: Batch) -> Operation<WriteOutcome> {
        self.run(move |database| database.append(&batch))
    }

    fn abandon(&self, claim: Claim) -> Operation<WriteOutcome> {
        self.run(move |database| database.abandon(claim))
    }

    fn release(&self, claim: Claim) {
        // If it fails, the run stays this process's, which can claim it again.
        drop(self.run(move |database| database.release(claim)));
    }

    fn waiting_claims(&self, among: &[Claim]) -> Operation<Vec<Claim>> {
        let statement = Claim::select_waiting(among);
        self.run_or(Vec::new(), move |database| database.claims(&statement))
    }

    fn claim(&self, run: Uuid, token: &str) -> Operation<Claimed> {
        let (token, is_here) = (token.to_owned(), self.has_run(run));
        self.run_or(Claimed::Unknown, move |database| database.claim(run, &token, is_here))
    }

    fn load_for_retry(&self, run: Uuid, token: &str) -> Operation<Retryable> {
        let (token, is_here) = (token.to_owned(), self.has_run(run));
        self.run_or(Retryable::No, move |database| database.load_for_retry(run, &token, is_here))
    }

    fn load(&self, run: Uuid) -> Operation<Option<Journal>> {
        self.run_or(None, move |database| database.load(run))
    }

    fn list(&self) -> Operation<Vec<Summary>> {
        self.run_or(Vec::new(), Database::list)
    }

    fn page(&self, page: Page) -> Operation<Vec<Summary>> {
        self.run_or(Vec::new(), move |database| database.summaries(&page.statement()))
    }

    fn pending_orders(&self, run: Uuid) -> Operation<Vec<Order>> {
        self.run_or(Vec::new(), move |database| database.pending_orders(run))
    }

    fn history_tables(&self) -> Arc<dyn Tables> {
        Arc::new(HistoryFile::new(self.state_dir.clone()))
    }

    fn order(&self, run: Uuid, orders: Vec<Order>) -> Operation<()> {
        let (this, written) = (self.clone(), self.run(move |database| database.order(run, &orders)));
        Box::pin(await_receipt(written, move || this.run(move |database| database.has_untaken_orders(run))))
    }

    fn subscribe(&self, run: Uuid) -> BoxStream<'static, Order> {
        let (sender, mut orders) = tokio::sync::mpsc::channel(MAX_QUEUED_ORDERS);
        let mut subscribers = self.subscribers.lock();
        subscribers.insert(run, sender);
        if subscribers.len() == 1 {
            // An empty job ends the thread's long sleep.
            drop(self.run(|_| Ok(())));
        }
        futures::stream::poll_fn(move |context| orders.poll_recv(context)).boxed()
    }

    fn flush(&self) -> BoxFuture<'static, ()> {
        // Each job has reported its own failure.
        futures::future::OptionFuture::from(self.jobs.get().map(|_| self.run(Database::shrink))).map(drop).boxed()
    }
}

fn serve(state_dir: &Path, queue: &mpsc::Receiver<Job>, subscribers: &Subscribers) {
    let mut open: Option<Database> = None;
    let (mut next_poll, mut next_expiry) = (Instant::now(), Instant::now());
    let mut next_shrink: Option<Instant> = None;
    loop {
        let poll = (!subscribers.lock().is_empty()).then(|| Instant::now() + ORDER_POLL_INTERVAL);
        let due = [poll, next_shrink, open.as_ref().and(Some(next_expiry))].into_iter().flatten().min();
        match queue.recv_timeout(due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()))) {
            // One that could not be opened is tried again: the disk may have room by now.
            Ok(job) => match open.take().map_or_else(|| Database::open(state_dir), Ok) {
                Ok(database) => {
                    job(Ok(open.insert(database)));
                    next_expiry = next_expiry.min(Instant::now() + EXPIRY_INTERVAL);
                }
                Err(error) => job(Err(error)),
            },
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        let now = Instant::now();
        if now >= next_poll {
            subscribers.lock().retain(|_, subscriber| !subscriber.is_closed());
            if let Some(database) = open.as_mut().filter(|_| !subscribers.lock().is_empty()) {
                next_poll = now + ORDER_POLL_INTERVAL;
                deliver_orders(database, subscribers);
            }
        }
        if let Some(database) = open.as_mut().filter(|_| now >= next_expiry) {
            let earliest = database.expire().unwrap_or_else(|error| {
                tracing::warn!("expired runs were not removed: {error}");
                Some(0)
            });
            let left = earliest.map_or(NEVER, |time| Duration::from_millis((time - now_ms()).max(0) as u64));
            next_expiry = now + left.clamp(EXPIRY_INTERVAL, NEVER);
        }
        if let Some(database) = open.as_mut().filter(|database| database.has_free_space) {
            if next_shrink.take_if(|due| now >= *due).is_none() {
                next_shrink.get_or_insert(now + SHRINK_DELAY);
            } else if let Err(error) = database.shrink() {
                tracing::info!("the run database did not shrink: {error}");
                next_shrink = Some(now + EXPIRY_INTERVAL);
            }
        } else {
            next_shrink = None;
        }
    }
}

/// An order stays in the database until its run has acted on it, so one that is missed here comes with the next poll.
fn deliver_orders(database: &Database, subscribers: &Subscribers) {
    let orders = database.own_orders().inspect_err(|error| tracing::debug!("orders cannot be read: {error}"));
    for (run, order) in orders.unwrap_or_default() {
        if let Some(subscriber) = subscribers.lock().get(&run) {
            let _ = subscriber.try_send(order);
        }
    }
}
