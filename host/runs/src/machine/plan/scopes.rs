//! The rules of a retry for a tool with state.

use codecell_tools::tool::{CallStatus, Effect, Expected, Kind, Location, Target, Visit};

use super::{
    Numbered, Plan, Planner,
    conflict::{Conflict, Rerun},
    send, unchanged,
};
use crate::journal::Call;

impl<'a> Planner<'a> {
    /// Whether the cell stands where the earlier one stood as it made this call.
    pub(super) fn is_next(&self, call: &Call) -> bool {
        let Some(intent) = &call.info.intent else { return true };
        if intent.target == Target::All {
            return self.sent_calls.steps().rfind(|(_, step)| step.had_effect()).map(|(_, step)| step.order)
                == call.after;
        }
        let presumed = self.scope_of(intent);
        let is_same_scope =
            presumed.is_none() || presumed == call.scope() || presumed == call.info.presumed_scope.as_deref();
        let latest_change = call.scope().or(presumed).and_then(|scope| self.sent_calls.latest_change(scope));
        is_same_scope && latest_change.map(|change| change.order) == call.after
    }

    /// Whether the record answers in this call's place.
    pub(super) fn is_answer(&self, call: &Call) -> bool {
        match (call.kind(), call.status()) {
            (None | Some(Kind::Event), CallStatus::Done) => true,
            (None, _) | (Some(Kind::Read | Kind::Event), CallStatus::Unknown) => false,
            // Later calls may have been built from what it gave.
            (Some(Kind::Read | Kind::Event), _) => self.sent_calls.is_followed_by_effect(call),
            // The cell went on after it, so the page that it failed on is no longer there.
            (Some(_), CallStatus::Failed) => call.scope().is_some_and(|scope| !self.changes_ahead(scope).is_empty()),
            (Some(_), _) => true,
        }
    }

