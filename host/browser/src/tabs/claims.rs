//! The runs that use a tab through `page`. Such a tab is not closed to make room while one of them lives.

use std::sync::Weak;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// How long a run in another process counts as alive after its last call.
const LEASE: Duration = Duration::from_secs(600);

/// How a run has a tab.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Claim {
    /// It is the run's global `page`.
    Global,
    /// The run opened it with `newPage`.
    Opened,
    Named,
}

#[derive(Default)]
pub(crate) struct Claims(Mutex<Vec<Claimant>>);

struct Claimant {
    run: String,
    claim: Claim,
    life: Option<Weak<()>>,
    renewed: Instant,
}

impl Claimant {
    fn is_alive(&self) -> bool {
        self.life.as_ref().map_or_else(|| self.renewed.elapsed() < LEASE, |life| life.strong_count() > 0)
    }
}

impl Claims {
    pub fn add(&self, run: &str, life: Option<Weak<()>>, claim: Claim) {
        let mut claimants = self.0.lock();
        claimants.retain(|other| other.is_alive() && (other.run != run || other.claim != claim));
        claimants.push(Claimant { run: run.into(), claim, life, renewed: Instant::now() });
    }

    pub fn has(&self, run: &str, claim: Claim) -> bool {
        self.0.lock().iter().any(|claimant| claimant.run == run && claimant.claim == claim)
    }

    pub(super) fn is_live(&self) -> bool {
        self.0.lock().iter().any(Claimant::is_alive)
    }
}
