//! The run database, in SQLite. docs/durability.md describes the format.

use std::{
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, OptionalExtension, TransactionBehavior::Immediate, params};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{
    owners::Owners,
    rows,
    storage::{Addition, Claim, End, Result, Storage, StorageError, Summary, Wanted},
};
use crate::journal::{Journal, now_ms};

pub(super) const FILE_NAME: &str = "runs.sqlite";
const VERSION: u32 = 1;
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// How long an expired run's id is still told from an unknown one.
const EXPIRED_KEPT_MS: i64 = 24 * 3600 * 1000;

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

pub(super) struct Sqlite {
    connection: Connection,
    owners: Owners,
    /// Holds an empty file for each abandoned run: a full disk still takes one.
    abandoned: PathBuf,
    syncs: Option<bool>,
}

impl Sqlite {
    pub fn open(state_dir: &Path) -> Result<Self> {
        let (owners, abandoned, path) =
            (state_dir.join("owners"), state_dir.join("abandoned"), state_dir.join(FILE_NAME));
        for folder in [&owners, &abandoned] {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        // Two processes that both switch a new database to WAL would refuse each other rather than wait.
        let opening = File::open(&owners)?;
        opening.lock()?;
        // SQLite gives its other files this mode too. Closing a file that it has open would drop its locks.
        if !path.exists() {
            File::options().append(true).create(true).mode(0o600).open(&path)?;
        }
        let mut connection = Connection::open(&path)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if version > VERSION {
            return Err(StorageError(format!("its format is {version}, from a newer codecell than this one")));
        }
        connection.pragma_update(None, "journal_mode", "WAL")?;
        connection.pragma_update(None, "secure_delete", "FAST")?;
        if version == 0 {
            let transaction = connection.transaction_with_behavior(Immediate)?;
            transaction.execute_batch(include_str!("schema.sql"))?;
            transaction.pragma_update(None, "user_version", VERSION)?;
            transaction.commit()?;
        }
        Ok(Self { connection, owners: Owners::join(&owners)?, abandoned, syncs: None })
    }

    fn set_sync(&mut self, sync: bool) -> Result<()> {
        if self.syncs != Some(sync) {
            self.connection.pragma_update(None, "synchronous", if sync { "FULL" } else { "NORMAL" })?;
            self.syncs = Some(sync);
        }
        Ok(())
    }

    fn own_runs(&self, select: &str) -> Result<Vec<Uuid>> {
        let mut select = self.connection.prepare_cached(select)?;
        let ids = select.query_map([&self.owners.own_name], |row| row.get::<_, String>(0))?;
        Ok(ids.collect::<rusqlite::Result<Vec<_>>>()?.iter().filter_map(|id| id.parse().ok()).collect())
    }

    fn marker(&self, id: Uuid) -> PathBuf {
        self.abandoned.join(id.to_string())
    }
}

fn add(connection: &Connection, addition: &Addition, owner: &str) -> Result<()> {
    let id = addition.id.to_string();
    if let Some(head) = &addition.head {
        let digest = Sha256::digest(&head.setup.manifest).to_vec();
        (connection.prepare_cached("INSERT OR IGNORE INTO catalogs VALUES (?, ?)")?)
            .execute(params![digest, head.setup.manifest])?;
        let insert = "INSERT INTO runs (id, state, owner, created_at, expires_at, catalog, head, token) \
                      VALUES (?, 'waiting', ?, ?, ?, ?, ?, ?)";
        (connection.prepare_cached(insert)?).execute(params![
            id,
            owner,
            now_ms(),
            addition.expires_at,
            digest,
            rows::write_head(head),
            addition.token
        ])?;
    }
    let mut insert = connection.prepare_cached("INSERT INTO entries VALUES (?, ?, ?)")?;
    for (entry, position) in addition.entries.iter().zip(addition.position as i64..) {
        insert.execute(params![id, position, rows::write_entry(entry)])?;
    }
    Ok(())
}

fn drop_journal(connection: &Connection, id: &str) -> Result<()> {
    connection.prepare_cached("DELETE FROM entries WHERE run = ?")?.execute([id])?;
    connection.prepare_cached("DELETE FROM verdicts WHERE run = ?")?.execute([id])?;
    connection.prepare_cached("UPDATE runs SET head = NULL, catalog = NULL WHERE id = ?")?.execute([id])?;
    Ok(())
}

fn journal(connection: &Connection, id: &str, head: &str, manifest: String) -> Result<Journal> {
    let damaged = |fault| StorageError(format!("the journal of run {id} is damaged: {fault}"));
    let mut select =
        connection.prepare_cached("SELECT position, entry FROM entries WHERE run = ? ORDER BY position")?;
    let mut entries = Vec::new();
    for row in select.query_map([id], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, String>(1)?)))? {
        let (position, entry) = row?;
        if position != entries.len() as i64 {
            return Err(damaged(format!("entry {} is missing", entries.len())));
        }
        entries.push(rows::read_entry(&entry).map_err(damaged)?);
    }
    Ok(Journal::new(rows::read_head(head, manifest).map_err(damaged)?, entries))
}

