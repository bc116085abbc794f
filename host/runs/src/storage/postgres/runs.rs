//! The SQL for runs. Each write can be sent again after its answer was lost.

use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{
    Postgres,
    connection::{Connection, Fault, Result},
};
use crate::{
    journal::{Journal, now_ms, rows},
    machine::{Verdict, WriteOutcome},
    storage::{
        Batch, Claim, Claimed, EndKind, FORMAT, Field, NewRun, Order, Retryable, STOPPED_RUN_TTL_MS, Statement,
        read_journal, verdict_taken_by,
    },
};

const DROP_JOURNAL: &str = "WITH a AS (DELETE FROM entries WHERE run = $1), b AS (DELETE FROM verdicts WHERE run = $1) \
                            UPDATE runs SET head = '', catalog = '', bindings = '', about = '{}' WHERE id = $1";
/// JSON has no such character, so it can part the entries of one statement.
const SEPARATOR: &str = "\x1e";

struct Row {
    state: String,
    is_held: bool,
    epoch: i64,
    /// How long ago it expired, which is negative until it has.
    overdue_ms: i64,
    result: String,
    retried_by: Option<Uuid>,
    is_abandoned: bool,
}

impl Postgres {
    pub(super) async fn write(&self, batch: &Batch) -> Result<WriteOutcome> {
        let mut connection = self.connect().await?;
        let Claim { run, epoch } = batch.claim;
        self.ensure_lease(&mut connection).await?;
        let insert = match &batch.new {
            Some(new) => Some(self.insertion(&mut connection, batch.claim, new).await?),
            None => None,
        };
        connection.begin().await?;
        if let Some(earlier) = batch.new.as_ref().and_then(|new| new.retry_of) {
            let succeed = "UPDATE runs SET retried_by = $3, epoch = epoch + 1 WHERE id = $1 AND (epoch = $2 OR retried_by = $3) RETURNING 1";
            if connection.first(succeed, [earlier.run.into(), earlier.epoch.into(), run.into()]).await?.is_none() {
                return connection.roll_back().await.map(|()| WriteOutcome::ClaimLost);
            }
            connection.query(DROP_JOURNAL, [earlier.run.into()]).await?;
        }
        connection.execute(insert.as_slice()).await?;
        let renew = "UPDATE runs SET expires_at = now_ms() + $3, calls = $4, awaits_a_person = $5 WHERE id = $1 AND epoch = $2 RETURNING state";
        let numbers = [epoch, batch.expires_at - now_ms(), batch.calls as i64, batch.awaits_a_person.into()];
        let row =
            connection.first(renew, Vec::from_iter([run.into()].into_iter().chain(numbers.map(Field::from)))).await?;
        match (row.as_ref().map(|row| row[0].text()), &batch.end) {
            (Some("waiting"), _) | (Some("cancelled"), Some(_)) => {}
            (Some(state), Some(end)) if state == <&str>::from(end.kind) => {}
            (Some("cancelled"), None) => return connection.roll_back().await.map(|()| WriteOutcome::Cancelled),
            _ => return connection.roll_back().await.map(|()| WriteOutcome::ClaimLost),
        }
        connection.execute(&changes(batch)).await?;
        connection.commit().await.map(|()| WriteOutcome::Written)
    }

    async fn insertion(
        &self,
        connection: &mut Connection,
        claim: Claim,
        NewRun { token, head, .. }: &NewRun,
    ) -> Result<Statement> {
        let catalog = share(connection, &head.setup.manifest).await?;
        let bindings = match &head.bindings {
            Some(bindings) => share(connection, &rows::text(bindings)).await?,
            None => "".into(),
        };
        let insert = "INSERT INTO runs (id, state, owner, epoch, format, token, created_at, catalog, bindings, head, about) \
                      VALUES ($1, 'waiting', $2, $3, $4, $5, now_ms(), $6, $7, $8, $9) ON CONFLICT DO NOTHING";
        let (id, token, about) = (claim.run.into(), token.as_str().into(), rows::text(&head.about).into());
        let fields = [
            id,
            self.name(),
            claim.epoch.into(),
            FORMAT.into(),
            token,
            catalog,
            bindings,
            rows::write_head(head).into(),
            about,
        ];
        Ok(Statement::new(insert, fields))
    }

