//! The SQL of the run database. docs/reference/formats.md describes the format.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use rusqlite::{Connection, OptionalExtension, TransactionBehavior::Immediate, params};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{
    file::{self, Result},
    process_locks::ProcessLocks,
};
use crate::{
    journal::{Journal, now_ms, rows},
    machine::{Survives, Verdict, WriteOutcome},
    storage::{
        Batch, Claim, Claimed, EndKind, FORMAT, NewRun, Order, Retryable, SELECT_SUMMARIES, STOPPED_RUN_TTL_MS,
        Statement, StorageError, Summary, read_journal, verdict_taken_by,
    },
};
use codecell_tools::private_folder;

pub(super) const FILE_NAME: &str = "runs.sqlite";
pub(super) const MIGRATIONS: [&str; FORMAT as usize] =
    [include_str!("format-1.sql"), include_str!("format-2.sql"), include_str!("format-3.sql")];

pub(super) struct Database {
    connection: Connection,
    locks: ProcessLocks,
    /// Holds an empty file for each abandoned run: a full disk still takes one.
    abandoned: PathBuf,
    survives: Option<Survives>,
    /// Whether something has been deleted since the files last shrank.
    pub has_free_space: bool,
}

impl Database {
    pub fn open(state_dir: &Path) -> Result<Self> {
        let (connection, abandoned) = (file::open(state_dir, FILE_NAME, &MIGRATIONS)?, state_dir.join("abandoned"));
        if cfg!(target_os = "macos") {
            // There a plain sync leaves the data in the drive's cache, which a power loss empties.
            connection.pragma_update(None, "fullfsync", true)?;
        }
        private_folder::create(&abandoned)?;
        let locks = ProcessLocks::join(&state_dir.join("owners"))?;
        Ok(Self { connection, locks, abandoned, survives: None, has_free_space: false })
    }

    pub fn shrink(&mut self) -> Result<()> {
        if self.has_free_space {
            file::shrink(&self.connection)?;
            self.has_free_space = false;
        }
        Ok(())
    }

    fn set_sync(&mut self, survives: Survives) -> Result<()> {
        if self.survives != Some(survives) {
            let level = if survives == Survives::PowerLoss { "FULL" } else { "NORMAL" };
            self.connection.pragma_update(None, "synchronous", level)?;
            self.survives = Some(survives);
        }
        Ok(())
    }

    fn marker(&self, run: Uuid) -> PathBuf {
        self.abandoned.join(run.to_string())
    }

    pub fn append(&mut self, batch: &Batch) -> Result<WriteOutcome> {
        self.set_sync(batch.survives)?;
        let id = batch.claim.run.to_string();
        self.has_free_space |= batch.end.is_some() || batch.new.as_ref().is_some_and(|new| new.retry_of.is_some());
        let transaction = self.connection.transaction_with_behavior(Immediate)?;
        if let Some(new) = &batch.new {
            if !new.retry_of.map_or(Ok(true), |earlier| succeed(&transaction, earlier, &id))? {
                return Ok(WriteOutcome::ClaimLost);
            }
            insert_run(&transaction, batch.claim, new, &self.locks.own_name)?;
        }
        let renew =
            "UPDATE runs SET expires_at = ?, calls = ?, awaits_a_person = ? WHERE id = ? AND epoch = ? RETURNING state";
        let state = (transaction.prepare_cached(renew)?).query_row(
            params![batch.expires_at, batch.calls as i64, batch.awaits_a_person, id, batch.claim.epoch],
            |row| row.get::<_, String>(0),
        );
        match (state.optional()?.as_deref(), &batch.end) {
            (Some("waiting"), _) | (Some("cancelled"), Some(_)) => {}
            (Some("cancelled"), None) => return Ok(WriteOutcome::Cancelled),
            _ => return Ok(WriteOutcome::ClaimLost),
        }
        if batch.end.as_ref().is_some_and(|end| !end.is_retryable) {
            drop_journal(&transaction, &id)?;
        } else {
            insert_entries(&transaction, &id, batch)?;
        }
        if let Some(end) = &batch.end {
            let finish = "UPDATE runs SET state = ?, result = ?, owner = NULL WHERE id = ?";
            transaction.prepare_cached(finish)?.execute([end.kind.into(), end.result.as_str(), &id])?;
        }
        transaction.commit()?;
        Ok(WriteOutcome::Written)
    }

