//! Runs that outlast the process: what a database must do for them.

mod postgres;
mod sqlite;
mod tables;

use std::{sync::Arc, time::Duration};

use futures::{future::BoxFuture, stream::BoxStream};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::{
    postgres::{Address, Forwarded, Lease, Postgres, Receiver},
    sqlite::{Export, Sqlite},
    tables::{Field, Statement, Tables},
};
use crate::{
    journal::{About, Entry, Head, Journal, rows},
    machine::{QUESTION_BASE, Survives, Verdict, WriteOutcome},
};

/// How long a run that expired or was cancelled can be looked up and retried: nobody was there to see it end.
pub const STOPPED_RUN_TTL: Duration = Duration::from_secs(24 * 3600);
const STOPPED_RUN_TTL_MS: i64 = STOPPED_RUN_TTL.as_millis() as i64;
/// Of the run database, and so of the journals that this codecell writes.
const FORMAT: i64 = 3;
/// A verdict or an answer for each request that a cell can have open, and a cancellation.
const MAX_QUEUED_ORDERS: usize = 129;

/// It names the database, the cause and the next step.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct StorageError(pub String);

/// It owns all that it needs. The operation may go on after it is dropped.
pub type Operation<T> = BoxFuture<'static, Result<T, StorageError>>;

/// Each write is whole or absent. A `token` is the name of the bearer token that a run belongs to.
pub trait Storage: Send + Sync {
    /// Writes nothing unless the batch's claim still holds.
    fn append(&self, batch: Batch) -> Operation<WriteOutcome>;
    /// Bars a run from being rebuilt or retried. It must work when nothing more can be appended.
    fn abandon(&self, claim: Claim) -> Operation<WriteOutcome>;
    /// Leaves a waiting run to whichever process claims it next.
    fn release(&self, claim: Claim);
    /// The latest claims of those runs that wait, of up to [`Claim::BATCH`].
    fn waiting_claims(&self, among: &[Claim]) -> Operation<Vec<Claim>>;
    /// Takes over a waiting run that no living process has, which ends any earlier claim.
    fn claim(&self, run: Uuid, token: &str) -> Operation<Claimed>;
    /// What a retry of this run would go on from. A run that was cut off before anybody knew its id is cancelled.
    fn load_for_retry(&self, run: Uuid, token: &str) -> Operation<Retryable>;
    /// A waiting run, whoever has it.
    fn load(&self, run: Uuid) -> Operation<Option<Journal>>;
    /// The waiting runs, oldest first.
    fn list(&self) -> Operation<Vec<Summary>>;
    /// Some of the waiting runs, newest first.
    fn page(&self, page: Page) -> Operation<Vec<Summary>>;
    /// The orders that a run has not taken yet.
    fn pending_orders(&self, run: Uuid) -> Operation<Vec<Order>>;
    /// Where the history is kept.
    fn history_tables(&self) -> Arc<dyn Tables>;
    /// Leaves orders for a waiting run, and gives its process a little time to take them.
    fn order(&self, run: Uuid, orders: Vec<Order>) -> Operation<()>;
    /// The orders for a run that this process has. One may come more than once.
    fn subscribe(&self, run: Uuid) -> BoxStream<'static, Order>;
    /// Waits for the operations that have begun.
    fn flush(&self) -> BoxFuture<'static, ()>;
}

impl dyn Storage + '_ {
    /// Whether the run waits in a process that is alive.
    pub async fn is_held(&self, run: Uuid) -> Result<bool, StorageError> {
        Ok(self.page(Page { run: Some(run), ..Page::default() }).await?.iter().any(|run| run.is_held))
    }
}

/// The right to write a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Claim {
    pub run: Uuid,
    pub epoch: i64,
}

impl Claim {
    pub const BATCH: usize = 256;

    /// A short batch is repeated, so that one prepared statement serves all.
    fn select_waiting(among: &[Self]) -> Statement {
        let ids: Vec<Field> = among.iter().cycle().take(Self::BATCH).map(|claim| claim.run.into()).collect();
        let places = Vec::from_iter((1..=ids.len()).map(|n| format!("${n}"))).join(", ");
        Statement::new(format!("SELECT id, epoch FROM runs WHERE id IN ({places}) AND state = 'waiting'"), ids)
    }

    fn read_all(rows: &[Vec<Field>]) -> Vec<Self> {
        rows.iter().filter_map(|row| Some(Self { run: row[0].text().parse().ok()?, epoch: row[1].integer() })).collect()
    }
}

/// The part of a run's journal that is not stored yet.
pub struct Batch {
    pub claim: Claim,
    /// Only in a run's first batch.
    pub new: Option<NewRun>,
    pub position: usize,
    pub entries: Vec<Entry>,
    pub expires_at: i64,
    pub calls: usize,
    pub awaits_a_person: bool,
    pub survives: Survives,
    pub end: Option<End>,
}

pub struct NewRun {
    pub token: String,
    pub head: Arc<Head>,
    /// The stored run that this one retries. Only one retry gets to succeed it.
    pub retry_of: Option<Claim>,
}

