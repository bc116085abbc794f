//! Gathers what runs report, and writes it in batches.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use codecell_runtime::protocol::{Method, Setup};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{Ending, History, RunStatus};
use crate::{
    journal::{Entry, Head, now_ms, rows},
    storage::{Field, Statement, StorageError},
};
use codecell_tools::text::prefix_within;

const BATCH_DELAY: Duration = Duration::from_millis(200);
const MAX_QUEUED_BYTES: usize = 256 << 20;
/// Of the source, and of the error.
const MAX_SEARCHED_BYTES: usize = 1000;
/// What a run's rows and their indexes take besides their text.
const ROW_BYTES: usize = 400;

/// What a run has done since its last update.
pub struct Update {
    pub head: Arc<Head>,
    pub status: RunStatus,
    pub at: i64,
    pub alive_until: i64,
    pub calls: usize,
    /// Absent for the first update from this process, which replaces all entries.
    pub position: Option<usize>,
    pub entries: Vec<Entry>,
    /// Each with the id of its request, or 0 for that of the run's failure.
    pub pictures: Vec<(u32, String)>,
    pub ending: Option<Ending>,
}

#[derive(Default)]
pub(super) struct Queue {
    /// With their size.
    updates: Mutex<(Vec<Update>, usize)>,
    /// Held while a batch is written, so that batches keep their order.
    writing: tokio::sync::Mutex<()>,
}

impl History {
    /// Gives whether there was room for it.
    pub fn report(self: &Arc<Self>, update: Update) -> bool {
        let pictures = update.pictures.iter().map(|(_, picture)| picture.len());
        let bytes = update.entries.iter().map(Entry::bytes).chain(pictures).sum::<usize>() + update.head.source.len();
        let (updates, queued) = &mut *self.queue.updates.lock();
        if *queued > MAX_QUEUED_BYTES {
            tracing::warn!(run = %update.head.run, "the history has fallen behind, and lacks the latest of this run");
            return false;
        }
        if updates.is_empty() {
            let history = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(BATCH_DELAY).await;
                history.flush().await;
            });
        }
        updates.push(update);
        *queued += bytes + ROW_BYTES;
        true
    }

    pub async fn note_cancelled(&self, run: Uuid) -> Result<(), StorageError> {
        let update = "UPDATE history SET status = 'cancelled', alive_until = 0, updated_at = $2 WHERE id = $1 AND status = 'waiting'";
        self.tables.execute(vec![Statement::new(update, [run.to_string().into(), now_ms().into()])]).await.map(drop)
    }

    /// Writes all that has been reported.
    pub async fn flush(&self) {
        let _turn = self.queue.writing.lock().await;
        let (updates, bytes) = std::mem::take(&mut *self.queue.updates.lock());
        let count = updates.len();
        if count == 0 {
            return;
        }
        let statements = tokio::task::spawn_blocking(move || statements(updates)).await.unwrap_or_default();
        match self.tables.execute(statements).await {
            Ok(_) => self.prune_if_due(bytes as u64).await,
            Err(error) => tracing::warn!("the latest of {count} runs is missing from the history, because {error}"),
        }
    }
}

fn statements(updates: Vec<Update>) -> Vec<Statement> {
    let (mut statements, mut catalogs) = (Vec::new(), Vec::<(Arc<Setup>, String)>::new());
    for update in updates {
        let setup = &update.head.setup;
        let known = catalogs.iter().find(|(other, _)| Arc::ptr_eq(other, setup)).map(|(_, digest)| digest.clone());
        let digest = known.unwrap_or_else(|| {
            let (manifest, digest) = (setup.manifest.as_str(), format!("{:.32x}", Sha256::digest(&setup.manifest)));
            let insert = "INSERT INTO history_catalogs VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
            statements
                .push(Statement::new(insert, [digest.clone().into(), (manifest.len() as i64).into(), manifest.into()]));
            catalogs.push((setup.clone(), digest.clone()));
            digest
        });
        add_statements(update, digest, &mut statements);
    }
    statements
}

fn add_statements(update: Update, catalog: String, statements: &mut Vec<Statement>) {
    let (id, words) = (Field::from(update.head.run.to_string()), words(&update));
    let Update { head, status, at, alive_until, calls, position, entries, pictures, ending } = update;
    let mut parts = Vec::from_iter(pictures.into_iter().map(|(request, picture)| ("picture", request.into(), picture)));
    if position.is_none() {
        parts.push(("head", 0, rows::write_head(&head)));
        statements.push(Statement::new("DELETE FROM history_parts WHERE run = $1 AND kind = 'entries'", [id.clone()]));
    }
    if !entries.is_empty() {
        let lines = entries.iter().map(rows::write_entry).collect::<Vec<_>>().join("\n");
        parts.push(("entries", position.unwrap_or(0) as i64, lines));
    }
    parts.extend(ending.map(|ending| ("ending", 0, rows::text(&ending))));
    let bytes = ROW_BYTES + words.len() + parts.iter().map(|(_, _, content)| content.len()).sum::<usize>();
    for (kind, position, content) in parts {
        let upsert = "INSERT INTO history_parts VALUES ($1, $2, $3, $4) \
                      ON CONFLICT (run, kind, position) DO UPDATE SET content = excluded.content";
        statements.push(Statement::new(upsert, [id.clone(), kind.into(), position.into(), content.into()]));
    }
    let upsert = "INSERT INTO history VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (id) DO UPDATE SET \
                  updated_at = $3, status = $4, alive_until = $5, calls = $6, \
                  bytes = 400 + length($10) + (SELECT sum(octet_length(content)) FROM history_parts WHERE run = $1), \
                  words = CASE WHEN length($10) > length(history.words) THEN $10 ELSE history.words END";
    let numbers = [alive_until, calls as i64, bytes as i64].map(Field::from);
    let start = [id, head.about.started_at.into(), at.into(), <&str>::from(status).into()];
    let end = [rows::text(&head.about).into(), catalog.into(), words.into()];
    statements.push(Statement::new(upsert, Vec::from_iter(start.into_iter().chain(numbers).chain(end))));
}

/// What a search of the history looks through.
fn words(Update { head, entries, ending, .. }: &Update) -> String {
    let requests =
        entries.iter().flat_map(|entry| if let Entry::Turn { requests, .. } = entry { &requests[..] } else { &[] });
    let tools: BTreeSet<&str> = requests
        .filter_map(|request| if let Method::Call { tool } = &request.method { Some(&**tool) } else { None })
        .collect();
    let error = ending.as_ref().and_then(|ending| ending.error.as_deref()).unwrap_or_default();
    let (id, long) = (head.run.to_string(), [&head.source, error].map(|text| prefix_within(text, MAX_SEARCHED_BYTES)));
    let all = [&*id, &head.about.title, &head.about.client].into_iter().chain(tools).chain(long);
    all.collect::<Vec<_>>().join("\n").replace('\0', "").to_lowercase()
}
