//! When a waiting run leaves this process, and lives on in storage alone.

use std::time::Duration;

use tokio::time::Instant;

use super::{Phase, Run, dormant::Dormant};

/// A run whose JavaScript took longer stays until its room is needed.
const SLOW_REBUILD: Duration = Duration::from_millis(500);

impl Run {
    /// Absent if it cannot leave as things are.
    pub(super) fn time_to_leave(&self) -> Option<Instant> {
        let (machine, services) = (&self.machine, &self.services);
        if !matches!(self.phase, Phase::Waiting) || machine.stored_entries().is_none() || machine.is_abandoned() {
            return None;
        }
        let is_settled = machine.is_up_to_date() && !machine.has_active_calls() && self.callers.as_ref()?.is_empty();
        // Another host could take it, and would not know where its tabs are.
        let is_bound = services.shared.is_some()
            && self.client.has_used_tabs()
            && !self.client.is_shared()
            && !self.is_handing_over;
        // A recording is written when its run ends, in this process.
        if !is_settled || is_bound || services.recorder.is_some() {
            return None;
        }
        match self.must_leave || self.is_handing_over {
            true => Some(self.idle_since),
            false if self.must_stay() && !self.can_give_up_worker() => None,
            false => (self.turns.busy < SLOW_REBUILD).then(|| self.idle_since + services.limits.resident),
        }
    }

    /// An approved call goes out at once only if a process has its run. So such a run gives up only its worker.
    pub(super) fn must_stay(&self) -> bool {
        self.machine.awaits_a_person() && !self.must_leave && !self.is_handing_over
    }

    /// It awaits nothing, so no caller comes in between.
    pub(super) fn leave(mut self) {
        self.update_history();
        self.calls.put_off_audit();
        // From here on, storage says whether this retry is still going on.
        self.services.retries.end(self.id, &self.client.token, None, Duration::ZERO);
        let claim = self.writer.take().expect("only a stored run leaves").release();
        let mut warnings = self.machine.take_warnings();
        warnings.extend(self.extra_content.take_warning(&self.client.results));
        let dormant = Dormant {
            epoch: claim.epoch,
            client: self.client.clone(),
            permits_to_wait: self.permits_to_wait.take().unwrap_or_default(),
            expires: self.expires,
            quiet_waits: self.quiet_waits,
            warnings: warnings.into(),
        };
        self.services.waiting.make_dormant(self.id, dormant);
        self.history = None;
    }
}
