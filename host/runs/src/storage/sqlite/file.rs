//! Opens a SQLite file, brings it to the present format, and gives its free space back.

use std::{fs::File, io, os::unix::fs::OpenOptionsExt, path::Path, time::Duration};

use rusqlite::{Connection, Params, ToSql, TransactionBehavior::Immediate, types::ValueRef};

use crate::storage::{Field, Statement, StorageError};
use codecell_tools::private_folder;

pub(super) type Result<T> = std::result::Result<T, StorageError>;

const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
const INCREMENTAL_VACUUM: u32 = 2;

impl From<rusqlite::Error> for StorageError {
    fn from(error: rusqlite::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<io::Error> for StorageError {
    fn from(error: io::Error) -> Self {
        Self(error.to_string())
    }
}

/// Each migration takes a database to the format of its number.
pub(super) fn open(state_dir: &Path, file_name: &str, migrations: &[&str]) -> Result<Connection> {
    let (locks, path) = (state_dir.join("owners"), state_dir.join(file_name));
    private_folder::create(&locks)?;
    // Two processes that both switch a new database to WAL would refuse each other rather than wait.
    let opening = File::open(&locks)?;
    opening.lock()?;
    // SQLite gives its other files this mode too. Closing a file that it has open would drop its locks.
    if !path.exists() {
        File::options().append(true).create(true).mode(0o600).open(&path)?;
    }
    let mut connection = Connection::open(&path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version as usize > migrations.len() {
        return Err(StorageError(format!("its format is {version}, from a newer codecell than this one")));
    }
    if connection.pragma_query_value(None, "auto_vacuum", |row| row.get::<_, u32>(0))? != INCREMENTAL_VACUUM {
        connection.pragma_update(None, "auto_vacuum", INCREMENTAL_VACUUM)?;
        // A file that has tables changes over only by being rewritten. Without room for that, it works as it did.
        if version > 0
            && let Err(error) = connection.execute_batch("VACUUM")
        {
            tracing::warn!("{} cannot be made to shrink yet: {error}", path.display());
        }
    }
    connection.pragma_update(None, "journal_mode", "WAL")?;
    connection.pragma_update(None, "secure_delete", "FAST")?;
    if let Some(rest) = migrations.get(version as usize..).filter(|rest| !rest.is_empty()) {
        let transaction = connection.transaction_with_behavior(Immediate)?;
        rest.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
        transaction.pragma_update(None, "user_version", migrations.len() as u32)?;
        transaction.commit()?;
    }
    Ok(connection)
}

/// Cuts the free pages off the file, and empties the log, which holds copies of deleted pages.
pub(super) fn shrink(connection: &Connection) -> Result<()> {
    // A step that outgrows the page cache would copy every free page to the log first.
    let mut vacuum = connection.prepare("PRAGMA incremental_vacuum(256)")?;
    // It frees one page for each row that is read.
    while vacuum.query_map([], |_| Ok(()))?.try_fold(0, |freed, step| step.map(|()| freed + 1))? > 0 {}
    let is_busy: bool = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    if is_busy { Err(StorageError("another process is reading it".into())) } else { Ok(()) }
}

fn bound(fields: &[Field]) -> impl Params {
    rusqlite::params_from_iter(fields.iter().map(|field| match field {
        Field::Integer(number) => number as &dyn ToSql,
        Field::Text(text) => text,
    }))
}

pub(super) fn execute(connection: &Connection, Statement { sql, parameters }: &Statement) -> Result<usize> {
    Ok(connection.prepare_cached(&sql.replace('$', "?"))?.execute(bound(parameters))?)
}

pub(super) fn query(connection: &Connection, Statement { sql, parameters }: &Statement) -> Result<Vec<Vec<Field>>> {
    let mut statement = connection.prepare_cached(&sql.replace('$', "?"))?;
    let columns = statement.column_count();
    let field =
        |value: ValueRef| value.as_i64().map_or_else(|_| value.as_str().unwrap_or_default().into(), Field::from);
    let rows = statement
        .query_map(bound(parameters), |row| (0..columns).map(|column| row.get_ref(column).map(field)).collect())?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}