    pub fn abandon(&mut self, claim: Claim) -> Result<WriteOutcome> {
        // The mark comes first, so that nobody claims the run after the check.
        let is_new = File::create_new(self.marker(claim.run)).is_ok();
        self.marker(claim.run).metadata()?;
        File::open(&self.abandoned)?.sync_all()?;
        let select = "SELECT state = 'waiting' FROM runs WHERE id = ? AND epoch = ?";
        let is_waiting =
            self.connection.query_row(select, params![claim.run.to_string(), claim.epoch], |row| row.get(0));
        let outcome = match is_waiting.optional()? {
            Some(true) => return Ok(WriteOutcome::Written),
            Some(false) => WriteOutcome::Cancelled,
            None => WriteOutcome::ClaimLost,
        };
        if is_new {
            fs::remove_file(self.marker(claim.run))?;
        }
        Ok(outcome)
    }

    pub fn release(&mut self, Claim { run, epoch }: Claim) -> Result<()> {
        self.set_sync(Survives::Crash)?;
        let update =
            Statement::new("UPDATE runs SET owner = NULL WHERE id = $1 AND epoch = $2", [run.into(), epoch.into()]);
        file::execute(&self.connection, &update).map(drop)
    }

    pub fn claims(&mut self, statement: &Statement) -> Result<Vec<Claim>> {
        Ok(Claim::read_all(&file::query(&self.connection, statement)?))
    }

    /// `is_here` says whether this process has the run.
    pub fn claim(&mut self, run: Uuid, token: &str, is_here: bool) -> Result<Claimed> {
        // A loss of power ends the claim's process too.
        self.set_sync(Survives::Crash)?;
        let (marker, id) = (self.marker(run), run.to_string());
        let transaction = self.connection.transaction_with_behavior(Immediate)?;
        let Some(row) = Row::read(&transaction, &id, token)? else { return Ok(Claimed::Unknown) };
        let is_abandoned = marker.try_exists()?;
        let kind = match row.state.parse() {
            Ok(kind) => kind,
            Err(_) if is_abandoned => return Ok(Claimed::Abandoned),
            Err(_) if row.is_held(&self.locks, is_here)? => return Ok(Claimed::Held),
            Err(_) if row.expires_at < now_ms() => EndKind::Expired,
            Err(_) => {
                let missing = || StorageError(format!("the journal of run {id} is missing"));
                let journal = load_journal(&transaction, run)?.ok_or_else(missing)?;
                let claim = Claim { run, epoch: row.epoch + 1 };
                let take = "UPDATE runs SET owner = ?, epoch = ? WHERE id = ?";
                transaction.execute(take, params![self.locks.own_name, claim.epoch, id])?;
                let orders = orders_of(&transaction, &id)?;
                transaction.commit()?;
                return Ok(Claimed::Granted { claim, journal, orders });
            }
        };
        let is_wanted = kind != EndKind::Finished && !is_abandoned;
        let journal = if is_wanted { load_journal(&transaction, run)? } else { None };
        Ok(Claimed::Ended { kind, result: row.result, journal, is_retried: row.retried_by.is_some() })
    }

    pub fn load_for_retry(&mut self, run: Uuid, token: &str, is_here: bool) -> Result<Retryable> {
        let marker = self.marker(run);
        let transaction = self.connection.transaction_with_behavior(Immediate)?;
        let Some(row) = Row::read(&transaction, &run.to_string(), token)? else { return Ok(Retryable::No) };
        let is_waiting = row.state == "waiting";
        if is_waiting && row.is_held(&self.locks, is_here)? {
            return Ok(Retryable::InProgress);
        }
        if row.expires_at + if is_waiting { STOPPED_RUN_TTL_MS } else { 0 } < now_ms() || marker.try_exists()? {
            return Ok(Retryable::No);
        }
        if let Some(successor) = row.retried_by.and_then(|id| id.parse().ok()) {
            return Ok(Retryable::RetriedBy(successor));
        }
        let Some(journal) = load_journal(&transaction, run)? else { return Ok(Retryable::No) };
        if is_waiting {
            let kind = if row.expires_at < now_ms() { EndKind::Expired } else { EndKind::Cancelled };
            if kind == EndKind::Cancelled && journal.was_suspended() {
                return Ok(Retryable::InProgress);
            }
            // If its process is alive after all, it must add no call to the journal that has just been read.
            let stop = "UPDATE runs SET state = ?, owner = NULL, expires_at = expires_at + ? WHERE id = ?";
            transaction.execute(stop, params![<&str>::from(kind), STOPPED_RUN_TTL_MS, run.to_string()])?;
        }
        transaction.commit()?;
        Ok(Retryable::Yes { claim: Claim { run, epoch: row.epoch }, journal })
    }

    pub fn load(&mut self, run: Uuid) -> Result<Option<Journal>> {
        let transaction = self.connection.transaction()?;
        let select = "SELECT 1 FROM runs WHERE id = ? AND state = 'waiting'";
        let is_waiting = transaction.prepare_cached(select)?.exists([run.to_string()])?;
        if is_waiting { load_journal(&transaction, run) } else { Ok(None) }
    }