    pub(super) async fn mark_abandoned(&self, Claim { run, epoch }: Claim) -> Result<WriteOutcome> {
        let update = "UPDATE runs SET is_abandoned = (state = 'waiting')::INT WHERE id = $1 AND epoch = $2 RETURNING is_abandoned";
        Ok(match self.connect().await?.first(update, [run.into(), epoch.into()]).await?.map(|row| row[0].integer()) {
            Some(1) => WriteOutcome::Written,
            Some(_) => WriteOutcome::Cancelled,
            None => WriteOutcome::ClaimLost,
        })
    }

    /// Locks the row until the transaction ends.
    async fn lock(&self, connection: &mut Connection, run: Uuid, token: String) -> Result<Option<Row>> {
        let select = "SELECT state, owner, epoch, now_ms() - expires_at, result, retried_by, is_abandoned, format \
                      FROM runs WHERE id = $1 AND token = $2 FOR UPDATE";
        connection.begin().await?;
        let Some(row) = connection.first(select, [run.into(), token.into()]).await? else { return Ok(None) };
        if row[7].integer() > FORMAT {
            return Err(Fault::Refused(format!(
                "run {run} is from a newer codecell, and is left for a host that has it"
            )));
        }
        let is_held = match row[1].text() {
            "" => false,
            owner if owner == self.0.name => self.has_run(run),
            // A statement of its own sees the lease of a host that had the lock just before.
            owner => connection.first("SELECT 1 WHERE is_alive($1)", [owner.into()]).await?.is_some(),
        };
        Ok(Some(Row {
            state: row[0].text().into(),
            is_held,
            epoch: row[2].integer(),
            overdue_ms: row[3].integer(),
            result: row[4].text().into(),
            retried_by: row[5].text().parse().ok(),
            is_abandoned: row[6].integer() == 1,
        }))
    }

    pub(super) async fn take(&self, run: Uuid, token: String) -> Result<Claimed> {
        let mut connection = self.connect().await?;
        self.ensure_lease(&mut connection).await?;
        let claimed = match self.lock(&mut connection, run, token).await? {
            None => Claimed::Unknown,
            Some(row) => match row.state.parse().ok().or((row.overdue_ms > 0).then_some(EndKind::Expired)) {
                _ if row.state == "waiting" && row.is_abandoned => Claimed::Abandoned,
                _ if row.state == "waiting" && row.is_held => Claimed::Held,
                Some(kind) => {
                    let is_wanted = kind != EndKind::Finished && !row.is_abandoned;
                    let journal = if is_wanted { journal_of(&mut connection, run).await? } else { None };
                    let result = Some(row.result).filter(|result| !result.is_empty());
                    Claimed::Ended { kind, result, journal, is_retried: row.retried_by.is_some() }
                }
                None => {
                    let missing = || Fault::Refused(format!("the journal of run {run} is missing"));
                    let journal = journal_of(&mut connection, run).await?.ok_or_else(missing)?;
                    let take = "UPDATE runs SET owner = $2, epoch = epoch + 1, format = $3 WHERE id = $1";
                    connection.query(take, [run.into(), self.name(), FORMAT.into()]).await?;
                    let orders = orders_of(&mut connection, run).await?;
                    Claimed::Granted { claim: Claim { run, epoch: row.epoch + 1 }, journal, orders }
                }
            },
        };
        connection.commit().await.map(|()| claimed)
    }

