//! `codecell runs history` and `save`.

use serde_json::json;

use super::Problem;
use crate::records::Records;
use codecell_runs::{
    history::{History, KeptRun, Listed},
    storage::Page,
};
use codecell_tools::text::printable;

fn history(records: &Records) -> Result<&History, Problem> {
    let advice = "finished runs are not kept. Set `history: {}` in the configuration, and run the cell again.";
    records.history.as_deref().ok_or_else(|| Problem::Failed(advice.into()))
}

pub(super) async fn list(records: &Records, search: String, as_json: bool) -> Result<String, Problem> {
    history(records)?;
    let nothing = if search.is_empty() { "No run has been kept yet." } else { "The history has no such run." };
    let (runs, next) = records.list(Page { search, ..Page::default() }, None).await?;
    if as_json {
        return Ok(format!("{:#}", json!(runs)));
    }
    let heading = format!("{:36}  {:11}  {:>9}  {:>5}  TITLE", "RUN", "STATUS", "MS", "CALLS");
    let line = |run: &Listed| {
        let (status, title): (&str, _) = (run.status.into(), printable(&run.about.title).replace('\n', " "));
        format!("{}  {status:11}  {:9}  {:5}  {title}", run.id, run.duration_ms, run.calls)
    };
    let more = next.map(|_| "These are the latest. Give words to search for, or use `codecell ui`.".to_owned());
    let lines: Vec<_> = [heading].into_iter().chain(runs.iter().map(line)).chain(more).collect();
    Ok(if runs.is_empty() { nothing.into() } else { lines.join("\n") })
}

pub(super) async fn find(records: &Records, start: &str) -> Result<(Listed, KeptRun), Problem> {
    let absent = || Problem::Failed(format!("no kept run has the id {start:?}. `codecell runs history` lists them."));
    match history(records)?.find(start).await?[..] {
        [run] if !start.is_empty() => records.load(run).await?.ok_or_else(absent),
        [_, _] => Err(Problem::WrongUse(format!("several runs start with {start:?}. Give more of the id."))),
        _ => Err(absent()),
    }
}

pub(super) async fn save(records: &Records, run: &str, name: &str, as_json: bool) -> Result<String, Problem> {
    let files = records.save(&find(records, run).await?, name).map_err(|cause| Problem::Failed(format!("{cause}.")))?;
    let [cell, test] = files.map(|path| path.to_string_lossy().into_owned());
    Ok(match as_json {
        true => json!({ "cell": cell, "test": test }).to_string(),
        false => format!("Saved {cell}. `codecell replay {test}` tests it."),
    })
}