    pub fn list(&mut self) -> Result<Vec<Summary>> {
        self.summaries(&Statement::new(format!("{SELECT_SUMMARIES} ORDER BY created_at"), []))
    }

    pub fn summaries(&mut self, statement: &Statement) -> Result<Vec<Summary>> {
        let rows = file::query(&self.connection, statement)?;
        let is_held = |owner: &str| self.locks.is_alive(Some(owner)).unwrap_or(true);
        Ok(rows.iter().filter_map(|row| Summary::read(row, is_held)).collect())
    }

    pub fn pending_orders(&mut self, run: Uuid) -> Result<Vec<Order>> {
        orders_of(&self.connection, &run.to_string())
    }

    pub fn order(&mut self, run: Uuid, orders: &[Order]) -> Result<()> {
        self.set_sync(Survives::PowerLoss)?;
        let id = run.to_string();
        let transaction = self.connection.transaction_with_behavior(Immediate)?;
        for order in orders {
            match order {
                Order::Cancel => transaction.execute(
                    "UPDATE runs SET state = 'cancelled', expires_at = ? WHERE id = ? AND state = 'waiting'",
                    params![now_ms() + STOPPED_RUN_TTL_MS, id],
                ),
                Order::Decide { request, verdict, details } => transaction.execute(
                    "REPLACE INTO verdicts VALUES (?, ?, ?, ?)",
                    params![id, request, *verdict == Verdict::Approved, rows::text(details)],
                ),
            }?;
        }
        Ok(transaction.commit()?)
    }

    /// Whether the run's process is alive, and has yet to act on an order.
    pub fn has_untaken_orders(&self, run: Uuid) -> Result<bool> {
        let select =
            "SELECT owner FROM runs WHERE id = ? AND (state = 'cancelled' OR id IN (SELECT run FROM verdicts))";
        let holder: Option<Option<String>> =
            self.connection.query_row(select, [run.to_string()], |row| row.get(0)).optional()?;
        Ok(self.locks.is_alive(holder.flatten().as_deref())?)
    }

    /// For the runs that this process has.
    pub fn own_orders(&self) -> Result<Vec<(Uuid, Order)>> {
        let (connection, holder) = (&self.connection, &self.locks.own_name);
        let mut cancelled = connection.prepare_cached("SELECT id FROM runs WHERE owner = ? AND state = 'cancelled'")?;
        let mut orders = Vec::new();
        for id in cancelled.query_map([holder], |row| row.get::<_, String>(0))? {
            orders.extend(id?.parse().map(|run: Uuid| (run, Order::Cancel)));
        }
        let select = "SELECT run, request, approved, details FROM verdicts CROSS JOIN runs ON id = run WHERE owner = $1 ORDER BY request";
        let rows = file::query(connection, &Statement::new(select, [holder.as_str().into()]))?;
        orders.extend(rows.iter().filter_map(|row| Some((row[0].text().parse().ok()?, Order::read(&row[1..])))));
        Ok(orders)
    }

    /// Gives when the next run expires.
    pub fn expire(&mut self) -> Result<Option<i64>> {
        self.set_sync(Survives::Crash)?;
        let transaction = self.connection.transaction_with_behavior(Immediate)?;
        let overdue: Vec<(String, String, Option<String>)> = (transaction
            .prepare("SELECT id, state, owner FROM runs WHERE expires_at < ?")?)
        .query_map([now_ms()], |row| row.try_into())?
        .collect::<rusqlite::Result<_>>()?;
        let mut removed = Vec::new();
        for (id, state, holder) in overdue {
            if self.locks.is_alive(holder.as_deref())? {
                continue;
            }
            if state == "waiting" {
                let expire =
                    "UPDATE runs SET state = 'expired', owner = NULL, expires_at = expires_at + ? WHERE id = ?";
                transaction.execute(expire, params![STOPPED_RUN_TTL_MS, id])?;
            } else {
                drop_journal(&transaction, &id)?;
                transaction.execute("DELETE FROM runs WHERE id = ?", [&id])?;
                removed.extend(Uuid::try_parse(&id));
            }
        }
        let unused = "DELETE FROM catalogs WHERE digest NOT IN \
                      (SELECT catalog FROM runs WHERE catalog NOT NULL UNION SELECT bindings FROM runs WHERE bindings NOT NULL)";
        transaction.execute(unused, [])?;
        transaction.commit()?;
        self.has_free_space |= !removed.is_empty();
        for run in removed {
            // Few runs have one.
            let _ = fs::remove_file(self.marker(run));
        }
        self.locks.remove_dead()?;
        Ok(self.connection.query_row("SELECT min(expires_at) FROM runs", [], |row| row.get(0))?)
    }
}

