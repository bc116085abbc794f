//! Lists the kept runs, and reads one back.

use std::time::Duration;

use serde::Serialize;
use uuid::Uuid;

use super::{Ending, History, RunStatus};
use crate::{
    journal::{About, Journal, now_ms, rows},
    recording,
    storage::{Field, Page, Statement, StorageError, Summary},
};

/// `$3` is the time now.
const STATUS: &str = "CASE WHEN alive_until < $3 AND status = 'running' THEN 'interrupted' \
                      WHEN alive_until < $3 AND status = 'waiting' THEN 'expired' ELSE status END";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    #[serde(rename = "runId")]
    pub id: Uuid,
    #[serde(flatten)]
    pub about: About,
    pub status: RunStatus,
    pub duration_ms: i64,
    pub calls: i64,
}

impl Listed {
    fn read(row: &[Field]) -> Option<Self> {
        let [id, about, status, updated_at, calls] = row else { return None };
        let (about, status) = (serde_json::from_str::<About>(about.text()).ok()?, status.text().parse().ok()?);
        let end =
            if matches!(status, RunStatus::Running | RunStatus::Waiting) { now_ms() } else { updated_at.integer() };
        Some(Self {
            id: id.text().parse().ok()?,
            duration_ms: end - about.started_at,
            about,
            status,
            calls: calls.integer(),
        })
    }
}

impl From<Summary> for Listed {
    fn from(Summary { id, mut about, calls, created_at, .. }: Summary) -> Self {
        // An earlier format has no such time.
        about.started_at = Some(about.started_at).filter(|time| *time > 0).unwrap_or(created_at);
        Self { id, duration_ms: now_ms() - about.started_at, about, status: RunStatus::Waiting, calls }
    }
}

pub struct KeptRun {
    pub journal: Journal,
    pub ending: Option<Ending>,
    /// The ids of the requests that have a picture. That of the run's failure is 0.
    pub pictures: Vec<u32>,
    /// Whether some of its journal is not kept.
    pub is_cut: bool,
}

impl KeptRun {
    /// The text of a file for `codecell replay`, or why there is none.
    pub fn recording(&self) -> Result<String, &'static str> {
        self.recording_of(&self.journal)
    }

    /// A recording that holds no saved cell, since it is replayed with those of its folder.
    pub fn test_of_saved_cell(&self) -> Result<String, &'static str> {
        self.recording_of(&Journal::new(self.journal.head.with_saved_cells(&[]), self.journal.entries().to_vec()))
    }

    fn recording_of(&self, journal: &Journal) -> Result<String, &'static str> {
        let ending = self.ending.as_ref().ok_or("it has not ended")?;
        if self.is_cut {
            return Err("the history has only a part of it");
        }
        Ok(recording::write(journal, Duration::from_millis(ending.timeout_ms), ending.result.clone()))
    }
}

impl History {
    /// Newest first.
    pub async fn list(&self, page: &Page, status: Option<RunStatus>) -> Result<Vec<Listed>, StorageError> {
        let mut fields = page.position();
        fields.extend([now_ms().into(), self.oldest_time().into(), status.map_or("%", Into::into).into()]);
        let only = page.conditions("words", &mut fields);
        let select = format!(
            "SELECT id, about, {STATUS}, updated_at, calls FROM history WHERE (started_at, id) < ($1, $2) {only} \
             AND (started_at >= $4 OR alive_until >= $3) AND {STATUS} LIKE $5 \
             ORDER BY started_at DESC, id DESC LIMIT {}",
            Page::SIZE
        );
        Ok(self
            .tables
            .query(Statement::new(select, fields))
            .await?
            .iter()
            .filter_map(|row| Listed::read(row))
            .collect())
    }

    /// Up to two runs whose ids start so.
    pub async fn find(&self, start: &str) -> Result<Vec<Uuid>, StorageError> {
        let select = "SELECT id FROM history WHERE substr(id, 1, length($1)) = $1 LIMIT 2";
        let rows = self.tables.query(Statement::new(select, [start.into()])).await?;
        Ok(rows.iter().filter_map(|row| row[0].text().parse().ok()).collect())
    }

    pub async fn load(&self, run: Uuid) -> Result<Option<KeptRun>, StorageError> {
        let select = "SELECT kind, position, CASE WHEN kind = 'picture' THEN '' ELSE content END FROM history_parts WHERE run = $1 \
                      UNION ALL SELECT 'catalog', 0, manifest FROM history JOIN history_catalogs ON digest = catalog WHERE id = $1 \
                      ORDER BY 2";
        let parts = self.tables.query(Statement::new(select, [run.to_string().into()])).await?;
        let read =
            tokio::task::spawn_blocking(move || read(run, &parts)).await.map_err(|error| error.to_string()).flatten();
        read.map_err(|fault| StorageError(format!("run {run} in the history is damaged: {fault}")))
    }

    /// A JPEG, as base64.
    pub async fn picture(&self, run: Uuid, request: u32) -> Result<Option<String>, StorageError> {
        let select = "SELECT content FROM history_parts WHERE run = $1 AND kind = 'picture' AND position = $2";
        let rows =
            self.tables.query(Statement::new(select, [run.to_string().into(), i64::from(request).into()])).await?;
        Ok(rows.first().map(|row| row[0].text().to_owned()))
    }
}

fn read(run: Uuid, parts: &[Vec<Field>]) -> Result<Option<KeptRun>, String> {
    let of_kind =
        |kind| parts.iter().filter(move |part| part[0].text() == kind).map(|part| (part[1].integer(), part[2].text()));
    let Some(((_, head), (_, manifest))) = of_kind("head").next().zip(of_kind("catalog").next()) else {
        return Ok(None);
    };
    let (mut entries, mut has_gap) = (Vec::new(), false);
    for (position, lines) in of_kind("entries") {
        has_gap |= position != entries.len() as i64;
        lines.split('\n').try_for_each(|line| rows::read_entry(line).map(|entry| entries.push(entry)))?;
    }
    let ending = of_kind("ending").next().map(|(_, json)| serde_json::from_str::<Ending>(json)).transpose();
    let ending = ending.map_err(|error| error.to_string())?;
    Ok(Some(KeptRun {
        journal: Journal::new(rows::read_head(run, head, manifest.to_owned(), None)?, entries),
        is_cut: has_gap || ending.as_ref().is_some_and(|ending| ending.is_cut),
        pictures: of_kind("picture").map(|(request, _)| request as u32).collect(),
        ending,
    }))
}
