//! The one path of a tool call: an earlier run's answer if there is one, else schema, policy, approval, mark as sent, tool.

use tracing::Instrument;

use super::{
    approval::Held,
    dispatch::{Dispatcher, json},
    requests::Answer,
};
use crate::{
    catalog::PreparedCall,
    journal::{self, Entry, Found, Journal, now_ms},
    policy::{AuditLine, Decision, Ruling},
    tool::{CallError, CallErrorCode, CallStatus},
};

impl Dispatcher {
    pub fn call(&mut self, id: u32, tool: String, input: &str, journal: &mut Journal) -> Answer {
        let line =
            AuditLine { client: self.client.clone(), run: self.run, tool, decision: Decision::Allowed, outcome: None };
        self.pass(id, line, input, journal)
    }

    /// A person has answered. An approved call takes the whole path again, less the approval.
    pub fn release(
        &mut self,
        id: u32,
        Held { mut line, input, .. }: Held,
        verdict: Result<(), &str>,
        journal: &mut Journal,
    ) -> Answer {
        line.decision = if verdict.is_ok() { Decision::Approved } else { Decision::Refused };
        match verdict {
            Ok(()) => self.pass(id, line, &input, journal),
            Err(reason) => denied(&line.tool, reason),
        }
    }

    fn pass(&mut self, id: u32, mut line: AuditLine, input: &str, journal: &mut Journal) -> Answer {
        let found = self.reuse.find(journal.head.retry.as_deref(), &line.tool, input);
        if let Found::Done(n, outcome) = found {
            line.decision = Decision::Reused;
            self.note(journal, Entry::Reused { id, n });
            return Answer::Recorded(outcome);
        }
        let call = match self.admit(&mut line, input) {
            Ok(call) => call,
            Err(refusal) => return refusal,
        };
        let n = match found {
            Found::Unknown(n) if !call.is_repeatable() => {
                line.decision = Decision::Reused;
                return Answer::Now(Err(CallError::effect_unknown(format!(
                    "{} was not called: the earlier run sent this call, as number {n}, and got no answer. Check \
                     whether it took effect. To send it again, pass `rerun: [{n}]` to exec.",
                    line.tool
                ))));
            }
            Found::Unknown(n) | Found::ToSend(n) => n,
            _ => self.reuse.next_number(),
        };
        if line.decision == Decision::Undecided {
            let shown = call.input_json();
            journal.push(Entry::Held { id, tool: line.tool.clone(), input: shown.clone() });
            return Answer::Held(Held { line, input: input.to_owned(), shown, is_announced: false });
        }
        self.note(journal, Entry::Sent { id, n, at: now_ms() });
        self.send(id, line, call)
    }

    /// Checks the schema and the policy, and notes the decision.
    fn admit(&self, line: &mut AuditLine, input: &str) -> Result<PreparedCall, Answer> {
        let policy = &self.client.host.policy;
        let prepared = json(input).and_then(|input| self.generation.catalog.prepare(&line.tool, &input));
        // A rebuilt cell may still hold a tool that has since been denied, and has left the catalog.
        let ruling = policy.rule(&line.tool, prepared.as_ref().ok().and_then(PreparedCall::browser_input));
        match (ruling, prepared) {
            (Ruling::Deny(subject), _) => {
                line.decision = Decision::Denied;
                Err(denied(&line.tool, &format!("the policy denies {subject}")))
            }
            (_, Err(refusal)) => {
                line.decision = Decision::Invalid;
                Err(Answer::Now(Err(refusal)))
            }
            (Ruling::Approve, Ok(call)) if line.decision != Decision::Approved => {
                line.decision = Decision::Undecided;
                Ok(call)
            }
            (_, Ok(call)) => Ok(call),
        }
    }

    fn send(&self, id: u32, line: AuditLine, call: PreparedCall) -> Answer {
        let (tool, is_browser) = (line.tool.clone(), call.browser_input().is_some());
        let sent = if is_browser { self.client.in_own_browser(call.send()) } else { call.send() };
        let outcome = async move {
            let (mut line, start) = (line, std::time::Instant::now());
            line.outcome = Some(CallStatus::Unknown);
            let outcome = sent.await;
            line.outcome = Some(journal::status_of(&line.tool, &outcome));
            // Arguments, results and error messages hold the user's data, so they stay out of the log.
            let code = outcome.as_ref().err().map(|error| tracing::field::debug(error.code));
            tracing::debug!(ok = outcome.is_ok(), code, ms = start.elapsed().as_millis() as u64, "call ended");
            outcome
        };
        Answer::Later { outcome: Box::pin(outcome.instrument(tracing::debug_span!("call", id, tool))), tool }
    }

    fn note(&mut self, journal: &mut Journal, entry: Entry) {
        self.reuse.observe(&entry);
        journal.push(entry);
    }
}

fn denied(tool: &str, reason: &str) -> Answer {
    let message = format!("{tool} was not called: {reason}. Do not look for a way around this; tell the user.");
    Answer::Now(Err(CallError::new(CallErrorCode::Denied, message)))
}
