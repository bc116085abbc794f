//! Recorded runs, which replay as tests.

mod check;
mod format;
mod replay;

use std::{
    fs::{DirBuilder, File},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;
use uuid::Uuid;

pub(crate) use self::format::{RunResult, write};
pub use self::replay::{Replay, ReplayReport};
use crate::{
    cell::{Budget, Stop},
    journal::{self, Journal, now_ms},
    limits::Limits,
};

const EXTENSION: &str = "jsonl";
/// `NAME.cell.jsonl` tests the saved cell `NAME` beside it.
pub const CELL_TEST_SUFFIX: &str = ".cell.jsonl";

#[derive(Debug, Clone)]
pub enum Recorder {
    File(PathBuf),
    /// A file for each run.
    Folder(PathBuf),
}

impl Recorder {
    /// Finds out before any cell has had effects whether its recording can be written.
    pub fn prepare(self) -> Result<Self, String> {
        let (path, folder) = match &self {
            Self::File(path) if path.is_dir() => return Err(format!("{} is a folder. Name a file.", path.display())),
            Self::File(path) if is_written_through(path) && path.exists() => return Ok(self),
            Self::File(path) => (path, folder_of(path)),
            Self::Folder(folder) => (folder, folder.as_path()),
        };
        (DirBuilder::new().recursive(true).mode(0o700).create(folder).and_then(|()| NamedTempFile::new_in(folder)))
            .map_err(|error| format!("cannot record to {}: {error}. Name another place.", path.display()))?;
        Ok(self)
    }

    /// Fails with a warning for the run's result.
    pub async fn record(
        &self,
        id: Uuid,
        journal: &Journal,
        budget: &Budget,
        stop: &Stop,
        limits: &Limits,
    ) -> Result<(), String> {
        if !journal.is_whole() {
            return Err(format!(
                "This run was not recorded: its requests and replies passed {} MiB.",
                journal::MAX_BYTES >> 20
            ));
        }
        let path = match self {
            Self::File(path) => path.clone(),
            Self::Folder(folder) => folder.join(format!("{}-{id}.{EXTENSION}", now_ms())),
        };
        let (text, target) = (write(journal, limits.timeout, RunResult::new(stop, budget, limits)), path.clone());
        let saved = tokio::task::spawn_blocking(move || save(&target, &text)).await.map_err(io::Error::other).flatten();
        saved.map_err(|error| format!("This run was not recorded: cannot write {}: {error}.", path.display()))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A device or a link is not replaced.
fn is_written_through(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| !found.is_file())
}

/// A new file is private. An ordinary one appears whole or not at all.
fn save(path: &Path, text: &str) -> io::Result<()> {
    if is_written_through(path) {
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
        return file.write_all(text.as_bytes());
    }
    let mut file = NamedTempFile::new_in(folder_of(path))?;
    file.write_all(text.as_bytes())?;
    Ok(file.persist(path).map(drop)?)
}