pub struct End {
    pub kind: EndKind,
    /// As JSON.
    pub result: String,
    /// Whether the journal is kept for a retry.
    pub is_retryable: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum EndKind {
    Finished,
    Cancelled,
    Expired,
}

pub enum Claimed {
    Granted {
        claim: Claim,
        journal: Journal,
        orders: Vec<Order>,
    },
    /// A process that is alive has the run.
    Held,
    /// Its result is absent if no process had the run when it ended.
    Ended {
        kind: EndKind,
        result: Option<String>,
        journal: Option<Journal>,
        is_retried: bool,
    },
    /// The run went on after its journal could no longer be stored.
    Abandoned,
    Unknown,
}

pub enum Retryable {
    Yes {
        claim: Claim,
        journal: Journal,
    },
    RetriedBy(Uuid),
    /// It is running, or can be resumed with `wait`.
    InProgress,
    No,
}

pub struct Summary {
    pub id: Uuid,
    pub created_at: i64,
    pub expires_at: i64,
    pub is_held: bool,
    pub about: About,
    pub calls: i64,
    pub awaits_a_person: bool,
}

/// The default has the newest runs.
#[derive(Clone, Default)]
pub struct Page {
    /// The time and the id of the last run on the page before.
    pub after: Option<(i64, Uuid)>,
    /// Words that each run must have, in any case.
    pub search: String,
    /// Only this one.
    pub run: Option<Uuid>,
    pub only_awaiting_a_person: bool,
}

impl Page {
    pub const SIZE: i64 = 50;

    /// The first two parameters of a query: where the page begins.
    pub(crate) fn position(&self) -> Vec<Field> {
        let (time, id) = self.after.unwrap_or((i64::MAX, Uuid::max()));
        vec![time.into(), id.to_string().into()]
    }

    /// What a row must meet besides its position. `text` is in lower case, and `fields` gains the parameters.
    pub(crate) fn conditions(&self, text: &str, fields: &mut Vec<Field>) -> String {
        const MAX_WORDS: usize = 32;
        let plain =
            self.search.to_lowercase().replace('\0', "").replace('!', "!!").replace('%', "!%").replace('_', "!_");
        let mut sql = String::new();
        for word in plain.trim().splitn(MAX_WORDS, char::is_whitespace).filter(|word| !word.is_empty()) {
            fields.push(format!("%{word}%").into());
            sql += &format!(" AND {text} LIKE ${} ESCAPE '!'", fields.len());
        }
        if let Some(run) = self.run {
            fields.push(run.to_string().into());
            sql += &format!(" AND id = ${}", fields.len());
        }
        sql
    }

    /// For the table `runs` of either database. Its rows are those of [`Summary::read`].
    fn statement(&self) -> Statement {
        let (mut fields, mut sql) = (self.position(), format!("{SELECT_SUMMARIES} AND (created_at, id) < ($1, $2)"));
        sql += &self.conditions("lower(about)", &mut fields);
        if self.only_awaiting_a_person {
            sql += " AND awaits_a_person = 1";
        }
        Statement::new(format!("{sql} ORDER BY created_at DESC, id DESC LIMIT {}", Self::SIZE), fields)
    }
}

const SELECT_SUMMARIES: &str = "SELECT id, coalesce(owner, ''), created_at, expires_at, about, calls, awaits_a_person \
                                FROM runs WHERE state = 'waiting'";

impl Summary {
    /// `is_held` tells whether the process of that name has the run. A run that has expired gives nothing.
    fn read(row: &[Field], is_held: impl FnOnce(&str) -> bool) -> Option<Self> {
        let [id, owner, created_at, expires_at, about, calls, awaits_a_person] = row else { return None };
        let summary = Self {
            id: id.text().parse().ok()?,
            created_at: created_at.integer(),
            expires_at: expires_at.integer(),
            is_held: is_held(owner.text()),
            about: serde_json::from_str(about.text()).unwrap_or_default(),
            calls: calls.integer(),
            awaits_a_person: awaits_a_person.integer() == 1,
        };
        (summary.is_held || summary.expires_at >= crate::journal::now_ms()).then_some(summary)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Order {
    Cancel,
    /// `request` is a held call's id, or a question's key.
    Decide {
        request: u32,
        verdict: Verdict,
        details: Details,
    },
}

/// What a person gave besides yes or no. It is stored, so it only grows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    pub by: Option<String>,
    /// For the model, with a refusal.
    pub reason: Option<String>,
    /// The fields of a question's form.
    pub content: Option<serde_json::Map<String, serde_json::Value>>,
}

/// The `request` of the order that this entry may have come from.
fn verdict_taken_by(entry: &Entry) -> Option<u32> {
    match entry {
        Entry::Sent { id, .. } | Entry::Answered { id, .. } => Some(*id),
        Entry::Settled { number, .. } => Some(QUESTION_BASE | number),
        _ => None,
    }
}

impl Order {
    /// From a verdict's request, whether it approves, and its details.
    fn read(row: &[Field]) -> Self {
        let verdict = if row[1].integer() == 1 { Verdict::Approved } else { Verdict::Refused };
        Self::Decide {
            request: row[0].integer() as u32,
            verdict,
            details: serde_json::from_str(row[2].text()).unwrap_or_default(),
        }
    }
}

/// An order stands even if the run's process is slow to see it.
async fn await_receipt(written: Operation<()>, is_untaken: impl Fn() -> Operation<bool>) -> Result<(), StorageError> {
    written.await?;
    let received = async move {
        while is_untaken().await? {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    };
    tokio::time::timeout(Duration::from_secs(10), received).await.unwrap_or(Ok(()))
}

/// `head` is the run's head, catalog and bindings, and each of `entries` a position and an entry.
fn read_journal(run: Uuid, head: &[Field], entries: &[Vec<Field>]) -> Result<Journal, StorageError> {
    let read = |(row, position): (&Vec<Field>, i64)| match row[0].integer() == position {
        true => rows::read_entry(row[1].text()),
        false => Err(format!("entry {position} is missing")),
    };
    let bindings = Some(head[2].text()).filter(|json| !json.is_empty());
    let head = rows::read_head(run, head[0].text(), head[1].text().to_owned(), bindings);
    let journal =
        head.and_then(|head| Ok(Journal::new(head, entries.iter().zip(0..).map(read).collect::<Result<_, _>>()?)));
    journal.map_err(|fault| StorageError(format!("the journal of run {run} is damaged: {fault}")))
}
