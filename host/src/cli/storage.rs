//! `codecell storage migrate`.

use std::{io::Write, process::ExitCode};

use super::Problem;
use crate::config::Config;
use codecell_runs::storage::{Export, Postgres};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Move the runs and the history in `stateDir` to the PostgreSQL database of `storage.url`
    #[command(after_help = "Example:\n  codecell storage migrate --config team.json")]
    Migrate,
}

pub(super) async fn run(Command::Migrate: Command, config: Config) -> Result<ExitCode, Problem> {
    let advice = "there is nowhere to move to. Set `storage.url` in the configuration.";
    let database = Postgres::new(config.storage.ok_or(Problem::WrongUse(advice.into()))?);
    let export = Export::open(&config.state_dir)?;
    let (runs, kept) = database.import(&export).await?;
    let mut out = std::io::stdout();
    writeln!(out, "Moved {runs} stored runs, and {kept} runs of the history.")?;
    for path in export.retire()? {
        writeln!(out, "{} is no longer used. It holds tool results, so delete it once all is well.", path.display())?;
    }
    Ok(ExitCode::SUCCESS)
}
