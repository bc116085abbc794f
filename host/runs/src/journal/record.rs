//! The tool calls that a run, and the runs that it retries, have sent.

use std::sync::Arc;

use codecell_runtime::protocol::{ClockReading, Method, Request};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use codecell_tools::tool::{CallStatus, Intent, IssuedIds, Kind, Reply, ToolId, Visit};

/// What was known of a call as it was sent. It is stored as it is, so it only grows.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CallInfo {
    /// Format 1 has only the callable name.
    pub tool: Option<ToolId>,
    pub summary: String,
    pub is_read_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub intent: Option<Intent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reuse_key: Option<String>,
    /// The scope that the call's handle had last meant for its run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub presumed_scope: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub located: Option<Visit>,
}

impl CallInfo {
    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + self.summary.len() + self.located.as_ref().map_or(0, visit_bytes)
    }
}

fn visit_bytes(Visit { scope, handles, location, signatures, .. }: &Visit) -> usize {
    handles.iter().chain(signatures).chain([scope, location]).map(|text| size_of::<String>() + text.len()).sum()
}

pub(super) fn reply_bytes(reply: &Reply) -> usize {
    let visit = reply.observation.as_ref().and_then(|observation| observation.visit.as_ref());
    size_of::<Reply>() + reply.bytes() + visit.map_or(0, visit_bytes)
}

#[derive(Debug, Clone)]
pub struct Call {
    pub request: Arc<Request>,
    pub info: Arc<CallInfo>,
    pub reply: Option<Arc<Reply>>,
    pub duration_ms: Option<i64>,
    /// Its place among all calls of a chain of retries. One that is sent again keeps its number, and gets a new order.
    pub order: u64,
    /// The order of the act or navigation that came before it in its scope, or in any if it has none, as its cell saw things.
    pub after: Option<u64>,
    /// The [`Retry::fingerprint`] of the retry that sent it.
    pub sent_by: Option<u64>,
}

impl Call {
    /// The callable name.
    pub fn name(&self) -> &str {
        if let Method::Call { tool } = &self.request.method { tool } else { "" }
    }

    /// As JSON.
    pub fn input(&self) -> &str {
        &self.request.payload
    }

    pub fn status(&self) -> CallStatus {
        self.reply.as_ref().map_or(CallStatus::Unknown, |reply| reply.effect.status())
    }

    pub fn summary(&self) -> &str {
        let observed = self.reply.as_ref().and_then(|reply| reply.observation.as_ref()?.summary.as_deref());
        Some(observed.unwrap_or(&self.info.summary)).filter(|words| !words.is_empty()).unwrap_or(self.name())
    }

    /// Whether a member of a cell's `page` made the call.
    pub fn is_of_page(&self) -> bool {
        self.reply.as_ref().and_then(|reply| reply.observation.as_ref()).is_some_and(|seen| seen.is_unwrapped)
    }

    /// Absent unless the tool has state.
    pub fn kind(&self) -> Option<Kind> {
        self.info.intent.as_ref().map(|intent| intent.kind)
    }

    pub fn visit(&self) -> Option<&Visit> {
        let observed = self.reply.as_ref().and_then(|reply| reply.observation.as_ref()?.visit.as_ref());
        observed.or(self.info.located.as_ref())
    }

    pub fn scope(&self) -> Option<&str> {
        self.visit().map(|visit| &*visit.scope).or(self.info.presumed_scope.as_deref())
    }

    /// Whether it did, or may have done, more than read.
    pub fn had_effect(&self) -> bool {
        self.status() != CallStatus::Failed && self.kind().map_or(!self.info.is_read_only, Kind::changes_state)
    }

    /// Whether it did, or may have, changed this scope.
    pub fn changed(&self, scope: &str) -> bool {
        self.scope() == Some(scope) && self.had_effect()
    }
}

/// What a retry needs of the runs before it.
pub struct Record {
    pub seed: [u32; 4],
    pub clock: Vec<ClockReading>,
    /// Call number `n` is at `n - 1`, with its latest outcome.
    pub calls: Vec<Call>,
    pub issued_ids: Vec<IssuedIds>,
}

impl Record {
    pub fn bytes(&self) -> usize {
        let of_call = |call: &Call| {
            size_of::<Call>() + call.input().len() + call.info.bytes() + call.reply.as_deref().map_or(0, reply_bytes)
        };
        size_of_val(&self.clock[..]) + self.calls.iter().map(of_call).sum::<usize>()
    }
}

pub struct Retry {
    pub record: Arc<Record>,
    /// The numbers of calls that are to be sent again.
    pub rerun: Vec<usize>,
    /// Equal for two retries with the same `retryOf`, source and `rerun`.
    pub fingerprint: u64,
}

impl Retry {
    /// Also gives the numbers that it left out of `rerun`, because this same retry has sent those calls before.
    pub fn new(record: Arc<Record>, retry_id: Uuid, source: &str, mut rerun: Vec<usize>) -> (Self, Vec<usize>) {
        rerun.sort_unstable();
        rerun.dedup();
        let digest = Sha256::digest(format!("{retry_id} {rerun:?} {source}"));
        let fingerprint = digest[..8].iter().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
        let (spent, rerun) = rerun.into_iter().partition(|n| {
            let call = record.calls.get(n.wrapping_sub(1));
            call.is_some_and(|call| call.sent_by == Some(fingerprint) && call.status() != CallStatus::Failed)
        });
        (Self { record, rerun, fingerprint }, spent)
    }
}