    pub(super) async fn read_for_retry(&self, run: Uuid, token: String) -> Result<Retryable> {
        let mut connection = self.connect().await?;
        let row = self.lock(&mut connection, run, token).await?;
        let is_waiting = row.as_ref().is_some_and(|row| row.state == "waiting");
        let retryable = match row {
            Some(row) if is_waiting && row.is_held => Retryable::InProgress,
            Some(row) if row.is_abandoned || row.overdue_ms > if is_waiting { STOPPED_RUN_TTL_MS } else { 0 } => {
                Retryable::No
            }
            Some(Row { retried_by: Some(successor), .. }) => Retryable::RetriedBy(successor),
            Some(row) => match journal_of(&mut connection, run).await? {
                Some(journal) if is_waiting && row.overdue_ms <= 0 && journal.was_suspended() => Retryable::InProgress,
                Some(journal) => {
                    // If its host is alive after all, it must add no call to the journal that has just been read.
                    let stop = "UPDATE runs SET state = $2, owner = '', expires_at = expires_at + $3 WHERE id = $1 AND state = 'waiting'";
                    let kind: &str = if row.overdue_ms > 0 { EndKind::Expired } else { EndKind::Cancelled }.into();
                    connection.query(stop, [run.into(), kind.into(), STOPPED_RUN_TTL_MS.into()]).await?;
                    Retryable::Yes { claim: Claim { run, epoch: row.epoch }, journal }
                }
                None => Retryable::No,
            },
            None => Retryable::No,
        };
        connection.commit().await.map(|()| retryable)
    }

    pub(super) async fn read_waiting(&self, run: Uuid) -> Result<Option<Journal>> {
        let mut connection = self.connect().await?;
        let is_waiting =
            connection.first("SELECT 1 FROM runs WHERE id = $1 AND state = 'waiting'", [run.into()]).await?;
        if is_waiting.is_some() { journal_of(&mut connection, run).await } else { Ok(None) }
    }

    pub(super) async fn leave_orders(&self, run: Uuid, orders: Vec<Order>) -> Result<()> {
        let statement = |order| match order {
            Order::Cancel => Statement::new(
                "UPDATE runs SET state = 'cancelled', expires_at = now_ms() + $2 WHERE id = $1 AND state = 'waiting'",
                [run.into(), STOPPED_RUN_TTL_MS.into()],
            ),
            Order::Decide { request, verdict, details } => Statement::new(
                "INSERT INTO verdicts VALUES ($1, $2, $3, $4) ON CONFLICT (run, request) DO UPDATE SET approved = $3, details = $4",
                [
                    run.into(),
                    i64::from(request).into(),
                    i64::from(verdict == Verdict::Approved).into(),
                    rows::text(&details).into(),
                ],
            ),
        };
        let notify = "SELECT pg_notify('codecell_' || owner, 'o' || id) FROM runs WHERE id = $1 FOR UPDATE";
        let statements =
            Vec::from_iter([Statement::new(notify, [run.into()])].into_iter().chain(orders.into_iter().map(statement)));
        let mut connection = self.connect().await?;
        connection.begin().await?;
        connection.execute(&statements).await?;
        connection.commit().await
    }

    /// An order stays in the database until its run has acted on it.
    pub(super) async fn deliver_orders(&self, connection: &mut Connection, only: Option<Uuid>) -> Result<()> {
        let select = "SELECT run, request, approved, details FROM verdicts JOIN runs ON id = run WHERE owner = $1 AND $2 IN ('', id) \
                      UNION ALL SELECT id, -1, 0, '' FROM runs WHERE owner = $1 AND state = 'cancelled' ORDER BY 2";
        for row in connection.query(select, [self.name(), only.map_or("".into(), Field::from)]).await? {
            let order = if row[1].integer() < 0 { Order::Cancel } else { Order::read(&row[1..]) };
            if let Some(subscriber) =
                row[0].text().parse().ok().and_then(|run| self.0.subscribers.lock().get(&run).cloned())
            {
                let _ = subscriber.try_send(order);
            }
        }
        Ok(())
    }

    /// Any host may do this at any time. Each statement takes a bounded part, and passes over what another has locked.
    pub(super) async fn expire(&self) -> Result<()> {
        const PART: u64 = 5000;
        let overdue = |state| {
            format!(
                "id IN (SELECT id FROM runs WHERE expires_at < (SELECT now_ms()) AND state {state} 'waiting' AND NOT is_alive(owner) LIMIT {PART} FOR UPDATE SKIP LOCKED)"
            )
        };
        let mut connection = self.connect().await?.patient();
        for sql in [
            format!(
                "UPDATE runs SET state = 'expired', owner = '', expires_at = expires_at + {STOPPED_RUN_TTL_MS} WHERE {}",
                overdue("=")
            ),
            format!("DELETE FROM runs WHERE {}", overdue("<>")),
        ] {
            while connection.execute(&[Statement::new(sql.clone(), [])]).await? == PART {}
        }
        connection
            .script(
                "DELETE FROM hosts WHERE lease_until < now_ms() - 600000;
             DELETE FROM forwarded WHERE sender NOT IN (SELECT name FROM hosts);
             UPDATE catalogs SET used_at = now_ms() WHERE used_at < now_ms() - 86400000
                 AND EXISTS (SELECT 1 FROM runs WHERE digest IN (catalog, bindings));
             DELETE FROM catalogs WHERE used_at < now_ms() - 90000000",
            )
            .await
    }
}