struct Row {
    state: String,
    holder: Option<String>,
    epoch: i64,
    expires_at: i64,
    result: Option<String>,
    retried_by: Option<String>,
}

impl Row {
    fn read(connection: &Connection, id: &str, token: &str) -> Result<Option<Self>> {
        let select = "SELECT state, owner, epoch, expires_at, result, retried_by FROM runs WHERE id = ? AND token = ?";
        let row = connection.prepare_cached(select)?.query_row([id, token], |row| row.try_into()).optional()?;
        Ok(row.map(|(state, holder, epoch, expires_at, result, retried_by)| Self {
            state,
            holder,
            epoch,
            expires_at,
            result,
            retried_by,
        }))
    }

    fn is_held(&self, locks: &ProcessLocks, is_here: bool) -> io::Result<bool> {
        if self.holder.as_ref() == Some(&locks.own_name) { Ok(is_here) } else { locks.is_alive(self.holder.as_deref()) }
    }
}

/// Makes `successor` the one retry of an earlier run, whose journal it has taken into its head.
fn succeed(connection: &Connection, earlier: Claim, successor: &str) -> Result<bool> {
    let id = earlier.run.to_string();
    let update = "UPDATE runs SET retried_by = ?, epoch = epoch + 1 WHERE id = ? AND epoch = ?";
    let changed = connection.execute(update, params![successor, id, earlier.epoch])?;
    drop_journal(connection, &id)?;
    Ok(changed > 0)
}

fn insert_run(connection: &Connection, claim: Claim, NewRun { token, head, .. }: &NewRun, holder: &str) -> Result<()> {
    let share = |text: &str| -> Result<Vec<u8>> {
        let digest = Sha256::digest(text).to_vec();
        connection.prepare_cached("INSERT OR IGNORE INTO catalogs VALUES (?, ?)")?.execute(params![digest, text])?;
        Ok(digest)
    };
    let bindings = head.bindings.as_deref().map(|bindings| share(&rows::text(bindings))).transpose()?;
    let insert = "INSERT INTO runs (id, state, owner, epoch, created_at, expires_at, catalog, bindings, head, token, about) \
                  VALUES (?, 'waiting', ?, ?, ?, 0, ?, ?, ?, ?, ?)";
    let about = rows::text(&head.about);
    let (id, catalog, head) = (claim.run.to_string(), share(&head.setup.manifest)?, rows::write_head(head));
    connection.prepare_cached(insert)?.execute(params![
        id,
        holder,
        claim.epoch,
        now_ms(),
        catalog,
        bindings,
        head,
        token,
        about
    ])?;
    Ok(())
}

fn insert_entries(connection: &Connection, id: &str, batch: &Batch) -> Result<()> {
    let mut insert = connection.prepare_cached("INSERT INTO entries VALUES (?, ?, ?)")?;
    let mut take_verdict = connection.prepare_cached("DELETE FROM verdicts WHERE run = ? AND request = ?")?;
    for (entry, position) in batch.entries.iter().zip(batch.position as i64..) {
        insert.execute(params![id, position, rows::write_entry(entry)])?;
        // A verdict goes only with the entry that it led to, so a crash cannot lose it.
        if let (Some(request), None) = (verdict_taken_by(entry), &batch.new) {
            take_verdict.execute(params![id, request])?;
        }
    }
    Ok(())
}

fn drop_journal(connection: &Connection, id: &str) -> Result<()> {
    connection.prepare_cached("DELETE FROM entries WHERE run = ?")?.execute([id])?;
    connection.prepare_cached("DELETE FROM verdicts WHERE run = ?")?.execute([id])?;
    connection
        .prepare_cached("UPDATE runs SET head = NULL, catalog = NULL, bindings = NULL, about = '{}' WHERE id = ?")?
        .execute([id])?;
    Ok(())
}

fn load_journal(connection: &Connection, run: Uuid) -> Result<Option<Journal>> {
    let query = |sql| file::query(connection, &Statement::new(sql, [run.into()]));
    let head = query(
        "SELECT head, manifest, (SELECT manifest FROM catalogs WHERE digest = bindings) \
         FROM runs JOIN catalogs ON digest = catalog WHERE id = $1",
    )?;
    let entries = query("SELECT position, entry FROM entries WHERE run = $1 ORDER BY position")?;
    head.first().map(|head| read_journal(run, head, &entries)).transpose()
}

fn orders_of(connection: &Connection, id: &str) -> Result<Vec<Order>> {
    let select = "SELECT request, approved, details FROM verdicts WHERE run = $1 ORDER BY request";
    Ok(file::query(connection, &Statement::new(select, [id.into()]))?.iter().map(|row| Order::read(row)).collect())
}
