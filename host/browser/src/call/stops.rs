//! Which run ended which browser with `stop`. Such a run knows that its pages are gone.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::scope::Scope;
use crate::contract::{Caller, Expected, Observation};

/// A run whose `stop` is forgotten is told to navigate again.
const MAX_STOPS: usize = 1024;

/// Each run, and the instance that it stopped.
#[derive(Default)]
pub(crate) struct Stops(Mutex<VecDeque<(String, String)>>);

impl Stops {
    /// Takes the observation of a `stop`.
    pub fn note(&self, caller: &Caller, observation: &Observation) {
        if let (Some(run), Some(ids)) = (&caller.run, &observation.issued_ids) {
            let mut stops = self.0.lock();
            stops.truncate(MAX_STOPS - 1);
            stops.push_front((run.clone(), ids.instance.clone()));
        }
    }

    /// Drops a caller's expectation of a browser that it stopped itself.
    pub fn apply(&self, caller: &mut Caller) {
        if let (Some(run), Some(Expected::Instance { scope })) = (&caller.run, &caller.expected)
            && self.0.lock().iter().any(|(by, instance)| by == run && instance == Scope::parse(scope).instance)
        {
            caller.expected = None;
        }
    }
}