fn load(connection: &Connection, id: &str, wanted: Wanted) -> Result<Option<Journal>> {
    let token = if let Wanted::RetryBy(token) = wanted { Some(token) } else { None };
    let select = "SELECT head, manifest FROM runs JOIN catalogs ON digest = catalog \
                  WHERE id = ?1 AND (state = 'waiting' AND ?2 IS NULL OR state = 'finished' AND token = ?2 AND expires_at >= ?3)";
    let read = |row: &rusqlite::Row| Ok((row.get::<_, String>(0)?, row.get(1)?));
    let found = connection.query_row(select, params![id, token, now_ms()], read).optional()?;
    found.map(|(head, manifest)| journal(connection, id, &head, manifest)).transpose()
}

impl Storage for Sqlite {
    fn append(&mut self, addition: &Addition, sync: bool) -> Result<bool> {
        self.set_sync(sync)?;
        let transaction = self.connection.transaction_with_behavior(Immediate)?;
        add(&transaction, addition, &self.owners.own_name)?;
        let renew = "UPDATE runs SET expires_at = ? WHERE id = ? AND state = 'waiting'";
        if transaction.prepare_cached(renew)?.execute(params![addition.expires_at, addition.id.to_string()])? == 0 {
            return Ok(false);
        }
        transaction.commit()?;
        Ok(true)
    }

    fn finish(&mut self, addition: &Addition, end: &End, retryable: bool) -> Result<()> {
        // If this is lost with the power, the run is rebuilt, and still sends nothing twice.
        self.set_sync(matches!(end, End::Cancelled))?;
        let id = addition.id.to_string();
        let transaction = self.connection.transaction_with_behavior(Immediate)?;
        if retryable {
            add(&transaction, addition, &self.owners.own_name)?;
        } else {
            drop_journal(&transaction, &id)?;
        }
        let (state, result) = match end {
            End::Finished(result) => ("finished", Some(result)),
            End::Cancelled => ("cancelled", None),
            End::Expired => ("expired", None),
        };
        (transaction
            .prepare_cached("UPDATE runs SET state = ?, result = ?, expires_at = ?, owner = NULL WHERE id = ?")?)
        .execute(params![state, result, addition.expires_at, id])?;
        Ok(transaction.commit()?)
    }

    fn abandon(&mut self, id: Uuid) -> Result<()> {
        File::create(self.marker(id))?;
        Ok(File::open(&self.abandoned)?.sync_all()?)
    }

    fn claim(&mut self, id: Uuid, token: &str) -> Result<Claim> {
        let (marker, id) = (self.marker(id), id.to_string());
        let transaction = self.connection.transaction_with_behavior(Immediate)?;
        let select = "SELECT state, owner, expires_at, result FROM runs WHERE id = ? AND token = ?";
        let row = transaction.query_row(select, [&id, token], |row| row.try_into()).optional()?;
        let Some((state, owner, expires_at, result)): Option<(String, Option<String>, i64, Option<String>)> = row
        else {
            return Ok(Claim::Unknown);
        };
        Ok(match (state.as_str(), result) {
            ("finished", Some(result)) => Claim::Ended(End::Finished(result)),
            ("cancelled", _) => Claim::Ended(End::Cancelled),
            ("waiting", _) if marker.try_exists()? => Claim::Abandoned,
            // The caller has seen that this process has no task for the run.
            ("waiting", _)
                if owner.as_ref() != Some(&self.owners.own_name) && self.owners.is_alive(owner.as_deref())? =>
            {
                Claim::Held
            }
            ("waiting", _) if expires_at >= now_ms() => {
                let missing = || StorageError(format!("the journal of run {id} is missing"));
                let journal = load(&transaction, &id, Wanted::Waiting)?.ok_or_else(missing)?;
                transaction.execute("UPDATE runs SET owner = ? WHERE id = ?", [&self.owners.own_name, &id])?;
                transaction.commit()?;
                Claim::Granted(journal)
            }
            _ => Claim::Ended(End::Expired),
        })
    }

