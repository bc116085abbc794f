//! A journal as a person reads it: each call that the cell made, and when.

use std::{collections::BTreeMap, sync::Arc};

use codecell_runtime::protocol::{Method, Request};
use serde::Serialize;

use crate::journal::{Entry, Journal};
use codecell_tools::tool::{Effect, Reply};

/// Times are milliseconds since the epoch.
#[derive(Serialize)]
pub struct Timeline {
    pub calls: Vec<TimedCall>,
    /// The stretches between two turns in which the run was suspended. The last may have no end.
    pub suspensions: Vec<(i64, Option<i64>)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TimedCall {
    pub request: u32,
    /// As `rerun` counts. A call that was neither sent nor reused has none.
    pub n: Option<usize>,
    pub tool: String,
    pub summary: String,
    pub line: Option<u32>,
    pub made_at: i64,
    pub sent_at: Option<i64>,
    pub ended_at: Option<i64>,
    pub effect: Option<Effect>,
    pub was_held: bool,
    pub is_reused: bool,
    /// The page that it ran in.
    pub location: Option<String>,
    #[serde(skip)]
    pub made: Arc<Request>,
    #[serde(skip)]
    pub reply: Option<Arc<Reply>>,
    /// Of the page, as it awaited approval.
    #[serde(skip)]
    pub held_picture: Option<String>,
}

impl Timeline {
    pub fn of(journal: &Journal) -> Self {
        let (mut calls, mut suspensions) = (BTreeMap::new(), Vec::<(i64, Option<i64>)>::new());
        let mut last_turn = journal.head.about.started_at;
        for entry in journal.entries() {
            match entry {
                Entry::Turn { requests, at, .. } => {
                    last_turn = *at;
                    suspensions.last_mut().into_iter().for_each(|(_, end)| *end = end.or(Some(*at)));
                    calls.extend(
                        requests.iter().filter_map(|request| Some((request.id, TimedCall::new(request, *at)?))),
                    );
                }
                Entry::Suspended if suspensions.last().is_none_or(|(_, end)| end.is_some()) => {
                    suspensions.push((last_turn, None));
                }
                Entry::Sent { id, .. }
                | Entry::Held { id, .. }
                | Entry::Reused { id, .. }
                | Entry::Answered { id, .. } => {
                    calls.get_mut(id).into_iter().for_each(|call| call.apply(entry, journal));
                }
                _ => {}
            }
        }
        Self { calls: calls.into_values().collect(), suspensions }
    }
}

impl TimedCall {
    fn new(request: &Arc<Request>, at: i64) -> Option<Self> {
        let Method::Call { tool } = &request.method else { return None };
        Some(Self {
            request: request.id,
            n: None,
            tool: tool.clone(),
            summary: tool.clone(),
            line: request.position.map(|(line, _)| line),
            made_at: at,
            sent_at: None,
            ended_at: None,
            effect: None,
            was_held: false,
            is_reused: false,
            location: None,
            made: request.clone(),
            reply: None,
            held_picture: None,
        })
    }

    fn apply(&mut self, entry: &Entry, journal: &Journal) {
        let (mut summary, mut seen) = (None, None);
        match entry {
            Entry::Sent { n, at, info, .. } => {
                (self.n, self.sent_at, summary) = (Some(*n), Some(*at), Some(&*info.summary))
            }
            Entry::Held { located, .. } => {
                (self.was_held, seen) = (true, located.as_deref());
                self.held_picture = seen.and_then(|seen| seen.picture.clone());
            }
            Entry::Reused { n, .. } => {
                (self.n, self.is_reused) = (Some(*n), true);
                let earlier = journal.head.retry.as_ref().and_then(|retry| retry.record.calls.get(n.wrapping_sub(1)));
                summary = earlier.map(|call| call.summary());
            }
            Entry::Answered { reply, at, .. } => {
                (self.ended_at, self.effect, self.reply) = (Some(*at), Some(reply.effect), Some(reply.clone()));
                seen = reply.observation.as_deref();
            }
            _ => {}
        }
        if let Some(words) = seen.and_then(|seen| seen.summary.as_deref()).or(summary).filter(|words| !words.is_empty())
        {
            words.clone_into(&mut self.summary);
        }
        self.location = seen.and_then(|seen| Some(seen.visit.as_ref()?.location.clone())).or(self.location.take());
    }
}
