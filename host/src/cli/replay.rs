//! `codecell replay`: recorded runs as tests.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use super::{Problem, exec::read_source};
use crate::Replay;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Recordings, or folders of them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Try this source in place of the recorded one
    #[arg(long, value_name = "FILE")]
    cell: Option<PathBuf>,
    /// Accept a changed result, and write it to the recording
    #[arg(long)]
    update: bool,
}

pub(super) fn run(Arguments { paths, cell, update }: Arguments) -> Result<ExitCode, Problem> {
    let mut replay = Replay::new().update(update);
    if let Some(path) = cell {
        replay = replay.cell(read_source(&path.display().to_string(), File::open(&path))?);
    }
    let report = replay.run(paths);
    writeln!(io::stdout(), "{report}")?;
    Ok(ExitCode::from(u8::from(!report.is_success())))
}
