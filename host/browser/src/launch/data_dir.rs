//! The directory in which a launched browser keeps its cookies and storage.

use std::fs::{self, File, TryLockError};
use std::io::{self, PipeWriter};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tempfile::TempDir;
use tokio::process::Command;

use crate::folders::create_private;

const LOCK: &str = "codecell.lock";
const TEMPORARY_PREFIX: &str = "codecell-profile-";

pub(super) enum DataDir {
    /// The profile's own directory, which is ours while the lock is open.
    Owned { path: PathBuf, _lock: File },
    /// A stand-in, because another process holds the profile.
    Temporary { directory: TempDir, _lock: File },
}

impl DataDir {
    pub fn claim(path: &Path, temporary_folder: &Path) -> io::Result<Self> {
        remove_abandoned(temporary_folder);
        create_private(path)?;
        let lock = File::create(path.join(LOCK))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self::Owned { path: path.to_owned(), _lock: lock }),
            Err(TryLockError::WouldBlock) => Self::temporary(temporary_folder),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn temporary(folder: &Path) -> io::Result<Self> {
        create_private(folder)?;
        let directory = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir_in(folder)?;
        // The lock gets its name only once it is held, so the directory never looks abandoned.
        let lock = tempfile::NamedTempFile::new_in(directory.path())?;
        lock.as_file().lock()?;
        Ok(Self::Temporary { _lock: lock.persist(directory.path().join(LOCK))?, directory })
    }

    /// For a temporary directory, a pipe for the browser to hold. Once that closes, a shell removes the directory, even
    /// if codecell has been killed.
    pub fn removal_trigger(&self) -> Option<PipeWriter> {
        let Self::Temporary { directory, .. } = self else { return None };
        let (reader, writer) = io::pipe().ok()?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#"while read -r _; do :; done; command -p rm -rf -- "$0""#]).arg(directory.path());
        let started = shell.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn();
        started.inspect_err(|error| tracing::warn!("a temporary profile may outlive a kill: {error}")).ok()?;
        Some(writer)
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Owned { path, .. } => path,
            Self::Temporary { directory, .. } => directory.path(),
        }
    }

    /// Chromium's own lock names a host, so one left by a killed container would bar the profile for good.
    /// Only for a directory that nothing but codecell uses.
    pub fn clear_stale_lock(&self) {
        let _ = fs::remove_file(self.path().join("SingletonLock"));
    }
}

/// Removes the temporary directories whose shell was killed too, as at a power cut.
fn remove_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_abandoned = entry.file_name().as_encoded_bytes().starts_with(TEMPORARY_PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == rustix::process::geteuid().as_raw())
            && File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok());
        if is_abandoned {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
