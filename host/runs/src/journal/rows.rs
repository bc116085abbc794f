//! A journal as the JSON in a database's columns. These types are the stored format: they only grow, and what format 1 lacks has a default.

use std::sync::Arc;

use codecell_runtime::protocol::{Method, Request, Setup};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::journal::{self, About, CallInfo, Record, Retry, written};
use codecell_tools::tool::{Effect, IssuedIds, Observation, Reply};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct HeadRow {
    source: String,
    seed: [u32; 4],
    memory_limit_bytes: usize,
    time_zone: String,
    locale: String,
    limits: written::Limits,
    retry: Option<Earlier>,
    #[serde(default)]
    issued_ids: Vec<IssuedIds>,
    #[serde(default)]
    about: About,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Earlier {
    clock: written::Clock,
    calls: Vec<CallRow>,
    rerun: Vec<usize>,
    #[serde(default)]
    fingerprint: u64,
    #[serde(default)]
    issued_ids: Vec<IssuedIds>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct CallRow {
    tool: String,
    input: String,
    reply: Option<written::Reply>,
    duration_ms: Option<i64>,
    effect: Option<Effect>,
    #[serde(skip_serializing_if = "Option::is_none")]
    observation: Option<Box<Observation>>,
    #[serde(default)]
    info: Arc<CallInfo>,
    order: Option<u64>,
    after: Option<u64>,
    sent_by: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum EntryRow {
    Turn {
        delivered: Option<u32>,
        clock: written::Clock,
        cancelled: Vec<u32>,
        requests: Vec<written::Request>,
        /// Of the requests, if any has one.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        positions: Vec<Option<(u32, u32)>>,
        at: i64,
    },
    Sent {
        id: u32,
        n: usize,
        at: i64,
        #[serde(default)]
        info: Arc<CallInfo>,
    },
    Held {
        id: u32,
        tool: String,
        input: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        located: Option<Box<Observation>>,
        destination: Option<String>,
    },
    Reused {
        id: u32,
        n: usize,
    },
    Answered {
        reply: written::Reply,
        at: i64,
        effect: Option<Effect>,
        #[serde(skip_serializing_if = "Option::is_none")]
        observation: Option<Box<Observation>>,
    },
    Task {
        id: u32,
        task: Arc<str>,
    },
    Asked {
        id: u32,
        number: u32,
        form: Arc<serde_json::Value>,
    },
    Settled {
        id: u32,
        number: u32,
    },
    Suspended,
    Reported,
}

pub(crate) fn text(row: &impl Serialize) -> String {
    serde_json::to_string(row).expect("these types serialise to JSON")
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| error.to_string())
}

fn read_reply(
    reply: written::Reply,
    effect: Option<Effect>,
    observation: Option<Box<Observation>>,
) -> Result<Arc<Reply>, String> {
    let reply = reply.read()?;
    Ok(Arc::new(Reply { effect: effect.unwrap_or(reply.effect), observation, ..reply }))
}

/// Without the catalog and the bindings, which many runs share.
pub(crate) fn write_head(head: &journal::Head) -> String {
    let call = |call: &journal::Call| CallRow {
        tool: call.name().to_owned(),
        input: call.input().to_owned(),
        reply: call.reply.as_ref().map(|reply| written::Reply::new(0, reply)),
        duration_ms: call.duration_ms,
        effect: call.reply.as_ref().map(|reply| reply.effect),
        observation: call.reply.as_ref().and_then(|reply| reply.observation.clone()),
        info: call.info.clone(),
        order: Some(call.order),
        after: call.after,
        sent_by: call.sent_by,
    };
    let earlier = |Retry { record, rerun, fingerprint }: &Retry| Earlier {
        clock: written::Clock::of(&record.clock),
        calls: record.calls.iter().map(call).collect(),
        rerun: rerun.clone(),
        fingerprint: *fingerprint,
        issued_ids: record.issued_ids.clone(),
    };
    text(&HeadRow {
        source: head.source.clone(),
        seed: head.seed,
        memory_limit_bytes: head.setup.memory_bytes,
        time_zone: head.setup.time_zone.clone(),
        locale: head.setup.locale.clone(),
        limits: head.limits.into(),
        retry: head.retry.as_deref().map(earlier),
        issued_ids: head.issued_ids.clone(),
        about: head.about.clone(),
    })
}

pub(crate) fn read_head(
    run: Uuid,
    json: &str,
    manifest: String,
    bindings: Option<&str>,
) -> Result<journal::Head, String> {
    let HeadRow { source, seed, memory_limit_bytes, time_zone, locale, limits, retry, issued_ids, about } =
        parse(json)?;
    let call = |(call, index): (CallRow, u64)| {
        let CallRow { tool, input, reply, duration_ms, effect, observation, info, order, after, sent_by } = call;
        let request = Arc::new(Request { id: 0, method: Method::Call { tool }, payload: input, position: None });
        let reply = reply.map(|reply| read_reply(reply, effect, observation)).transpose()?;
        Ok(journal::Call { request, info, reply, duration_ms, order: order.unwrap_or(index), after, sent_by })
    };
    let earlier = |Earlier { clock, calls, rerun, fingerprint, issued_ids }| {
        let calls = calls.into_iter().zip(0..).map(call).collect::<Result<_, String>>()?;
        let record = Arc::new(Record { seed, clock: clock.readings(), calls, issued_ids });
        Ok::<_, String>(Arc::new(Retry { record, rerun, fingerprint }))
    };
    Ok(journal::Head {
        source,
        seed,
        setup: Arc::new(Setup { manifest, memory_bytes: memory_limit_bytes, time_zone, locale }),
        limits: limits.into(),
        bindings: bindings.map(parse).transpose()?,
        run,
        issued_ids,
        about,
        retry: retry.map(earlier).transpose()?,
    })
}

pub(crate) fn write_entry(entry: &journal::Entry) -> String {
    text(&match entry.clone() {
        journal::Entry::Turn { delivered, clock, cancelled, requests, at } => {
            let is_located = requests.iter().any(|request| request.position.is_some());
            let positions = requests.iter().filter(|_| is_located).map(|request| request.position).collect();
            let requests = requests.iter().map(|request| (&**request).into()).collect();
            EntryRow::Turn { delivered, clock: written::Clock::of(&clock), cancelled, requests, positions, at }
        }
        journal::Entry::Sent { id, n, at, info } => EntryRow::Sent { id, n, at, info },
        journal::Entry::Reused { id, n } => EntryRow::Reused { id, n },
        journal::Entry::Answered { id, reply, at } => {
            let (effect, observation) = (Some(reply.effect), reply.observation.clone());
            EntryRow::Answered { reply: written::Reply::new(id, &reply), at, effect, observation }
        }
        journal::Entry::Held { id, tool, input, located, destination } => {
            EntryRow::Held { id, tool, input, located, destination }
        }
        journal::Entry::Task { id, task } => EntryRow::Task { id, task },
        journal::Entry::Asked { id, number, form } => EntryRow::Asked { id, number, form },
        journal::Entry::Settled { id, number } => EntryRow::Settled { id, number },
        journal::Entry::Suspended => EntryRow::Suspended,
        journal::Entry::Reported => EntryRow::Reported,
    })
}

pub(crate) fn read_entry(json: &str) -> Result<journal::Entry, String> {
    Ok(match parse(json)? {
        EntryRow::Turn { delivered, clock, cancelled, requests, positions, at } => {
            let mut positions = positions.into_iter();
            let located =
                |request: written::Request| Request { position: positions.next().flatten(), ..request.into() };
            let requests = requests.into_iter().map(located).map(Arc::new).collect();
            journal::Entry::Turn { delivered, clock: clock.readings(), cancelled, requests, at }
        }
        EntryRow::Sent { id, n, at, info } => journal::Entry::Sent { id, n, at, info },
        EntryRow::Reused { id, n } => journal::Entry::Reused { id, n },
        EntryRow::Answered { reply, at, effect, observation } => {
            journal::Entry::Answered { id: reply.id, reply: read_reply(reply, effect, observation)?, at }
        }
        EntryRow::Held { id, tool, input, located, destination } => {
            journal::Entry::Held { id, tool, input, located, destination }
        }
        EntryRow::Task { id, task } => journal::Entry::Task { id, task },
        EntryRow::Asked { id, number, form } => journal::Entry::Asked { id, number, form },
        EntryRow::Settled { id, number } => journal::Entry::Settled { id, number },
        EntryRow::Suspended => journal::Entry::Suspended,
        EntryRow::Reported => journal::Entry::Reported,
    })
}
