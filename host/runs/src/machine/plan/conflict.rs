//! How a retry says that it can neither reuse a call nor send it.

use std::collections::BTreeMap;

use crate::journal::Call;
use codecell_tools::tool::{CallError, CallErrorCode, CallStatus, Kind};

const MAX_NAMED_ACTS: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Conflict {
    /// The act equals this recorded one, at the same address.
    Repeats {
        n: usize,
        status: CallStatus,
    },
    MovedByRecord,
    MovedByAnother,
    Gone,
}

/// The calls that must be sent again before the rejected one can be.
pub(super) struct Rerun<'a> {
    /// By number.
    pub calls: BTreeMap<usize, &'a Call>,
    /// False if the page must be brought back, and the cell has no navigation that would do it.
    pub can_restore_page: bool,
}

impl Default for Rerun<'_> {
    fn default() -> Self {
        Self { calls: BTreeMap::new(), can_restore_page: true }
    }
}

impl Conflict {
    pub fn error(self, summary: &str, Rerun { calls, can_restore_page }: &Rerun) -> CallError {
        let (code, cause) = match self {
            Self::Repeats { n, status: CallStatus::Unknown } => (
                CallErrorCode::EffectUnknown,
                format!("an earlier run may have done the same, as call {n}. Check whether that took effect"),
            ),
            Self::Repeats { n, .. } => (
                CallErrorCode::RetryConflict,
                format!(
                    "an earlier run did the same at this address, as call {n}, but this cell got there another way"
                ),
            ),
            Self::MovedByRecord => {
                (CallErrorCode::RetryConflict, "the earlier run has moved its page on from this point".into())
            }
            Self::MovedByAnother => (
                CallErrorCode::RetryConflict,
                "its page has been used since, by another cell or a call that was cut off".into(),
            ),
            Self::Gone => (CallErrorCode::RetryConflict, "its page is gone, with its tab or an earlier browser".into()),
        };
        let navigate = if *can_restore_page { "" } else { " Make the cell navigate to the page first." };
        let mut message = format!("{summary} was not sent: {cause}.{navigate}");
        if !calls.is_empty() {
            let is_act = |call: &&Call| call.had_effect() && call.kind() != Some(Kind::Navigation);
            let acts: Vec<_> = calls.iter().filter(|(_, call)| is_act(call)).collect();
            let mut named: Vec<_> =
                acts.iter().take(MAX_NAMED_ACTS).map(|(n, call)| format!("{n}. {}", call.summary())).collect();
            named.extend((acts.len() > MAX_NAMED_ACTS).then(|| format!("and {} more", acts.len() - MAX_NAMED_ACTS)));
            let cost = if acts.is_empty() { "no act".into() } else { format!("these acts: {}", named.join("; ")) };
            let numbers = Vec::from_iter(calls.keys());
            message += &format!(" To go on, retry with `rerun: {numbers:?}`, which repeats {cost}.");
        }
        CallError::new(code, message)
    }
}
