//! Whether a call is sent, answered from the record, or rejected. docs/reference/durability.md states these rules.

mod conflict;
mod scopes;

use std::sync::Arc;

use codecell_runtime::protocol::Request;

use self::conflict::Conflict;
use super::sent_calls::SentCalls;
use crate::journal::Call;
use codecell_tools::tool::{
    CallError, CallErrorCode, CallStatus, Expected, Intent, Kind, Location, Observation, Reply, Target, ToolId, Visit,
};

/// What the catalog says of a call whose input and policy have passed.
#[derive(Debug, Clone, Default)]
pub struct Admitted {
    pub summary: String,
    pub is_read_only: bool,
    /// The tool declares itself read-only or idempotent.
    pub is_repeatable: bool,
    pub intent: Option<Intent>,
    pub reuse_key: Option<String>,
    /// The input as the tool would get it, if a person must approve the call.
    pub needs_approval: Option<String>,
    /// Where it would then go.
    pub destination: Option<String>,
}

pub(super) enum Plan {
    Reuse {
        n: usize,
        reply: Arc<Reply>,
        warning: Option<String>,
    },
    /// Ask the tool where the call would run, and plan again.
    Locate,
    /// With the number of the recorded call that this one replaces.
    Send {
        replaces: Option<usize>,
        expected: Option<Expected>,
        warning: Option<String>,
    },
    Reject(CallError),
    /// The record has no answer, and the call was not admitted.
    NotAdmitted,
}

pub(super) struct Planner<'a> {
    pub sent_calls: &'a SentCalls,
    /// Absent unless the run is a retry.
    pub rerun: Option<&'a [usize]>,
    pub request: &'a Request,
    pub name: &'a str,
    pub tool: &'a ToolId,
    pub admitted: Option<&'a Admitted>,
    pub located: Option<Result<&'a Observation, &'a CallError>>,
}

/// A recorded call, with its number.
type Numbered<'a> = (usize, &'a Call);

fn send(replaces: Option<usize>, expected: Option<Expected>) -> Plan {
    Plan::Send { replaces, expected, warning: None }
}

fn unknown_outcome(n: usize, call: &Call) -> CallError {
    CallError::effect_unknown(format!(
        "{} was not sent: an earlier run sent it, as call {n}, and did not learn its outcome. Check whether it took \
         effect. To send it again, pass `rerun: [{n}]` to exec.",
        call.summary()
    ))
}

impl<'a> Planner<'a> {
    pub fn plan(&self) -> Plan {
        if self.rerun.is_none() {
            return self.plan_first_run();
        }
        if let Some(earlier) = self.sent_calls.recorded_tool(self.name).filter(|earlier| *earlier != self.tool) {
            let server = |tool: &ToolId| tool.server.as_deref().map_or("codecell".into(), |name| format!("{name:?}"));
            let message = format!(
                "{} was not called: in the earlier run that name meant a tool of {}, and now it means one of {}. Find \
                 the right name with catalog.search, or restore the configuration.",
                self.name,
                server(earlier),
                server(self.tool)
            );
            return Plan::Reject(CallError::new(CallErrorCode::RetryConflict, message));
        }
        let reuse_key = self.admitted.and_then(|admitted| admitted.reuse_key.as_deref());
        let equal = self.sent_calls.equal_calls(self.name, self.tool, &self.request.payload, reuse_key);
        let unused = equal.iter().copied().filter(|(n, call)| !self.sent_calls.is_reused(*n) && self.is_next(call));
        // One that is done comes first, so that a cell which tried twice does not act twice.
        let recorded = unused.min_by_key(|(n, call)| match call.status() {
            CallStatus::Done => (0, *n),
            _ if self.is_rerun(*n) => (0, *n),
            CallStatus::Unknown => (1, *n),
            CallStatus::Failed => (2, *n),
        });
        if let Some(recorded) = recorded.filter(|(n, call)| !self.is_rerun(*n) && self.is_answer(call)) {
            return self.reuse(recorded, None);
        }
        let Some(admitted) = self.admitted else { return Plan::NotAdmitted };
        match (&admitted.intent, recorded) {
            (Some(Intent { kind, target: Target::Handle(_) }), _) => self.plan_in_scope(*kind, recorded, &equal),
            (None, Some((n, call)))
                if call.status() == CallStatus::Unknown && !admitted.is_repeatable && !self.is_rerun(n) =>
            {
                Plan::Reject(unknown_outcome(n, call))
            }
            _ => send(recorded.map(|(n, _)| n), None),
        }
    }

    /// A call of unknown outcome rejects, and the cell goes on past it as the earlier one did.
    fn reuse(&self, (n, call): Numbered<'a>, warning: Option<String>) -> Plan {
        let reply = call.reply.clone().filter(|_| call.status() != CallStatus::Unknown).unwrap_or_else(|| {
            Arc::new(Reply::not_sent(if call.kind() == Some(Kind::Act) {
                let conflict = Conflict::Repeats { n, status: CallStatus::Unknown };
                conflict.error(call.summary(), &self.rerun_for(conflict, call.scope(), &[(n, call)]))
            } else {
                unknown_outcome(n, call)
            }))
        });
        Plan::Reuse { n, reply, warning }
    }

    /// The scope that the call's handle last meant for this cell.
    pub fn presumed_scope(&self) -> Option<&'a str> {
        self.scope_of(self.admitted?.intent.as_ref()?)
    }

    /// What the tool is to check as it locates the call.
    pub fn expected_when_locating(&self) -> Option<Expected> {
        let scope = self.presumed_scope()?.to_owned();
        // Reused calls have not told the tool which scope is current.
        Some(if self.rerun.is_some() { Expected::Scope { scope } } else { Expected::Instance { scope } })
    }

    fn scope_of(&self, intent: &Intent) -> Option<&'a str> {
        if let Target::Handle(handle) = &intent.target { self.sent_calls.scope_of(handle) } else { None }
    }

    fn is_rerun(&self, n: usize) -> bool {
        self.rerun.is_some_and(|rerun| rerun.contains(&n))
    }

    /// With its own scope gone, it must not take over another.
    fn for_navigation(&self, visit: Option<&Visit>) -> Option<Expected> {
        let scope = visit.map(|visit| &*visit.scope).or(self.presumed_scope())?;
        Some(Expected::Scope { scope: scope.to_owned() })
    }

    /// Only a call that awaits a person is located, so that it runs where they saw it.
    fn plan_first_run(&self) -> Plan {
        let Some(admitted) = self.admitted else { return Plan::NotAdmitted };
        let Some(Intent { kind, target: Target::Handle(_) }) = admitted.intent else { return send(None, None) };
        match self.located.map(|located| located.map(|observation| observation.visit.as_ref())) {
            None if admitted.needs_approval.is_some() => Plan::Locate,
            None => send(None, self.expected_when_locating()),
            Some(Err(error)) => Plan::Reject(error.clone()),
            Some(Ok(visit)) if kind == Kind::Navigation => send(None, self.for_navigation(visit)),
            Some(Ok(Some(visit))) => send(None, Some(unchanged(visit, Location::At(visit.location.clone())))),
            Some(Ok(None)) => Plan::Reject(CallError::tool(format!(
                "{} was not sent: the page that it was meant for is gone. Navigate there again.",
                admitted.summary
            ))),
        }
    }
}

fn unchanged(visit: &Visit, location: Location) -> Expected {
    Expected::Unchanged { scope: visit.scope.clone(), location, revision: visit.revision }
}
