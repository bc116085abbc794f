//! Tells the history what a run has done: at its end, and now and then if it lasts.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{Phase, Run};
use crate::{
    cell::Stop,
    history::{Ending, History, RunStatus, Update},
    journal::{Head, now_ms},
    recording::RunResult,
    result::{CellResult, Status},
};
use codecell_tools::text::prefix_within;

/// From a change to its update. Most runs have ended by then.
const DELAY: Duration = Duration::from_millis(400);
const HEARTBEAT: Duration = Duration::from_secs(5);
/// A running run that has not been heard of for this long has lost its process.
const SILENCE_MS: i64 = 20_000;

pub(super) struct HistoryUpdates {
    history: Arc<History>,
    /// With as much of the source as there is room for.
    head: Arc<Head>,
    has_ended: bool,
    /// The entries that the history has from this process, and the status that it last heard.
    reported: Option<(usize, RunStatus)>,
    /// What may still be kept. One run must not push all others out.
    room: usize,
    is_cut: bool,
    pictures: Vec<(u32, String)>,
    pub due: Option<Instant>,
}

impl HistoryUpdates {
    pub fn new(history: Arc<History>, head: &Arc<Head>) -> Self {
        let room = (history.settings.max_bytes / 2) as usize;
        let is_cut = head.source.len() > room;
        let start = || Head { source: prefix_within(&head.source, room / 2).to_owned(), ..(**head).clone() };
        let head = if is_cut { Arc::new(start()) } else { head.clone() };
        Self {
            history,
            reported: None,
            room: room - head.source.len(),
            head,
            is_cut,
            has_ended: false,
            pictures: Vec::new(),
            due: None,
        }
    }

    pub fn add_picture(&mut self, request: u32, picture: String) {
        if let Some(room) = self.room.checked_sub(picture.len()) {
            self.room = room;
            self.pictures.push((request, picture));
        }
    }
}

/// A host that closes drops its runs where they are.
impl Drop for Run {
    fn drop(&mut self) {
        if !self.services.closing.is_cancelled() || self.history.as_ref().is_none_or(|updates| updates.has_ended) {
            return;
        }
        if self.is_known && self.machine.stored_entries().is_some() {
            self.report_to_history(RunStatus::Waiting, now_ms() + self.time_to_live().as_millis() as i64, None);
        } else {
            self.report_to_history(RunStatus::Interrupted, 0, None);
        }
    }
}

impl Run {
    fn live_status(&self) -> RunStatus {
        if let Phase::Waiting = self.phase { RunStatus::Waiting } else { RunStatus::Running }
    }

    pub(super) fn schedule_history_update(&mut self) {
        let state = (self.machine.journal().entries().len(), self.live_status());
        let Some(updates) = &mut self.history else { return };
        let delay = match state {
            _ if updates.reported != Some(state) => DELAY,
            (_, RunStatus::Running) => HEARTBEAT,
            _ => return,
        };
        let due = Instant::now() + delay;
        updates.due = Some(updates.due.map_or(due, |earlier| earlier.min(due)));
    }

    pub(super) fn update_history(&mut self) {
        let status = self.live_status();
        let life = if status == RunStatus::Waiting { self.time_to_live().as_millis() as i64 } else { SILENCE_MS };
        self.report_to_history(status, now_ms() + life, None);
    }

    pub(super) fn end_history(&mut self, stop: &Stop, result: &CellResult) {
        if self.history.is_none() {
            return;
        }
        let (status, error) = match (stop, &result.status) {
            (Stop::Cancelled, _) => (RunStatus::Cancelled, None),
            (Stop::Expired, _) => (RunStatus::Expired, None),
            (_, Status::Failed(failure)) => (RunStatus::Failed, Some(failure.error.clone())),
            _ => (RunStatus::Completed, None),
        };
        let limits = &self.services.limits;
        let (warnings, timeout_ms) = (result.warnings.clone(), limits.timeout.as_millis() as u64);
        let result = RunResult::new(stop, &self.turns.budget, limits);
        self.report_to_history(status, 0, Some(Ending { result, error, warnings, timeout_ms, is_cut: false }));
    }

    fn report_to_history(&mut self, status: RunStatus, alive_until: i64, ending: Option<Ending>) {
        let (Some(updates), journal) = (&mut self.history, self.machine.journal()) else { return };
        let position = updates.reported.map(|(count, _)| count);
        let mut entries = Vec::new();
        updates.is_cut |= !journal.is_whole();
        for entry in journal.entries().get(position.unwrap_or(0)..).unwrap_or_default() {
            updates.is_cut |= entry.bytes() > updates.room;
            if updates.is_cut {
                break;
            }
            updates.room -= entry.bytes();
            entries.push(entry.clone());
        }
        updates.has_ended = ending.is_some();
        let update = Update {
            head: updates.head.clone(),
            status,
            at: now_ms(),
            alive_until,
            calls: self.machine.state().sent_calls.count_of_this_run(),
            position,
            entries,
            pictures: std::mem::take(&mut updates.pictures),
            ending: ending.map(|ending| Ending { is_cut: updates.is_cut, ..ending }),
        };
        updates.due = None;
        if updates.history.report(update) {
            updates.reported = Some((journal.entries().len(), status));
        }
    }
}
