//! Which processes are alive. Each holds a lock on a file of its own, which the kernel frees however it ends.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use tempfile::{NamedTempFile, TempPath};
use uuid::Uuid;

pub(super) struct ProcessLocks {
    folder: PathBuf,
    pub own_name: String,
    _own_file: (TempPath, File),
}

impl ProcessLocks {
    pub fn join(folder: &Path) -> io::Result<Self> {
        let own_name = Uuid::new_v4().to_string();
        // Locked before it has its name, so that nobody takes it for a dead process's.
        let file = NamedTempFile::new_in(folder)?;
        file.as_file().lock()?;
        let path = folder.join(&own_name);
        let file = file.persist(&path)?;
        Ok(Self { folder: folder.to_owned(), own_name, _own_file: (TempPath::try_from_path(path)?, file) })
    }

    pub fn is_alive(&self, name: Option<&str>) -> io::Result<bool> {
        let Some(name) = name.filter(|name| Uuid::try_parse(name).is_ok()) else { return Ok(false) };
        match File::open(self.folder.join(name)).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => Ok(false),
            Ok(Err(TryLockError::WouldBlock)) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Ok(Err(TryLockError::Error(error))) | Err(error) => Err(error),
        }
    }

    /// Whether any other process is alive.
    pub fn has_company(&self) -> io::Result<bool> {
        for entry in fs::read_dir(&self.folder)? {
            if self.is_alive(entry?.file_name().to_str().filter(|name| *name != self.own_name))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn remove_dead(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if Uuid::try_parse(&name).is_ok() && !self.is_alive(Some(&name))? {
                // Another process may be doing the same.
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }
}
