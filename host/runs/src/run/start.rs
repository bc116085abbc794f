//! `exec` and `wait`: a new run, a retry, or a run that is in this process or only in storage.

use std::sync::Arc;

use codecell_runtime::protocol::{CellLimits, Start, StartMode, ToWorker};
use tracing::Instrument;
use uuid::Uuid;

use super::{
    Predecessor, Run,
    caller::{CallOptions, Caller},
    client::ClientContext,
    dormant::Dormant,
    local::LocalRequests,
    rebuild::WorkerSlot,
    report,
    retries::RetryState,
    services::RunServices,
    upgrade::upgrade,
    waiting::{self, Callers},
    writer::JournalWriter,
};
use crate::{
    journal::{About, Head, Journal, Record, Retry, now_ms},
    machine::{Durability, Machine, RunState},
    result::{CellResult, Failure, LastResult, Reason},
    storage::{Claim, Claimed, EndKind, Retryable, StorageError},
};
use codecell_tools::text::{parse_json, prefix_within};

pub const MAX_SOURCE_BYTES: usize = 4 << 20;

pub(super) const HELD_ELSEWHERE: &str = "This run belongs to another codecell process, which is still running. Wait on it \
                                         there, or here once that process has ended.";

/// The arguments `retryOf` and `rerun`.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct RetryOf {
    pub id: String,
    pub rerun: Vec<usize>,
}

/// Runs a cell until it ends or is suspended. Dropping the future cancels the run.
pub async fn exec(
    services: &Arc<RunServices>,
    client: &Arc<ClientContext>,
    source: String,
    retry_of: Option<RetryOf>,
    mut options: CallOptions,
) -> Result<CellResult, Failure> {
    check_source(&source)?;
    if let Some(storage) = &services.storage {
        services.waiting.recount(&**storage).await;
    }
    let generation = services.tools.ready().await;
    let (retry, predecessor, spent) = match retry_of {
        Some(retry_of) => {
            let (retry, predecessor, spent) = Box::pin(prepare_retry(services, client, &source, retry_of)).await?;
            (Some(Arc::new(retry)), Some(predecessor), spent)
        }
        None => (None, None, Vec::new()),
    };
    let worker = generation.pool.take().await;
    let mut worker = worker.map_err(|error| Failure::new(Reason::EngineUnavailable, error.to_string()))?;
    let id = Uuid::new_v4();
    let stored_predecessor = match predecessor {
        Some(Predecessor::InMemory(earlier)) if !services.retries.succeed(earlier, &client.token, id) => {
            return Err(retry_came_second());
        }
        Some(Predecessor::Stored(claim)) => Some(claim),
        _ => None,
    };
    let limits = &services.limits;
    let head = Head {
        about: about(&source, client, &mut options, predecessor),
        source,
        seed: retry.as_ref().map_or_else(random_seed, |retry| retry.record.seed),
        setup: generation.setup.clone(),
        limits: CellLimits {
            max_in_flight: limits.max_pending_calls,
            output_bytes: options.output_bytes.unwrap_or(limits.max_output_bytes),
            data_bytes: limits.data_allowance(),
        },
        bindings: Some(generation.catalog.bindings().clone()),
        run: id,
        issued_ids: client.issued_ids(),
        retry,
    };
    let journal = Journal::new(head, Vec::new());
    let mode = if services.history.is_some() { StartMode::Located } else { StartMode::Live };
    worker.send(&ToWorker::Start(Start { mode, ..journal.start() }));
    let durability = match (&services.storage, stored_predecessor) {
        (None, _) => Durability::Never,
        (Some(_), None) => Durability::OnceSuspended,
        (Some(_), Some(_)) => Durability::BeforeFirstCall,
    };
    let mut machine = Machine::start(journal, durability, now_ms());
    if !spent.is_empty() {
        machine.warn(format!(
            "This same retry was sent before, and has rerun calls {spent:?}, so they were not sent once more."
        ));
    }
    let claim = Claim { run: id, epoch: 0 };
    let writer = JournalWriter::new(services, claim, client.token.clone(), stored_predecessor);
    let local = LocalRequests::new(services.clone(), client.clone());
    let (caller, result) = Caller::new(options);
    let mut run = Run::new(id, services.clone(), client.clone(), machine, local, writer, caller);
    run.attach(WorkerSlot::Ready(worker));
    run.generation = Some(generation.clone());
    // A second retry is told this run's id, and may wait on it.
    run.callers = predecessor.map(|_| services.waiting.register(id, &client.token));
    run.predecessor = predecessor;
    spawn(services, id, run.run());
    let mut result = result.await;
    result.warnings.extend_from_slice(&generation.warnings);
    Ok(result)
}

