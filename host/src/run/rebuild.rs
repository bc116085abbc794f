//! `wait`, and making a run or its worker anew from the journal.

use std::{collections::BTreeMap, sync::Arc};

use codecell_runtime::{
    Pool, Worker,
    protocol::{Method, Request},
};
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    Caller, Run, Stop,
    requests::{Answer, method_name},
    spawn_task,
    waiting::Departure,
};
use crate::{
    client::Client,
    durable::{Claim, End},
    journal::{Entry, Journal, Playback, now_ms},
    result::{Failure, FailureCode, LastResult, Phase},
    text::{parse_json, prefix_within},
    tool::{CallError, Outcome},
};

/// A turn took at most `timeoutMs` when it first ran, but the machine may be busier now.
const PLAYBACK_PATIENCE: u32 = 3;

/// Each with the id of its request.
type Replies = Vec<(u32, Outcome)>;

/// Gives a suspended run its next caller, whether the run is in this process or only in the database.
pub(crate) fn resume(client: &Arc<Client>, run_id: &str, caller: Caller) -> Result<(), Failure> {
    let id = Uuid::try_parse(run_id.trim()).map_err(|_| unknown(run_id))?;
    let Some(mut caller) = client.host.waiting.resume(id, &client.identity.owner, caller)? else { return Ok(()) };
    let client = client.clone();
    spawn_task(&client.host.clone(), id, async move {
        match claim(&client, id).await {
            Ok(journal) => {
                let generation = client.host.generation().await;
                let mut run = Run::new(id, client, generation, journal);
                match run.rebuild(&mut caller).await {
                    Ok(()) => run.live(caller).await,
                    Err(stop) => run.end(stop, Some(caller)).await,
                }
            }
            Err(failure) => {
                client.host.waiting.release(id);
                caller.refuse(failure);
            }
        }
    });
    Ok(())
}

pub(super) fn unknown(run_id: &str) -> Failure {
    Failure::invalid_input(format!(
        "Unknown runId \"{}\". Pass the runId of a `waiting` result unchanged, or start a new cell with exec.",
        prefix_within(run_id, 80)
    ))
}

async fn claim(client: &Client, id: Uuid) -> Result<Journal, Failure> {
    let Some(database) = &client.host.database else { return Err(unknown(&id.to_string())) };
    let owner = client.identity.owner.clone();
    let claim = database.read(move |storage| storage.claim(id, &owner)).await.map_err(|error| {
        Failure::unavailable(format!("The run cannot be looked up, because {error}. Mend `stateDir`, and wait again."))
    })?;
    Err(match claim.unwrap_or(Claim::Unknown) {
        Claim::Granted(journal) => return Ok(journal),
        Claim::Unknown => unknown(&id.to_string()),
        Claim::Held => Failure::invalid_input(
            "This run belongs to another codecell process, which is still running. Wait on it there, or here once that \
             process has ended.",
        ),
        Claim::Abandoned => Failure::unavailable(
            "This run cannot be rebuilt, because it went on after it could no longer be stored. Calls that it had made \
             may have taken effect; check them before you exec it again.",
        ),
        Claim::Ended(end) => client.host.waiting.explain(match end {
            End::Finished(result) => {
                Departure::Finished(LastResult { json: parse_json(&result).unwrap_or_default(), images: Vec::new() })
            }
            End::Cancelled => Departure::Cancelled,
            End::Expired => Departure::Expired,
        }),
    })
}

/// A request whose reply the cell has not had.
struct Undelivered {
    request: Request,
    made_at: i64,
    was_sent: bool,
}

impl Run {
    /// Brings a new worker to where the last one was.
    pub(super) async fn revive(&mut self, caller: &mut Caller) -> Result<(), Stop> {
        let (host, generation) = (self.client.host.clone(), self.dispatcher.generation.clone());
        let has_catalog = generation.setup == self.journal.head.setup;
        let pool = if has_catalog { generation.pool.clone() } else { host.playback_pools.of(&self.journal.head.setup) };
        let worker = self.worker_from(&pool, caller).await?;
        let mut playback = Playback::start(worker, has_catalog, &self.journal, host.limits.timeout * PLAYBACK_PATIENCE);
        let played = tokio::select! {
            biased;
            () = caller.answer.closed() => return Err(Stop::Cancelled),
            () = self.keeper.cancelled.cancelled() => return Err(Stop::Cancelled),
            played = playback.play(self.journal.entries()) => played,
        };
        if let Err(departure) = played {
            let place = departure.position.map(|(line, column)| format!("\n    at cell.js:{line}:{column}"));
            let error = format!(
                "The run had to be rebuilt, but the cell did not do as before, so it was stopped and sent nothing. \
                 Before: {}. Now: {}.{}",
                departure.recorded,
                departure.happened,
                place.unwrap_or_default()
            );
            return Err(Stop::Refused(Failure::new(FailureCode::InternalError, Phase::Host, error)));
        }
        (self.worker, self.budget) = (Some(playback.worker), playback.budget);
        playback.stop.map_or(Ok(()), Err)
    }

