//! Runs that outlast the process. The database is opened when it is first needed, and has a thread of its own.

mod keeper;
mod owners;
mod rows;
mod sqlite;
mod storage;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, OnceLock,
        mpsc::{self, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

pub(crate) use self::{
    keeper::Keeper,
    storage::{Claim, End, Storage, StorageError, Summary, Wanted},
};
use self::{sqlite::Sqlite, storage::Result};

/// SQLite does not announce another process's writes.
const LOOK_FOR_ORDERS: Duration = Duration::from_millis(200);
const LOOK_FOR_EXPIRED: Duration = Duration::from_secs(60);

type Job = Box<dyn FnOnce(Result<&mut dyn Storage>) + Send>;
/// For each stored run of this process, what tells it that it has been cancelled, and that a person has answered.
type Listeners = Arc<Mutex<HashMap<Uuid, (CancellationToken, Arc<Notify>)>>>;

pub(crate) struct Database {
    state_dir: PathBuf,
    /// A run awaits each job before it adds another, so the number of runs bounds this queue.
    jobs: OnceLock<mpsc::Sender<Job>>,
    listeners: Listeners,
}

impl Database {
    pub fn new(state_dir: PathBuf) -> Self {
        Self { state_dir, jobs: OnceLock::new(), listeners: Listeners::default() }
    }

    /// Jobs run in order. An error names the file.
    pub async fn write<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut dyn Storage) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let jobs = self.jobs.get_or_init(|| {
            let (jobs, queue) = mpsc::channel();
            let (state_dir, listeners) = (self.state_dir.clone(), self.listeners.clone());
            std::thread::spawn(move || serve(&state_dir, &queue, &listeners));
            jobs
        });
        let (done, outcome) = oneshot::channel();
        // If either end has gone, the error below says so.
        let _ = jobs.send(Box::new(|storage| _ = done.send(storage.and_then(job))));
        let outcome = outcome.await.unwrap_or_else(|_| Err(StorageError("its thread has ended".into())));
        outcome.map_err(|cause| StorageError(format!("the run database {} failed: {cause}", self.path().display())))
    }

    /// As `write`, but it creates no database: without one it gives nothing.
    pub async fn read<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut dyn Storage) -> Result<T> + Send + 'static,
    ) -> Result<Option<T>> {
        let is_absent = self.path().metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound);
        if is_absent && self.jobs.get().is_none() { Ok(None) } else { self.write(job).await.map(Some) }
    }

    /// Waits for the jobs that have been queued.
    pub async fn settle(&self) {
        if self.jobs.get().is_some() {
            // Each job has reported its own failure.
            let _ = self.write(|_| Ok(())).await;
        }
    }

    fn path(&self) -> PathBuf {
        self.state_dir.join(sqlite::FILE_NAME)
    }
}

fn serve(state_dir: &Path, queue: &mpsc::Receiver<Job>, listeners: &Listeners) {
    let mut open: Option<Sqlite> = None;
    let (mut next_orders, mut next_expiry) = (Instant::now(), Instant::now());
    loop {
        match queue.recv_timeout(LOOK_FOR_ORDERS) {
            // One that could not be opened is tried again: the disk may have room by now.
            Ok(job) => match open.take().map_or_else(|| Sqlite::open(state_dir), Ok) {
                Ok(storage) => job(Ok(open.insert(storage))),
                Err(error) => job(Err(error)),
            },
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        let (Some(storage), now) = (&mut open, Instant::now()) else { continue };
        if now >= next_orders {
            next_orders = now + LOOK_FOR_ORDERS;
            let (cancelled, decided) = (storage.cancelled().unwrap_or_default(), storage.decided().unwrap_or_default());
            let listeners = listeners.lock().expect("no panic under this lock");
            cancelled.iter().filter_map(|id| listeners.get(id)).for_each(|(cancelled, _)| cancelled.cancel());
            decided.iter().filter_map(|id| listeners.get(id)).for_each(|(_, decided)| decided.notify_one());
        }
        if now >= next_expiry {
            next_expiry = now + LOOK_FOR_EXPIRED;
            storage.expire().unwrap_or_else(|error| tracing::warn!("expired runs were not removed: {error}"));
        }
    }
}
