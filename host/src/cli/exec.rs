//! `codecell exec`: one cell from a shell.

use std::{
    fs::File,
    io::{self, IsTerminal, Read, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use serde_json::Value;

use super::{Problem, activity::showing};
use crate::{client::Client, host::Host};
use codecell_runs::{
    result::{CellResult, RetryOffer, Status},
    run::{CallOptions, MAX_SOURCE_BYTES, RetryOf},
};
use codecell_tools::text::printable;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The file that holds the cell, or - for standard input
    file: Option<PathBuf>,
    /// The cell itself
    #[arg(short = 'e', long = "eval", value_name = "CODE", conflicts_with = "file", allow_hyphen_values = true)]
    code: Option<String>,
    /// The value of the cell's global `input`
    #[arg(long, value_name = "JSON", value_parser = json_text, allow_hyphen_values = true)]
    input: Option<String>,
    /// Print the whole result object, as JSON
    #[arg(long)]
    json: bool,
    /// Record the run in this file, for `codecell replay`
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Do not send again the calls that this failed run has done
    #[arg(long, value_name = "RETRY_ID")]
    retry_of: Option<String>,
    /// The numbers of calls to send again all the same
    #[arg(long, value_name = "N", value_delimiter = ',', requires = "retry_of")]
    rerun: Vec<usize>,
}

pub(super) struct Cell {
    source: String,
    json: bool,
    retry_of: Option<RetryOf>,
}

fn json_text(text: &str) -> Result<String, String> {
    let advice = r#"Quote it for the shell, as in --input '{"city": "Oslo"}'"#;
    serde_json::from_str::<serde::de::IgnoredAny>(text)
        .map(|_| text.to_owned())
        .map_err(|error| format!("{error}. {advice}"))
}

impl Arguments {
    /// A saved cell has an input even if none is given, as when a cell calls it.
    pub fn input(&self, cells_dir: Option<&Path>) -> Option<String> {
        let folder = self.file.as_ref().and_then(|file| Some(file.canonicalize().ok()?.parent()?.to_owned()));
        let is_saved = folder.is_some() && folder == cells_dir.and_then(|folder| folder.canonicalize().ok());
        self.input.clone().or(is_saved.then(|| "{}".into()))
    }

    pub fn read(self) -> Result<Cell, Problem> {
        let source = match (self.code, self.file) {
            (Some(code), _) => code,
            (None, Some(path)) if path.as_os_str() != "-" => {
                read_source(&path.display().to_string(), File::open(&path))?
            }
            (None, None) if io::stdin().is_terminal() => {
                return Err(Problem::WrongUse(
                    "give a cell: `codecell exec FILE`, or `codecell exec -e 'return 1'`".into(),
                ));
            }
            (None, _) => read_source("standard input", Ok(io::stdin()))?,
        };
        Ok(Cell { source, json: self.json, retry_of: self.retry_of.map(|id| RetryOf { id, rerun: self.rerun }) })
    }
}

pub(super) fn read_source(name: &str, reader: io::Result<impl Read>) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    let read = reader.and_then(|reader| reader.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes));
    let complaint = match read.map(|length| (length, String::from_utf8(bytes))) {
        Ok((..=MAX_SOURCE_BYTES, Ok(source))) => return Ok(source.trim_start_matches('\u{feff}').to_owned()),
        Ok((..=MAX_SOURCE_BYTES, Err(_))) => format!("{name} is not UTF-8 text. Save it as UTF-8."),
        Ok(_) => {
            format!("{name} is over the limit of {MAX_SOURCE_BYTES} bytes for a cell. Fetch large data with a tool.")
        }
        Err(error) => {
            format!("cannot read {name}: {error}. Give a file that holds a cell, or the code itself after -e.")
        }
    };
    Err(Problem::WrongUse(complaint))
}

impl Cell {
    pub async fn run(self, host: Arc<Host>) -> Result<ExitCode, Problem> {
        let client = Client::local(&host);
        let from_shell = |options| CallOptions { program: Some("shell".into()), ..options };
        let mut result =
            showing(async |options| client.exec(self.source, self.retry_of, from_shell(options)).await).await;
        let (mut output, mut warnings) = (Vec::new(), Vec::new());
        loop {
            for warning in std::mem::take(&mut result.warnings) {
                if !warnings.contains(&warning) {
                    let _ = writeln!(io::stderr(), "warning: {}", printable(&warning));
                    warnings.push(warning);
                }
            }
            for item in std::mem::take(&mut result.output) {
                if !self.json {
                    print(item.get("text").or(item.get("value")).unwrap_or(&item))?;
                } else if item.get("truncated").is_some() {
                    output = vec![item]; // A marker stands for all of the run's output.
                } else {
                    output.push(item);
                }
            }
            let Status::Waiting { run_id, .. } = &result.status else { break };
            result = showing(async |options| client.wait(run_id, options).await).await;
        }

        let status = if matches!(result.status, Status::Failed(_)) { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        match &result.status {
            _ if self.json => {
                writeln!(io::stdout(), "{}", serde_json::json!(CellResult { output, warnings, ..result }))?
            }
            Status::Failed(failure) => {
                eprintln!("{}", failure.error);
                if let Some(RetryOffer { retry_id, .. }) = result.retry.as_ref().filter(|_| host.limits.durable) {
                    eprintln!("To go on without repeating its calls, run the fixed cell with --retry-of {retry_id}");
                }
            }
            Status::Completed { value } if !value.is_null() => print(value)?,
            _ => {}
        }
        Ok(status)
    }
}

/// A string as it is, and anything else as indented JSON.
fn print(value: &Value) -> io::Result<()> {
    match value {
        Value::String(text) => writeln!(io::stdout(), "{text}"),
        _ => writeln!(io::stdout(), "{value:#}"),
    }
}