    /// While no worker can be started, each caller is told so, and the run stays suspended.
    async fn worker_from(&mut self, pool: &Pool, caller: &mut Caller) -> Result<Worker, Stop> {
        loop {
            let error = match pool.take().await {
                Ok(worker) => return Ok(worker),
                Err(error) => error,
            };
            let next_caller = self.next_caller()?;
            caller.refuse(Failure::unavailable(format!("The run is still waiting, so call wait again later. {error}")));
            *caller = self.idle(next_caller).await?;
        }
    }

    /// Restores all that the process which had this run held for it.
    async fn rebuild(&mut self, caller: &mut Caller) -> Result<(), Stop> {
        self.keeper.has_stored(self.journal.entries().len());
        // It was allowed to wait once, so it is not stopped for want of a share now.
        self.places_to_wait = Some(Vec::new());
        let (mut undelivered, replies) = self.restore_effects()?;
        self.revive(caller).await?;
        let now = Instant::now();
        for (id, outcome) in replies {
            if let Some(Undelivered { request, .. }) = undelivered.remove(&id) {
                self.requests.add(id, method_name(&request.method), Answer::Recorded(outcome), now);
            }
        }
        // The journal has those already.
        self.requests.take_arrivals();
        // Timers that are overdue ring as they are added, so they come last, in the order in which they fell due.
        let mut undelivered = Vec::from_iter(undelivered);
        undelivered.sort_by_key(|(_, Undelivered { request, made_at, .. })| match request.method {
            Method::Sleep { ms } => Some(made_at.saturating_add(ms as i64)),
            _ => None,
        });
        for (id, Undelivered { request, made_at, was_sent }) in undelivered {
            let answer = match &request.method {
                Method::Call { tool } if was_sent => Answer::Now(Err(CallError::effect_unknown(format!(
                    "{tool} was sent, but codecell ended before it answered. Check whether it took effect."
                )))),
                Method::Sleep { ms } => Answer::AfterMs(ms - (now_ms() - made_at).max(0) as f64),
                _ => self.dispatcher.dispatch(&request, &mut self.journal),
            };
            self.requests.add(id, method_name(&request.method), answer, now);
        }
        self.catch_up(false).await?;
        self.take_verdicts().await
    }

    /// Gives the requests that are undelivered, and the replies to them in their order of arrival.
    fn restore_effects(&mut self) -> Result<(BTreeMap<u32, Undelivered>, Replies), Stop> {
        let (mut undelivered, mut replies) = (BTreeMap::new(), Vec::new());
        for entry in self.journal.entries().to_vec() {
            self.dispatcher.reuse.observe(&entry);
            match entry {
                Entry::Turn { delivered, cancelled, requests, at, .. } => {
                    for id in cancelled.iter().chain(&delivered) {
                        undelivered.remove(id);
                        replies.retain(|(answered, _)| answered != id);
                    }
                    for request in requests {
                        self.count(&request)?;
                        undelivered.insert(request.id, Undelivered { request, made_at: at, was_sent: false });
                    }
                }
                Entry::Sent { id, .. } => _ = undelivered.entry(id).and_modify(|call| call.was_sent = true),
                Entry::Answered { id, outcome, .. } => {
                    if let (Some(Undelivered { request, .. }), Ok(reply)) = (undelivered.get(&id), &outcome) {
                        self.dispatcher.restore(request, reply, &mut self.journal);
                    }
                    replies.push((id, outcome));
                }
                Entry::Reported => drop(self.dispatcher.images.take()),
                Entry::Reused { .. } | Entry::Held { .. } => {}
            }
        }
        Ok((undelivered, replies))
    }
}
