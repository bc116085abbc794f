//! Replays files and folders of recordings.

use std::{
    fmt,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use futures::StreamExt;

use super::{CELL_TEST_SUFFIX, EXTENSION, check::check, folder_of, format::MARK, save};
use crate::{
    engine::{self, PlaybackPools},
    journal,
};
use codecell_tools::saved_cells::SavedCells;

const AT_ONCE: usize = 4;
/// Room for a full journal, written out.
const MAX_FILE_BYTES: u64 = 8 * journal::MAX_BYTES as u64;

/// Runs recordings with no tool server, browser or network, and compares every request and the result.
///
/// ```no_run
/// # use codecell_runs::recording as codecell;
/// codecell::Replay::new().engine("/usr/local/bin/codecell").run(["tests/recordings"]).assert_passed();
/// ```
#[derive(Debug, Default, Clone)]
pub struct Replay {
    engine: Option<PathBuf>,
    cell: Option<String>,
    update: bool,
}

/// What [`Replay::run`] found. It displays as `codecell replay` prints it.
#[derive(Debug, Default)]
#[must_use]
pub struct ReplayReport {
    passed: usize,
    updated: Vec<PathBuf>,
    failures: Vec<String>,
}

impl Replay {
    pub fn new() -> Self {
        Self::default()
    }

    /// The `codecell` program whose engine runs the cells. The default is this program if it has called
    /// [`crate::init`], and otherwise the `codecell` on `PATH`.
    pub fn engine(self, program: impl Into<PathBuf>) -> Self {
        Self { engine: Some(program.into()), ..self }
    }

    /// Tries this source in place of each recording's own.
    pub fn cell(self, source: impl Into<String>) -> Self {
        Self { cell: Some(source.into()), ..self }
    }

    /// Accepts a changed result, and writes it to the recording. A changed request still fails.
    pub fn update(self, update: bool) -> Self {
        Self { update, ..self }
    }

    /// Replays each file, and each recording below each folder. It blocks until all are done.
    pub fn run(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> ReplayReport {
        let (mut report, mut files) = (ReplayReport::default(), Vec::new());
        for path in paths {
            let path = path.as_ref();
            match collect(path) {
                Ok(found) => files.extend(found),
                Err(error) => report.failures.push(format!("{}: cannot read it: {error}", path.display())),
            }
        }
        // A thread of its own, so that an async test can call this too.
        let replay_all = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.expect("a runtime needs only a few descriptors").block_on(self.replay_all(files, report))
        };
        std::thread::scope(|scope| scope.spawn(replay_all).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    async fn replay_all(&self, files: Vec<PathBuf>, mut report: ReplayReport) -> ReplayReport {
        let pools = PlaybackPools::new(engine::launch(self.engine.clone(), Default::default()));
        let mut verdicts =
            futures::stream::iter(&files).map(async |path| (path, self.replay(path, &pools).await)).buffered(AT_ONCE);
        while let Some((path, verdict)) = verdicts.next().await {
            match verdict {
                Ok(was_updated) => {
                    report.passed += 1;
                    report.updated.extend(was_updated.then(|| path.clone()));
                }
                Err(fault) => report.failures.push(format!("{}:{fault}", path.display())),
            }
        }
        report
    }

    /// Returns whether the file was updated.
    async fn replay(&self, path: &Path, pools: &PlaybackPools) -> Result<bool, String> {
        let mut bytes = Vec::new();
        (File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)))
            .map_err(|error| format!(" cannot read it: {error}"))?;
        let text = str::from_utf8(&bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            format!("{line}: this is not UTF-8 text. Save it as UTF-8, or record the cell again")
        })?;
        let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(CELL_TEST_SUFFIX));
        let saved = name.map(|_| SavedCells::of(folder_of(path).to_owned()));
        let tested = saved.as_ref().zip(name).map(|(saved, name)| {
            let advice =
                format!(" the saved cell {name} that it tests is not beside it. Rename or delete the two together.");
            saved.named(name).ok_or_else(|| [advice, saved.warnings.join(" ")].join(" "))
        });
        let cell = self.cell.as_deref().or(tested.transpose()?.map(|cell| cell.source.as_str()));
        let checked = check(text, cell, saved.as_ref().map(|saved| &saved.cells[..]), self.update, pools).await;
        let Some(updated) = checked.map_err(|(line, fault)| format!("{line}: {fault}"))? else { return Ok(false) };
        save(path, &updated).map(|()| true).map_err(|error| format!(" cannot update it: {error}"))
    }
}

/// In a folder, a recording is known by its extension or by its first line.
fn collect(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    let mut files = Vec::new();
    for entry in entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            files.extend(collect(&path)?);
        } else if path.extension().is_some_and(|extension| extension == EXTENSION)
            || (path.is_file() && has_mark(&path)?)
        {
            files.push(path);
        }
    }
    Ok(files)
}

fn has_mark(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(2 * MARK.len() as u64).read_to_end(&mut start)?;
    Ok(String::from_utf8_lossy(&start).contains(MARK))
}

impl ReplayReport {
    /// Whether some recordings ran and none failed.
    pub fn is_success(&self) -> bool {
        self.passed > 0 && self.failures.is_empty()
    }

    /// How many recordings passed.
    pub fn passed(&self) -> usize {
        self.passed
    }

    /// For each recording that failed, its file, its line and its first difference.
    pub fn failures(&self) -> &[String] {
        &self.failures
    }

    /// Panics with the report, unless it is a success.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.is_success(), "\n{self}");
    }
}

impl fmt::Display for ReplayReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.failures.iter().try_for_each(|failure| writeln!(f, "FAIL {failure}\n"))?;
        self.updated.iter().try_for_each(|path| writeln!(f, "updated {}", path.display()))?;
        if self.passed == 0 && self.failures.is_empty() {
            writeln!(f, "No recording was found. Make one with `codecell exec --record FILE.{EXTENSION}`.")?;
        }
        write!(f, "{} passed, {} failed", self.passed, self.failures.len())
    }
}
