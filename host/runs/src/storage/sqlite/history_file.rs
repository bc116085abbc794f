//! The history's tables, in a file of their own, so that writing them holds up no run.

use std::{path::Path, sync::Arc};

use parking_lot::Mutex;
use rusqlite::{Connection, TransactionBehavior::Immediate};

use super::file::{self, Result};
use crate::storage::{Field, Operation, Statement, StorageError, Tables};

pub(super) const FILE_NAME: &str = "history.sqlite";
pub(super) const MIGRATIONS: [&str; 1] = [include_str!("../history-1.sql")];

pub(super) struct HistoryFile {
    state_dir: Arc<Path>,
    /// Opened when it is first needed.
    connection: Arc<Mutex<Option<Connection>>>,
}

impl HistoryFile {
    pub fn new(state_dir: Arc<Path>) -> Self {
        Self { state_dir, connection: Arc::default() }
    }

    pub fn exists(&self) -> bool {
        self.state_dir.join(FILE_NAME).exists()
    }

    fn run<T: Send + 'static>(&self, job: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static) -> Operation<T> {
        let (state_dir, connection) = (self.state_dir.clone(), self.connection.clone());
        let path = state_dir.join(FILE_NAME);
        let done = tokio::task::spawn_blocking(move || {
            let mut open = connection.lock();
            let connection = open.take().map_or_else(|| file::open(&state_dir, FILE_NAME, &MIGRATIONS), Ok)?;
            connection.pragma_update(None, "synchronous", "NORMAL")?;
            job(open.insert(connection))
        });
        Box::pin(async move {
            let outcome = done.await.unwrap_or_else(|error| Err(StorageError(error.to_string())));
            outcome.map_err(|cause| {
                StorageError(format!("the history {} failed: {cause}. Check the disk and `stateDir`", path.display()))
            })
        })
    }
}

impl Tables for HistoryFile {
    fn execute(&self, statements: Vec<Statement>) -> Operation<u64> {
        self.run(move |connection| {
            let transaction = connection.transaction_with_behavior(Immediate)?;
            let changed =
                statements.iter().map(|statement| file::execute(&transaction, statement)).sum::<Result<usize>>()?;
            transaction.commit()?;
            Ok(changed as u64)
        })
    }

    fn query(&self, statement: Statement) -> Operation<Vec<Vec<Field>>> {
        if !self.exists() {
            return Box::pin(async { Ok(Vec::new()) });
        }
        self.run(move |connection| file::query(connection, &statement))
    }

    fn shrink(&self) -> Operation<()> {
        self.run(|connection| file::shrink(connection))
    }
}