fn about(source: &str, client: &ClientContext, options: &mut CallOptions, predecessor: Option<Predecessor>) -> About {
    const MAX_BYTES: usize = 120;
    let first_line = || {
        source
            .lines()
            .map(|line| line.trim_matches(|c: char| c.is_whitespace() || "/*".contains(c)))
            .find(|line| !line.is_empty())
    };
    let program = options.program.as_deref().map(|name| prefix_within(name, MAX_BYTES));
    About {
        title: options
            .title
            .take()
            .unwrap_or_else(|| prefix_within(first_line().unwrap_or_default(), MAX_BYTES).to_owned()),
        client: match program {
            Some(program) if &*client.name == "local" => program.to_owned(),
            Some(program) => format!("{} ({program})", client.name),
            None => client.name.to_string(),
        },
        started_at: now_ms(),
        retry_of: predecessor.map(|(Predecessor::InMemory(run) | Predecessor::Stored(Claim { run, .. }))| run),
    }
}

fn check_source(source: &str) -> Result<(), Failure> {
    if source.trim().is_empty() {
        return Err(Failure::new(Reason::EmptyCell, "The cell is empty. Send JavaScript, such as `return 1 + 1;`."));
    }
    if source.len() > MAX_SOURCE_BYTES {
        let (size, advice) = (source.len(), "Fetch large data with a tool rather than pasting it.");
        let error = format!("The cell is {size} bytes, over the limit of {MAX_SOURCE_BYTES}. {advice}");
        return Err(Failure::new(Reason::CellTooLarge, error));
    }
    Ok(())
}

fn random_seed() -> [u32; 4] {
    let bits = Uuid::new_v4().as_u128();
    [0, 32, 64, 96].map(|shift| (bits >> shift) as u32)
}

/// When the host closes, its runs stop where they are, and the stored ones stay stored.
fn spawn(services: &RunServices, id: Uuid, task: impl Future<Output = ()> + Send + 'static) {
    let (closing, counted) = (services.closing.clone(), services.tasks.subscribe());
    let task = async move {
        let _until_the_end = counted;
        tokio::select! {
            biased;
            () = closing.cancelled() => {}
            () = task => {}
        }
    };
    tokio::spawn(task.instrument(tracing::info_span!("run", %id)));
}

/// Also gives the numbers in `rerun` that this same retry has sent before.
async fn prepare_retry(
    services: &RunServices,
    client: &ClientContext,
    source: &str,
    RetryOf { id, rerun }: RetryOf,
) -> Result<(Retry, Predecessor, Vec<usize>), Failure> {
    let unknown = || {
        let (id, seconds) = (prefix_within(&id, 80), services.limits.waiting_ttl.as_secs());
        let error = format!(
            "Unknown retryOf \"{id}\", so nothing ran. Pass a result's retryId, within {seconds} s. Without retryOf, \
             every call is sent again."
        );
        Failure::new(Reason::UnknownRetry, error)
    };
    let id = Uuid::try_parse(id.trim()).map_err(|_| unknown())?;
    let (record, predecessor) = latest_record(services, &client.token, id).await?.ok_or_else(unknown)?;
    let count = record.calls.len();
    if let Some(n) = rerun.iter().find(|n| !(1..=count).contains(n)) {
        let error = format!("`rerun` has {n}, but that run made {count} calls. Give the `n` of its `calls`.");
        return Err(Failure::new(Reason::InvalidRerun, error));
    }
    let (retry, spent) = Retry::new(record, id, source, rerun);
    Ok((retry, predecessor, spent))
}

/// Follows a run's retries to the last, whose record has the calls of them all.
async fn latest_record(
    services: &RunServices,
    token: &str,
    first: Uuid,
) -> Result<Option<(Arc<Record>, Predecessor)>, Failure> {
    let in_progress = |id| {
        let error = format!(
            "Nothing ran, because the run, or a retry of it, is still going on. Call wait with runId \"{id}\". To give \
             it up instead, ask the user to run `codecell runs cancel {id}`."
        );
        Failure::new(Reason::RetryInProgress, error)
    };
    let mut id = first;
    loop {
        let stored = match (services.retries.get(id, token), &services.storage) {
            (Some(RetryState::Record(record)), _) => return Ok(Some((record, Predecessor::InMemory(id)))),
            (Some(RetryState::RetriedBy(next)), _) => Retryable::RetriedBy(next),
            (Some(RetryState::InProgress), _) => Retryable::InProgress,
            (None, Some(storage)) => (storage.load_for_retry(id, token).await)
                .map_err(|error| Failure::new(Reason::StorageFailed, format!("Nothing ran, because {error}.")))?,
            (None, None) => Retryable::No,
        };
        id = match stored {
            Retryable::Yes { claim, journal } => {
                let journal = upgrade(journal, &services.tools.latest(), &services.tools.policy);
                return Ok(Some((Arc::new(RunState::of(&journal).record(&journal)), Predecessor::Stored(claim))));
            }
            Retryable::RetriedBy(next) => next,
            Retryable::InProgress => return Err(in_progress(id)),
            Retryable::No if id == first => return Ok(None),
            Retryable::No => {
                let error = "Nothing ran, because that run has been retried, and the record of what the retry did is \
                             gone. Check its effects, and then exec without retryOf.";
                return Err(Failure::new(Reason::UnknownRetry, error));
            }
        };
    }
}