    /// The recorded acts and navigations that have reached a scope since the point where the cell takes it to be.
    fn changes_ahead(&self, scope: &str) -> Vec<Numbered<'a>> {
        let reached = self.sent_calls.latest_change(scope).map(|change| change.order);
        let is_ahead = |call: &Call| self.sent_calls.is_recorded(call) && Some(call.order) > reached;
        self.sent_calls.calls().filter(|(_, call)| is_ahead(call) && call.changed(scope)).collect()
    }

    /// Whether the scope has been changed by anything that neither this run nor the record knows of.
    fn is_changed_by_another(&self, visit: &Visit) -> bool {
        let in_scope =
            || self.sent_calls.calls().map(|(_, call)| call).filter(|call| call.scope() == Some(&visit.scope));
        let has_reached_it = |call: &&Call| {
            call.kind().is_some_and(Kind::changes_state)
                && call.reply.as_ref().is_none_or(|reply| reply.effect != Effect::NotSent)
        };
        let revision = |call: &Call| call.visit().map(|own| own.revision);
        let known = (in_scope().filter(has_reached_it).map(revision).max())
            .or_else(|| in_scope().min_by_key(|call| call.order).map(revision));
        !visit.is_own_revision && known.is_some_and(|known| known != Some(visit.revision))
    }

    pub(super) fn plan_in_scope(&self, kind: Kind, recorded: Option<Numbered<'a>>, equal: &[Numbered<'a>]) -> Plan {
        let Some(located) = self.located else { return Plan::Locate };
        let visit = located.map(|observation| observation.visit.as_ref());
        let replaces = recorded.map(|(n, _)| n);
        let recorded_read = recorded
            .filter(|(n, call)| !kind.changes_state() && call.status() == CallStatus::Done && !self.is_rerun(*n));
        let has_changed = visit.ok().flatten().is_none_or(|visit| self.is_changed_by_another(visit));
        if let Some((n, call)) = recorded_read.filter(|_| has_changed) {
            let warning = format!(
                "Call {n} ({}) was answered from the record and not made afresh, because its page is gone or another \
                 cell has used it. To see the page as it is now, put the navigation in `rerun`.",
                call.summary()
            );
            return self.reuse((n, call), Some(warning));
        }
        match visit {
            Err(error) => Plan::Reject(error.clone()),
            Ok(visit) if kind == Kind::Navigation => send(replaces, self.for_navigation(visit)),
            Ok(None) => self.reject(Conflict::Gone, self.presumed_scope(), &[]),
            Ok(Some(visit)) if kind == Kind::Act => self.plan_act(visit, replaces, equal),
            Ok(Some(visit)) if has_changed => self.reject(Conflict::MovedByAnother, Some(&visit.scope), &[]),
            Ok(Some(visit)) if self.has_left(visit) => self.reject(Conflict::MovedByRecord, Some(&visit.scope), &[]),
            Ok(Some(visit)) => {
                let warning = self.changes_ahead(&visit.scope).iter().any(|(n, _)| !self.is_rerun(*n)).then(|| {
                    let summary = self.summary();
                    format!("A new call ({summary}) read the page as it is now, after the earlier run's later acts.")
                });
                Plan::Send { replaces, expected: Some(Expected::Scope { scope: visit.scope.clone() }), warning }
            }
        }
    }

    /// Whether the record has taken the scope to another address than the one where the cell takes it to be.
    fn has_left(&self, visit: &Visit) -> bool {
        let next = self.changes_ahead(&visit.scope).into_iter().map(|(_, call)| call).min_by_key(|call| call.order);
        next.and_then(Call::visit).is_some_and(|next| next.location != visit.location)
    }

    /// Whether the cell has left the record's path in a scope, rather than gone on from its end.
    fn has_branched(&self, scope: &str) -> bool {
        let last_reused =
            self.sent_calls.steps().rfind(|(_, step)| step.changed(scope) && self.sent_calls.is_recorded(step));
        let follows = |call: &Call| call.changed(scope) && call.after == last_reused.map(|(_, step)| step.order);
        self.sent_calls.calls().any(|(n, call)| self.sent_calls.is_recorded(call) && !self.is_rerun(n) && follows(call))
    }

    /// Those that took effect, or may have.
    fn recorded_acts(&self) -> impl Iterator<Item = Numbered<'a>> {
        let is_act = |call: &Call| call.kind() == Some(Kind::Act) && call.had_effect();
        self.sent_calls.calls().filter(move |(_, call)| self.sent_calls.is_recorded(call) && is_act(call))
    }

    fn plan_act(&self, visit: &Visit, replaces: Option<usize>, equal: &[Numbered<'a>]) -> Plan {
        let signed = |call: &'a Call| call.visit().filter(|own| !own.signatures.is_empty());
        let does_same = |&(n, call): &Numbered<'a>| {
            let is_shared = |signature| visit.signatures.contains(signature);
            equal.iter().any(|(equal, _)| *equal == n)
                || signed(call).is_some_and(|own| own.signatures.iter().any(is_shared))
        };
        // A cell that goes on past the record may well click "Next" once more.
        let has_branched = self.has_branched(&visit.scope);
        let may_repeat = |&(n, call): &Numbered<'a>| match self.sent_calls.is_reused(n) {
            // One that was cut off before its tool said what it was could have been any act.
            false => does_same(&(n, call)) || signed(call).is_none(),
            true => does_same(&(n, call)) && (has_branched || call.status() == CallStatus::Unknown),
        };
        let (here, elsewhere): (Vec<_>, Vec<_>) = (self.recorded_acts().filter(may_repeat))
            .partition(|(_, call)| signed(call).is_none_or(|own| own.location == visit.location));
        let (allowed, repeats): (Vec<_>, Vec<_>) = here.into_iter().partition(|(n, _)| self.is_rerun(*n));
        let replaces = replaces.or(allowed.into_iter().find(does_same).map(|(n, _)| n));
        // Of several equal acts, `rerun` may name just the one that this call stands for.
        let repeats: Vec<_> = (repeats.into_iter())
            .filter(|(_, call)| {
                !replaces.is_some_and(|n| {
                    self.is_rerun(n)
                        && signed(call).is_none_or(|own| {
                            signed(self.sent_calls.call(n)).is_none_or(|replaced| replaced.signatures == own.signatures)
                        })
                })
            })
            .collect();
        let ahead = self.changes_ahead(&visit.scope);
        let conflict = match repeats.first() {
            Some(&(n, call)) => Conflict::Repeats { n, status: call.status() },
            None if self.has_left(visit) || ahead.iter().any(|(n, _)| !self.is_rerun(*n)) => Conflict::MovedByRecord,
            None if self.is_changed_by_another(visit) => Conflict::MovedByAnother,
            None if self.admitted.is_some_and(|admitted| admitted.needs_approval.is_some()) || !ahead.is_empty() => {
                return send(replaces, Some(unchanged(visit, Location::At(visit.location.clone()))));
            }
            None => {
                let barred = elsewhere.iter().filter(|(n, _)| !self.is_rerun(*n)).filter_map(|(_, call)| call.visit());
                let location = Location::NotAt(barred.map(|own| own.location.clone()).collect());
                return send(replaces, Some(unchanged(visit, location)));
            }
        };
        self.reject(conflict, Some(&visit.scope), &repeats)
    }

    fn summary(&self) -> &str {
        let located = self.located.and_then(|located| located.ok()?.summary.as_deref());
        located.or(self.admitted.map(|admitted| &*admitted.summary)).unwrap_or(self.name)
    }

    fn reject(&self, conflict: Conflict, scope: Option<&str>, repeats: &[Numbered<'a>]) -> Plan {
        Plan::Reject(conflict.error(self.summary(), &self.rerun_for(conflict, scope, repeats)))
    }

    /// What would bring the page back to where the cell takes it to be, and let the cell go on.
    pub(super) fn rerun_for(&self, conflict: Conflict, scope: Option<&str>, repeats: &[Numbered<'a>]) -> Rerun<'a> {
        let mut rerun = Rerun::default();
        if let Some(scope) = scope {
            let ahead = self.changes_ahead(scope);
            let made: Vec<_> = self.sent_calls.steps().filter(|(_, step)| step.changed(scope)).collect();
            let opens = |(_, step): &Numbered| step.info.intent.as_ref().is_some_and(|own| own.target == Target::New);
            let opening = made.iter().position(opens).filter(|_| conflict == Conflict::Gone);
            let start = opening.or(made.iter().rposition(|(_, step)| step.kind() == Some(Kind::Navigation)));
            if !ahead.is_empty() || !matches!(conflict, Conflict::Repeats { .. }) {
                rerun.can_restore_page = start.is_some();
                rerun.calls.extend(made.into_iter().skip(start.unwrap_or(usize::MAX)).chain(ahead));
            }
        }
        for (_, repeat) in repeats {
            let follows = |call: &Call| call.order >= repeat.order && call.scope() == repeat.scope();
            rerun.calls.extend(
                self.recorded_acts().filter(|(n, call)| {
                    follows(call) && (call.order == repeat.order || !self.sent_calls.is_reused(*n))
                }),
            );
        }
        let not_yet_sent = |(n, call): &Numbered| self.is_rerun(*n) && self.sent_calls.is_recorded(call);
        rerun.calls.extend(self.sent_calls.calls().filter(not_yet_sent));
        rerun
    }
}
