//! Storage in memory, with the rules of the real one: claims, cancellation, and one successor for each run.

use std::{collections::BTreeMap, sync::Arc};

use uuid::Uuid;

use crate::{
    journal::{Head, Journal},
    machine::WriteOutcome,
    storage::{Batch, Claim},
};

pub(super) struct Row {
    head: Arc<Head>,
    entries: Vec<crate::journal::Entry>,
    epoch: i64,
    pub has_ended: bool,
    pub is_cancelled: bool,
    pub is_abandoned: bool,
    pub retried_by: Option<Uuid>,
}

impl Row {
    pub fn journal(&self) -> Journal {
        Journal::new((*self.head).clone(), self.entries.clone())
    }

    pub fn claim(&self, run: Uuid) -> Claim {
        Claim { run, epoch: self.epoch }
    }
}

#[derive(Default)]
pub(super) struct Storage {
    pub rows: BTreeMap<Uuid, Row>,
    /// A planted fault.
    pub ignores_claims: bool,
}

impl Storage {
    fn claimed_row(&mut self, claim: Claim) -> Option<&mut Row> {
        self.rows.get_mut(&claim.run).filter(|row| row.epoch == claim.epoch || self.ignores_claims)
    }

    pub fn append(&mut self, Batch { claim, new, position, entries, end, .. }: Batch) -> WriteOutcome {
        if let Some(new) = new {
            if let Some(earlier) = new.retry_of {
                let Some(row) = self.claimed_row(earlier) else { return WriteOutcome::ClaimLost };
                (row.retried_by, row.epoch, row.has_ended) = (Some(claim.run), row.epoch + 1, true);
            }
            let row = Row {
                head: new.head,
                entries: Vec::new(),
                epoch: claim.epoch,
                has_ended: false,
                is_cancelled: false,
                is_abandoned: false,
                retried_by: None,
            };
            self.rows.insert(claim.run, row);
        }
        let ignores_claims = self.ignores_claims;
        let Some(row) = self.claimed_row(claim) else { return WriteOutcome::ClaimLost };
        if row.is_cancelled && end.is_none() {
            return WriteOutcome::Cancelled;
        }
        assert!(position == row.entries.len() || ignores_claims, "a batch left a gap, or overlapped");
        row.entries.truncate(position);
        row.entries.extend(entries);
        row.has_ended = end.is_some();
        WriteOutcome::Written
    }

    pub fn abandon(&mut self, claim: Claim) -> WriteOutcome {
        let Some(row) = self.claimed_row(claim) else { return WriteOutcome::ClaimLost };
        row.is_abandoned = !row.is_cancelled;
        if row.is_cancelled { WriteOutcome::Cancelled } else { WriteOutcome::Written }
    }

    /// Takes a run, whether or not its last process is still going.
    pub fn claim(&mut self, run: Uuid) -> Option<(Claim, Journal)> {
        let row = self.rows.get_mut(&run).filter(|row| !row.has_ended && !row.is_cancelled && !row.is_abandoned)?;
        row.epoch += 1;
        Some((row.claim(run), row.journal()))
    }

    /// The last of a run's retries.
    pub fn latest(&self, mut run: Uuid) -> Option<(Uuid, &Row)> {
        while let Some(next) = self.rows.get(&run)?.retried_by {
            run = next;
        }
        Some((run, self.rows.get(&run)?))
    }
}