pub(super) fn retry_came_second() -> Failure {
    let error = "Nothing was sent, because another retry of the same run came first. Send this one again to go on from \
                 what that one did.";
    Failure::new(Reason::RetryInProgress, error)
}

/// Resumes a suspended run. Dropping the future cancels the run.
pub async fn wait(
    services: &Arc<RunServices>,
    client: &Arc<ClientContext>,
    run_id: &str,
    options: CallOptions,
) -> Result<CellResult, Failure> {
    let id = Uuid::try_parse(run_id.trim()).map_err(|_| waiting::unknown(run_id))?;
    let (caller, result) = Caller::new(options);
    if let Some((caller, callers, dormant)) = services.waiting.resume(id, &client.token, caller) {
        let client = dormant.as_ref().map_or(client, |run| &run.client).clone();
        spawn(services, id, recover(services.clone(), client, id, (caller, callers), dormant));
    }
    Ok(result.await)
}

/// Takes a run from storage, and restores all that the process which had it held for it.
async fn recover(
    services: Arc<RunServices>,
    client: Arc<ClientContext>,
    id: Uuid,
    (caller, callers): (Caller, Callers),
    dormant: Option<Dormant>,
) {
    let claimed = match &services.storage {
        Some(storage) => storage.claim(id, &client.token).await,
        None => Ok(Claimed::Unknown),
    };
    let Ok(Claimed::Granted { claim, journal, orders }) = claimed else {
        let still_waiting = dormant.filter(|_| claimed.is_err());
        let answer = explain(&services, id, claimed).await;
        services.waiting.remove(id, callers, answer.clone(), None);
        still_waiting.into_iter().for_each(|run| services.waiting.make_dormant(id, run));
        caller.answer(answer);
        return;
    };
    let mut writer = JournalWriter::new(&services, claim, client.token.clone(), None);
    writer.iter_mut().for_each(JournalWriter::subscribe);
    let generation = services.tools.ready().await;
    let journal = upgrade(journal, &generation, &services.tools.policy);
    let mut local = LocalRequests::new(services.clone(), client.clone());
    let has_results = client.is_shared() || dormant.as_ref().is_some_and(|run| run.epoch + 1 == claim.epoch);
    let machine = Machine::recover(journal, now_ms(), |state, entry| {
        local.restore(&generation.catalog, state, entry, has_results)
    });
    drop(generation);
    let mut run = Run::new(id, services, client, machine, local, writer, caller);
    // It was allowed to wait once, so it is not stopped for want of a share now.
    (run.callers, run.permits_to_wait, run.is_known) = (Some(callers), Some(Default::default()), true);
    run.quiet_waits = Some(0);
    if let Some(Dormant { permits_to_wait, quiet_waits, warnings, .. }) = dormant {
        (run.permits_to_wait, run.quiet_waits) = (Some(permits_to_wait), quiet_waits);
        warnings.into_iter().for_each(|warning| run.machine.warn(warning));
    }
    match orders.into_iter().try_for_each(|order| run.apply_order(order)) {
        Ok(()) => run.run().await,
        Err(stop) => run.end(stop).await,
    }
}

/// Why a run could not be claimed.
async fn explain(services: &RunServices, id: Uuid, claimed: Result<Claimed, StorageError>) -> CellResult {
    let (reason, error) = match claimed {
        Ok(Claimed::Ended { kind, result, journal, is_retried }) => {
            let mut json = result.and_then(|result| parse_json(&result).ok()).unwrap_or_default();
            if kind == EndKind::Finished {
                return waiting::finished(LastResult { json, images: Vec::new() });
            }
            let generation = services.tools.ready().await;
            let state = journal.map(|journal| RunState::of(&upgrade(journal, &generation, &services.tools.policy)));
            let sent_calls = state.as_ref().map(|state| &state.sent_calls);
            let left = CellResult {
                output: json.get_mut("output").and_then(|items| items.as_array_mut()).map(std::mem::take).unwrap_or_default(),
                retry: (sent_calls.is_some() || is_retried).then(|| report::retry_after_failure(id, sent_calls)),
                ..waiting::unknown("").into()
            };
            return waiting::stopped(kind, left);
        }
        Ok(Claimed::Unknown) if services.shared.is_some() => {
            let advice = "If its result warned that it was not stored, only its own host has it yet: wait again.";
            (Reason::UnknownRun, format!("{} {advice}", waiting::unknown(&id.to_string()).error))
        }
        Ok(Claimed::Unknown | Claimed::Granted { .. }) => return waiting::unknown(&id.to_string()).into(),
        Ok(Claimed::Held) => (Reason::RunBusy, HELD_ELSEWHERE.into()),
        Ok(Claimed::Abandoned) => (
            Reason::RunAbandoned,
            "This run cannot be rebuilt, because it went on after it could no longer be stored. Calls that it had made \
             may have taken effect; check them before you exec it again."
                .into(),
        ),
        Err(error) => (Reason::StorageFailed, format!("The run cannot be looked up, because {error}, and wait again.")),
    };
    Failure::new(reason, error).into()
}
