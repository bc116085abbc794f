//! Keeps a stored run's journal ahead of its calls. A [`Permit`] comes only from here, and no call starts without one.

use std::ops::Range;

/// Proof that a call's `Sent` entry is stored, or that no stored journal could bring the call back.
pub struct Permit(());

/// How a write ended.
#[derive(Debug, Clone, PartialEq)]
pub enum WriteOutcome {
    Written,
    /// Somebody has cancelled the stored run.
    Cancelled,
    /// Another process has taken the run, or another retry has taken the run that this one retries.
    ClaimLost,
    Failed(String),
}

/// Why a run must stop at once.
#[derive(Debug, Clone, PartialEq)]
pub enum Halt {
    Cancelled,
    ClaimLost,
    /// It could neither be stored nor be barred from coming back.
    StorageFailed(String),
}

/// What a write must outlast.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Survives {
    Crash,
    PowerLoss,
}

#[derive(Clone)]
pub enum Write {
    Append {
        entries: Range<usize>,
        survives: Survives,
    },
    /// Bars the stored run from being rebuilt or retried, since its journal will lag from now on.
    Abandon,
}

/// When a run's journal goes to storage.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Durability {
    Never,
    OnceSuspended,
    /// For a retry of a stored run, whose `retryId` must know every call of it.
    BeforeFirstCall,
    /// It came from there.
    Stored,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Mode {
    InMemory,
    Storing,
    MustAbandon,
    Abandoned,
    Halted,
}

pub(super) struct WriteAhead {
    durability: Durability,
    mode: Mode,
    /// How many entries storage has, if it has the run.
    stored: Option<usize>,
    /// How many it must have, and how many of those synced.
    due: usize,
    due_synced: usize,
    writing: Option<Write>,
}

impl WriteAhead {
    pub fn new(durability: Durability, entries: usize) -> Self {
        let mode = match durability {
            Durability::Never | Durability::OnceSuspended => Mode::InMemory,
            Durability::BeforeFirstCall | Durability::Stored => Mode::Storing,
        };
        let stored = (durability == Durability::Stored).then_some(entries);
        Self { durability, mode, stored, due: 0, due_synced: 0, writing: None }
    }

    /// From now on the journal is stored, if it may be.
    pub fn begin_storing(&mut self) {
        if self.mode == Mode::InMemory && self.durability != Durability::Never {
            self.mode = Mode::Storing;
        }
    }

    /// Asks for the first `entries` to be written, if the run is stored.
    pub fn require(&mut self, entries: usize, survives: Survives) {
        let sync = survives == Survives::PowerLoss;
        // A run that is not there yet gets there by a suspension or a call, which both sync.
        if self.mode == Mode::Storing && (sync || self.stored.is_some() || self.writing.is_some()) {
            self.due = entries;
            self.due_synced = if sync { entries } else { self.due_synced };
        }
    }

    /// The journal has outgrown its bound.
    pub fn overflow(&mut self) {
        match self.mode {
            Mode::InMemory => self.durability = Durability::Never,
            Mode::Storing => self.mode = Mode::MustAbandon,
            Mode::MustAbandon | Mode::Abandoned | Mode::Halted => {}
        }
    }

    /// For the call whose `Sent` entry is the last of the first `entries`.
    pub fn permit(&self, entries: usize) -> Option<Permit> {
        match self.mode {
            Mode::InMemory | Mode::Abandoned => Some(Permit(())),
            Mode::Storing => (self.stored >= Some(entries)).then_some(Permit(())),
            Mode::MustAbandon | Mode::Halted => None,
        }
    }

    /// One write is in progress at a time. It takes all that has come since the last one.
    pub fn next_write(&mut self, entries: usize) -> Option<Write> {
        let from = self.stored.unwrap_or(0);
        let write = match self.mode {
            _ if self.writing.is_some() => return None,
            Mode::Storing if self.due > from => {
                let survives = if self.due_synced > from { Survives::PowerLoss } else { Survives::Crash };
                Write::Append { entries: from..entries, survives }
            }
            // The run that a retry goes on from must still learn of it.
            Mode::MustAbandon if self.stored.is_none() => {
                Write::Append { entries: 0..0, survives: Survives::PowerLoss }
            }
            Mode::MustAbandon => Write::Abandon,
            _ => return None,
        };
        self.writing = Some(write.clone());
        Some(write)
    }

    pub fn finish_write(&mut self, outcome: WriteOutcome) -> Result<(), Halt> {
        let entries =
            if let Some(Write::Append { entries, .. }) = self.writing.take() { Some(entries.end) } else { None };
        let was_abandoning = entries.is_none();
        let halt = match outcome {
            WriteOutcome::Written if was_abandoning => {
                self.mode = Mode::Abandoned;
                return Ok(());
            }
            WriteOutcome::Written => {
                self.stored = entries;
                return Ok(());
            }
            WriteOutcome::Failed(cause) if was_abandoning => Halt::StorageFailed(cause),
            WriteOutcome::Failed(_) if self.stored.is_some() => {
                self.mode = Mode::MustAbandon;
                return Ok(());
            }
            WriteOutcome::Failed(cause) if self.durability == Durability::BeforeFirstCall => Halt::StorageFailed(cause),
            // The next suspension tries again.
            WriteOutcome::Failed(_) => {
                (self.mode, self.due, self.due_synced) = (Mode::InMemory, 0, 0);
                return Ok(());
            }
            WriteOutcome::Cancelled => Halt::Cancelled,
            WriteOutcome::ClaimLost => Halt::ClaimLost,
        };
        self.mode = Mode::Halted;
        Err(halt)
    }

    /// Whether all that was asked for is written, or never will be.
    pub fn is_up_to_date(&self) -> bool {
        match self.mode {
            Mode::Storing => self.due <= self.stored.unwrap_or(0),
            Mode::InMemory | Mode::Abandoned => true,
            Mode::MustAbandon | Mode::Halted => false,
        }
    }

    pub fn stored(&self) -> Option<usize> {
        self.stored
    }

    pub fn is_abandoned(&self) -> bool {
        matches!(self.mode, Mode::MustAbandon | Mode::Abandoned)
    }
}
