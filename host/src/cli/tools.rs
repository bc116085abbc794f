//! `codecell tools` and `codecell types`: what a cell can call.

use std::{process::ExitCode, sync::Arc};

use super::{Problem, print};
use crate::host::Host;

const MAX_SUMMARY_CHARACTERS: usize = 160;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Words to search for, as with catalog.search. Without any, every tool is listed
    query: Vec<String>,
    /// The most matches to show
    #[arg(long, value_name = "N", default_value = "10", requires = "query")]
    limit: std::num::NonZeroUsize,
    /// Print an array with an object for each tool, as JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn list(Arguments { query, limit, json }: Arguments, host: Arc<Host>) -> Result<ExitCode, Problem> {
    let generation = host.tools.ready().await;
    let query = query.join(" ");
    let (found, warning) = match &host.tools.embeddings {
        Some(model) => generation.catalog.search_with(model, &query, limit.get()).await,
        None => (generation.catalog.search(&query, limit.get()), None),
    };
    warning.iter().for_each(|warning| eprintln!("warning: {warning}"));
    let tools = generation.catalog.listing((!query.trim().is_empty()).then_some(&found));
    if json {
        return print(format!("{:#}\n", serde_json::Value::from(tools)));
    }
    match query.trim() {
        _ if !tools.is_empty() => {}
        "" => eprintln!("There are no tools. Add a server under mcpServers, or run `codecell doctor`."),
        _ => eprintln!("No tool matches {query:?}. `codecell tools` lists them all."),
    }
    let mut text = String::new();
    for tool in &tools {
        // A server's text must not drive the terminal.
        let field = |name: &str| tool[name].as_str().map(|text| text.replace(char::is_control, " "));
        text += &format!("{}({})\n", field("callableName").unwrap_or_default(), field("input").unwrap_or_default());
        let summary = field("description").filter(|text| !text.trim().is_empty()).map(|text| shorten(&text));
        let output = field("output").map(|hint| format!("Returns {hint}"));
        let observed = field("observedOutput").map(|hint| format!("Observed to return {hint}"));
        text.extend([summary, output, observed].into_iter().flatten().map(|line| format!("    {line}\n")));
    }
    print(text)
}

pub(super) async fn declare(host: Arc<Host>) -> Result<ExitCode, Problem> {
    print(host.tools.ready().await.catalog.declarations())
}

fn shorten(description: &str) -> String {
    let line = description.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(MAX_SUMMARY_CHARACTERS) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line,
    }
}