fn changes(batch: &Batch) -> Vec<Statement> {
    let (run, mut statements) = (Field::from(batch.claim.run), Vec::new());
    if batch.end.as_ref().is_some_and(|end| !end.is_retryable) {
        statements.push(Statement::new(DROP_JOURNAL, [run.clone()]));
    } else {
        let insert = "INSERT INTO entries SELECT $1, $2 + n - 1, entry FROM unnest(string_to_array($3, chr(30))) \
                      WITH ORDINALITY AS new (entry, n) ON CONFLICT DO NOTHING";
        let entries = Vec::from_iter(batch.entries.iter().map(rows::write_entry)).join(SEPARATOR);
        statements.push(Statement::new(insert, [run.clone(), (batch.position as i64).into(), entries.into()]));
        // A verdict goes only with the entry that it led to, so a crash cannot lose it.
        let taken =
            Vec::from_iter(batch.entries.iter().filter_map(verdict_taken_by).map(|request| request.to_string()));
        if !taken.is_empty() && batch.new.is_none() {
            let delete = "DELETE FROM verdicts WHERE run = $1 AND request = ANY (string_to_array($2, ',')::BIGINT[])";
            statements.push(Statement::new(delete, [run.clone(), taken.join(",").into()]));
        }
    }
    statements.extend(batch.end.as_ref().map(|end| {
        let finish = "UPDATE runs SET state = $2, result = $3, owner = '' WHERE id = $1";
        Statement::new(finish, [run, <&str>::from(end.kind).into(), end.result.as_str().into()])
    }));
    statements
}

/// Stores a text that many runs have, and gives its digest. One that was used within the hour is safe from expiry.
async fn share(connection: &mut Connection, text: &str) -> Result<Field> {
    let digest = Field::from(format!("{:x}", Sha256::digest(text)));
    let select = "SELECT 1 FROM catalogs WHERE digest = $1 AND used_at > now_ms() - 3600000";
    if connection.first(select, [digest.clone()]).await?.is_none() {
        let upsert =
            "INSERT INTO catalogs VALUES ($1, $2, now_ms()) ON CONFLICT (digest) DO UPDATE SET used_at = now_ms()";
        connection.query(upsert, [digest.clone(), text.into()]).await?;
    }
    Ok(digest)
}

async fn journal_of(connection: &mut Connection, run: Uuid) -> Result<Option<Journal>> {
    // One statement, so that it sees a journal that is being dropped whole or not at all.
    let select = "SELECT -1, head, manifest, (SELECT manifest FROM catalogs WHERE digest = bindings) FROM runs JOIN catalogs ON digest = catalog \
                  WHERE id = $1 UNION ALL SELECT position, entry, '', '' FROM entries WHERE run = $1 ORDER BY 1";
    let usual = connection.timeout;
    connection.timeout = 5 * usual;
    let rows = connection.query(select, [run.into()]).await?;
    connection.timeout = usual;
    let Some((head, entries)) = rows.split_first().filter(|(head, _)| head[0].integer() < 0) else { return Ok(None) };
    read_journal(run, &head[1..], entries).map(Some).map_err(|error| Fault::Refused(error.0))
}

pub(super) async fn orders_of(connection: &mut Connection, run: Uuid) -> Result<Vec<Order>> {
    let select = "SELECT request, approved, details FROM verdicts WHERE run = $1 ORDER BY request";
    Ok(connection.query(select, [run.into()]).await?.iter().map(|row| Order::read(row)).collect())
}
