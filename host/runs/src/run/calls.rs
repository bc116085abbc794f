//! Carries out the machine's commands about tool calls. Dropping it cancels the calls.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use codecell_runtime::protocol::{Method, Request};
use futures::{StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::sync::mpsc;
use tracing::Instrument;
use uuid::Uuid;

use super::{client::ClientContext, services::RunServices};
use crate::{
    generation::Generation,
    journal::Call,
    machine::{Admitted, Check, PermittedCall},
};
use codecell_tools::{
    catalog::{Admission, Embeddings, PreparedCall},
    policy::{AuditLine, Decision},
    tool::{
        CallContext, CallError, CallStatus, ClientState, Expected, Notice, Observation, Reply, RunEnd, RunLink, ToolId,
        to_json,
    },
    trace::{Span, TraceContext},
};

/// A call with one more waits until the run has taken some.
const MAX_QUEUED_NOTICES: usize = 64;

pub(super) enum Progress {
    Located(Result<Observation, CallError>),
    Notice(Notice),
    Replied(Reply),
}

/// A call that has been checked, and is neither sent nor closed.
struct Unsent {
    line: AuditLine,
    /// Absent unless it was admitted.
    call: Option<(PreparedCall, Option<ClientState>)>,
    needs_approval: bool,
}

pub(super) struct ToolCalls {
    run: Uuid,
    services: Arc<RunServices>,
    client: Arc<ClientContext>,
    unsent: HashMap<u32, Unsent>,
    in_progress: FuturesUnordered<BoxFuture<'static, (u32, Progress)>>,
    /// The callable name of each call in flight.
    running: BTreeMap<u32, String>,
    life: Arc<()>,
    run_end: Arc<RunEnd>,
    notices: mpsc::Receiver<(u32, Notice)>,
    /// It comes after the notices that its call sent.
    next: Option<(u32, Progress)>,
    /// That of the latest caller.
    pub trace: Option<TraceContext>,
}

impl ToolCalls {
    pub fn new(run: Uuid, services: Arc<RunServices>, client: Arc<ClientContext>) -> Self {
        let (sender, notices) = mpsc::channel(MAX_QUEUED_NOTICES);
        Self {
            run,
            run_end: Arc::new(RunEnd {
                id: run,
                notices: sender,
                token: client.token.clone(),
                closing: services.closing.clone(),
            }),
            notices,
            next: None,
            trace: None,
            services,
            client,
            unsent: HashMap::new(),
            in_progress: Default::default(),
            running: BTreeMap::new(),
            life: Arc::default(),
        }
    }

    fn for_client(&self, id: u32, client: Option<ClientState>, context: CallContext) -> CallContext {
        let link = RunLink::new(id, self.run_end.clone());
        CallContext { client, token: self.client.token.clone(), life: Arc::downgrade(&self.life), link, ..context }
    }

    fn begin_span(&self, tool: &str, context: CallContext) -> (Span, CallContext) {
        let mut trace = self.trace.clone();
        let mut span = Span::called(tool, &mut trace);
        span.set_run(self.run);
        (span, CallContext { link: context.link.in_trace(trace), ..context })
    }

    fn audit_line(&self, name: &str) -> AuditLine {
        let (audit, client) = (self.services.audit.clone(), self.client.name.clone());
        AuditLine {
            audit,
            client,
            run: self.run,
            tool: name.to_owned(),
            decision: Decision::Undecided,
            by: None,
            outcome: None,
            is_put_off: false,
        }
    }

    pub fn check(&mut self, generation: &Generation, request: &Request, tool: &ToolId) -> Check {
        let name = if let Method::Call { tool } = &request.method { tool.as_str() } else { "" };
        let admit = |call: PreparedCall, needs_approval: Option<String>| {
            let admitted = Admitted {
                summary: call.summary(),
                is_read_only: call.is_read_only(),
                is_repeatable: call.is_repeatable(),
                intent: call.intent(),
                reuse_key: call.reuse_key(),
                destination: needs_approval.as_ref().and_then(|_| call.destination()),
                needs_approval,
            };
            let state = self.client.tool_state(tool, || call.isolated_state());
            (Check::Admitted(admitted), Some((call, state)))
        };
        let (check, call) = match generation.catalog.admit(&self.services.tools.policy, name, tool, &request.payload) {
            Admission::Allowed(call) => admit(call, None),
            Admission::NeedsApproval(call) => {
                let input = call.input_json();
                admit(call, Some(input))
            }
            Admission::Denied(subject) => (Check::Denied(subject), None),
            Admission::Invalid(error) => (Check::Invalid(error), None),
        };
        let line = self.unsent.remove(&request.id).map_or_else(|| self.audit_line(name), |earlier| earlier.line);
        let needs_approval = matches!(&check, Check::Admitted(admitted) if admitted.needs_approval.is_some());
        self.unsent.insert(request.id, Unsent { line, call, needs_approval });
        check
    }

    pub fn locate(&mut self, id: u32, context: CallContext) {
        let (call, client) = self.unsent[&id].call.as_ref().expect("only an admitted call is located");
        // Only a stored run reaches the inbox, which shows the picture.
        let context = CallContext {
            wants_picture: self.unsent[&id].needs_approval && self.services.storage.is_some(),
            ..context
        };
        let located = call.locate(self.for_client(id, client.clone(), context));
        self.in_progress.push(Box::pin(async move { (id, Progress::Located(located.await)) }));
    }

    /// The call goes out when `progress` is next polled.
    pub fn send(&mut self, PermittedCall { id, context, held_input, decision, .. }: PermittedCall) {
        let Some(Unsent { mut line, call: Some((call, client)), .. }) = self.unsent.remove(&id) else {
            unreachable!("only an admitted call is sent");
        };
        line.decision = decision;
        let call = if let Some(input) = &held_input { call.with_input(input) } else { call };
        let context = CallContext { wants_picture: self.services.keeps_pictures(), ..context };
        let (span, context) = self.begin_span(&line.tool, self.for_client(id, client, context));
        self.await_reply(id, line, span, call.send(context));
    }

    pub fn resume(&mut self, generation: &Generation, request: &Request, tool: &ToolId, task: &str) {
        let name = if let Method::Call { tool } = &request.method { tool.as_str() } else { "" };
        let (span, context) = self.begin_span(name, self.for_client(request.id, None, CallContext::default()));
        let mut line = self.audit_line(name);
        line.decision = Decision::Allowed;
        self.await_reply(request.id, line, span, generation.catalog.resume(name, tool, context, task.into()));
    }

    /// Of the scope that an earlier call ran in, as it is now.
    pub fn picture(&self, generation: &Generation, call: &Call) -> Option<BoxFuture<'static, Option<String>>> {
        let (tool, scope) = (call.info.tool.as_ref()?, call.scope()?.to_owned());
        let (Admission::Allowed(call) | Admission::NeedsApproval(call)) =
            generation.catalog.admit(&self.services.tools.policy, call.name(), tool, call.input())
        else {
            return None;
        };
        let context =
            CallContext { run: self.run, expected: Some(Expected::Scope { scope }), ..CallContext::default() };
        let client = self.client.tool_state(tool, || call.isolated_state());
        Some(call.picture(self.for_client(0, client, context)))
    }

    /// A search that asks a model takes time, as a call does.
    pub fn search(&mut self, generation: Arc<Generation>, model: Arc<Embeddings>, request: Arc<Request>, limit: usize) {
        let link = RunLink::new(request.id, self.run_end.clone());
        self.in_progress.push(Box::pin(async move {
            let (found, warning) = generation.catalog.search_with(&model, &request.payload, limit).await;
            if let Some(warning) = warning {
                link.tell(Notice::Warning(warning)).await;
            }
            (request.id, Progress::Replied(Reply::done(to_json(&found))))
        }));
    }

    /// The first to answer is the one who decided.
    pub fn note_decider(&mut self, id: u32, by: Option<String>) {
        if let Some(unsent) = self.unsent.get_mut(&id).filter(|unsent| unsent.line.by.is_none()) {
            unsent.line.by = by;
        }
    }

    fn await_reply(&mut self, id: u32, line: AuditLine, traced: Span, sent: BoxFuture<'static, Reply>) {
        let span = tracing::debug_span!("call", id, tool = line.tool);
        self.running.insert(id, line.tool.clone());
        let replied = async move {
            let (mut line, start) = (line, std::time::Instant::now());
            line.outcome = Some(CallStatus::Unknown);
            let reply = sent.await;
            line.outcome = Some(reply.effect.status());
            traced.end(reply.effect.status().into(), reply.outcome.as_ref().err().map(|error| error.code.into()));
            // Arguments, results and error messages hold the user's data, so they stay out of the log.
            let code = reply.outcome.as_ref().err().map(|error| tracing::field::debug(error.code));
            tracing::debug!(ok = reply.outcome.is_ok(), code, ms = start.elapsed().as_millis() as u64, "call ended");
            (id, Progress::Replied(reply))
        };
        self.in_progress.push(Box::pin(replied.instrument(span)));
    }

    pub fn close(&mut self, id: u32, name: &str, decision: Decision) {
        let mut line = self.unsent.remove(&id).map_or_else(|| self.audit_line(name), |unsent| unsent.line);
        line.decision = decision;
    }

    /// Lets the calls go on until one of them has news. Nothing is lost if the future is dropped.
    pub async fn progress(&mut self) -> (u32, Progress) {
        if self.next.is_none() {
            tokio::select! {
                biased;
                Some(next) = self.in_progress.next() => self.next = Some(next),
                Some((id, notice)) = self.notices.recv() => return (id, Progress::Notice(notice)),
            }
        }
        if let Ok((id, notice)) = self.notices.try_recv() {
            return (id, Progress::Notice(notice));
        }
        let (id, progress) = self.next.take().expect("it was set above");
        if let Progress::Replied(reply) = &progress {
            self.running.remove(&id);
            if let Some(ids) = reply.observation.as_ref().and_then(|observation| observation.issued_ids.as_ref()) {
                self.client.note_ids(ids);
            }
        }
        (id, progress)
    }

    pub fn running_tools(&self) -> Vec<String> {
        self.running.values().cloned().collect()
    }

    /// The calls that are not sent get their lines from the process that goes on with the run.
    pub fn put_off_audit(&mut self) {
        self.unsent.values_mut().for_each(|unsent| unsent.line.is_put_off = true);
    }

    pub fn cancel_all(&mut self) {
        self.in_progress.clear();
        self.unsent.clear();
    }
}
