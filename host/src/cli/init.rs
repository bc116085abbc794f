//! `codecell init`: puts the clients' servers behind codecell, and codecell into one client.

use std::{
    io::{self, IsTerminal, Write},
    path::Path,
    process::ExitCode,
};

use clap::ValueEnum;

use super::Problem;
use crate::setup::{self, ChangeLog, ClientKind, Found, Plan};
use codecell_tools::text::printable;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The client that gets codecell
    #[arg(long, value_name = "NAME", ignore_case = true)]
    client: Option<ClientKind>,
    /// Take only the servers of these clients [default: those of all]
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true, conflicts_with = "undo")]
    from: Vec<ClientKind>,
    /// Keep finished runs for a week, tool results included, for `codecell ui`
    #[arg(long, conflicts_with = "undo")]
    history: bool,
    /// Ask nothing
    #[arg(long, short)]
    yes: bool,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Take back what init has done, for --client or for all
    #[arg(long)]
    undo: bool,
}

pub(super) fn run(arguments: Arguments, config_file: Option<&Path>) -> Result<ExitCode, Problem> {
    let Arguments { client, from, history, yes, dry_run, undo } = arguments;
    let mut log = ChangeLog::open().map_err(Problem::Failed)?;
    if undo {
        let files = log.files_to_undo(client);
        if files.is_empty() {
            say("There is nothing to undo.");
        }
        for path in files {
            say(&format!("{}: {}", path.display(), log.undo(&path, dry_run).map_err(Problem::Failed)?));
        }
        return Ok(ExitCode::SUCCESS);
    }

    let mut found = setup::discover().map_err(Problem::Failed)?;
    found.retain(|file| from.is_empty() || from.contains(&file.client));
    show(&found);
    let client = match client {
        Some(client) => client,
        None if dry_run => {
            say("Nothing was changed. With --client NAME, this also says what would be.");
            return Ok(ExitCode::SUCCESS);
        }
        None => choose(yes)?,
    };
    let plan = |keeps_history| setup::plan(client, &found, config_file, keeps_history).map_err(Problem::Failed);
    let mut chosen = plan(history)?;
    if !chosen.has_history && !chosen.changes.is_empty() {
        let offer = "`codecell ui` can show finished runs if they are kept, tool results included.";
        if yes || dry_run || !io::stdin().is_terminal() {
            chosen.notes.push(format!("{offer} `codecell init --history` keeps them for a week."));
        } else if ask(&format!("{offer} Keep them for a week? [y/N]"))?.to_lowercase().starts_with('y') {
            chosen = plan(true)?;
        }
    }
    let Plan { changes, notes, .. } = chosen;
    say("");
    changes.iter().for_each(|change| say(&format!("{}: {}", change.document.path.display(), change.summary)));
    notes.iter().for_each(|note| say(&format!("Note: {note}")));
    if changes.is_empty() {
        say(&format!("{} has codecell already. Nothing was changed.", client.title()));
    } else if dry_run {
        say("Nothing was changed.");
    } else if yes || ask("Make these changes? [y/N]")?.to_lowercase().starts_with('y') {
        for change in &changes {
            if let Some(backup) = log.apply(change).map_err(Problem::Failed)? {
                say(&format!("The earlier text is in {}.", backup.display()));
            }
        }
        say(&format!(
            "Done. Restart {}. `codecell doctor` checks each server, and `codecell init --undo` takes this back.",
            client.title()
        ));
    } else {
        return Err(Problem::Failed("nothing was changed.".into()));
    }
    Ok(ExitCode::SUCCESS)
}

fn show(found: &[Found]) {
    if found.is_empty() {
        say("No client's configuration was found.");
    }
    for Found { client, path, servers, warnings } in found {
        say(&format!("{}: {}", client.title(), path.display()));
        match servers {
            Ok(servers) if servers.is_empty() => say("  no servers"),
            Ok(servers) => servers.iter().for_each(|server| say(&format!("  {} ({})", server.name, server.describe()))),
            Err(problem) => say(&format!("  left out: {problem}")),
        }
        warnings.iter().for_each(|warning| say(&format!("  {warning}")));
    }
}

fn choose(asks_nothing: bool) -> Result<ClientKind, Problem> {
    let names = ClientKind::value_variants()
        .iter()
        .filter_map(|client| Some(client.to_possible_value()?.get_name().to_owned()));
    let names = Vec::from_iter(names).join(", ");
    let answer = if asks_nothing { String::new() } else { ask(&format!("Which client gets codecell? ({names})"))? };
    ClientKind::from_str(&answer.replace(' ', "-"), true)
        .map_err(|_| Problem::WrongUse(format!("give --client with one of: {names}.")))
}

fn ask(question: &str) -> Result<String, Problem> {
    write!(io::stderr(), "{question} ")?;
    let answer = io::stdin().lines().next().transpose()?;
    let nobody = || Problem::WrongUse("nobody answered, so nothing was changed. Give --client NAME --yes.".into());
    answer.map(|answer| answer.trim().to_owned()).ok_or_else(nobody)
}

/// A reader that has left is no reason to stop halfway.
fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{}", printable(line));
}
