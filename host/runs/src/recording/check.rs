//! Replays one recording, and words its first difference.

use std::{sync::Arc, time::Duration};

use serde_json::json;

use super::format::{self, Ending, Recording, RunResult};
use crate::{
    cell::{Divergence, Playback, Stop, excerpt},
    engine::PlaybackPools,
    journal::{Entry, Journal, count_readings},
    limits::Limits,
};
use codecell_tools::saved_cells::SavedCell;

/// The machine may be slower than the one that recorded.
const TIMEOUT_FACTOR: u32 = 3;
const LEAST_TURN_LIMIT: Duration = Duration::from_secs(5);

/// With its line in the recording.
pub(super) type Fault = (usize, String);

/// Gives the recording's new text, if `update` is set and something has changed. `saved_cells` replace the recorded ones.
pub(super) async fn check(
    text: &str,
    cell: Option<&str>,
    saved_cells: Option<&[Arc<SavedCell>]>,
    update: bool,
    pools: &PlaybackPools,
) -> Result<Option<String>, Fault> {
    let Recording { mut head, entries, timeout, result: recorded, request_lines, output_lines, result_line } =
        format::read(text)?;
    let is_edited = cell.is_some_and(|cell| cell != head.source);
    head.source = cell.map_or(head.source, str::to_owned);
    let limits = Limits { timeout, memory_bytes: head.setup.memory_bytes, ..Limits::default() };
    let journal = Journal::new(saved_cells.map_or_else(|| head.clone(), |cells| head.with_saved_cells(cells)), entries);
    let word =
        |line: usize, what: &str, divergence: Divergence| (line, describe(what, divergence, &journal.head.source));

    let worker = pools.of(&journal.head.setup).take().await.map_err(|error| (1, error.to_string()))?;
    let mut playback = Playback::start(worker, false, &journal, LEAST_TURN_LIMIT.max(timeout * TIMEOUT_FACTOR));
    // A run that was stopped is checked as far as its last request.
    let ends_early = !is_edited && matches!(recorded.ending, Ending::Stopped { .. });
    let asks = |entry: &Entry| matches!(entry, Entry::Turn { requests, .. } if !requests.is_empty());
    let entries = journal.entries();
    let count = if ends_early { entries.iter().rposition(asks).map_or(0, |last| last + 1) } else { entries.len() };
    playback.play(&entries[..count]).await.map_err(|divergence| {
        let line = divergence.request.and_then(|id| request_lines.get(&id)).unwrap_or(&result_line);
        word(*line, "a request differs", divergence)
    })?;
    if ends_early {
        return Ok(None);
    }

    let differs = |line: usize, what: &str, recorded, happened| {
        Err(word(line, what, playback.divergence(None, recorded, happened)))
    };
    let Some(stop) = &playback.stop else {
        let happened = "the cell waits for a reply that the recording does not have".into();
        return differs(result_line, "the result differs", json!(recorded.ending).to_string(), happened);
    };
    let readings = count_readings(&journal.clock());
    // A turn that ran out of memory never reported its readings.
    if playback.readings > readings && !matches!(stop, Stop::OutOfMemory) {
        let (recorded, happened) = (format!("{readings} readings"), format!("{} readings", playback.readings));
        return differs(result_line, "the cell reads the clock more often", recorded, happened);
    }
    let now = RunResult::new(stop, &playback.budget, &limits);
    let items = 0..recorded.output.len().max(now.output.len());
    let differing_item = items.into_iter().find(|&index| recorded.output.get(index) != now.output.get(index));
    // Accepting a timeout or a lost engine would leave a recording that checks no result.
    if update && !matches!(now.ending, Ending::Stopped { .. }) {
        let has_changed = is_edited || differing_item.is_some() || recorded.ending != now.ending;
        return Ok(has_changed.then(|| format::write(&Journal::new(head, entries.to_vec()), timeout, now)));
    }
    if let Some(index) = differing_item {
        let [recorded, now] =
            [recorded, now].map(|side| side.output.get(index).map_or("no more output".into(), |item| item.to_string()));
        return differs(*output_lines.get(index).unwrap_or(&result_line), "the output differs", recorded, now);
    }
    if recorded.ending != now.ending {
        return differs(
            result_line,
            "the result differs",
            json!(recorded.ending).to_string(),
            json!(now.ending).to_string(),
        );
    }
    Ok(None)
}

fn describe(
    what: &str,
    Divergence { position, is_at_position, recorded, happened, .. }: Divergence,
    source: &str,
) -> String {
    let place = position.map(|(line, column)| {
        let text = source.lines().nth((line as usize).saturating_sub(1)).unwrap_or_default();
        let lead = if is_at_position { "at" } else { "after" };
        format!("\n  {lead} cell.js:{line}:{column}: {}", excerpt(text, column as usize).trim())
    });
    format!("{what}{}\n  recorded: {recorded}\n  happened: {happened}", place.unwrap_or_default())
}
