//! The JSON in the database's columns. These types are the stored format: they only grow.

use std::sync::Arc;

use codecell_runtime::protocol::Setup;
use serde::{Deserialize, Serialize};

use crate::journal::{self, Past, Retry, written};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    source: String,
    seed: [u32; 4],
    memory_limit_bytes: usize,
    time_zone: String,
    locale: String,
    limits: written::Limits,
    retry: Option<Earlier>,
}

#[derive(Serialize, Deserialize)]
struct Earlier {
    clock: written::Clock,
    calls: Vec<Call>,
    rerun: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Call {
    tool: String,
    input: String,
    reply: Option<written::Reply>,
    duration_ms: Option<i64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Entry {
    Turn {
        delivered: Option<u32>,
        clock: written::Clock,
        cancelled: Vec<u32>,
        requests: Vec<written::Request>,
        at: i64,
    },
    Sent {
        id: u32,
        n: usize,
        at: i64,
    },
    Held {
        id: u32,
        tool: String,
        input: String,
    },
    Reused {
        id: u32,
        n: usize,
    },
    Answered {
        reply: written::Reply,
        at: i64,
    },
    Reported,
}

fn text(row: &impl Serialize) -> String {
    serde_json::to_string(row).expect("these types serialise to JSON")
}

/// Without the catalog, which many runs share.
pub(super) fn write_head(head: &journal::Head) -> String {
    let call = |call: &journal::Call| Call {
        tool: call.tool.clone(),
        input: call.input.clone(),
        reply: call.outcome.as_ref().map(|outcome| written::Reply::new(0, outcome)),
        duration_ms: call.duration_ms,
    };
    let earlier = |retry: &Retry| Earlier {
        clock: written::Clock::of(&retry.past.clock),
        calls: retry.past.calls.iter().map(call).collect(),
        rerun: retry.rerun.clone(),
    };
    text(&Head {
        source: head.source.clone(),
        seed: head.seed,
        memory_limit_bytes: head.setup.memory_bytes,
        time_zone: head.setup.time_zone.clone(),
        locale: head.setup.locale.clone(),
        limits: head.limits.into(),
        retry: head.retry.as_deref().map(earlier),
    })
}

pub(super) fn read_head(json: &str, manifest: String) -> Result<journal::Head, String> {
    let Head { source, seed, memory_limit_bytes, time_zone, locale, limits, retry } =
        serde_json::from_str(json).map_err(|error| error.to_string())?;
    let call = |Call { tool, input, reply, duration_ms }| {
        Ok(journal::Call { tool, input, outcome: reply.map(written::Reply::outcome).transpose()?, duration_ms })
    };
    let earlier = |Earlier { clock, calls, rerun }| {
        let calls = calls.into_iter().map(call).collect::<Result<_, String>>()?;
        Ok::<_, String>(Arc::new(Retry { past: Arc::new(Past { seed, clock: clock.readings(), calls }), rerun }))
    };
    let setup = Arc::new(Setup { manifest, memory_bytes: memory_limit_bytes, time_zone, locale });
    Ok(journal::Head { source, seed, setup, limits: limits.into(), retry: retry.map(earlier).transpose()? })
}

pub(super) fn write_entry(entry: &journal::Entry) -> String {
    text(&match *entry {
        journal::Entry::Turn { delivered, ref clock, ref cancelled, ref requests, at } => Entry::Turn {
            delivered,
            clock: written::Clock::of(clock),
            cancelled: cancelled.clone(),
            requests: requests.iter().map(Into::into).collect(),
            at,
        },
        journal::Entry::Sent { id, n, at } => Entry::Sent { id, n, at },
        journal::Entry::Reused { id, n } => Entry::Reused { id, n },
        journal::Entry::Answered { id, ref outcome, at } => {
            Entry::Answered { reply: written::Reply::new(id, outcome), at }
        }
        journal::Entry::Held { id, ref tool, ref input } => {
            Entry::Held { id, tool: tool.clone(), input: input.clone() }
        }
        journal::Entry::Reported => Entry::Reported,
    })
}

pub(super) fn read_entry(json: &str) -> Result<journal::Entry, String> {
    Ok(match serde_json::from_str(json).map_err(|error| error.to_string())? {
        Entry::Turn { delivered, clock, cancelled, requests, at } => {
            let requests = requests.into_iter().map(Into::into).collect();
            journal::Entry::Turn { delivered, clock: clock.readings(), cancelled, requests, at }
        }
        Entry::Sent { id, n, at } => journal::Entry::Sent { id, n, at },
        Entry::Reused { id, n } => journal::Entry::Reused { id, n },
        Entry::Answered { reply, at } => journal::Entry::Answered { id: reply.id, outcome: reply.outcome()?, at },
        Entry::Held { id, tool, input } => journal::Entry::Held { id, tool, input },
        Entry::Reported => journal::Entry::Reported,
    })
}
