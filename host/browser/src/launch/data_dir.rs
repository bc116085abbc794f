//! The directory in which a launched browser keeps its cookies and storage.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

pub(super) enum DataDir {
    /// The profile's own directory, which is ours while the lock is open.
    Owned { path: PathBuf, _lock: File },
    /// A stand-in, because another process holds the profile.
    Temporary(TempDir),
}

impl DataDir {
    pub fn claim(path: &Path) -> io::Result<Self> {
        crate::folders::create_private(path)?;
        let lock = File::create(path.join("codecell.lock"))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self::Owned { path: path.to_owned(), _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                tempfile::Builder::new().prefix("codecell-profile-").tempdir().map(Self::Temporary)
            }
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Owned { path, .. } => path,
            Self::Temporary(directory) => directory.path(),
        }
    }

    /// Chromium's own lock names a host, so one left by a killed container would bar the profile for good.
    /// Only for a directory that nothing but codecell uses.
    pub fn clear_stale_lock(&self) {
        let _ = fs::remove_file(self.path().join("SingletonLock"));
    }
}
