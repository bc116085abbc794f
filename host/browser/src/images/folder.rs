//! The private folder that holds screenshots and PDFs.

use std::collections::VecDeque;
use std::fs::{self};
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::error::{Error, Result};

/// The folder outlives the process, so that a path stays good after a command has printed it.
pub(crate) const MAX_FILES: usize = 200;

pub(crate) struct Folder {
    path: PathBuf,
    /// Other processes may share the folder. These are the pictures that this one took.
    pictures: Mutex<VecDeque<String>>,
    is_temporary: bool,
}

impl Folder {
    pub fn new(state_dir: &Path) -> Self {
        let path = state_dir.join("browser-images");
        Self { path: std::path::absolute(&path).unwrap_or(path), pictures: Mutex::default(), is_temporary: false }
    }

    /// A folder in which nobody else's files make room. It is deleted when this is dropped.
    pub fn temporary(state_dir: &Path, name: &str) -> Self {
        Self { path: Self::new(state_dir).path.join(name), pictures: Mutex::default(), is_temporary: true }
    }

    /// A path for a new file. The oldest files make room for it.
    pub(super) async fn new_path(&self, extension: &str) -> Result<PathBuf> {
        let folder = self.path.clone();
        let made = tokio::task::spawn_blocking(move || make_room(&folder)).await;
        made.map_err(io::Error::from).flatten().map_err(|error| self.unwritable(error))?;
        Ok(self.path.join(format!("{}.{extension}", uuid::Uuid::new_v4().simple())))
    }

    pub(super) fn unwritable(&self, error: impl std::fmt::Display) -> Error {
        let path = self.path.display();
        Error::new(format!("The file could not be saved in {path}: {error}. Free some space, or set `stateDir`."))
    }

    /// Notes a finished picture, and gives its path as a result spells it.
    pub(super) fn add_picture(&self, path: &Path) -> String {
        let (mut pictures, path) = (self.pictures.lock(), path.to_string_lossy().into_owned());
        pictures.truncate(MAX_FILES - 1);
        pictures.push_front(path.clone());
        path
    }

    pub fn read_picture(&self, path: &str) -> Result<Vec<u8>> {
        if !self.pictures.lock().iter().any(|taken| taken == path) {
            return Err(Error::new(format!(
                "That is not one of this client's last {MAX_FILES} screenshots, and no other file is read. \
                 Take a `screenshot`, and pass its details."
            )));
        }
        fs::read(path).map_err(|error| Error::new(format!("The screenshot cannot be read: {error}. Take a new one.")))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.is_temporary {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

fn make_room(folder: &Path) -> io::Result<()> {
    crate::folders::create_private(folder)?;
    let dated = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(dated).collect();
    files.sort();
    // Another process may have removed it first.
    files.iter().rev().skip(MAX_FILES - 1).for_each(|(_, path)| drop(fs::remove_file(path)));
    Ok(())
}