    fn load(&mut self, id: Uuid, wanted: Wanted) -> Result<Option<Journal>> {
        load(&*self.connection.transaction()?, &id.to_string(), wanted)
    }

    fn waiting(&mut self) -> Result<Vec<Summary>> {
        let select = "SELECT id, owner, created_at, expires_at FROM runs WHERE state = 'waiting' ORDER BY created_at";
        let mut runs = Vec::new();
        for row in self.connection.prepare(select)?.query_map([], |row| row.try_into())? {
            let (id, owner, created_at, expires_at): (String, Option<String>, i64, i64) = row?;
            let is_held = self.owners.is_alive(owner.as_deref())?;
            if let Some(id) = Uuid::try_parse(&id).ok().filter(|_| is_held || expires_at >= now_ms()) {
                runs.push(Summary { id, created_at, expires_at, is_held });
            }
        }
        Ok(runs)
    }

    fn cancel(&mut self, id: Uuid) -> Result<bool> {
        self.set_sync(true)?;
        let id = id.to_string();
        let transaction = self.connection.transaction_with_behavior(Immediate)?;
        if transaction.execute("UPDATE runs SET state = 'cancelled' WHERE id = ? AND state = 'waiting'", [&id])? > 0 {
            drop_journal(&transaction, &id)?;
        }
        let owner: Option<Option<String>> =
            transaction.query_row("SELECT owner FROM runs WHERE id = ?", [&id], |row| row.get(0)).optional()?;
        transaction.commit()?;
        Ok(self.owners.is_alive(owner.flatten().as_deref())?)
    }

    fn cancelled(&mut self) -> Result<Vec<Uuid>> {
        self.own_runs("SELECT id FROM runs WHERE owner = ? AND state = 'cancelled'")
    }

    fn decide(&mut self, id: Uuid, requests: &[u32], approved: bool) -> Result<()> {
        self.set_sync(true)?;
        let transaction = self.connection.transaction_with_behavior(Immediate)?;
        for request in requests {
            transaction
                .execute("REPLACE INTO verdicts VALUES (?, ?, ?)", params![id.to_string(), request, approved])?;
        }
        Ok(transaction.commit()?)
    }

    fn owes_verdicts(&mut self, id: Uuid) -> Result<bool> {
        let select = "SELECT owner FROM verdicts JOIN runs ON id = run WHERE run = ?";
        let owner: Option<Option<String>> =
            self.connection.query_row(select, [id.to_string()], |row| row.get(0)).optional()?;
        Ok(self.owners.is_alive(owner.flatten().as_deref())?)
    }

    fn decided(&mut self) -> Result<Vec<Uuid>> {
        self.own_runs("SELECT DISTINCT run FROM verdicts CROSS JOIN runs ON id = run WHERE owner = ?")
    }

    fn take_verdicts(&mut self, id: Uuid) -> Result<Vec<(u32, bool)>> {
        let mut take =
            self.connection.prepare_cached("DELETE FROM verdicts WHERE run = ? RETURNING request, approved")?;
        let mut verdicts =
            take.query_map([id.to_string()], |row| row.try_into())?.collect::<rusqlite::Result<Vec<_>>>()?;
        verdicts.sort_unstable();
        Ok(verdicts)
    }

    fn expire(&mut self) -> Result<()> {
        self.set_sync(false)?;
        let transaction = self.connection.transaction_with_behavior(Immediate)?;
        let overdue: Vec<(String, String, Option<String>)> = (transaction
            .prepare("SELECT id, state, owner FROM runs WHERE expires_at < ?")?)
        .query_map([now_ms()], |row| row.try_into())?
        .collect::<rusqlite::Result<_>>()?;
        let mut removed = Vec::new();
        for (id, state, owner) in overdue {
            if self.owners.is_alive(owner.as_deref())? {
                continue;
            }
            drop_journal(&transaction, &id)?;
            if state == "waiting" {
                let expire = "UPDATE runs SET state = 'expired', owner = NULL, expires_at = ? WHERE id = ?";
                transaction.execute(expire, params![now_ms() + EXPIRED_KEPT_MS, id])?;
            } else {
                transaction.execute("DELETE FROM runs WHERE id = ?", [&id])?;
                removed.extend(Uuid::try_parse(&id));
            }
        }
        let unused = "DELETE FROM catalogs WHERE digest NOT IN (SELECT catalog FROM runs WHERE catalog NOT NULL)";
        transaction.execute(unused, [])?;
        transaction.commit()?;
        for id in removed {
            // Few runs have one.
            let _ = fs::remove_file(self.marker(id));
        }
        Ok(self.owners.remove_dead()?)
    }
}
